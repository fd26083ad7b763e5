import random

import pytest
from pyproj import Geod

from auvdetect.errors import InputError
from auvdetect.onboard import modem
from auvdetect.onboard.outbox import Outbox
from auvdetect.records import Contact


def contact(id=1, **changes):
    fields = {"lat": 50.0, "lon": -4.0, "position_error_m": 3.2, "score": 1.25, "looks": 2, "detections": (id,)}
    return Contact(id=id, **fields | {"length_m": 1.9, "width_m": 0.5, "height_m": 0.45} | changes)


def test_version_1_bytes_keep_their_meaning():
    payload = bytes.fromhex("1100007c71c713e93e92d24c289072978b")
    assert modem.encode([contact(7)]) == payload
    assert modem.decode(payload.ljust(32, b"\0")) == [
        {"id": 7, "lat": pytest.approx(50, abs=3e-6), "lon": pytest.approx(-4, abs=3e-6), "score": 1.25,
         "length_m": 1.9, "width_m": 0.5, "height_m": 0.45, "position_error_m": 3.5, "looks": 2}
    ]  # fmt: skip


def test_positions_anywhere_come_back_within_half_a_metre_in_32_bytes():
    rng, geod = random.Random(0), Geod(ellps="WGS84")
    places = [(90, 180), (-90, -180), *((rng.uniform(-90, 90), rng.uniform(-180, 180)) for _ in range(1000))]
    for lat, lon in places:
        payload = modem.encode([contact(), contact(2, lat=lat, lon=lon)])
        back = modem.decode(payload)[1]
        assert len(payload) <= 32
        assert geod.inv(lon, lat, back["lon"], back["lat"])[2] < 0.5


def test_unknown_stays_unknown_and_a_radius_is_never_understated():
    (back,) = modem.decode(modem.encode([contact(lat=None, height_m=None, length_m=99, position_error_m=70, score=-9)]))
    assert (back["lat"], back["height_m"], back["position_error_m"]) == (None, None, None)
    assert (back["length_m"], back["score"]) == (12.7, -4)


def test_every_flipped_bit_and_every_cut_is_noticed():
    payload = modem.encode([contact(), contact(2)])
    flipped = [(int.from_bytes(payload) ^ 1 << bit).to_bytes(len(payload)) for bit in range(8 * len(payload))]
    for damaged in flipped + [payload[:end] for end in range(len(payload))]:
        with pytest.raises(InputError):
            modem.decode(damaged)


def test_the_best_unsent_contacts_go_first_and_once():
    outbox = Outbox()
    for one in (contact(1, score=1), contact(2, score=3), contact(3, score=2), contact(4, score=9, lat=None)):
        outbox.update(one)
    assert [one.id for one in outbox.best()] == [2, 3]
    outbox.mark_sent([2, 3])
    outbox.update(contact(2, score=4, replaces=(1,)))
    assert [one.id for one in outbox.best()] == [4]


def outbox_of(*scores):
    outbox = Outbox()
    for number, score in enumerate(scores, 1):
        outbox.update(contact(number, score=score))
    return outbox


def send(outbox, repeat=0):
    outbox.mark_sent(ids := [one.id for one in outbox.best(repeat)])
    return ids


def test_when_nothing_is_new_the_best_go_again_in_turn_until_they_are_acknowledged():
    outbox = outbox_of(9, 8, 7, 6)
    assert [send(outbox, repeat=3) for _ in range(4)] == [[1, 2], [3, 4], [1, 2], [3, 1]]
    outbox.update(contact(5, score=0))
    assert send(outbox, repeat=3) == [5, 2]
    assert outbox.acknowledge([1, 2, 3, 4, 77]) == [1, 2, 3, 4]
    outbox.update(contact(1, score=10))
    assert (send(outbox, repeat=3), send(outbox)) == ([5], [])


def test_contacts_in_doubt_go_again_after_the_new():
    outbox = outbox_of(9, 8, 1)
    outbox.doubt(send(outbox))
    assert [send(outbox) for _ in range(3)] == [[3, 1], [2], []]


def test_an_acknowledgement_takes_the_id_that_the_message_gave_and_only_of_what_was_sent():
    outbox = Outbox()
    outbox.update(far := contact(2**20 + 5))
    assert outbox.acknowledge([5]) == []
    send(outbox)
    assert outbox.acknowledge([modem.decode(modem.encode([far]))[0]["id"]]) == [far.id]
