"""The detector written the slow, obvious way on whole pictures: the reference for each kernel.

Pictures are rows x columns of one side, near to far. `seabed` marks the cells that hold seabed.
"""

import numpy as np
from scipy import ndimage, special
from skimage import morphology

from auvdetect.model import recipe, v2

CELL_M = recipe.CELL_M
STEPS = recipe.CONTRAST_STEPS


def _cell_means(values, edges, axis):
    """Means between fractional edges, from the interpolated integral."""
    values = np.moveaxis(values, axis, 0)
    integral = np.concatenate([np.zeros_like(values[:1], float), np.cumsum(values, axis=0, dtype=float)])
    whole = np.minimum(edges.astype(int), len(values) - 1)
    at = integral[whole] + (edges - whole)[..., None] * values[whole]
    return np.moveaxis((at[1] - at[0]) / (edges[1] - edges[0])[:, None], 0, axis)


def grid(sides, range_m, spacing_m):
    """The square root of each cell's mean echo and the noise floor, for each side; and that floor."""
    pings, samples = sides[0].shape
    rows = np.arange(int(pings * spacing_m / CELL_M + 0.7)) * CELL_M / spacing_m
    along = np.minimum([rows, rows + CELL_M / spacing_m], pings)
    cell = CELL_M * samples / range_m
    middles, half = (np.arange(int(range_m / CELL_M + 1e-6)) + 0.5) * cell, max(cell, 1) / 2
    across = np.array([np.clip(middles - half, 0, samples - 1), np.clip(middles + half, 1, samples)])
    means = np.array([_cell_means(_cell_means(side, along, 0), across, 1) for side in sides])
    floors, floor = [], 0.0
    for target in 0.025 * means[:, :, ::8].mean(axis=(0, 2)):
        floor = np.clip(target, 0.98 * floor, 1.1 * floor) if floor else target
        floors.append(floor)
    return np.sqrt(means + np.array(floors)[:, None]), np.array(floors)


def bottom(levels):
    """The column of the first return in each row: the best path through the steps, seen from a few rows later."""
    logs = np.pad(np.log(levels[0] * levels[-1]), ((0, 0), (16, 16)), "edge")
    lasting = ndimage.minimum_filter1d(logs, 7, axis=1, origin=-3)
    kernel = np.array([-1, -1, -1, -1, -1, -1, -9, -1, 10, 2, 2, 2, 0, 0, 0, 0, 0]) / 16
    steps = ndimage.correlate1d(lasting, kernel, axis=1)[:, 16:-16]
    after = ndimage.uniform_filter1d(lasting, 4, axis=1, origin=-2)[:, 16:-16]
    water = np.cumsum(lasting[:, 16:-17], axis=1) / np.arange(1, steps.shape[1])
    steps[:, 1:] = np.minimum(steps[:, 1:], 2 * (after[:, 1:] - water))
    steps[:, :5] = steps[:, -12:] = 0
    columns, totals, origins, ends = np.arange(steps.shape[1]), np.zeros(steps.shape[1]), [], []
    for row in steps:
        padded = np.pad(totals, 1, constant_values=-np.inf)
        ways = np.array([totals, padded[:-2] - 0.25, padded[2:] - 0.25, np.full(len(row), totals.max() - 6)])
        origins.append(np.choose(ways.argmax(axis=0), [columns, columns - 1, columns + 1, totals.argmax()]))
        totals = ways.max(axis=0) + row
        ends.append(totals.argmax())
    path = []
    for row in range(len(steps)):
        newest = min(row + recipe.BOTTOM_LAG_ROWS, len(steps) - 1)
        column = ends[newest]
        for later in range(newest, row, -1):
            column = origins[later][column]
        path.append(column)
    return np.array(path)


def _window_mean(values, seabed, size):
    total = ndimage.uniform_filter(np.where(seabed, values, 0.0), size, mode="constant")
    return total / np.maximum(ndimage.uniform_filter(seabed * 1.0, size, mode="constant"), 1e-9)


