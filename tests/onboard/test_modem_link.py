"""The modem with a pilot: its messages, their order, and what the ship makes of them."""

import random
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import msgpack
import pytest

from auvdetect.errors import InputError
from auvdetect.onboard import modem, outbox, text, wire
from auvdetect.onboard.briefing import briefing_in, pack_ids
from auvdetect.onboard.config import Config
from auvdetect.onboard.modem_link import ModemLink
from auvdetect.onboard.ship_view import ShipView
from tests.onboard.helpers import Bench, dive, sonar
from tests.onboard.test_modem import contact

FIXTURES = Path(__file__).parents[1] / "fixtures"
HEALTH = {"mission": 1, "pd": 0.9} | dict.fromkeys(modem.ALARMS, False)
VEHICLE = {"time": 86_400 + 3725.0, "lat": 50.001, "lon": -4.001, "heading_deg": 359.0, "time_left_s": 659.0}


def briefing(**changes):
    ids = {key: pack_ids(changes.pop(key, ())) for key in ("new", "known", "unknown", "looked_at")}
    return {"mission": 1, "phase": "searching", "clearance": 0.4999} | VEHICLE | ids | changes


class Rig:
    """A link on a clock of its own, with a ship that hears everything."""

    def __init__(self, *contacts, **settings):
        self.link, self.config, self.ship = ModemLink(), Config(**settings), ShipView()
        self.now, self.payloads = 0.0, []
        self.update(*contacts)

    def update(self, *contacts):
        for one in contacts:
            self.link.outbox.update(one)

    def brief(self, **changes):
        self.link.brief(briefing_in(briefing(**changes)), self.now)

    def send(self, **health):
        """The ids in this turn's message; None if there is none."""
        message = self.link.is_due(self.now) and self.link.message(self.now, self.config, HEALTH | health)
        if message:
            self.link.sent(message[1], self.now, self.config)
            self.ship.hear(message[0], self.now)
            self.payloads.append(message[0])
        self.now += 30
        return message[1] if message else None


def short_dive():
    """Contact 1 is known, 2 is new, 3 is refuted, and 4 proves to be part of 2, which moves."""
    rig = Rig(*(contact(number, made=made) for number, made in enumerate((0.1, 0.9, 0.6, 0.5), 1)))
    rig.link.number = 2**modem.NUMBER_BITS - 10
    for turn in range(24):
        if turn == 10:
            rig.update(contact(2, made=0.9, lat=50.00003, replaces=(4,)), contact(3, made=0.6, looks=1))
        rig.brief(known=[1], new=[2, 3, 4], looked_at=[3], clearance=turn / 25, lat=50 + turn * 4e-4)
        rig.link.refute(lambda missed: True)
        rig.send()
    rig.brief(phase="ended", outcome="goal", clearance=0.95, lat=50.0)
    rig.send(port_blind=True)
    return rig


def knowledge(ship):
    return {number: one | {"heard": 0} for number, one in ship.contacts.items()}, ship.merged, ship.state, ship.track


def test_version_2_bytes_keep_their_meaning():
    ship = ShipView()
    for line in (FIXTURES / "modem-v2.hex").read_text().splitlines():
        assert ship.hear_line(line, 0.0)
    assert ship.state == HEALTH | {
        "time_of_day_s": 3720, "lat": pytest.approx(50, abs=3e-5), "lon": pytest.approx(-4.001, abs=3e-5),
        "heading_deg": 0, "clearance": 0.95, "time_left_s": 600, "phase": "ended", "outcome": "goal", "pd": 0.84,
        "unsent": 0, "port_blind": True,
    }  # fmt: skip
    assert ship.contacts[2] == {
        "id": 2, "lat": pytest.approx(50.00003, abs=3e-6), "lon": pytest.approx(-4, abs=3e-6), "score": 1.2,
        "length_m": 1.9, "width_m": 0.5, "height_m": 0.45, "position_error_m": 4, "looks": 2, "heard": 0,
        "made": pytest.approx(0.9, abs=0.04), "status": "new", "refuted": False, "earlier_mission": False,
    }  # fmt: skip
    assert (ship.contacts[1]["status"], ship.contacts[3]["refuted"], ship.merged) == ("known", True, {4: 2})
    assert knowledge(short_dive().ship)[:3] == knowledge(ship)[:3]


