"""Each name in docs/reference/python.md imports, and all that a release promised is still there."""

import json
from pathlib import Path

import pytest

from tests import public_surface as surface

RELEASES = [json.loads(path.read_text()) for path in sorted(Path(__file__).with_name("fixtures").glob("public-*.json"))]


def promised(part):
    return [pytest.param(name, words.split(), id=name) for release in RELEASES for name, words in release[part].items()]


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
def test_a_released_command_keeps_its_flags(command, flags):
    assert set(flags) - set(surface.flags()[command]) == set()


def test_released_config_keys_remain():
    keys = {key for release in RELEASES for key in release["config_keys"].split()}
    assert keys and keys - set(surface.config_keys()) == set()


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
