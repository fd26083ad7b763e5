from dataclasses import replace

import pytest

from auvdetect.records import Detection
from deploy.arm_check import differences
from deploy.arm_probe import NEON

SEEN = Detection(id=1, stream="a", side="port", ping=5, sample=9, score=1.0, lat=38.0, height_m=0.4, model="m")


def test_the_same_detection_from_another_replay_is_no_difference():
    assert differences([SEEN], [replace(SEEN, id=2, stream="b", score=1.00009)]) == []


@pytest.mark.parametrize("change", [{"score": 1.0002}, {"ping": 6}, {"lat": 38.000001}, {"height_m": None}])
def test_any_other_change_is_a_difference(change):
    (fault,) = differences([SEEN], [replace(SEEN, **change)])
    assert f"{next(iter(change))} is" in fault
    assert differences([SEEN], [])


def test_only_vector_arithmetic_counts_as_neon():
    assert len(NEON.findall("\tumin\tv0.16b, v1.16b, v2.16b\n\tumlal2\tv3.4s, v1.8h, v1.8h\n")) == 2
    assert not NEON.findall("\tmovi\tv0.2d, #0\n\tmov\tv1.16b, v0.16b\n\tfadd\ts0, s1, s2\n\tadd\tx0, x1, x2\n")
