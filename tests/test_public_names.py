"""Each name in python.md imports, and all that a release promised is still there or has its upgrade step."""

import json
from pathlib import Path

import msgpack
import pytest

from auvdetect.onboard import wire
from tests import public_surface as surface

RELEASES = [json.loads(path.read_text()) for path in sorted(Path(__file__).with_name("fixtures").glob("public-*.json"))]
# What a release promised and a later one took away, with the words by which CHANGELOG.md gives its upgrade step.
REMOVED = {
    "auvdetect.training.shapes": "training.shapes",
    "python -m auvdetect.training.shapes": "training.shapes",
}


def promised(part):
    entries = {(name, words) for release in RELEASES for name, words in release.get(part, {}).items()}
    return [pytest.param(name, words.split(), id=name) for name, words in sorted(entries) if name not in REMOVED]


def promised_words(part):
    return {word for release in RELEASES for word in release.get(part, "").split()}


def breaks(old, new):
    """The arguments that would fail a call written for `old`; see `public_surface.arguments` for the notation."""
    now = {word.strip("*="): word for word in new if "..." not in word}
    found = []
    for place, word in enumerate(old):
        match = now.pop(word.strip("*="), word if word in new else None)
        moved = not word.startswith("*") and new[place : place + 1] not in ([word], [f"{word}="])
        if match is None or moved or (word.endswith("=") and not match.endswith("=")):
            found.append(word)
    return found + [word for word in now.values() if not word.endswith("=")]


@pytest.mark.parametrize("name", surface.listed_names())
def test_a_listed_name_imports(name):
    assert surface.resolve(name) is not None


@pytest.mark.parametrize("package", ["auvdetect", "auvdetect.learn", "firmware_sim"])
def test_what_a_public_package_exports_is_listed(package):
    exported = {f"{package}.{name}" for name in surface.import_module(package).__all__}
    assert exported - set(surface.listed_names()) == set()


@pytest.mark.parametrize(("name", "members"), promised("names"))
def test_a_released_name_is_listed_and_keeps_its_members(name, members):
    assert name in surface.listed_names()
    if members:
        assert set(members) - surface.members(surface.resolve(name)) == set()


@pytest.mark.parametrize(("name", "arguments"), promised("arguments"))
def test_a_released_call_still_binds(name, arguments):
    assert breaks(arguments, surface.arguments(surface.resolve(name)).split()) == []


@pytest.mark.parametrize(("command", "flags"), promised("flags"))
def test_a_released_command_keeps_its_flags_and_their_choices(command, flags):
    assert set(flags) - surface.flags(command) == set()


def test_released_config_keys_remain():
    keys = promised_words("config_keys")
    assert keys and keys - surface.config_keys() == set()


def test_released_environment_variables_are_still_read():
    variables = promised_words("environment")
    assert variables and variables - surface.environment_variables() == set()


@pytest.mark.slow
def test_released_outputs_keep_their_keys(tmp_path):
    found = surface.keys(tmp_path)
    lost = {output: set(keys) - found[output] for output, keys in (entry.values for entry in promised("keys"))}
    assert lost and {output: keys for output, keys in lost.items() if keys} == {}


def test_every_key_that_a_sender_may_give_is_taken():
    def decoded(kind, keys):
        return wire.decode(msgpack.packb({"v": 1, "type": kind, **keys}))

    fix = {"time": 1.7e9, "lat": 50.5, "lon": -4.5, "heading_deg": 9, "altitude_m": 4, "speed_mps": 2, "depth_m": 8}
    sonar = {"stream": "dive", "source": "aft", "first_ping": 7, "range_m": 30, "start_m": 1, "frequency_hz": 9e5}
    sonar |= {"samples": 64, "dtype": "u1", "amplitude": "log", "geometry": "ground", "ping_spacing_m": 0.125}
    sonar |= {"offset_forward_m": -1, "offset_starboard_m": 0.5, "layback_m": 12, "nav_error_m": 4.5}
    sides = {"port": bytes(range(64)), "starboard": bytes(range(64, 128))}
    swath = decoded("swath", sonar | sides | {key: [value] for key, value in fix.items()})
    assert {key: getattr(swath, key) for key in sonar} == sonar
    assert {key: getattr(swath, key)[0] for key in fix} == fix
    assert {key: getattr(swath, key).tobytes() for key in sides} == sides
    for kind, keys in ("navigation", fix), ("end", {"stream": "dive", "next_ping": 8}):
        message = decoded(kind, keys | {"source": "aft"})
        assert {key: getattr(message, key) for key in keys} == keys and message.source == "aft"


@pytest.mark.parametrize("name", REMOVED)
def test_what_was_removed_has_its_upgrade_step(name):
    assert REMOVED[name] in (surface.ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        ("a= b= d= *c= *e= *...=", []),
        ("a b= c= *...=", []),
        ("b= a *c= *...=", ["a", "b="]),
        ("a b *c= *...=", ["b="]),
        ("a b= *c= *d *...=", ["*d"]),
        ("a b=", ["*c=", "*...="]),
    ],
)
def test_a_changed_signature_is_judged_by_the_calls_it_breaks(new, broken):
    assert breaks(["a", "b=", "*c=", "*...="], new.split()) == broken