def exponents(level, first, sample_m):
    """By row: the power that gives the seabed within reach its usual roughness. Every fourth row counts."""
    apart = max(2, int(np.ceil(1.5 * sample_m / CELL_M)))
    near, beyond = level[:, :-apart], level[:, apart:]
    share = np.abs(near - beyond) / (near + beyond)
    rows = np.arange(len(level))
    counted = (np.arange(near.shape[1]) >= first[:, None]) & (share >= 1e-5) & (rows[:, None] % 4 == 0)
    windows = [np.s_[max(row - 28, 0) : row + 33] for row in rows // 4 * 4]
    shares = [share[window][counted[window]] for window in windows]
    return np.clip([recipe.ROUGHNESS / (4 * own.mean()) if own.size else 1 for own in shares], 0.25, 16)


def contrast(level, first, exponent):
    """`exponent` is by row. The kernel's tables hold it to a quarter of an octave."""
    seabed = np.arange(level.shape[1]) >= first[:, None]
    window, near = (2 * recipe.GAIN_REACH_ROWS + 1, 1), np.arange(recipe.GAIN_NEAR_COLUMNS)
    mean = _window_mean(level, seabed, window)
    rows, columns = np.broadcast_arrays(np.arange(len(level))[:, None], first[:, None] + near)
    inside = columns < level.shape[1]
    following = _window_mean(level[rows, np.where(inside, columns, 0)], inside, window)
    share = np.broadcast_to(np.minimum(2 - 2 * near / len(near), 1), inside.shape)[inside]
    mean[rows[inside], columns[inside]] += share * (following[inside] - mean[rows[inside], columns[inside]])
    stretched = 1 + exponent[:, None] * (level / np.maximum(mean, 1e-30) - 1)
    stretched = (np.floor(np.clip(100 * stretched, 0, 255)) + 0.5) / 100
    power = 2 ** (np.rint(4 * np.log2(exponent[:, None])) / 4)
    amplitude = np.maximum(1 + (stretched - 1) / power, 0) ** (2 * power)
    logs = np.rint(STEPS * np.minimum(np.log((amplitude + 0.15) / 1.15), 1.6))
    stripes = _window_mean(np.clip(logs, -17, 17), seabed, (3, 2 * recipe.STRIPE_REACH_COLUMNS + 1))
    return np.where(seabed, np.maximum(logs - np.rint(stripes), -112), 0).astype(int)


def smooth(values):
    """One row longer at each end, where the blur spills over."""
    padded = np.pad(values.astype(int), ((1, 1), (0, 0)))
    return (ndimage.correlate(padded, np.outer([1, 2, 1], [1, 2, 1]), mode="constant") + 8) >> 4


def _box(values, rows, columns):
    return np.rint(ndimage.uniform_filter(values * 1.0, (rows, columns), mode="constant") * (rows * columns))


def local_range(values):
    window = morphology.footprint_rectangle((recipe.FILTER_ROWS, recipe.RANGE_COLUMNS))
    values = values.astype(np.int16)
    return morphology.dilation(values, window, mode="constant") - morphology.erosion(values, window, mode="constant")


def local_deviation(values):
    size, values = (recipe.FILTER_ROWS, recipe.DEVIATION_COLUMNS), values.astype(int)
    return np.sqrt(np.prod(size) * _box(values**2, *size) - _box(values, *size) ** 2) / np.prod(size)


def local_coarse(values):
    return np.abs(_box(values, recipe.FILTER_ROWS, recipe.COARSE_COLUMNS)) / (
        recipe.FILTER_ROWS * recipe.COARSE_COLUMNS
    )


def foreground(blurred, ranges, deviations, coarse, seabed, version):
    """The score, and the three kinds of clutter, which are renewed every fourth row."""
    held, window = np.arange(len(seabed)) // 4 * 4, 2 * recipe.CLUTTER_REACH + 1
    pairs = (ranges, 0.175), (deviations, 0.05), (coarse, 0.04)
    clutter = [_window_mean(values, seabed, window)[held] + least * STEPS for values, least in pairs]

    def edge(rows, highlight, shadow, share):
        band = ndimage.uniform_filter1d(blurred * 1.0, rows, axis=0, mode="constant")[1:-1]
        kernel = np.zeros(2 * shadow + 1)
        kernel[shadow + 1 - highlight : shadow + 1], kernel[shadow + 1 :] = share / highlight, -1 / shadow
        return ndimage.correlate1d(band, kernel, axis=1, mode="constant")

    short = np.maximum(edge(3, 3, 4, 1), edge(3, 3, 8, 1)) / clutter[1]
    long = np.maximum(edge(5, 4, 14, 0.5), edge(7, 4, 24, 0.5)) / clutter[2]
    if version >= 3:
        long = np.maximum(long, 1.8 * edge(7, 4, 9, 0) / clutter[2])
    gain = np.interp(clutter[2] / clutter[1], (0.277, 0.385), (1.28, 1)) if version >= 4 else 1
    return gain * (ranges / clutter[0] + deviations / clutter[1] + 0.5 * np.maximum(short, long)) * seabed, clutter


def peaks(score):
    """Rows and columns of the local maxima, from a score in whole 1/256. Of equals, the first wins."""
    ranked = score - np.arange(score.size).reshape(score.shape) / (2.0 * score.size)
    size = 2 * recipe.PEAK_REACH_ROWS + 1, 2 * recipe.PEAK_REACH_COLUMNS + 1
    tops = ranked == ndimage.maximum_filter(ranked, size, mode="constant")
    return np.nonzero(tops & (score >= int(recipe.PEAK_FLOOR * 256)))


def cnn(filters, image):
    """The last hidden layer and the four outputs, for a rows x columns x 2 patch."""
    outputs = []
    for kernel, bias, stride in filters.layers():
        if stride:
            padded = np.pad(image, ((1, 1), (1, 1), (0, 0)))
            windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[:2], (0, 1))[::stride, ::stride]
            outputs.append(np.tensordot(windows, kernel, ((3, 4, 2), (0, 1, 2))) + bias)
        else:
            outputs.append((np.tensordot(image, kernel, 3) + bias)[None, None])
        image = np.maximum(outputs[-1], 0)
    return np.maximum(outputs[-2], 0).ravel(), outputs[-1].ravel()


