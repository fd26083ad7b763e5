"""Objects of known shape planted in recorded pings, to measure how many of them the detector finds."""

from auvdetect.survey.planting.planter import Plant, Planter, plant
from auvdetect.survey.planting.shapes import DECOYS, MINES, Shape

__all__ = ["DECOYS", "MINES", "Plant", "Planter", "Shape", "plant"]
