"""Pairs of observations, as (P, 2) arrays of rows: finding those that lie close, and choosing among rivals."""

from collections import defaultdict

import numpy as np
from scipy.spatial import KDTree

from auvdetect.detect.passes import same_pass_by_time
from auvdetect.records import Array
from auvdetect.survey.changes.observations import Observations


def as_points(places: Array) -> Array:
    """(N, 2) east and north, of (N,) complex places."""
    return np.column_stack([places.real, places.imag])


def pairs_within(first: Array, second: Array, radius_m: float) -> Array:
    """(P, 2) indices into two arrays of complex places, of all the pairs within `radius_m`, in sorted order."""
    found = KDTree(as_points(first)).sparse_distance_matrix(KDTree(as_points(second)), radius_m, output_type="ndarray")
    order = np.lexsort((found["j"], found["i"]))
    return np.column_stack([found["i"], found["j"]])[order].astype(int)


def separation_m(places: Array, pairs: Array) -> Array:
    """(P,) the distance between the two complex places of each pair."""
    return np.abs(places[pairs[:, 0]] - places[pairs[:, 1]])


def assign_greedily(observations: Observations, pairs: Array, costs: Array) -> Array:
    """The cheapest pairs that leave each observation with at most one partner on any one pass, cheapest first.

    An object is rightly paired several times if the other survey passed it several times. `costs` is (P,).
    """
    clock_s = observations.clock_s.tolist()
    partners: dict[int, list[int]] = defaultdict(list)

    def has_partner_on_pass_of(row: int, other: int) -> bool:
        return any(same_pass_by_time(clock_s[partner], clock_s[other]) for partner in partners[row])

    chosen = []
    for first, second in pairs[np.argsort(costs, kind="stable")].tolist():
        if has_partner_on_pass_of(first, second) or has_partner_on_pass_of(second, first):
            continue
        chosen.append((first, second))
        partners[first].append(second)
        partners[second].append(first)
    return np.array(chosen, int).reshape(-1, 2)