def _cnn_features(filters, side, row, column, doubt):
    rows, across = row + np.arange(-16, 17), column + np.arange(-16, 32)
    values, seabed = (np.pad(side[name], 32)[np.ix_(rows + 32, across + 32)] for name in ("contrast", "seabed"))
    grazing = np.minimum(side["altitude"][row] / np.maximum(across, 1), 1)
    image = np.stack(
        [values * 0.6 / (side["clutter"][1][row, column] + 0.2 * STEPS), np.where(seabed, grazing, -1)], -1
    )
    looks = []
    for patch in (image[:-1], image[:0:-1]):
        if not looks or doubt[0] < looks[0][0] < doubt[1]:
            codes, odds = cnn(filters, patch.astype(np.float32))
            verdicts = np.logaddexp(*odds[2:]) - np.logaddexp(*odds[:2]), odds[3] - special.logsumexp(odds[:3])
            looks.append([*verdicts, *(odds[1:] - odds[0]), *codes])
    return np.mean(looks, axis=0)


def _competition(side, table, index):
    row, own, column, strength = table[index]
    along, across, beside = table[:, 0] - row, abs(table[:, 2] - column), table[:, 1] == own
    others = (along >= -400) & (along <= recipe.RIVAL_REACH_ROWS) & ~(beside & (abs(along) <= 12) & (across <= 30))
    seen_cells = 2 * side["seabed"].shape[1] * (min(row, 400) + recipe.RIVAL_REACH_ROWS + 60)
    close = others & beside & (along >= -50) & (across <= 60)
    return {
        "rivals": np.log1p(np.clip((table[others, 3] - strength) / 256 + 1, 0, 1).sum() * 250_000 / seen_cells),
        "neighbours": np.log1p(np.clip(table[close, 3] / 256 - 5, 0, 3).sum()),
    }


