"""`evaluate` with several models."""

import json
import shutil
from pathlib import Path

import pytest

import auvdetect
from auvdetect.review import MINE_LIKE, Review, ReviewedObject, Sighting
from auvdetect.training.comparison import _gain
from tests.training.test_evaluate import outcome

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "model-v1.npz"
BOTH = "--model", VERSION_1, "--model", "shipped"


def test_each_model_has_the_figures_that_it_has_alone(cli, surveys):
    models = json.loads(cli("evaluate", surveys, *BOTH, "--json")[1])["models"]
    assert [model.pop("name") for model in models] == [str(VERSION_1), "shipped"]
    assert models[0] == json.loads(cli("evaluate", surveys, *BOTH[:2], "--json")[1]) | {"own_verdicts": 0}
    assert models[1]["model"] == auvdetect.load_model().hash
    old, new = (model["pooled"] for model in models)
    assert new["pd_gain"] == pytest.approx({rate: new["pd"][rate] - old["pd"][rate] for rate in old["pd"]})


def test_the_gain_is_resampled_over_the_same_runs_for_both_models():
    """Runs differ widely, but in each the second model finds one more object of four."""

    def runs(extra):
        boxes = [[("milco", [i] if i < found + extra else []) for i in range(4)] for found in (0, 3, 1, 2, 0)]
        return [outcome([9, 8, 7, 6], own, run=str(number)) for number, own in enumerate(boxes)]

    gain = _gain(runs(0), runs(1))
    assert [gain["pd_gain"]["4"], *gain["pd_gain_interval"]["4"]] == pytest.approx([0.25] * 3)


def test_the_comparison_says_whose_report_was_reviewed_and_names_a_bad_file_once(cli, surveys, tmp_path):
    folder = Path(shutil.copytree(surveys / "a", tmp_path / "a"))
    image, broken = [path for path in sorted(folder.iterdir()) if path.suffix != ".txt"][:2]
    broken.write_bytes(b"no picture")
    mark = ReviewedObject(verdict=MINE_LIKE, sightings=(Sighting(file=image.name, side="port", ping=50, sample=200),))
    Review((mark,), models=("0" * 16, auvdetect.load_model().hash)).save(image.with_suffix(".review.json"))
    status, out, err = cli("evaluate", folder, *BOTH)
    assert out.splitlines()[1].split() == [str(VERSION_1), "shipped"]
    assert "1 of 1 verdict came from a report of shipped" in out and f"report of {VERSION_1}" not in out
    assert status == 2 and len([line for line in err.splitlines() if broken.name in line]) == 1
