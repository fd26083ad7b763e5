"""A stand-in for the vehicle: `simulate` makes a mission with known truth, and `replay` plays sonar to a daemon."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from firmware_sim.playback.replay import replay
    from firmware_sim.world.mission import Mission, simulate
    from firmware_sim.world.scene import PlantedObject
    from firmware_sim.world.settings import Settings

__all__ = ["Mission", "PlantedObject", "Settings", "replay", "simulate"]

_HOMES = {
    "Mission": "world.mission",
    "PlantedObject": "world.scene",
    "Settings": "world.settings",
    "replay": "playback.replay",
    "simulate": "world.mission",
}


def __getattr__(name: str) -> Any:
    # Loaded on demand: a replay should not wait for numba.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
