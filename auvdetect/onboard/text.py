"""Events, health and missions as text, for `auvdetect listen` and `auvdetectctl`."""

import base64
import itertools
import json
import math
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from typing import Any

from auvdetect import console
from auvdetect.errors import InputError
from auvdetect.onboard import modem
from auvdetect.words import area, count, iso_time, printable

HEADING = f"{'seq':>7}  {'type':<9}  {'score':>5}  {'lat':>11}  {'lon':>12}  details"
_TIMES = ("time", "first_time", "last_time", "started")
_MODEM_ALARMS = {
    "no_sonar": "no sonar is sending",
    "port_blind": "port is blind",
    "starboard_blind": "starboard is blind",
    "heading_fault": "the heading is wrong",
    "not_stored": "records are not being stored",
}


def print_events(heard: Generator[dict[str, Any], None, None], form: str, most: int | None) -> None:
    """Print as a "table" or as "jsonl", until `most` are printed, the user interrupts or the reader goes."""
    with closing(heard), suppress(KeyboardInterrupt):
        for number, event in enumerate(itertools.islice(heard, most)):
            if form == "table" and not number:
                print(HEADING)
            print(table_line(event) if form == "table" else json_line(event))
            if console.reader_gone():
                return


def json_ready(body: dict[str, Any]) -> dict[str, Any]:
    """As in files, times are ISO 8601, and a number that JSON cannot hold is null."""
    fields = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in body.items()
    }
    return fields | {key: iso_time(time) for key in _TIMES if (time := fields.get(key)) is not None}


def json_line(event: dict[str, Any]) -> str:
    """Binaries are base64, and a modem message comes with its decoded `contacts`, `state` and `merged`."""
    fields = json_ready(event)
    if event["type"] == "modem":
        fields |= _decoded(event)._asdict()
    return json.dumps(fields, default=lambda binary: base64.b64encode(binary).decode())


def _decoded(event: dict[str, Any]) -> modem.Message:
    try:
        return modem.read(event.get("payload", b""))
    except InputError:
        return modem.Message(None, [], None, [])


def table_line(event: dict[str, Any]) -> str:
    """One row under `HEADING`."""
    score, lat, lon = (
        _number(event.get(key), form) for key, form in (("score", ".2f"), ("lat", ".6f"), ("lon", ".6f"))
    )
    details = "".join(letter if letter.isprintable() else "?" for letter in _details(event))
    return f"{event.get('seq') or '-':>7}  {event['type']:<9}  {score:>5}  {lat:>11}  {lon:>12}  {details}"


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _size(found: dict[str, Any]) -> str:
    return " x ".join(_number(found.get(key), ".1f") for key in ("length_m", "width_m", "height_m"))


def modem_lines(message: modem.Message) -> list[str]:
    """One line for each thing that a message tells."""
    return [
        *([_modem_state(message.state)] if message.state else []),
        *map(_modem_contact, message.contacts),
        *(f"contact {ended['id']} is part of contact {ended['into']}" for ended in message.merged),
    ]


def modem_alarms(state: dict[str, Any]) -> list[str]:
    """What a modem's state shows to be wrong."""
    alarms = [words for name, words in _MODEM_ALARMS.items() if state[name]]
    return alarms if state["phase"] else [*alarms, "the pilot is silent"]


def _place(found: dict[str, Any]) -> str:
    return "no position" if found["lat"] is None else f"{found['lat']:.6f} {_number(found['lon'], '.6f')}"


def _modem_state(state: dict[str, Any]) -> str:
    minutes = None if state["time_left_s"] is None else state["time_left_s"] / 60
    parts = [
        *(f"TROUBLE: {alarm}" for alarm in modem_alarms(state)),
        *filter(None, (state["phase"], state["outcome"])),
        _place(state),
        f"clearance {_number(state['clearance'], '.3f')}",
        f"{_number(minutes, '.0f')} min left",
        f"Pd {_number(state['pd'], '.2f')}",
    ]
    return f"vehicle: {', '.join(parts)}"


def _modem_contact(contact: dict[str, Any]) -> str:
    parts = [
        f"contact {contact['id']}: {_place(contact)} within {_number(contact['position_error_m'], 'g')} m",
        f"score {_number(contact['score'], '.2f')}",
        f"{_size(contact)} m",
        f"looks {_number(contact['looks'], 'g')}",
    ]
    if "status" in contact:
        parts += f"made {_number(contact['made'], '.2f')}", contact["status"]
        parts += ["missed by its second look"] if contact["refuted"] else []
        parts += ["of an earlier mission"] if contact["earlier_mission"] else []
    return ", ".join(parts)


