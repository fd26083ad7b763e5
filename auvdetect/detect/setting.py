"""A sonar's setting, and which changes of it one grid can run across."""

from typing import NamedTuple, Self

from auvdetect.records import Swath

# A range that moves less than this share is jitter.
JITTER = 0.002
# Automatic ranging moves the range in steps up to this share. A grid runs across them, as far down as the second share.
SMALL_STEP = 0.12
LEAST_SHARE = 0.4
# A grid for a range that keeps changing is made this much wider, so that the next step up fits it too.
HEADROOM = 1.15


class SonarSetting(NamedTuple):
    """What a swath's samples mean. They run evenly from `start_m` to `range_m`, in slant range if `slant`."""

    range_m: float
    start_m: float
    samples: int
    dtype: str
    amplitude: str
    slant: bool

    @classmethod
    def of(cls, swath: Swath) -> Self:
        return cls(swath.range_m, swath.start_m, swath.samples, swath.dtype, swath.amplitude, swath.geometry == "slant")

    @property
    def sample_m(self) -> float:
        return (self.range_m - self.start_m) / self.samples

    def matches(self, other: Self) -> bool:
        """Whether the two are the same, but for jitter in the range."""
        if self == other:
            return True
        moved_m = abs(self.range_m - other.range_m) + abs(self.start_m - other.start_m)
        return self.samples == other.samples and self._same_kind(other) and moved_m <= JITTER * self.range_m

    def _same_kind(self, other: Self) -> bool:
        return self.dtype == other.dtype and self.amplitude == other.amplitude and self.slant == other.slant

    def is_rescaled(self, other: Self) -> bool:
        """Whether the two differ in nothing but range and the count of samples."""
        return self._same_kind(other) and abs(self.start_m - other.start_m) <= JITTER * self.range_m

    def is_small_step(self, other: Self) -> bool:
        """Whether the other could be the next step of automatic ranging."""
        return self.is_rescaled(other) and abs(self.range_m - other.range_m) <= SMALL_STEP * self.range_m

    def sample_at(self, range_m: float) -> int:
        """The index of the sample at this range, or of the nearest one that there is."""
        sample = int((range_m - self.start_m) / (self.range_m - self.start_m) * self.samples)
        return min(max(sample, 0), self.samples - 1)
