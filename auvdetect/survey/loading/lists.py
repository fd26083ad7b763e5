"""Exported lists of contacts, detections and coverage, read back as surveys."""

from collections.abc import Sequence
from dataclasses import replace

from auvdetect.detect.fusion import fuse
from auvdetect.errors import InputError
from auvdetect.formats.gis.lists import read_list
from auvdetect.records import Coverage, Detection
from auvdetect.survey.survey import Survey


def load_lists(paths: Sequence[str], threshold: float) -> list[Survey]:
    """A survey for each list of contacts or of detections. Lists of coverage all go with the first of those.

    Listed contacts are taken as they stand. Listed detections that reach `threshold` are fused.
    """
    surveys: list[Survey] = []
    coverage: list[Coverage] = []
    for path in paths:
        listed = read_list(path)
        coverage += listed.coverage
        if listed.detections:
            surveys.append(_survey_of_detections(path, listed.detections, threshold))
        elif not listed.coverage:
            surveys.append(Survey(name=path, contacts=listed.contacts, last_id=listed.last_id))
    if coverage:
        if not surveys:
            raise InputError(f"{paths[0]}: coverage alone is no baseline; give that survey's contacts too")
        surveys[0].coverage = coverage
    return surveys


def _survey_of_detections(path: str, listed: Sequence[Detection], threshold: float) -> Survey:
    # A spreadsheet may have rounded the ids, so they are given anew.
    candidates = [replace(seen, id=number) for number, seen in enumerate(listed, 1)]
    # A row with no score has NaN, and is kept.
    detections = [seen for seen in candidates if not seen.score < threshold]
    return Survey(
        name=path,
        threshold=threshold,
        contacts=fuse(detections),
        detections=detections,
        candidates=candidates,
        weak=len(detections) < len(candidates),
    )