def _details(event: dict[str, Any]) -> str:
    size = _size(event)
    made = "" if event.get("made") is None else f", made {event['made']:.2f}"
    match event["type"]:
        case "detection":
            return "{stream} {side} ping {ping} sample {sample}, ".format_map(event) + f"{size} m{made}"
        case "contact":
            ended = f", replaces {', '.join(map(str, event['replaces']))}" if event.get("replaces") else ""
            return f"contact {event['id']}, looks {event['looks']}, {size} m{made}{ended}"
        case "coverage":
            band = "" if event["far_m"] is None else f", {_number(event['near_m'], '.1f')}-{event['far_m']:.1f} m"
            state = "searched" if event["searched"] else f"NOT SEARCHED ({event['reason']})"
            return "{stream} {side} pings {first_ping}+{pings}".format_map(event) + f"{band}: {state}"
        case "modem":
            return "; ".join([*modem_lines(_decoded(event)), event["payload"].hex()])
    shown = {key: value for key, value in event.items() if key not in ("v", "type") and value is not None}
    return " ".join(f"{key}={round(value, 2) if isinstance(value, float) else value}" for key, value in shown.items())


def troubles(health: dict[str, Any]) -> list[str]:
    """What is wrong now, and needs someone's hand."""
    found = [f"{side} is blind ({reason})" for side, reason in (health.get("blind_sides") or {}).items()]
    if health.get("heading_fault"):
        found.append(health["heading_fault"])
    if health.get("journal_error") or health.get("unstored"):
        cause = health.get("journal_error") or "the disk failed earlier"
        found.append(f"{count(health.get('unstored', 0), 'record')} not stored ({cause})")
    if health.get("reload_error"):
        found.append(f"the last reload was refused ({health['reload_error']})")
    return found


def status_line(health: dict[str, Any]) -> str:
    name = f" ({health['mission_name']})" if health.get("mission_name") else ""
    limit = f" of {health['journal_limit_mib']:g}" if health.get("journal_limit_mib") else ""
    parts = [
        *(f"TROUBLE: {trouble}" for trouble in troubles(health)),
        f"searching, {count(health['sources'], 'sonar')}" if health["sources"] else "no sonar",
        f"mission {health.get('mission', 1)}{name}: {count(health['contacts'], 'contact')}, "
        f"{health['modem_unsent']} unsent",
        f"in {health['uptime_s']:,.0f} s: {count(health['swaths'], 'swath')}, {area(health['searched_m2'])} searched, "
        f"{count(health['lost_pings'], 'ping')} lost, {health['rejected']} rejected",
        f"Pd {_number(health.get('pd'), '.2f')}",
        f"p99 {_number(health['p99_ms'], '.1f')} ms",
        f"journal {_number(health.get('journal_mib'), '.1f')}{limit} MiB",
        f"model {health['model']} at {health['threshold']:.3g}",
    ]
    return printable(" | ".join(parts))


def missions_table(missions: Sequence[dict[str, Any]]) -> str:
    """Of listings that are `json_ready`."""
    rows: list[tuple[str, ...]]
    rows = [("mission", "started", "detections", "contacts", "searched_m2", "last_seq", "MiB", "name")]
    for one in missions:
        figures = (_number(one[key], ".0f") for key in rows[0][2:6])
        started = f"{one['started'][:19]}Z" if one["started"] else "-"
        rows.append(
            (str(one["number"]), started, *figures, f"{one['bytes'] / 2**20:.1f}", printable(one["name"] or "-"))
        )
    widths = [*(max(map(len, column)) for column in zip(*rows, strict=True))][:-1]
    return "\n".join("  ".join([*map(str.rjust, row, widths), row[-1]]) for row in rows)


def journal_summary(found: dict[str, Any]) -> str:
    """Of what `describe_journal` gives, with its `path`."""
    totals = (
        f"{found['path']}: journal {found['journal']}, version {found['version']}: "
        f"{count(found['detections'], 'detection')}, {count(found['contacts'], 'contact')}, "
        f"{area(found['searched_m2'])} searched, {area(found['not_searched_m2'])} not"
    )
    return f"{printable(totals)}\n{missions_table(found['missions'])}"
