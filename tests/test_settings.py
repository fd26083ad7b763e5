import math
import re

import numpy as np
import pytest

from auvdetect import cli, settings
from auvdetect.bridges.settings import Settings as BridgeSettings
from auvdetect.errors import InputError
from auvdetect.formats import InputOptions
from auvdetect.onboard import main
from auvdetect.onboard.config import Config
from auvdetect.records import Swath
from auvdetect.settings import Count, Number, settings_of
from firmware_sim import Settings as SimulatorSettings

GROUPS = (Config, BridgeSettings, InputOptions, SimulatorSettings)
UNITS = {"m": "m", "s": "s", "ms": "ms", "mib": "MiB", "hz": "Hz", "khz": "kHz", "deg": "degrees", "mps": "m/s"}


@pytest.mark.parametrize("group", GROUPS)
def test_each_number_has_the_unit_of_its_name_and_a_default_within_its_bounds(group):
    numbers = {name: setting for name, setting in settings_of(group).items() if isinstance(setting, Number)}
    assert numbers
    for name, setting in numbers.items():
        assert setting.unit == UNITS.get(name.split("_")[-1], setting.unit), name
        if isinstance(setting.default, int | float):
            assert setting.check(setting.default, name) == setting.default


def test_help_gives_meaning_bounds_unit_and_default():
    assert Number("Speed.", "m/s", 0.3, 5, default=1.5).help() == "Speed. [0.3 to 5 m/s; default: 1.5]"
    assert Count("Pings.", "", 1, 9, unset="all").help() == "Pings. [1 to 9; default: all]"


@pytest.mark.parametrize("value", [True, "1", None, math.nan, 2e9, -(10**400)])
def test_what_is_no_number_in_bounds_is_refused_by_name(value):
    with pytest.raises(InputError, match=r"^level must be a number"):
        settings.THRESHOLD.check(value, "level")


def test_a_swath_takes_whatever_the_settings_allow_and_no_more():
    echoes, declared = np.ones((1, 8)), settings.NAV_ERROR_M
    assert Swath(range_m=30, port=echoes, nav_error_m=declared.high).nav_error_m == declared.high
    with pytest.raises(InputError, match="nav_error_m must be a number"):
        Swath(range_m=30, port=echoes, nav_error_m=declared.high + 1)


def test_the_daemons_help_has_every_key(capsys):
    with pytest.raises(SystemExit):
        main.run(["--help"])
    listed = re.findall(r"(?m)^  (?:--)?([\w-]+)", capsys.readouterr().out)
    assert set(settings_of(Config)) <= {name.replace("-", "_") for name in listed}


def test_simulate_has_an_option_for_every_setting(capsys):
    assert cli.run(["simulate", "--help"]) == 0
    text = capsys.readouterr().out
    assert [name for name in settings_of(SimulatorSettings) if f"  {settings.flag_of(name)} " not in text] == []
