"""A survey that holds sites far apart is compared at the one that its baseline shares."""

from collections import Counter

from auvdetect.survey.changes import compare, load_survey
from firmware_sim import simulate
from tests.formats.test_faulty_missions import OPTIONS


def test_a_distant_site_does_not_make_everything_unknown(tmp_path):
    earlier, here, away = (tmp_path / f"{name}.xtf" for name in ("earlier", "here", "away"))
    options = OPTIONS | {"mines_per_km2": 4000, "world_seed": 1, "heading_deg": 0}
    simulate(earlier, **options | {"seed": 11, "date": "2024-01-01"})
    simulate(here, **options)
    simulate(away, **options | {"seed": 12, "lat": 55, "lon": 5, "date": "2025-05-30"})
    changes = compare(load_survey([away, here]), [load_survey(earlier)]).changes
    assert Counter(change.change for change in changes if change.lat < 50)["unchanged"] > 3
    assert {change.change for change in changes if change.lat > 50} == {"unknown"}