def test_any_state_comes_back_with_unknown_as_unknown_and_no_more_clearance_or_time_than_there_is():
    rng = random.Random(0)
    for _ in range(300):
        told = {"lat": rng.uniform(-90, 90), "lon": rng.uniform(-360, 360), "heading_deg": rng.uniform(-720, 720)}
        told |= {"clearance": rng.random(), "time_left_s": rng.uniform(0, 30_000), "time": rng.uniform(0, 2e9)}
        told |= dict.fromkeys(rng.sample(sorted(told), 2))
        rig = Rig()
        rig.brief(**told)
        assert rig.send() == [] == modem.decode(rig.payloads[0]) and len(rig.payloads[0]) == 32
        state = rig.ship.state | {"time": rig.ship.state["time_of_day_s"]}
        assert {key for key in told if state[key] is None} == {key for key in told if told[key] is None}
        for key, period, least, most in (
            ("lat", 360, -3e-5, 3e-5), ("lon", 360, -3e-5, 3e-5), ("heading_deg", 360, -6, 6),
            ("clearance", 2, -0.001, 0), ("time_left_s", 1e5, -60, 0), ("time", 86_400, -10, 0),
        ):  # fmt: skip
            if told[key] is not None:
                assert least <= (state[key] - told[key] + period / 2) % period - period / 2 <= most


def test_every_flipped_bit_and_every_cut_of_version_2_is_noticed_and_any_sound_message_is_read():
    payload, rng = short_dive().payloads[0], random.Random(0)
    flipped = [(int.from_bytes(payload) ^ 1 << bit).to_bytes(32) for bit in range(256)]
    for damaged in flipped + [payload[:end] for end in range(32)]:
        with pytest.raises(InputError):
            modem.read(damaged)
    ship = ShipView()
    for _ in range(500):
        sound = modem._with_checksum(bytes([0x20 | rng.randrange(16)]) + rng.randbytes(29))
        assert ship.hear(sound, 0.0) and all(text.modem_lines(modem.read(sound)))


@pytest.mark.parametrize("seed", range(10))
def test_the_ship_knows_the_same_whatever_the_order_the_copies_and_the_damage(seed):
    rng = random.Random(seed)
    arrived = [payload.hex() for payload in short_dive().payloads if rng.random() > 0.3]
    in_order, jumbled = ShipView(), ShipView()
    for line in arrived:
        in_order.hear_line(line, 0.0)
    lines = [*arrived, *rng.choices(arrived, k=5), arrived[0][:-2], "+++ATZ", " "]
    rng.shuffle(lines)
    for line in lines:
        jumbled.hear_line(line, 0.0)
    assert knowledge(jumbled) == knowledge(in_order)
    assert (jumbled.received, jumbled.repeated, jumbled.damaged) == (len(arrived), 5, 2)


def test_a_late_message_or_a_copy_does_not_make_the_state_look_fresh():
    *earlier, last = short_dive().payloads
    ship = ShipView()
    assert ship.state_age_s(0.0) is ship.silence_s(0.0) is None
    for now, payload in ((100.0, last), (150.0, earlier[-1]), (190.0, last)):
        ship.hear(payload, now)
    assert (ship.state_age_s(200.0), ship.silence_s(200.0)) == (100, 50)


def test_of_version_1_the_ship_keeps_the_contact_with_most_looks():
    ship = ShipView()
    for one in (contact(looks=2, lat=50.0003), contact(looks=1)):
        ship.hear(modem.encode([one]), 0.0)
    assert (round(ship.contacts[1]["lat"], 4), ship.contacts[1]["status"], ship.state) == (50.0003, "unknown", None)


def test_a_new_contact_that_looks_made_goes_first_and_again_before_known_rocks_while_the_state_keeps_coming():
    rig = Rig(*(contact(number, score=5, made=0.1) for number in range(1, 40)), contact(40, score=0, made=0.9))
    sent = []
    for _ in range(6):
        rig.brief(new=[39, 40], known=range(1, 39))
        sent.append(rig.send())
    assert sent[:2] == [[40], [40, 39]] and sum(40 in ids for ids in sent) == 4
    has_state = [modem.read(payload).state is not None for payload in rig.payloads]
    assert all(map(any, pairwise(has_state)))
    for is_blind in (False, True):
        rig.brief()
        rig.send(starboard_blind=is_blind)
    assert text.modem_alarms(rig.ship.state) == ["starboard is blind"]


def test_where_the_model_cannot_say_what_looks_made_a_strong_contact_is_repeated_before_weak_ones_are_sent():
    rig = Rig(contact(1, score=0), contact(2, score=0), contact(3, score=4))
    for expected in ([3], [3, 1]):
        rig.brief(new=[1, 2, 3])
        assert rig.send() == expected


def test_what_only_a_silent_pilot_knew_is_sent_as_unknown():
    rig = Rig()
    rig.brief()
    rig.send()
    rig.send()
    assert [rig.ship.state[key] for key in ("lat", "clearance", "time_left_s")] == [None] * 3
    assert text.modem_alarms(rig.ship.state) == ["the pilot is silent"]


