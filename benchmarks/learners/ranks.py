"""Friedman's test and Nemenyi's post-hoc test, for several methods on several data sets."""

from typing import NamedTuple

import numpy as np
from scipy.stats import friedmanchisquare, rankdata, studentized_range


class Ranking(NamedTuple):
    mean_ranks: np.ndarray  # 1 is the best
    chi_square: float
    p_value: float
    q: np.ndarray  # (methods, methods); positive where the row's method ranks better
    pair_p_values: np.ndarray
    critical_q: float  # at the 5% level


def rank_methods(scores: np.ndarray) -> Ranking:
    """`scores` is (data sets, methods), and larger is better."""
    sets, methods = scores.shape
    ranks = rankdata(-scores, axis=1).mean(axis=0)
    q = (ranks - ranks[:, None]) / np.sqrt(methods * (methods + 1) / (6 * sets))
    chi_square, p_value = friedmanchisquare(*scores.T)
    pair_p_values = studentized_range.sf(np.abs(q) * np.sqrt(2), methods, np.inf)
    critical_q = studentized_range.ppf(0.95, methods, np.inf) / np.sqrt(2)
    return Ranking(ranks, float(chi_square), float(p_value), q, pair_p_values, float(critical_q))
