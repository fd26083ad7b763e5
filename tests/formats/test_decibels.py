"""Samples that hold decibels though the file does not say so."""

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import uniform_filter1d

from auvdetect import InputWarning, read
from auvdetect.amplitude import linear
from auvdetect.formats.decibels import recognise
from auvdetect.formats.images import load_grey
from tests.formats.logfiles import assert_echoes, parts_of, seabed, whole, write, xtf_header, xtf_pings
from tests.formats.test_feeding import outcome

ECHOES = seabed(pings=100, samples=512)


def decibels(echoes):
    return 20 * np.log10(echoes + 1.0)


def stretched(db, axes=-1):
    low, high = db.min(axis=axes, keepdims=True), db.max(axis=axes, keepdims=True)
    return (db - low) / (high - low)


SCALES = {
    "96 dB in 16 bits": (lambda db: (db / 96 * 65535).astype("u2"), "as --amplitude log"),
    "floats": (lambda db: db.astype("f4"), "as --amplitude log"),
    "floats below full scale": (lambda db: (db - 120).astype("f4"), "as --amplitude log"),
    "hundredths": (lambda db: (db * 100).astype("u2"), "dB a count"),
    "halves in 8 bits": (lambda db: (db * 2).astype("u1"), "dB a count"),
    "each side of each ping": (lambda db: (65535 * stretched(db)).astype("u2"), "rescaled on each ping"),
    "each ping": (lambda db: (65535 * stretched(db, (0, 2))).astype("u2"), "rescaled on each ping"),
    "each ping in 8 bits": (lambda db: (255 * stretched(db)).astype("u1"), "rescaled on each ping"),
}


def saved(tmp_path, stored):
    return write(tmp_path / "a.xtf", xtf_header(sample_bytes=stored.itemsize, form=5), xtf_pings(stored))


@pytest.mark.parametrize("scale", SCALES)
def test_decibels_are_read_as_such_with_a_warning_that_says_what_was_assumed(tmp_path, scale):
    encode, words = SCALES[scale]
    with pytest.warns(InputWarning, match=f"look like decibels.*{words}.*--amplitude linear"):
        swath = whole(saved(tmp_path, encode(decibels(ECHOES))))
    for side, echoes in zip((swath.port, swath.starboard), ECHOES, strict=True):
        found, true = 20 * np.log10(linear(side, swath.amplitude)).ravel(), decibels(echoes).ravel()
        slope, offset = np.polyfit(true, found, 1)
        assert 0.7 < slope < 1.1  # This speckle has one look, and 5.6 dB where 4 are assumed.
        assert np.std(found - slope * true - offset) < 0.7


@pytest.mark.parametrize("scale", ["hundredths", "each ping"])
@pytest.mark.parametrize("amplitude", ["linear", "log", "display"])
def test_a_stated_amplitude_always_wins(tmp_path, scale, amplitude):
    stored = SCALES[scale][0](decibels(ECHOES))
    swath = whole(saved(tmp_path, stored), amplitude=amplitude)
    assert swath.amplitude == amplitude
    assert_echoes(swath, stored)


@pytest.mark.parametrize("suffix", ["xtf", "jsf"])
def test_rescaled_pings_do_not_depend_on_how_the_bytes_are_cut(suffix):
    header, pings = parts_of(suffix, SCALES["each ping"][0](decibels(ECHOES)))
    data = header + b"".join(pings)
    expected = outcome(suffix, data, [])
    assert "rescaled on each ping" in expected[2][0]
    assert outcome(suffix, data, range(0, len(data), 3001)) == expected


def test_a_sixteen_bit_image_of_decibels_is_recognised(tmp_path):
    port, starboard = SCALES["96 dB in 16 bits"][0](decibels(ECHOES))
    Image.fromarray(np.hstack([port[:, ::-1], starboard])).save(tmp_path / "a.png")
    with pytest.warns(InputWarning, match="look like decibels"):
        assert next(read(tmp_path / "a.png")).amplitude == "log"


def amplitudes_of_all_kinds(echoes):
    echoes = echoes.astype(np.float32)
    smoothed, clipped = uniform_filter1d(echoes, 9), np.minimum(echoes, np.quantile(echoes, 0.6))
    return [
        echoes,
        echoes**2,
        echoes**0.5,
        smoothed,
        clipped,
        echoes + 3 * echoes.mean(),
        stretched(echoes).astype("f4"),
    ]


def test_amplitudes_and_dead_channels_are_not_taken_for_decibels():
    noise = np.random.default_rng(0).normal(0, 10, ECHOES[0].shape).astype("f4")
    for rows in (*amplitudes_of_all_kinds(ECHOES[0]), noise, noise + 500, 0 * noise, noise * np.nan, ECHOES[0, :, :16]):
        assert recognise([rows]) is None


@pytest.mark.parametrize("name", ["scotsman-iver2.xtf", "000_1236.xtf"])
def test_real_echoes_are_told_from_their_decibels(data, name):
    swath = whole(data / "logs" / name)
    assert swath.amplitude == "linear"
    assert not any(recognise([rows]) for rows in amplitudes_of_all_kinds(swath.starboard))
    # The 8-bit log is clipped at both ends, and leaves doubt on the coarser scales.
    recognised = list(SCALES.values())[: 4 if swath.dtype == "u1" else None]
    assert all(recognise([encode(decibels(swath.starboard[None]))[0]]) for encode, _ in recognised)


@pytest.mark.slow
def test_no_real_frame_is_taken_for_decibels(data):
    assert not any(recognise(np.hsplit(load_grey(path), 2)) for path in (data / "gavia").glob("*/*.jpg"))