def test_with_no_pilot_an_idle_link_repeats_in_version_1_at_growing_pauses_until_acknowledged():
    rig = Rig(contact())
    assert [turn for turn in range(400) if rig.send()] == [0, 1, 3, 7, 15, 31, 63, 127, 247, 367]
    assert {payload[0] for payload in rig.payloads} == {0x11}
    rig.link.driver_came()
    assert rig.send() == [1]
    rig.link.acknowledge([1])
    assert not any(rig.send() for _ in range(200))
    for settings, messages in (({"modem_repeat": 0}, 1), ({"modem_repeat": 1}, 9), ({"modem_ack": True}, 9)):
        rig = Rig(contact(), **settings)
        assert sum(bool(rig.send()) for _ in range(9)) == messages


@pytest.mark.parametrize("change", [{"lat": 50.00002}, {"made": 0.9}, {"last_time": 30 * 86_400.0}])
def test_a_contact_that_changes_is_corrected_though_the_answer_to_its_first_version_comes_late(change):
    first = {"made": 0.1, "last_time": 0.0}
    rig = Rig(contact(**first))
    rig.send()
    rig.link.acknowledge([1])
    rig.update(contact(**first, lat=50.000005))
    assert rig.send() is None
    rig.update(contact(**first | change))
    assert (rig.send(), rig.link.acknowledge([1])[0]) == ([1], [])
    assert (rig.send(), rig.link.acknowledge([1])[0]) == ([1], [1])


def test_a_new_mission_takes_over_the_best_of_a_full_queue_and_sends_its_own_first(monkeypatch):
    monkeypatch.setattr(outbox, "MAX_CARRIED", 3)
    rig = Rig(*(contact(number, score=number) for number in range(1, 6)))
    note, left_behind = rig.link.opening_note(rig.config, rig.now)
    rig.link.start_mission(note)
    rig.update(contact(6, score=0))
    assert (left_behind, rig.send(), rig.send()) == (2, [6, 5], [4, 3])


def test_the_daemon_refutes_only_on_coverage_and_keeps_verdicts_and_numbers_through_a_crash(tmp_path):
    bench, ship = Bench(tmp_path), ShipView()

    def send(first_s):
        for now in range(first_s, first_s + 360, 30):
            (_, body), ids = bench.service.modem_message(now)
            bench.service.modem_sent(ids, now)
            assert ship.hear(msgpack.unpackb(body)["payload"], now)
        return {number: (one["status"], one["refuted"]) for number, one in ship.contacts.items()}

    bench.send(*dive(1))
    told = briefing(journal=bench.service.journal.id, new=[1, 2], known=[3], looked_at=[1])
    assert "another journal" in bench.ask("pilot", **told | {"journal": "other"})["error"]
    assert "lat must be" in bench.ask("pilot", **told | {"lat": "north"})["error"]
    assert "error" not in bench.ask("pilot", **told)
    expected = {1: ("new", False), 2: ("new", False), 3: ("known", False), 4: ("unknown", False)}
    assert send(0) == expected and ship.state["clearance"] == 0.499

    bench.reload(threshold=1e6)
    bench.send(*(swath.replace(time=swath.time + 87_000) for swath in sonar(stream="look")), wire.End("look"))
    assert send(400) == (expected := expected | {1: ("new", True)})
    bench.crash()
    with bench.service:
        assert bench.health()["modem_unsent"] == 0
        assert send(800) == expected and ship.state["phase"] is None


def test_a_stored_mission_that_took_over_an_outbox_and_had_a_pilot_is_carried_on(tmp_path):
    """Of mission 1's four contacts, 1 is new and 3 is known. One message was sent before mission 2 began."""
    (tmp_path / "journal.auvj").write_bytes((FIXTURES / "journal-v2-outbox.auvj").read_bytes())
    bench = Bench(tmp_path)
    with bench.service:
        assert bench.health().items() >= {"mission": 2, "modem_unsent": 3, "modem_unacknowledged": 4}.items()
        (first,) = modem.decode(msgpack.unpackb(bench.service.modem_message(0.0)[0][1])["payload"])
    assert (first["id"], first["status"], first["earlier_mission"]) == (1, "new", True)


def test_the_ship_takes_a_far_contact_whose_id_a_new_journal_has_used_again():
    ship, first = ShipView(), replace(contact(1), looks=3)
    ship.hear(modem.encode([first]), 0.0)
    ship.hear(modem.encode([replace(first, looks=1, lat=first.lat + 1e-5)]), 1.0)  # an older version, come late
    assert ship.contacts[1]["looks"] == 3
    ship.hear(modem.encode([replace(first, looks=1, lat=first.lat + 0.01)]), 2.0)
    assert (ship.contacts[1]["looks"], ship.contacts[1]["lat"]) == (1, pytest.approx(first.lat + 0.01, abs=1e-5))
