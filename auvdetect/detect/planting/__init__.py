"""Objects of known shape planted in recorded pings, to measure how many of them the detector finds.

`shapes` gives the objects, and `echo` renders one. `sonar` estimates the noise and the beam that it must share with
the pings, and `stretch` writes it into them. `planter` does that along a stream, and `trial` searches the result.
`shadows` tells `sonar` how far multipath fills a shadow, and `paths` how it repeats an echo.
"""

from auvdetect.detect.planting.planter import Plant, Planter, plant
from auvdetect.detect.planting.shapes import DECOYS, MINES, Shape

__all__ = ["DECOYS", "MINES", "Plant", "Planter", "Shape", "plant"]
