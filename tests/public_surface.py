"""Describe the public names, flags and keys, so that a release's can be frozen and compared.

At each release, from the root: python -m tests.public_surface > tests/fixtures/public-VERSION.json
Then remove the members that the docs name only by chance, such as a field called like a key of the model file.
"""

import inspect
import json
import pkgutil
import re
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import firmware_sim
from auvdetect.detect.coverage import totals
from auvdetect.onboard.listener import ask
from auvdetect.survey.changes import compare, load_baselines, load_survey
from firmware_sim.replay_daemon import running_daemon
from tests.training.frames import survey

ROOT = Path(__file__).parents[1]
PAGE = next((ROOT / "docs").rglob("python.md"))
# For each program, a function that takes its arguments and runs it in this process.
PROGRAMS = {
    "auvdetect": "auvdetect.cli:run",
    "auvdetectd": "auvdetect.onboard.main:run",
    "auvdetectctl": "auvdetect.onboard.control:run",
    "auvdetect-bridge": "auvdetect.bridges.main:main",
}
SCRIPTS = (
    "python -m auvdetect.training.cnn",
    "python -m auvdetect.training.breadth",
    "deploy/bundle",
    "deploy/install",
)
# Users get these from a function or an `except`, so their constructors are internal.
NEVER_CALLED = {
    "auvdetect.Model",
    "auvdetect.InputError",
    "auvdetect.InputWarning",
    "auvdetect.review.Review",
    "auvdetect.records.Change",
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


def output_of(command, *arguments):
    """What a command prints. `command` is split at spaces, and `arguments` are not."""
    program, *words = command.split()
    words += map(str, arguments)
    if program not in PROGRAMS:
        script = [] if program == "python" else [program]
        return subprocess.run([sys.executable, *script, *words], cwd=ROOT, capture_output=True, text=True).stdout
    with tempfile.TemporaryFile("w+", encoding="utf-8") as printed:
        with redirect_stdout(printed), suppress(SystemExit):
            pkgutil.resolve_name(PROGRAMS[program])(words)
        printed.seek(0)
        return printed.read()


def flags(command):
    """The options that `--help` lists, and the choices that it gives for them."""
    listed = " ".join(re.findall(r"(?m)^ {2,6}(-\S.*?)(?: {2,}|$)", output_of(command, "--help")))
    choices = " ".join(re.findall(r"[a-z][\w-]*(?:[|,][a-z][\w-]*)+", listed))
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", listed)) | set(re.findall(r"[\w-]+", choices))


def commands():
    """Each program, and each word that its help lists and that has a help of its own."""
    found = [*PROGRAMS, *SCRIPTS]
    for program in PROGRAMS:
        own_help = output_of(program, "--help")
        for word in re.findall(r"(?m)^ {2,4}([a-z][\w-]+)(?: {2,}|$)", own_help):
            if output_of(program, word, "--help") not in ("", own_help):
                found.append(f"{program} {word}")
    return found


def config_keys():
    return set(re.findall(r"(?m)^(?:# )?(\w+) ", output_of("auvdetectd --check-config")))


@cache
def environment_variables():
    """Those that the code names. The tests of each part check what they do."""
    sources = [*(ROOT / "auvdetect").rglob("*.py"), *(ROOT / "deploy").glob("test-*"), ROOT / "tests" / "conftest.py"]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    return set(re.findall(r'(?:"|\$\{)([A-Z]+_[A-Z_]+)[":]', text))


def keys_in(value, prefix=""):
    """The keys of nested maps and lists, each as its path with dots."""
    if isinstance(value, dict):
        inner = (keys_in(item, f"{prefix}{key}.") for key, item in value.items())
        return {f"{prefix}{key}" for key in value}.union(*inner)
    if isinstance(value, list | tuple):
        return set().union(*(keys_in(item, prefix) for item in value))
    return set()


def attributes(value):
    return {name for name in dir(value) if not name.startswith("_")}


def keys(folder):
    """The keys of each JSON output and wire message, and the attributes of returned objects, from one short dive."""
    log, area, site = folder / "dive.xtf", folder / "area.geojson", survey(folder / "site", range(3))
    mission = firmware_sim.simulate(
        log, world_seed=7, minutes=0.5, pattern="line", heading_deg=0, samples=512, mines_per_km2=4000
    )
    corners = [[-9.1202, 38.42], [-9.1196, 38.42], [-9.1196, 38.4203], [-9.1202, 38.4203], [-9.1202, 38.42]]
    area.write_text(json.dumps({"type": "Polygon", "coordinates": [corners]}))

    def printed(*words):
        return keys_in([json.loads(line) for line in output_of(*words).splitlines()])

    def written(*words):
        output_of(*words, "-o", folder / "out.geojson")
        return keys_in([item["properties"] for item in json.loads((folder / "out.geojson").read_text())["features"]])

    with running_daemon(state_dir=folder / "state") as daemon:
        played = firmware_sim.replay(log, speed="max", swaths=daemon.swaths, events=daemon.events)
        asking = "--events", daemon.events, "--queries", daemon.queries
        records = ask(daemon.queries, "since", seq=0)
        found = {
            f"wire {kind}": keys_in([record for record in records["records"] if record["type"] == kind])
            for kind in ("detection", "contact", "coverage")
        }
        found |= {
            "wire receipt": keys_in(played.receipts),
            "wire health": printed("auvdetectctl status --json", *asking),
            "wire since": set(records),
            "wire missions": keys_in(ask(daemon.queries, "missions")),
            "wire start_mission": keys_in(ask(daemon.queries, "start_mission", name="next")),
            "wire ack": keys_in(ask(daemon.queries, "ack", contacts=[1])),
            "running_daemon()": attributes(daemon),
        }
    return found | {
        "detect": printed("auvdetect detect --format jsonl", log),
        "detect --contacts": printed("auvdetect detect --contacts --format jsonl", log),
        "detect --coverage": printed("auvdetect detect --coverage --format jsonl", log),
        "changes": written("auvdetect changes", log, "--baseline", folder / "state"),
        "info LOG": printed("auvdetect info --json", log),
        "info IMAGE": printed("auvdetect info --json", site / "run0.png"),
        "info JOURNAL": printed("auvdetect info --json", folder / "state"),
        "info MODEL": printed("auvdetect info --json", ROOT / "models" / "default.npz"),
        "assess --json": keys_in(json.loads(output_of("auvdetect assess --json", log, "--area", area))),
        "assess -o": written("auvdetect assess", folder / "state", "--area", area),
        "plan -o": written("auvdetect plan --range-m 30 --area", area),
        "plan --json": keys_in(
            json.loads(output_of("auvdetect plan --json --range-m 30 --area", area, "-o", folder / "route.gpx"))
        ),
        "evaluate --json": keys_in(json.loads(output_of("auvdetect evaluate --json", site))),
        "decode --json": printed("auvdetectctl decode --json 1100007c71c713e93e92d24c289072978b"),
        "truth file": set((folder / "dive.truth.csv").read_text().splitlines()[0].split(",")),
        "replay()": attributes(played),
        "chip": attributes(played.detections[0].chip),
        "look": attributes(mission.looks[0]),
        "world": attributes(mission.world),
        "totals()": attributes(totals(played.coverage)),
        "compare()": attributes(compare(load_survey(log), load_baselines(folder / "state"))),
    }


def surface():
    """What a release promises. A member, key or variable counts only if the docs name it as code."""
    text = "".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", text))))
    names, calls = {}, {}
    for name in listed_names():
        value = resolve(name)
        names[name] = members(value) & documented if inspect.isclass(value) else []
        if callable(value) and name not in NEVER_CALLED:
            calls[name] = arguments(value)
        for member in sorted(names[name]):
            if inspect.isfunction(method := getattr(value, member, None)):
                calls[f"{name}.{member}"] = arguments(method)
    with tempfile.TemporaryDirectory() as folder:
        found_keys = keys(Path(folder))

    def joined(words):
        return " ".join(sorted(words))

    return {
        "names": {name: joined(found) for name, found in names.items()},
        "arguments": calls,
        "flags": {command: joined(flags(command)) for command in commands()},
        "config_keys": joined(config_keys()),
        "environment": joined(environment_variables() & documented),
        "keys": {
            output: joined(key for key in found if documented.issuperset(key.split(".")))
            for output, found in found_keys.items()
        },
    }


if __name__ == "__main__":
    print(json.dumps(surface(), indent=1))
