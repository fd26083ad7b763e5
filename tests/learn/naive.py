"""Slow, obvious statements of both papers' formulas, and small data to try them on."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit


def blobs(rows=90, columns=4, classes=2, seed=0):
    """Overlapping classes of unequal size, in columns of unequal scale."""
    random = np.random.default_rng(seed)
    share = np.arange(classes, 0, -1.0)
    y = random.choice(classes, rows, p=share / share.sum())
    X = random.normal(size=(classes, columns))[y] + random.normal(size=(rows, columns))
    return X * np.arange(1, columns + 1) + 3, y


def wave(rows=60, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 5, (rows, 3))
    return X, 40 + 7 * np.sin(X[:, 0]) + X[:, 1] + random.normal(0, 0.3, rows)


def to_unit_range(X, like=None):
    like = X if like is None else like
    return 2 * (X - like.min(axis=0)) / np.ptp(like, axis=0) - 1


def balanced(y):
    return len(y) / (len(np.unique(y)) * np.bincount(y))[y]


def hidden(Z, layer):
    return expit(np.column_stack([Z, np.ones(len(Z))]) @ layer)


def huber(xi, u):
    return np.where(xi < 0, 0, np.where(xi <= u, xi**2 / 2, u * xi - u**2 / 2))


def output_objective(w, H, t, c, ridge, u):
    return np.sum(c * huber(1 - t * (H @ w), u)) + np.sum(ridge * w**2) / 2


def plain_irls(H, t, c, ridge, u, iterations=400):
    """Equations 8 and 9."""
    w = np.zeros(H.shape[1])
    for _ in range(iterations):
        xi = 1 - t * (H @ w)
        W = c * np.where(xi < 0, 0, u / np.maximum(xi, u))
        w = np.linalg.solve(H.T * W @ H + ridge * np.eye(len(w)), H.T @ (W * t))
    return w


def train_layer(Z, t, c, layer, ridge, decay, rate, u, cycles):
    for _ in range(cycles):
        H = hidden(Z, layer)
        w = plain_irls(H, t, c, ridge, u)
        delta = -c * t * np.clip(1 - t * (H @ w), 0, u)
        back = np.outer(delta, w) * H * (1 - H)
        layer = layer - rate * (np.column_stack([Z, np.ones(len(Z))]).T @ back + decay * layer)
    return layer, plain_irls(hidden(Z, layer), t, c, ridge, u)


def paper_kernels(A, B):
    """(rows, rows, 23)"""
    gaussians = [np.exp(-(2.0**power) * cdist(A, B, "sqeuclidean")) for power in range(-10, 10)]
    own = np.outer(1 + np.sum(A * A, axis=1), 1 + np.sum(B * B, axis=1))
    return np.dstack(gaussians + [(1 + A @ B.T) ** d / np.sqrt(own**d) for d in (1, 2, 3)])


def pair_regression(kernels, pair_targets, C2):
    i, j = np.triu_indices(len(kernels))
    z = kernels[i, j]
    return np.linalg.solve(z.T @ z + np.eye(z.shape[1]) / C2, z.T @ pair_targets[i, j])


def signed_ridge(K, Y, C1):
    e, V = np.linalg.eigh(K)
    return V @ np.diag(1 / (e + np.sign(e) / C1)) @ V.T @ Y
