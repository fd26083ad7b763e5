"""The searched bands of coverage records as arrays on a local map, grouped into passes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import shapely

from auvdetect.geometry import DRIFT_M, Plane
from auvdetect.records import Array, Coverage

# A record that heads further than this from the start of its pass begins another.
PASS_TURN_DEG = 60.0


def corners_of(records: Sequence[Coverage], local: Plane) -> Array:
    """Records x 4 places, as x + iy. A triangle repeats its last corner. Not finite on the far side of the globe."""
    rings = [record.outline or () for record in records]
    degrees = np.array([(*ring, ring[-1])[:4] for ring in rings]).reshape(-1, 4, 2)
    return np.stack(local.to_m(degrees[..., 0], degrees[..., 1]), axis=-1).view(complex)[..., 0]


def polygons_of(corners: Array) -> Any:
    return shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))


def cross(a: Array, b: Array) -> Array:
    return (np.conj(a) * b).imag


@dataclass(frozen=True)
class Bands:
    """One row a band. `near` is the middle of its near edge, `out` leads from there to the middle of its far edge,
    and `along` from its start to its end. Its Pd in steps of range is `pd[first : first + steps]`."""

    corners: Array
    near: Array
    out: Array
    along: Array
    passes: Array
    error_m: Array
    first: Array
    steps: Array
    pd: Array

    @classmethod
    def of(cls, records: Sequence[Coverage], local: Plane) -> "Bands":
        """Of searched records with an outline and a Pd."""
        records = sorted(records, key=lambda record: (record.stream, record.first_ping))
        corners = corners_of(records, local)
        starboard = np.array([record.side == "starboard" for record in records], bool)
        start_near, end_near, end_far, start_far = np.where(starboard[:, None], corners[:, ::-1], corners).T
        near, along = (start_near + end_near) / 2, (end_near + end_far - start_near - start_far) / 2
        out = (start_far + end_far) / 2 - near
        # Inside a tight bend an outline is a triangle or a hull, and its corners no longer say which edge is near.
        width_m = np.array([(record.far_m or 0.0) - (record.near_m or 0.0) for record in records])
        edges_m = abs(np.array([start_far - start_near, end_far - end_near]))
        regular = (abs(edges_m - width_m) < 0.05).all(axis=0) & (abs(cross(out, along)) > 1e-3)
        profiles = [
            record.pd_by_range if fits and record.pd_by_range else (record.pd or 0.0,)
            for record, fits in zip(records, regular, strict=True)
        ]
        steps = np.array([len(profile) for profile in profiles], int)
        return cls(
            corners=corners,
            near=near,
            out=out,
            along=along,
            passes=_passes([record.stream for record in records], along, regular),
            error_m=np.array([record.position_error_m or DRIFT_M for record in records]),
            first=np.cumsum(steps) - steps,
            steps=steps,
            pd=np.clip(np.nan_to_num([value for profile in profiles for value in profile]), 0, 1),
        )

    def __add__(self, other: "Bands") -> "Bands":
        shifts = {"passes": self.passes.max(initial=0) + 1, "first": len(self.pd)}
        return Bands(
            *(
                np.concatenate([getattr(self, item.name), getattr(other, item.name) + shifts.get(item.name, 0)])
                for item in fields(self)
            )
        )

    def take(self, index: Array) -> "Bands":
        return Bands(*(self.pd if item.name == "pd" else getattr(self, item.name)[index] for item in fields(self)))

    def pd_at(self, index: Array, places: Array) -> Array:
        """The Pd of band `index[i]` at `places[i]`, which lies in it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            share = cross(places - self.near[index], (self.along / cross(self.out, self.along))[index])
        steps = self.steps[index]
        return self.pd[self.first[index] + np.clip(np.nan_to_num(share) * steps, 0, steps - 1).astype(int)]


def _passes(streams: Sequence[str], along: Array, regular: Array) -> Array:
    """Where the bands of one pass overlap, the seabed counts once, so a turn that is missed here claims too little."""
    numbers, number, stream, heading = [], 0, None, None
    for name, way, fits in zip(streams, np.angle(along, deg=True).tolist(), regular.tolist(), strict=True):
        turned = fits and heading is not None and abs((way - heading + 180) % 360 - 180) > PASS_TURN_DEG
        if name != stream or turned:
            number, stream, heading = number + 1, name, None
        if heading is None and fits:
            heading = way
        numbers.append(number)
    return np.array(numbers, int)