def _look(side, row, column):
    rows = [y for y in range(row - 16, row + 17, 2) if 0 <= y < len(side["seabed"]) and side["seabed"][y].any()]
    window = np.s_[rows, max(column - 32, 0) : column + 32]
    speckle = np.abs(side["contrast"][window] * 1.0 - side["smooth"][1:-1][window])[side["seabed"][window]]
    rows_a_ping = (rows[-1] - rows[0]) / max(side["ping"][rows[-1]] - side["ping"][rows[0]], 1)
    coarseness = {"distance": (column + 0.5) * 0.12 / 30, "along": rows_a_ping, "across": side["sample_m"] / 0.12}
    return {name: np.log(max(value, 1)) for name, value in coarseness.items()} | {
        "noise": np.log((speckle.mean() + 0.5) / STEPS)
    }


def _bars(side, row, column):
    smooth, seabed = np.pad(side["smooth"][1:-1], 64), np.pad(side["seabed"], 64)
    smooth[[63, -64], 64:-64] = side["smooth"][[0, -1]]
    row, column, angles = row + 64, column + 64, np.pi * np.arange(8) / 8
    thin_points = [(along, 0) for along in range(-7, 8, 2)]
    wide_points = [(along, across) for along in np.linspace(-4, 4, 4) for across in (-1.5, 1.5)]

    def means(points, angle, rows, columns):
        turned = [complex(*point) * np.exp(1j * angle) for point in points]
        return np.mean([smooth[np.ix_(rows + round(at.real), columns + round(at.imag))] for at in turned], axis=0)

    here = row + np.arange(-6, 7, 3), column + np.arange(-3, 11)
    around = row + np.array([-32, -26, -20, 20, 26, 32]), column + np.arange(-16, 16)
    thin, wide = (np.maximum([-means(own, a, *here).min() for a in angles], 0) for own in (thin_points, wide_points))
    inside = seabed[np.ix_(*around)]
    spread = np.array([abs(means(thin_points, a, *around))[inside].sum() / max(inside.sum(), 1) for a in angles]) + 1.5
    return {
        "thin_bar": np.log1p(thin.max() / spread.mean()),
        "wide_bar": np.log1p(wide.max() / spread.mean()),
        "bar_by_direction": np.log1p((thin / spread).max()),
        "bar_depth": max(thin.max(), wide.max()) / STEPS,
        "ripples": np.log(spread.max() / spread.mean()),
        "ripples_across": -np.average(np.cos(2 * angles), weights=spread),
    }


def described(model, side, table, index):
    """The score of one row of the table of peaks, and by name all its features but the grey histogram."""
    row, _, column, strength = table[index]
    region = np.s_[max(row - 5, 0) : row + 6, max(column - 7, 0) : column + 14]
    clutter = [kind[row, column] for kind in side["clutter"]]
    cells = side["smooth"][1:-1][region][side["seabed"][region]]
    counts, _ = np.histogram(np.clip(cells / clutter[1], -8, 7.5), np.arange(-8, 9))
    parts = strength / 256, side["range"][row, column] / clutter[0], side["deviation"][row, column] / clutter[1]
    values = *np.sqrt(counts / len(cells)), *np.log1p([*parts, 2 * max(parts[0] - parts[1] - parts[2], 0)])
    named = dict(zip(v2.GROUPS["contrast"] + v2.GROUPS["foreground"], values, strict=True)) | {
        "clutter": np.log(clutter[1] / STEPS),
        "nadir": np.exp((side["seabed"][row].argmax() - column) / 10),
        "visible": len(cells) / (11 * 21),
        "coarse_clutter": np.log(clutter[2] / clutter[1]),
    }
    first = model.recipe.version == 1
    named |= _competition(side, table, index) if first else _look(side, row, column)
    if model.recipe.version >= 3:
        named |= _bars(side, row, column)
    if gate := model.gate:
        units = special.expit(np.array([named[name] for name in gate.features]) @ gate.weights + gate.bias)
        if (score := units @ gate.output + gate.intercept) < gate.level:
            return score, named
    doubt = {1: (-2, np.inf), 2: (1, 3)}.get(model.recipe.version, (1, np.inf))
    odds = _cnn_features(model.cnn, side, row, column, doubt)
    named |= zip(v2.RECIPE.cnn_features, odds, strict=True)
    return network(model, named), named


