"""Fit the CNN with PyTorch, which nothing else in the product needs, and export it."""

import math
from collections.abc import Callable

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features
from torch import nn

from auvdetect.detect.outlets import OFF_SEABED
from auvdetect.model import CNN
from auvdetect.model.reading import read_cnn
from auvdetect.model.recipe import (
    CNN_CLASSES,
    CNN_CODES,
    PATCH_CLUTTER,
    PATCH_COLUMNS,
    PATCH_GAIN,
    PATCH_NEAR_COLUMNS,
    PATCH_ROWS,
)
from auvdetect.records import Array
from auvdetect.training.cnn.patches import JITTER
from auvdetect.training.cnn.seabed import SEABED

# Each convolution's channels, kernel and stride.
LAYERS = ((16, 4, 2), (32, 3, 2), (48, 3, 2), (48, 3, 1))
LAST_IMAGE = (PATCH_ROWS // 8, PATCH_COLUMNS // 8)
BATCH = 128
# These shares of a batch get another patch's seabed laid over them, and lie at the end of a picture.
OVERLAID, CUT_OFF = 0.3, 0.15


def has_bfloat16() -> bool:
    """Without instructions for it, bfloat16 is emulated and many times slower than float32."""
    return any(get_host_cpu_features().get(name) for name in ("avx512bf16", "amx-bf16", "bf16"))


def _network() -> nn.Sequential:
    layers: list[nn.Module] = []
    inputs = 2
    for channels, size, stride in LAYERS:
        layers += [nn.Conv2d(inputs, channels, size, stride, 1, bias=False), nn.BatchNorm2d(channels), nn.ReLU()]
        inputs = channels
    layers += [nn.Flatten(), nn.Linear(inputs * LAST_IMAGE[0] * LAST_IMAGE[1], CNN_CODES, bias=False)]
    layers += [nn.BatchNorm1d(CNN_CODES), nn.ReLU(), nn.Linear(CNN_CODES, 1 + len(CNN_CLASSES))]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def _cut_off(random: np.random.Generator, cut: Array) -> None:
    """End some patches early, along track or in range."""
    for i in np.flatnonzero(random.random(BATCH) < CUT_OFF):
        if random.random() < 0.6:
            cut[i, : random.integers(1, PATCH_ROWS // 2 - 2)] = OFF_SEABED
        else:
            cut[i, :, random.integers(PATCH_NEAR_COLUMNS + 6, PATCH_COLUMNS) :] = OFF_SEABED


def _overlay(random: np.random.Generator, contrast: Array, seabeds: Array) -> None:
    """Contrast is a logarithm, so adding another seabed's gives an object new speckle and ripples."""
    for i in np.flatnonzero(random.random(BATCH) < OVERLAID):
        other = seabeds[i, :PATCH_ROWS, -PATCH_COLUMNS:]
        share = random.uniform(0.2, 0.6)
        contrast[i] = (contrast[i] + share * other * (other != OFF_SEABED)) / math.hypot(1, share)


def _batch(random: np.random.Generator, patches: Array, places: Array, seabeds: Array) -> torch.Tensor:
    """The two channels that the detector lays out, varied at random. `seabeds` are patches with no object."""
    windows = np.lib.stride_tricks.sliding_window_view(patches, (PATCH_ROWS, PATCH_COLUMNS), (1, 2))
    down, out = random.integers(1, 2 * JITTER + 1, BATCH), random.integers(0, 2 * JITTER + 1, BATCH)
    cut = windows[np.arange(BATCH), down, out]
    _cut_off(random, cut)
    cut[: BATCH // 2] = cut[: BATCH // 2, ::-1].copy()
    column, altitude, clutter = places.T
    scale = PATCH_GAIN / (clutter + PATCH_CLUTTER) * np.exp(random.normal(0, 0.15, BATCH))
    across = (column + out - JITTER)[:, None] + np.arange(PATCH_COLUMNS) - PATCH_NEAR_COLUMNS
    grazing = np.minimum(altitude[:, None] / np.maximum(across, 1), 1).astype(np.float32)
    seabed, image = cut != OFF_SEABED, np.empty((*cut.shape, 2), np.float32)
    contrast = cut.astype(np.float32)
    _overlay(random, contrast, seabeds)
    image[..., 0] = contrast * seabed * scale.astype(np.float32)[:, None, None]
    image[..., 1] = np.where(seabed, grazing[:, None, :], np.float32(-1))
    return torch.from_numpy(image).permute(0, 3, 1, 2)


def _export(network: nn.Sequential) -> CNN:
    """Fold each normalisation into the layer before it, and round the weights to 8 bits."""
    strides: list[int] = []
    arrays, channels = {}, 2
    for layer, following in zip(network, [*network[1:], None], strict=True):
        if isinstance(following, nn.BatchNorm2d):
            fused = nn.utils.fuse_conv_bn_eval(layer, following)
        elif isinstance(following, nn.BatchNorm1d):
            fused = nn.utils.fuse_linear_bn_eval(layer, following)
        elif following is None:
            fused = layer
        else:
            continue
        weights, bias = fused.weight.detach().numpy(), fused.bias.detach().numpy()
        if weights.ndim == 2:
            weights = weights.reshape(len(bias), channels, *(LAST_IMAGE if following else (1, 1)))
        weights, channels = weights.transpose(2, 3, 1, 0), len(bias)
        scale = np.abs(weights).max(axis=(0, 1, 2)) / 127 + 1e-12
        arrays[f"shape_kernel_{len(strides)}"] = np.ascontiguousarray(np.rint(weights / scale), np.int8)
        arrays[f"shape_affine_{len(strides)}"] = np.array([scale, bias], np.float32)
        strides.append(layer.stride[0] if isinstance(layer, nn.Conv2d) else 0)
    return read_cnn(arrays | {"shape_strides": np.array(strides, np.int64)})


@torch.no_grad()
def _resume(network: nn.Sequential, start: CNN, image: torch.Tensor) -> None:
    """Make the network compute what `start` does. Each normalisation is set to undo itself on `image`."""
    layers = start.layers()
    for layer in network:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            kernel, offset, _ = next(layers)
            layer.weight.copy_(torch.from_numpy(kernel.transpose(3, 2, 0, 1).copy()).reshape(layer.weight.shape))
            bias = torch.from_numpy(offset.copy())
            if layer.bias is not None:
                layer.bias.copy_(bias)
        elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            values = image.transpose(0, 1).flatten(1)
            layer.weight.copy_(values.std(dim=1))
            layer.bias.copy_(values.mean(dim=1) + bias)
        image = layer(image)


def train_cnn(
    patches: Array,
    places: Array,
    labels: Array,
    steps: int,
    seed: int,
    report: Callable[[int, float], None],
    start: CNN | None = None,
) -> CNN:
    """`report` is given the step and the recent loss. With `start`, training goes on from its weights."""
    torch.manual_seed(seed)
    random, network, recent = np.random.default_rng(seed), _network(), 1.0
    plain = np.flatnonzero(labels == SEABED)

    def images_of(chosen: Array) -> torch.Tensor:
        return _batch(random, patches[chosen], places[chosen], patches[random.choice(plain, BATCH)])

    if start:
        _resume(network, start, torch.cat([images_of(part) for part in random.integers(0, len(labels), (8, BATCH))]))
    bfloat16 = has_bfloat16()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3 if start else 8e-3, total_steps=steps, pct_start=0.1)
    for done in range(1, steps + 1):
        chosen = random.integers(0, len(labels), BATCH)
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            odds = network(images_of(chosen))
        loss = nn.functional.cross_entropy(odds.float(), torch.from_numpy(labels[chosen]), label_smoothing=0.02)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        recent += 0.005 * (loss.item() - recent)
        report(done, recent)
    return _export(network.eval())
