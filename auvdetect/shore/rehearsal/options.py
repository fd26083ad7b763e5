"""What can be chosen about a rehearsal. It loads little, as the command's help needs it."""

from dataclasses import dataclass, replace
from typing import Any

from auvdetect.onboard.config import SETTINGS as DAEMON
from auvdetect.pilot.messages import STATES
from auvdetect.settings import Endpoint, Setting, settings_of
from firmware_sim.world.settings import Handling, Settings

# The pilot and the task settle these.
_NOT_CHOSEN = ("minutes", "speed_mps", "pattern", "line_length_m", "line_spacing_m", "route")
_OWN_HELP: dict[str, dict[str, Any]] = {
    "lat": {"unset": "a place in the task area with room to turn"},
    "lon": {"unset": "likewise"},
    "heading_deg": {"description": "True heading at the start.", "unset": "one with room to turn"},
    "navigation": {"unset": "noisy"},
    "range_m": {"description": "True slant range of each side, whatever the task guesses.", "unset": "the task's"},
    "turn_radius_m": {"unset": "the task's"},
    "world_seed": {"unset": "the seed"},
}
OPTIONS: dict[str, Setting] = {
    name: replace(setting, **_OWN_HELP.get(name, {}))
    for name, setting in (settings_of(Settings) | settings_of(Handling)).items()
    if name not in _NOT_CHOSEN
}


@dataclass(frozen=True, kw_only=True)
class Endpoints:
    """Where others may follow. Routes are never published, so that no real vehicle can act on them."""

    events: str = DAEMON["events"].field()
    queries: str = DAEMON["queries"].field()
    states: str = Endpoint("Where the pilot publishes its state.", default=STATES).field()