def network(model, named):
    inputs = np.array([named[name] for name in model.features]) * model.input_scale + model.input_offset
    values = inputs
    for weights, bias in model.hidden:
        values = special.expit(values @ weights + bias)
    return (values @ model.output if model.hidden else 0.0) + inputs @ model.direct + model.intercept


def _is_ridge(foreground, peak, other):
    rows = np.arange(peak[0], other[0], np.sign(other[0] - peak[0]))[1:]
    columns = peak[2] + (other[2] - peak[2]) * abs(rows - peak[0]) // abs(other[0] - peak[0])
    return min(foreground[y, max(x - 2, 0) : x + 3].max() for y, x in zip(rows, columns, strict=True)) >= 0.75 * peak[3]


def candidates(model, sides, table):
    """Which peaks have few enough stronger rivals, and from version 2 are not the weaker end of a long object.

    The table holds row, side, column and strength.
    """
    along, apart, across = (abs(table[:, None, k] - table[None, :, k]) for k in range(3))
    rank = table[:, 3] - np.arange(len(table)) / (len(table) + 1)
    stronger = (apart == 0) & (along <= 18) & (rank[None, :] > rank[:, None])
    chosen = (stronger & (across <= 250)).sum(axis=1) < (4 if model.recipe.version == 1 else 16)
    if model.recipe.version > 1:
        for i, j in zip(*np.nonzero(stronger & (along >= 10) & (across <= 16)), strict=True):
            chosen[i] &= not _is_ridge(sides[table[i, 1]]["foreground"], table[i], table[j])
    return chosen


def survivors(table, scores):
    along, behind = abs(table[:, None, 0] - table[None, :, 0]), table[:, None, 2] - table[None, :, 2]
    overlap = ((along <= 9) & (abs(behind) <= 16)) | ((along <= 6) & (behind > 0) & (behind <= 32))
    return ~(overlap & (table[:, None, 1] == table[None, :, 1]) & (scores[None, :] > scores[:, None])).any(axis=1)


def side_pictures(level, altitude, sample_m, version):
    exponent = exponents(level, altitude + 1, sample_m) if version >= 3 else np.ones(len(level))
    seabed = np.arange(level.shape[1]) > altitude[:, None]
    side = {"altitude": altitude, "seabed": seabed, "contrast": contrast(level, altitude + 1, exponent)}
    blurred = side["smooth"] = smooth(side["contrast"])
    side["range"] = local_range(blurred)[1:-1]
    side["deviation"], coarse = (np.floor(2 * f(blurred)[1:-1]) / 2 for f in (local_deviation, local_coarse))
    score, side["clutter"] = foreground(blurred, side["range"], side["deviation"], coarse, seabed, version)
    return side | {"foreground": (score * 256).astype(int)}


def detect(model, port, starboard, range_m, spacing_m):
    """The surviving peaks of one picture and their scores. It looks for no lost pings and measures nothing."""
    levels, _ = grid([port, starboard], range_m, spacing_m)
    altitude = bottom(levels)
    sonar = {"ping": ((np.arange(len(altitude)) + 0.5) * 0.12 // spacing_m), "sample_m": range_m / port.shape[1]}
    sides = [side_pictures(level, altitude, sonar["sample_m"], model.recipe.version) | sonar for level in levels]
    found = [
        (y, i, x, side["foreground"][y, x])
        for i, side in enumerate(sides)
        for y, x in zip(*peaks(side["foreground"]), strict=True)
    ]
    table = np.array(sorted(found), int).reshape(-1, 4)
    chosen = np.flatnonzero(candidates(model, sides, table))
    scores = np.array([described(model, sides[table[i, 1]], table, i)[0] for i in chosen])
    kept = survivors(table[chosen], scores)
    return table[chosen][kept], scores[kept]
