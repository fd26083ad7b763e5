"""The vehicle's track through one stream: the spacing of pings as they come, and the pose at a recent ping."""

import math

import numpy as np
from numpy.typing import NDArray

from auvdetect.geometry import DRIFT_M, Plane, Pose
from auvdetect.navigation import state
from auvdetect.navigation.odometer import advance
from auvdetect.navigation.pose import locate
from auvdetect.records import Swath

__all__ = ["Pose", "Track"]

MAX_PUSH = 1024
assert MAX_PUSH <= state.LEAD_PINGS, "one push must not overwrite what a horizon at its start can see"
# Without times: 20 pings a second, unless the echo takes longer to return.
ASSUMED_PERIOD_S = 0.05
SOUND_SPEED_MPS = 1500.0


class Track:
    """Navigation of one stream, in bounded memory. No result depends on how the pings are cut into swaths."""

    def __init__(self) -> None:
        self._state = np.zeros(1, state.STATE)
        self._rows = np.empty(state.RING, state.ROW)
        self._fixes = np.empty(state.RING + state.WAITING, state.FIX)
        # The kernels see only these copies, so no layout or flag of a swath's arrays can cause a compilation.
        self._logged = np.empty(MAX_PUSH, state.LOGGED)
        self._settings = np.empty(1, state.SETTINGS)
        self._known: tuple[float, ...] = ()
        self._estimate = np.empty(1, state.ESTIMATE)
        # Making a view is slow beside copying a few pings, so those that fit the last push are kept.
        self._columns: list[tuple[str, NDArray[np.float64]]] = []
        self._column_pings = -1
        self._blind_until = self._state["blind_until"]
        self._still_before = self._state["still_before"]

    def restart(self) -> None:
        """For a new stream."""
        self._state.view(np.uint8).fill(0)

    def push(self, swath: Swath, start: int, stop: int) -> NDArray[np.float64]:
        """Take in rows `start` to `stop` and give the metres along track from one ping to the next at each.

        That is the swath's `ping_spacing_m`, else it comes from the fixes, else from the logged speed, else from
        1.5 m/s. After a gap in the ping numbers it is still the step of one ping.
        """
        count = stop - start
        if count > MAX_PUSH:
            cuts = range(start, stop, MAX_PUSH)
            return np.concatenate([self.push(swath, cut, min(cut + MAX_PUSH, stop)) for cut in cuts])
        if count != self._column_pings:
            self._columns = [(name, self._logged[name][:count]) for name in state.LOGGED.names or ()]
            self._column_pings = count
        for name, column in self._columns:
            values = getattr(swath, name)
            if values is None:
                column.fill(math.nan)
            else:
                column[...] = values if count == swath.pings else values[start:stop]
        settings = (
            swath.ping_spacing_m or 0.0,
            max(ASSUMED_PERIOD_S, 2.0 * swath.range_m / SOUND_SPEED_MPS),
            swath.offset_forward_m,
            swath.offset_starboard_m,
            swath.layback_m,
            swath.nav_error_m or DRIFT_M,
        )
        if settings != self._known:
            self._settings[0] = self._known = settings
        spacing = np.empty(count)
        first_ping = int(swath.first_ping + start)
        advance(self._state, self._rows, self._fixes, self._logged, self._settings, first_ping, spacing)
        return spacing

    def blind(self, horizon: int) -> bool:
        """Whether no ping up to `horizon` had a fix or a heading."""
        return not 0.0 < self._blind_until.item() <= horizon + 1

    def says_nothing(self, first_ping: int, horizon: int) -> bool:
        """Whether it is `blind`, and the vehicle was still at no ping from `first_ping` on. So it is for an image."""
        return self.blind(horizon) and first_ping >= self._still_before.item()

    @property
    def runs_backward(self) -> bool:
        """Whether the times of the latest pings fall steadily, as when a recording is played newest first."""
        return bool(self._state["clock"]["backward"].item())

    def still(self, first_ping: int, stop: int, horizon: int) -> list[tuple[int, int]]:
        """The runs of these pings, as (first, stop), in which nothing up to `horizon` shows that the vehicle moved."""
        if first_ping >= self._still_before.item():
            return []
        # Each row has a later ping than the one before, which bounds how far back these lie.
        count, behind = self._state["rows"].item(), int(self._state["last_ping"].item()) + 1 - first_ping
        rows = self._rows[np.arange(count - min(behind, count, state.RING), count) & state.MASK]
        rows = rows[(rows["ping"] >= first_ping) & (rows["ping"] < stop)]
        still = (rows["still_from"] <= horizon) & (horizon < rows["still_until"])
        edges = np.append(rows["ping"], stop)[np.flatnonzero(np.diff(still, prepend=False, append=False))]
        return [(int(start), int(end)) for start, end in edges.reshape(-1, 2)]

    def pose(self, ping: float, horizon: int) -> Pose:
        """The smoothed pose of the transducer at `ping`, using no ping after `horizon`.

        `ping` may be fractional or lie in a gap, and is remembered for 14,000 pings before `horizon`. Only a ping
        that was pushed has a time. `horizon` must be within 2,048 pings of the newest.
        """
        locate(self._state, self._rows, self._fixes, float(ping), float(horizon), self._estimate)
        # NaN is the one value that differs from itself.
        *values, east, north = [value if value == value else None for value in self._estimate.item()]
        pose = Pose._make(values)
        if (east or north) and pose.lat is not None and pose.lon is not None:
            lat, lon = Plane(pose.lat, pose.lon).lat_lon(complex(east or 0.0, north or 0.0))
            return pose._replace(lat=lat, lon=lon)
        return pose
