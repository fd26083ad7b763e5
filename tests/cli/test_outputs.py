"""No command writes over what it cannot make again."""

import zipfile

import pytest

from tests.formats.logfiles import parts_of, seabed, write

SHORT = ("--minutes", 0.02, "--samples", 128)


@pytest.mark.parametrize("suffix", ["xtf", "jsf"])
def test_simulate_replaces_its_own_log_and_no_other(cli, tmp_path, suffix):
    path = tmp_path / f"dive.{suffix}"
    assert [cli("simulate", "-o", path, *SHORT)[0] for _ in range(2)] == [0, 0]
    real = write(path, *parts_of(suffix, seabed())).read_bytes()
    status, _, errors = cli("simulate", "-o", path, *SHORT)
    assert (status, path.read_bytes()) == (2, real) and "no simulated log" in errors


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("simulate", "other.xtf"),
        ("detect dive.xtf --format csv", "dive.001"),
        ("detect dive.xtf", "other.truth.csv"),
        ("detect dive.xtf", "verdicts.json"),
        ("assess dive.xtf", "verdicts.json"),
        ("changes dive.xtf --baseline old.csv", "link.csv"),
        ("report dive.xtf", "old.csv"),
        ("report dive.xtf", "dive.001"),
        ("train .", "area.kmz"),
    ],
)
def test_an_output_never_replaces_a_log_labels_a_review_or_an_input(cli, tmp_path, monkeypatch, command, output):
    monkeypatch.chdir(tmp_path)
    for name in ("dive.xtf", "dive.001"):
        write(tmp_path / name, *parts_of("xtf", seabed()))
    for name in ("other.truth.csv", "old.csv"):
        (tmp_path / name).write_text("lat,lon\n1,2\n")
    (tmp_path / "link.csv").hardlink_to("old.csv")
    (tmp_path / "verdicts.json").write_text('{"format": "auvdetect-review", "version": 1, "objects": []}')
    with zipfile.ZipFile("area.kmz", "w") as archive:
        archive.writestr("doc.kml", "<kml/>")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, errors = cli(*command.split(), "-o", output)
    assert status == 2 and "replace" in errors
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
