import msgpack
import numpy as np
import pytest

from auvdetect import Coverage, Detection, InputError, Swath
from auvdetect.files import atomic_writer, write_atomic
from tests.detect.pictures import run, three_objects


def test_a_swath_takes_plain_arrays_and_lists():
    swath = Swath(port=np.ones((3, 8))[:, ::-1], range_m=30, time=[1.0, None, 3.0], altitude_m=4, samples=8)
    assert (len(swath), swath.samples, swath.dtype, swath.starboard) == (3, 8, "f4", None)
    assert Swath(port=np.ones((1, 2), ">u2"), range_m=30).port.tolist() == [[1, 1]]
    part = swath.part(1, 3)
    assert part.first_ping == 1
    np.testing.assert_array_equal([part.time, part.altitude_m], [[np.nan, 3], [4, 4]])


@pytest.mark.parametrize(
    "wrong",
    [
        {"port": None},
        {"port": np.ones(4)},
        {"starboard": np.ones((2, 5))},
        {"range_m": float("nan")},
        {"start_m": 30},
        {"first_ping": -1},
        {"time": [1.0]},
        {"lat": ["north", "south"]},
        {"amplitude": "dB"},
        {"samples": 5},
    ],
)
def test_a_wrong_field_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Swath(**{"port": np.ones((2, 4)), "range_m": 30} | wrong)


def test_records_survive_the_wire():
    found, coverage = run([three_objects().replace(lat=np.arange(600) * 7e-7, lon=3.0, heading_deg=0.0)])
    for kind, record in ((Detection, found[0]), (Coverage, coverage[0])):
        assert kind.from_dict(msgpack.unpackb(msgpack.packb(record.to_dict() | {"later": 1}))) == record
    assert coverage[0].outline


def test_a_failed_write_keeps_the_old_file(tmp_path):
    write_atomic(tmp_path / "a", "old")
    with pytest.raises(InputError, match="No space"), atomic_writer(tmp_path / "a") as stream:
        stream.write(b"new")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_depth_is_optional_and_is_cut_and_checked_like_the_other_values_of_a_ping():
    swath = Swath(range_m=30, port=np.ones((3, 8)))
    assert swath.depth_m is swath.part(1, 3).depth_m is None
    np.testing.assert_array_equal(swath.replace(depth_m=[5, None, 7]).part(1, 3).depth_m, [np.nan, 7])
    with pytest.raises(InputError, match="depth_m"):
        swath.replace(depth_m=[5, 6])
