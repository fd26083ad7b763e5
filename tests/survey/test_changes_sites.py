"""A survey that holds sites far apart is compared at the one that its baseline shares."""

from collections import Counter

from auvdetect.survey.changes import compare, load_survey
from firmware_sim import simulate
from tests.formats.test_faulty_missions import OPTIONS


def test_a_distant_site_does_not_make_everything_unknown(tmp_path):
    here, away = tmp_path / "here.xtf", tmp_path / "away.xtf"
    simulate(here, mines_per_km2=2000, **OPTIONS)
    simulate(away, mines_per_km2=2000, lat=55, lon=5, date="2025-01-01", **OPTIONS)
    before = load_survey(here)
    kinds = Counter(change.change for change in compare(load_survey([away, here]), [before]).changes)
    assert kinds["unchanged"] == len(before.contacts) > 3 and kinds.keys() == {"unchanged", "unknown"}
