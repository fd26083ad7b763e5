import io
import json
import math
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import auvdetect
from auvdetect import InputError, load_model
from auvdetect.model import archive, shipped
from auvdetect.training.scan import scan
from tests import golden
from tests.detect.pictures import run, three_objects

FIXTURE = golden.MODELS[1]


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError) as caught:
        load_model(path)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


def test_a_version_1_model_gives_the_scores_that_it_always_gave():
    found, _ = run([three_objects()], detector=auvdetect.Detector(load_model(FIXTURE)))
    assert [item.score for item in found] == pytest.approx([1.58008, 1.46903, 1.43636], abs=1e-4)
    assert {item.model for item in found} == {"876ee3547fff9f19"}


@pytest.mark.parametrize("name", golden.SETTINGS)
@pytest.mark.parametrize("version", golden.MODELS)
def test_each_versions_features_and_scores_are_frozen(version, name):
    expected = np.load(golden.FIXTURES / f"golden-v{version}.npz")[name]
    found = scan(golden.swaths(name), load_model(golden.MODELS[version]))
    assert len(expected) >= 4
    for row in expected:
        here = np.flatnonzero((found.places == row[:3]).all(axis=1))
        assert len(here)
        # Two peaks can share a centre. The tolerance allows for the simulator's rounding on another processor.
        values = np.column_stack([found.scores, found.features[:, : len(row) - 4]])[here]
        assert np.abs(values - row[3:]).max(axis=1).min() < 2e-3


def test_the_shipped_model_is_small_plain_and_saves_unchanged(tmp_path):
    load_model().save(tmp_path / "m.npz")
    assert load_model(tmp_path / "m.npz").hash == load_model().hash
    assert shipped("default.npz").stat().st_size <= 256 * 1024
    with np.load(shipped("default.npz"), allow_pickle=False) as arrays:
        assert arrays["format_version"] == 4
        documented = (Path(__file__).parents[1] / "docs" / "files.md").read_text()
        assert [name for name in arrays if f"`{name.rstrip('0123456789')}" not in documented] == []


def test_the_hash_names_what_decides_a_detection():
    model = load_model()
    assert model.with_threshold(model.threshold, note="x").hash == model.hash != model.with_threshold(0.1).hash
    assert replace(model, gate=replace(model.gate, level=-9.0)).hash != model.hash


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": np.array(5)}, "newer"),
        ({"format_version": None}, "not an auvdetect model"),
        ({"threshold": np.array(math.nan)}, "threshold"),
        ({"threshold": np.array("high")}, "threshold"),
        ({"output": np.zeros(3)}, "output"),
        ({"hidden_0": None}, "output"),
        ({"recipe": np.frombuffer(b"[" * 100_000, np.uint8)}, "damaged"),
        ({"recipe": np.frombuffer(json.dumps({"geometry": {}}).encode(), np.uint8)}, "grid or windows"),
        ({"shape_kernel_1": np.zeros((5, 5, 16, 32), np.int8)}, "layer 1"),
        ({"shape_strides": np.array([2, 2, 2, 2, 0, 0])}, "layer 3"),
        ({"shape_affine_2": None}, "shape_affine_2"),
    ],
)
def test_a_wrong_array_is_named(tmp_path, change, cause):
    arrays = {name: array for name, array in (archive.unpack(FIXTURE) | change).items() if array is not None}
    assert cause in refusal(tmp_path / "m.npz", archive.pack(arrays))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": np.array(1)}, "grid or windows"),
        ({"gate_level": None}, "gate_level"),
        ({"gate_level": np.array(math.inf)}, "gate_level"),
        ({"gate_hidden": np.zeros((3, 16))}, "gate_hidden"),
        ({"gate_output": np.zeros(3)}, "gate_output"),
        ({"hidden_0": np.zeros((3, 16))}, "hidden_0"),
        ({"shape_affine_2": None}, "shape_affine_2"),
        ({"recipe": {"gate": ["made"]}}, "its gate names"),
        ({"recipe": {"gate": None}}, "its gate names"),
        ({"recipe": {"features": ["rivals"]}}, "unknown features"),
    ],
)
def test_a_wrong_array_of_version_2_is_named(tmp_path, change, cause):
    arrays = archive.unpack(golden.MODELS[2])
    if "recipe" in change:
        change = {"recipe": archive.json_array(archive.json_object(arrays, "recipe") | change["recipe"])}
    arrays = {name: array for name, array in (arrays | change).items() if array is not None}
    assert cause in refusal(tmp_path / "m.npz", archive.pack(arrays))


def test_other_files_are_refused_without_being_trusted(tmp_path):
    def zipped(content):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as out:
            out.writestr("format_version.npy", content)
        return packed.getvalue()

    huge, pickled, path = io.BytesIO(), io.BytesIO(), tmp_path / "m.npz"
    np.lib.format.write_array_header_1_0(huge, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    np.save(pickled, np.array([{}], object))
    assert "empty" in refusal(path, b"")
    assert "no .npz" in refusal(path, b"\x89PNG")
    assert "size it declares" in refusal(path, zipped(huge.getvalue()))
    assert "neither numbers nor text" in refusal(path, zipped(pickled.getvalue()))
    assert "MiB" in refusal(path, zipped(bytes(50 << 20)))
    with pytest.raises(InputError, match="No such file"):
        load_model(tmp_path / "none.npz")


def test_a_damaged_model_is_refused_or_unchanged(tmp_path):
    random, content, path, refused = np.random.default_rng(0), FIXTURE.read_bytes(), tmp_path / "m.npz", 0
    for i in range(400):
        damaged = bytearray(content[: random.integers(len(content))] if i % 8 == 0 else content)
        # The directory at the end has no checksum of its own, so it gets half of the damage.
        for at in random.integers(max(len(damaged) - 1200, 0) * (i % 2), len(damaged), 2):
            damaged[at] = random.integers(256)
        path.write_bytes(damaged)
        try:
            assert load_model(path).hash == "876ee3547fff9f19"
        except InputError:
            refused += 1
    assert refused > 250
