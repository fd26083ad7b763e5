"""Onboard detector of mine-like objects in side-scan sonar.

Names load on first use, so that the vehicle never imports a shore-side library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from auvdetect.detect.detector import Detector
    from auvdetect.errors import InputError, InputWarning
    from auvdetect.formats import read
    from auvdetect.model import Model, load_model
    from auvdetect.records import Contact, Coverage, Detection, Swath
    from auvdetect.training.fit import train

__version__ = "0.1.0"

__all__ = [
    "Contact",
    "Coverage",
    "Detection",
    "Detector",
    "InputError",
    "InputWarning",
    "Model",
    "Swath",
    "load_model",
    "read",
    "train",
]

_HOMES = {
    "Contact": "records",
    "Coverage": "records",
    "Detection": "records",
    "Detector": "detect.detector",
    "InputError": "errors",
    "InputWarning": "errors",
    "Model": "model",
    "Swath": "records",
    "load_model": "model",
    "read": "formats",
    "train": "training.fit",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'auvdetect' has no attribute {name!r}")
    return getattr(import_module(f"auvdetect.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
