"""Choices that hold for a whole log, made from a sample of its pings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auvdetect.errors import InputError
from auvdetect.formats.decibels import Decibels, recognise
from auvdetect.formats.logs.coordinates import Coordinates, judge_coordinates
from auvdetect.formats.logs.direction import amplitudes, far_first
from auvdetect.formats.logs.pings import MAX_WEIGHT, PORT, STARBOARD, Decoder, Traces, stacked
from auvdetect.formats.options import ReadOptions
from auvdetect.records import Array


@dataclass(frozen=True)
class Layout:
    """How a log is read. Pairs are (port, starboard), a band is -1 where there is none, and a frequency 0."""

    bands: tuple[int, int]
    frequency_hz: float
    frequencies_hz: tuple[float, ...]
    far_first: tuple[bool, bool]
    keyed: bool
    weighted: bool
    floats: bool
    decibels: Decibels | None
    has_heading: bool
    coordinates: Coordinates


class _Band(NamedTuple):
    """Ordered by preference. Loggers write zeros for a frequency that is off; unstated, the shorter range is higher."""

    live: bool
    frequency_hz: float
    shortness_m: int
    number: int


@np.errstate(all="ignore")
def choose_layout(path: str, excerpts: Sequence[Traces], decoder: Decoder, options: ReadOptions) -> Layout:
    """`excerpts` are runs of consecutive traces from several places in the file."""
    buffers = {number: data for excerpt in excerpts for number, data in excerpt.buffers.items()}
    every = Traces(stacked([excerpt.table for excerpt in excerpts]), buffers)
    held = [_bands_of(every.take(every["side"] == side)) for side in (PORT, STARBOARD)]
    frequencies_hz = tuple(sorted({band.frequency_hz for bands in held for band in bands}))
    if options.frequency_khz is not None:
        held = _near(path, held, frequencies_hz, options.frequency_khz)
    port, starboard = (max(bands).number if bands else -1 for bands in held)
    runs = [
        [
            traces.take((traces["side"] == side) & (traces["band"] == band))
            for side, band in enumerate((port, starboard))
        ]
        for traces in excerpts
    ]
    sides = [run for pair in runs for run in pair]
    chosen = stacked([run.table for run in sides])
    weights = abs(chosen["weight"])
    weighted = not decoder.weights_may_be_junk or _weights_are_real(sides, weights)
    floats = weighted and bool(((weights > 0) & (weights <= MAX_WEIGHT)).any())
    order = far_first(runs, decoder.far_first)
    keys = [set(chosen["key"][chosen["side"] == side].tolist()) for side in (PORT, STARBOARD)]
    return Layout(
        bands=(port, starboard),
        frequency_hz=max(max(bands).frequency_hz for bands in held if bands),
        frequencies_hz=frequencies_hz,
        far_first=(options.port_order == "far-first", order[STARBOARD]) if options.port_order else order,
        # A logger that numbers each side's packet anew leaves only their order to pair them by.
        keyed=bool(keys[PORT] & keys[STARBOARD]),
        weighted=weighted,
        floats=floats,
        decibels=None if options.amplitude else recognise([rows for run in sides for rows in _scaled(run, floats)]),
        # A heading of exactly 0 throughout is a field that nobody filled in.
        has_heading=bool((chosen["heading_deg"] != 0).any()),
        coordinates=judge_coordinates([excerpt.table for excerpt in excerpts], chosen),
    )


def _bands_of(traces: Traces) -> list[_Band]:
    """The bands of one side, but for any so rare that it must be damage."""
    counts, bands = np.bincount(traces["band"]), []
    for number in ((counts > 0) & (counts >= counts.max(initial=0) / 8)).nonzero()[0].tolist():
        own = traces.take(traces["band"] == number)
        frequency_hz, range_m = (float(np.sort(own[name])[(len(own) - 1) // 2]) for name in ("frequency_hz", "range_m"))
        bands.append(_Band(any(samples.any() for _, samples in own.samples()), frequency_hz, -round(range_m), number))
    return bands


def _near(path: str, held: list[list[_Band]], frequencies_hz: Sequence[float], khz: float) -> list[list[_Band]]:
    """A sonar's nominal frequency may be well away from the one it logs, and its sides may differ a little."""
    if not any(frequencies_hz):
        raise InputError(f"{path}: the log does not state its frequencies, so --frequency-khz cannot choose one")
    nearest_hz = min(frequencies_hz, key=lambda hz: abs(hz / 1000 - khz))
    if abs(nearest_hz / 1000 - khz) > 0.35 * khz:
        names = " and ".join(f"{hz / 1000:g}" for hz in frequencies_hz)
        raise InputError(f"{path}: no channel is near --frequency-khz {khz:g}; the log holds {names} kHz")
    return [[band for band in bands if abs(band.frequency_hz - nearest_hz) <= 0.15 * nearest_hz] for bands in held]


def _weights_are_real(runs: Sequence[Traces], sizes: Array) -> bool:
    """True weights undo jumps in level from one ping to the next, and junk adds them."""
    if not sizes.any():
        return True
    if np.count_nonzero(sizes > MAX_WEIGHT) > len(sizes) / 4:
        return False
    raw_jumps = weighted_jumps = 0.0
    for run in runs:
        kept = run.take(abs(run["weight"]) <= MAX_WEIGHT)
        if len(set(kept["weight"].tolist())) > 1:
            levels = np.log2(
                np.concatenate([amplitudes(samples).mean(axis=1) for _, samples in kept.samples()]) + 1e-30
            )
            raw_jumps += np.abs(np.diff(levels)).sum()
            weighted_jumps += np.abs(np.diff(levels - kept["weight"])).sum()
    return weighted_jumps <= raw_jumps


def _scaled(run: Traces, weighted: bool) -> list[Array]:
    """Every few of the traces, as they will be in a swath."""
    run = run.take(slice(None, None, max(1, len(run) // 16)))
    if not weighted:
        return [samples for _, samples in run.samples()]
    scales = np.exp2(-run["weight"].clip(-MAX_WEIGHT, MAX_WEIGHT)).astype(np.float32)
    return [samples * scales[rows, None] for rows, samples in run.samples()]
