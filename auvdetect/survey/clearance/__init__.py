"""Clearance: the chance that a mine anywhere in a task area has been reported.

It takes coverage records and shapes, and opens no file. The steps, in order:

1. `fringes` gives the nadir band a low Pd, since mines are sometimes reported there.
2. `bands` lays the records on the area's plane.
3. `raster` paints each pass's Pd on a `grid`, blurred by the error of its navigation.
4. `effort` combines the passes, which are not independent.
5. `measure` takes the mean over the area, and finds the gaps.

`regions` answers the simpler question of which seabed was searched at all, in exact polygons.
"""

from auvdetect.survey.clearance.measure import Clearance, Gap, clearance_of
from auvdetect.survey.clearance.regions import BETWEEN_LANES, Region, regions_of

__all__ = ["BETWEEN_LANES", "Clearance", "Gap", "Region", "clearance_of", "regions_of"]
