"""Describe the public names, flags and config keys, so that a release's can be frozen and compared.

At each release, from the root: python -m tests.public_surface > tests/fixtures/public-VERSION.json
Then remove the members that the docs name only by chance, such as a field called like a key of the model file.
"""

import dataclasses
import inspect
import json
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import click

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "python.md"
# Users get these from a function or an `except`, so their constructors are internal.
NEVER_CALLED = {
    "auvdetect.Model",
    "auvdetect.InputError",
    "auvdetect.InputWarning",
    "auvdetect.review.Review",
    "firmware_sim.Mission",
    "firmware_sim.PlantedObject",
    "firmware_sim.Settings",
}


def listed_names():
    return re.findall(r"(?m)^\| `((?:auvdetect|firmware_sim)\.[\w.]+)", PAGE.read_text(encoding="utf-8"))


def resolve(name):
    package, _, attribute = name.rpartition(".")
    # Attributes come first, since a function such as `firmware_sim.replay` may share its name with a module.
    return getattr(pkgutil.resolve_name(package), attribute, None) or import_module(name)


def arguments(function):
    """Each argument as `name`, with `*` before it if it is keyword-only, and `=` after it if it is optional."""
    described = []
    for item in inspect.signature(function).parameters.values():
        if item.kind in (item.VAR_POSITIONAL, item.VAR_KEYWORD):
            described.append("...=" if item.kind is item.VAR_POSITIONAL else "*...=")
        elif item.name != "self":
            described.append(
                "*" * (item.kind is item.KEYWORD_ONLY) + item.name + "=" * (item.default is not item.empty)
            )
    return " ".join(described)


def members(cls):
    """The fields and public attributes of a class, but for those that it inherits from another library."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith(("auvdetect", "firmware_sim"))]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    return {name for name in names if not name.startswith("_")}


def flags():
    group = resolve("auvdetect.cli.cli")
    context = click.Context(group)
    commands = {f"auvdetect {name}": group.get_command(context, name) for name in group.list_commands(context)}
    commands["auvdetect"] = group
    commands["python -m auvdetect.training.cnn"] = resolve("auvdetect.training.cnn.__main__.main")
    found = {"auvdetectd": sorted(resolve("auvdetect.onboard.main._parser")()._option_string_actions)}
    for name, command in commands.items():
        options = [item for item in command.params if isinstance(item, click.Option)]
        found[name] = sorted(flag for item in options for flag in item.opts + item.secondary_opts)
    return found


def config_keys():
    return [field.name for field in dataclasses.fields(resolve("auvdetect.onboard.config.Config"))]


def surface(docs):
    """What a release promises. A member of a class counts only if the docs name it as code."""
    text = "".join(page.read_text(encoding="utf-8") for page in docs.rglob("*.md"))
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", text))))
    names, calls = {}, {}
    for name in listed_names():
        value = resolve(name)
        names[name] = sorted(members(value) & documented) if inspect.isclass(value) else []
        if callable(value) and name not in NEVER_CALLED:
            calls[name] = arguments(value)
        for member in names[name]:
            if inspect.isfunction(method := getattr(value, member, None)):
                calls[f"{name}.{member}"] = arguments(method)
    return {
        "names": {name: " ".join(found) for name, found in names.items()},
        "arguments": calls,
        "flags": {command: " ".join(found) for command, found in flags().items()},
        "config_keys": " ".join(config_keys()),
    }


if __name__ == "__main__":
    print(json.dumps(surface(Path("docs")), indent=1))
