import numpy as np
import pytest

from auvdetect.detect.outlets import OFF_SEABED
from auvdetect.model import load_model
from auvdetect.model.recipe import PATCH_CLUTTER, PATCH_GAIN
from auvdetect.training.cnn.patches import JITTER, cut_patches
from auvdetect.training.cnn.picture import picture
from auvdetect.training.cnn.seabed import MADE, SEABED
from auvdetect.training.scan import scanner
from tests import naive
from tests.golden import MODELS


@pytest.fixture(scope="module")
def unseen():
    return cut_patches(map(picture, range(1_200_000, 1_200_008)))


def accuracy(filters, patches, places, labels):
    """How often bare seabed is told from a made object."""
    right = []
    for patch, (column, altitude, clutter), label in zip(patches, places, labels, strict=True):
        if label in (SEABED, MADE):
            cut = patch[JITTER : JITTER + 32, JITTER:-JITTER]
            grazing = np.minimum(altitude / np.maximum(column + np.arange(-16, 32), 1), 1)
            channels = (
                np.where(cut == OFF_SEABED, 0, cut) * PATCH_GAIN / (clutter + PATCH_CLUTTER),
                np.where(cut == OFF_SEABED, -1, grazing),
            )
            odds = naive.cnn(filters, np.stack(channels, axis=-1))[1]
            right.append((odds[MADE] > odds[SEABED]) == (label == MADE))
    assert len(right) > 100
    return np.mean(right)


@pytest.mark.slow
def test_the_shipped_cnn_knows_objects_on_seabeds_it_never_saw(unseen):
    assert set(unseen[2]) == {0, 1, 2, 3}
    # A wide beam, steep ripples or a dull casing leave too little of many objects to tell.
    shipped, older = (accuracy(cnn, *unseen) for cnn in (scanner().cnn, load_model(MODELS[2]).cnn))
    assert shipped > max(older + 0.03, 0.8)


@pytest.mark.slow
def test_a_trained_cnn_keeps_what_it_learned_when_exported(unseen):
    pytest.importorskip("torch", reason="training the CNN needs the cnn extra")
    from auvdetect.training.cnn.train import train_cnn

    assert accuracy(train_cnn(*unseen, 80, 0, lambda *_: None), *unseen) > 0.9
