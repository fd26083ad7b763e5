"""Searched coverage records as arrays on a plane. Places and steps are complex: east + i north, in metres."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import shapely

from auvdetect.detect.passes import number_passes
from auvdetect.geometry import DRIFT_M, Plane
from auvdetect.polygons import coordinates_of
from auvdetect.records import Array, Coverage

# An outline's ends have a record's stated width if they differ from it by less than this.
WIDTH_TOLERANCE_M = 0.05


def corners_of(records: Sequence[Coverage], plane: Plane) -> Array:
    """(records, 4) complex: the outlines. A triangle repeats its last corner. Not finite on the globe's far side."""
    outlines = [record.outline or () for record in records]
    degrees = np.array([(*outline, outline[-1])[:4] for outline in outlines]).reshape(-1, 4, 2)
    east_m, north_m = plane.to_m(degrees[..., 0], degrees[..., 1])
    # Unlike `east + 1j * north`, this leaves an infinity as it is.
    return np.stack([east_m, north_m], axis=-1).view(complex)[..., 0]


def polygons_of(corners: Array) -> Any:
    """(outlines,) shapely polygons from (outlines, 4) complex corners."""
    return shapely.polygons(coordinates_of(corners))


def cross(a: Array, b: Array) -> Array:
    """The cross product of steps: the signed area of the parallelogram that they span."""
    return (np.conj(a) * b).imag


@dataclass(frozen=True)
class Bands:
    """A band is the seabed of one record: a span of range, on one side, along a stretch of track.

    Attributes:
        corners: (bands, 4) complex. The outline.
        near: (bands,) complex. The middle of the edge that is nearest the track.
        out: (bands,) complex. The step from there to the middle of the far edge.
        along: (bands,) complex. The step from the band's start to its end.
        passes: (bands,) int. The number of the pass.
        error_m: (bands,). The 95% radius of the navigation's error.
        pd: Every band's Pd in equal steps of range, near to far, joined end to end.
        pd_start, pd_count: (bands,) int. Where in `pd` the band's values start, and how many it has.
    """

    corners: Array
    near: Array
    out: Array
    along: Array
    passes: Array
    error_m: Array
    pd: Array
    pd_start: Array
    pd_count: Array

    @classmethod
    def of(cls, records: Sequence[Coverage], plane: Plane) -> "Bands":
        """From searched records that have an outline. The bands are in order of stream and ping."""
        records = sorted(records, key=lambda record: (record.stream, record.first_ping))
        corners = corners_of(records, plane)
        # Every outline runs anticlockwise, so the two sides list their corners in opposite orders.
        is_starboard = np.array([record.side == "starboard" for record in records], bool)
        start_near, end_near, end_far, start_far = np.where(is_starboard[:, None], corners[:, ::-1], corners).T
        near = (start_near + end_near) / 2
        out = (start_far + end_far) / 2 - near
        along = (end_near + end_far - start_near - start_far) / 2

        # Inside a tight bend an outline is a triangle or a hull, and its corners no longer say which edge is near.
        # Such a band has no heading, and its mean Pd throughout.
        widths_m = np.array([(record.far_m or 0.0) - (record.near_m or 0.0) for record in records])
        ends_m = abs(np.array([start_far - start_near, end_far - end_near]))
        has_stated_width = (abs(ends_m - widths_m) < WIDTH_TOLERANCE_M).all(axis=0)
        has_area = abs(cross(out, along)) > 1e-3
        is_regular = has_stated_width & has_area
        headings_deg, pd_by_range = [], []
        for record, regular, angle_deg in zip(records, is_regular, np.angle(along, deg=True).tolist(), strict=True):
            headings_deg.append(angle_deg if regular else None)
            pd_by_range.append(record.pd_by_range if regular and record.pd_by_range else (record.pd or 0.0,))

        pd_count = np.array([len(values) for values in pd_by_range], int)
        return cls(
            corners=corners,
            near=near,
            out=out,
            along=along,
            passes=np.array(number_passes([record.stream for record in records], headings_deg), int),
            error_m=np.array([record.position_error_m or DRIFT_M for record in records]),
            pd=np.clip(np.nan_to_num([pd for values in pd_by_range for pd in values]), 0, 1),
            pd_start=np.cumsum(pd_count) - pd_count,
            pd_count=pd_count,
        )

    def __add__(self, other: "Bands") -> "Bands":
        """The bands of both, whose passes stay distinct."""
        first_free_pass = self.passes.max(initial=0) + 1
        other = replace(other, passes=other.passes + first_free_pass, pd_start=other.pd_start + len(self.pd))
        names = [item.name for item in fields(self)]
        return Bands(**{name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names})

    def take(self, index: Array) -> "Bands":
        """Only these bands. They share the whole of `pd`."""
        per_band = [item.name for item in fields(self) if item.name != "pd"]
        return replace(self, **{name: getattr(self, name)[index] for name in per_band})

    def pd_at(self, index: Array, places: Array) -> Array:
        """(N,): the Pd of band `index[i]` at `places[i]`, which lies in it. `index` and `places` are (N,)."""
        with np.errstate(divide="ignore", invalid="ignore"):
            # From 0 at the near edge to 1 at the far one.
            share_of_width = cross(places - self.near[index], (self.along / cross(self.out, self.along))[index])
        count = self.pd_count[index]
        step = np.clip(np.nan_to_num(share_of_width) * count, 0, count - 1).astype(int)
        return self.pd[self.pd_start[index] + step]
