import msgpack
import pytest

from auvdetect.errors import InputError
from auvdetect.pilot import messages
from auvdetect.pilot.vehicle import Order, Report

REPORT = {"v": 1, "type": "vehicle", "time": 10.0, "lat": 38.4, "lon": -9.1, "heading_deg": 90, "handed_over": True}


def test_a_route_has_the_documented_keys():
    order = Order(id=3, issued=1.0, expires=9.0, start=(1.0, 2.0), waypoints=((3.0, 4.0),), speed_mps=1.5, reason="why")
    frame = messages.encode_order(order)
    assert msgpack.unpackb(frame) == {
        "v": 1, "type": "route", "id": 3, "issued": 1.0, "expires": 9.0, "start": [1.0, 2.0],
        "waypoints": [[3.0, 4.0]], "speed_mps": 1.5, "reason": "why",
    }  # fmt: skip
    assert messages.decode_order(frame) == order


def test_a_report_may_leave_out_what_it_does_not_know_and_add_keys():
    report = messages.decode_report(msgpack.packb(REPORT | {"battery": 0.5}))
    assert report == Report(time=10.0, lat=38.4, lon=-9.1, heading_deg=90.0, handed_over=True)
    assert messages.decode_report(messages.encode_report(report)) == report


@pytest.mark.parametrize("lat", [float("nan"), float("inf"), 91.0])
def test_an_impossible_position_is_unknown(lat):
    assert messages.decode_report(msgpack.packb(REPORT | {"lat": lat})).lat is None


@pytest.mark.parametrize("error_m", [1e9, float("inf")])
def test_a_boundless_navigation_error_is_large_and_not_unknown(error_m):
    assert messages.decode_report(msgpack.packb(REPORT | {"nav_error_m": error_m})).nav_error_m == 1e6


@pytest.mark.parametrize(
    "changes",
    [{"v": 2}, {"type": "swath"}, {"time": None}, {"handed_over": "no"}, {"route": -1}, {"lat": "38.4"}],
    ids=str,
)
def test_a_bad_report_is_refused_and_the_key_is_named(changes):
    with pytest.raises(InputError, match=f"^{next(iter(changes))} must"):
        messages.decode_report(msgpack.packb(REPORT | changes))
