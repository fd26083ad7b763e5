import random
import tracemalloc

import msgpack
import numpy as np
import pytest

from auvdetect.errors import InputError
from auvdetect.onboard import wire
from auvdetect.records import Swath
from tests.onboard.helpers import message


def same(a, b):
    np.testing.assert_equal(vars(a), vars(b))


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("shape", [(1, 3), (33, 1001)])
@pytest.mark.parametrize("sides", [("port",), ("starboard",), ("port", "starboard")])
def test_a_swath_survives_the_wire(dtype, shape, sides):
    rng = np.random.default_rng(0)
    swath = Swath(
        **{side: rng.integers(0, 255, shape).astype(dtype) for side in sides},
        stream="dive é", source="hf", first_ping=2**40, range_m=50, start_m=1.5, amplitude="log", geometry="ground",
        ping_spacing_m=0.1, frequency_hz=9e5, offset_forward_m=-1, offset_starboard_m=0.2, layback_m=12, nav_error_m=3,
        lat=[None, *rng.uniform(-90, 90, shape[0] - 1)], lon=-179.5, heading_deg=359.9, altitude_m=4, speed_mps=1.5,
    )  # fmt: skip
    frame = wire.encode(swath)
    same(wire.decode(frame), swath)
    plain = msgpack.unpackb(frame)
    assert plain["time"] == [None] * shape[0]
    assert plain[sides[0]] == getattr(swath, sides[0]).tobytes()
    same(wire.decode(msgpack.packb(plain)), swath)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_large_samples_are_not_copied(dtype):
    echoes = np.ones((33, 2047), dtype)
    frame = wire.encode(Swath(port=echoes, starboard=echoes, range_m=30))
    swath = wire.decode(frame)
    for side in (swath.port, swath.starboard):
        assert np.shares_memory(side, np.frombuffer(frame, "u1"))
        assert not side.flags.writeable


@pytest.mark.parametrize("stream", ["a", "ab", "abc", "abcd"])
def test_samples_are_aligned_wherever_the_sender_put_them(stream):
    swath = wire.decode(msgpack.packb(message(32, 1024, stream=stream)))
    assert swath.port.flags.aligned and swath.starboard.flags.aligned
    assert swath.starboard[1, 1] == 1025


def test_something_that_only_looks_like_samples_is_not_taken_for_them():
    fields = message(32, 1024)
    decoy = bytes(len(fields["port"]))
    for extra in ({"export": decoy}, {"nested": {"port": decoy}}, {"raw": b"\xa4port\xc6\0\0\0\x02" + decoy}):
        assert wire.decode(msgpack.packb(extra | fields)).port.tobytes() == fields["port"]
        assert wire.decode(msgpack.packb(extra | fields | {"port": None})).port is None


def test_the_mounting_comes_from_the_config_unless_the_message_gives_it():
    swath = wire.decode(msgpack.packb(message(layback_m=0)), {"layback_m": 9.0, "offset_forward_m": 2.0})
    assert (swath.layback_m, swath.offset_forward_m) == (0.0, 2.0)


def test_impossible_navigation_becomes_unknown_and_the_echoes_are_kept():
    swath = wire.decode(msgpack.packb(message(lat=[91.0, 45], time=[float("inf"), None], other={1: [2]})))
    np.testing.assert_equal([swath.lat, swath.time], [[np.nan, 45], [np.nan, np.nan]])


