"""Objects of known shape planted in recorded pings, to measure how many of them the detector finds."""

from auvdetect.detect.planting.planter import Plant, Planter, plant
from auvdetect.detect.planting.shapes import DECOYS, MINES, Shape

__all__ = ["DECOYS", "MINES", "Plant", "Planter", "Shape", "plant"]