def test_an_end_survives_the_wire():
    for end in (wire.End("s"), wire.End("s", 0), wire.End("s", 99, "hf")):
        assert wire.decode(wire.encode(end)) == end


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"v": 2}, "v must be 1"),
        ({"v": True}, "v must be 1"),
        ({"type": "ping"}, "type must be"),
        ({"stream": 7}, "stream must be text"),
        ({"stream": "x" * 1025}, "stream must be text"),
        ({"source": b"hf"}, "source must be text"),
        ({"first_ping": -1}, "first_ping"),
        ({"first_ping": 1.0}, "first_ping"),
        ({"first_ping": 2**53 - 1}, "first_ping"),
        ({"time": []}, "time must be"),
        ({"time": None}, "time must be"),
        ({"time": ["1", "2"]}, "time must be"),
        ({"time": [1.0] * 4097}, "limit of 4096 pings"),
        ({"samples": 32_769}, "samples"),
        ({"samples": 9}, "port must be a binary of 2 pings x 9 samples"),
        ({"dtype": ["u2"]}, "dtype"),
        ({"port": None, "starboard": None}, "needs port or starboard"),
        ({"port": "x" * 32}, "port must be a binary"),
        ({"range_m": None}, "range_m"),
        ({"range_m": float("nan")}, "range_m"),
        ({"range_m": True}, "range_m"),
        ({"start_m": 40}, "start_m"),
        ({"amplitude": "dB"}, "amplitude"),
        ({"lat": [1.0]}, "lat must be an array of 2"),
        ({"lat": 1.0}, "lat must be an array of 2"),
        ({"lon": [[1.0], [2.0]]}, "lon must be an array of 2"),
        ({"type": "end", "next_ping": -1}, "next_ping"),
        ({"padding": bytes(16 * 2**20)}, "the limit is 16777216"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_its_cause(changes, reason):
    with pytest.raises(wire.BadMessage, match=reason):
        wire.decode(msgpack.packb(message() | changes))


def test_a_refusal_says_which_pings_it_concerns():
    with pytest.raises(wire.BadMessage) as refusal:
        wire.decode(msgpack.packb(message(first_ping=64, dtype="i9")))
    assert refusal.value.known == {"stream": "s", "first_ping": 64, "pings": 2}


def test_a_message_cannot_expand_in_memory():
    row = b"\xdc\x10\x00" + b"\x80" * 4096
    bomb = b"\x82\xa1v\x01\xa1x\xdc\x0f\xa0" + row * 4000
    tracemalloc.start()
    for frame in (bomb, b"\x91" * 100_000, b"\xdd\xff\xff\xff\xff", b"\xc6\xff\xff\xff\xff"):
        with pytest.raises(wire.BadMessage):
            wire.decode(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 2**20


def test_unpacking_in_place_agrees_with_msgpack_on_mutated_messages(monkeypatch):
    def outcome(frame):
        try:
            return vars(wire.decode(frame))
        except InputError:
            return None

    rng, sound = random.Random(1), msgpack.packb(message(4, 2100, lat=[1.0] * 4))
    spots = [*range(110), *range(16_870, 16_930), *range(len(sound) - 60, len(sound))]
    frames = []
    for _ in range(1500):
        frame = bytearray(sound)
        frame[rng.choice(spots)] = rng.randrange(256)
        frames.append(bytes(frame))
    in_place = [outcome(frame) for frame in frames]
    monkeypatch.setattr(wire, "_unpack_in_place", lambda frame: None)
    for frame, found in zip(frames, in_place, strict=True):
        np.testing.assert_equal(found, outcome(frame))
    assert 100 < in_place.count(None) < 1400


def test_the_most_pings_that_fit_do_fit():
    wide = Swath(port=np.zeros((130, 32_768), "f4"), range_m=30, time=1.5, lat=1.5, lon=1.5, stream="é" * 1024)
    assert wire.most_pings(wide) == 127
    assert wire.decode(wire.encode(wide.part(0, 127))).pings == 127


def test_depth_travels_with_a_swath_only_if_it_has_one():
    swath = wire.decode(msgpack.packb(message(pings=3, depth_m=[12.5, None, 1e9])))
    np.testing.assert_array_equal(wire.decode(wire.encode(swath)).depth_m, [12.5, np.nan, np.nan])
    assert wire.decode(wire.encode(swath.replace(depth_m=None))).depth_m is None


def test_an_event_may_hold_longer_arrays_than_a_swath():
    ids = list(range(2 * wire.MAX_PINGS))
    assert wire.unpack_event(wire.pack("contact", {"detections": ids}))["detections"] == ids
