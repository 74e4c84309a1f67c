"""A run that an earlier release pickled goes on as if it had never stopped.

release_X_Y_Z.pickle holds `{name: start(name)}` for its names in SAVED, as that release made it.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest

from lnlib import nn

OPTIMIZERS = {"batch": nn.SGD, "layer": nn.Adam, "group": nn.Adam, "images": nn.SGD}
SAVED = {"0_2_0": ["batch", "layer", "group"], "0_3_0": ["batch", "layer", "group", "images"]}
X = np.random.default_rng(0).standard_normal((8, 3)).astype(np.float32)
IMAGES = np.random.default_rng(1).standard_normal((8, 4, 16, 1)).astype(np.float32)


def go_on(model, optimizer, steps=3):
    """Each step ends on a forward pass, so the run is saved with one under way."""
    for _step in range(steps):
        model.backward(X[:, :2])
        optimizer.step(0.01)
        scores = forward(model)
    return scores


def forward(model):
    return model(IMAGES if isinstance(model.layers[0], nn.Conv) else X)


def small_cnn():
    """Its BatchNorm sees enough rows to cut them into tiles."""
    draw = nn.models.random_weights(0, np.float32)
    first, second = nn.Conv(draw(0.3, 3, 3, 1, 2)), nn.Conv(draw(0.3, 2, 2, 2, 2), stride=2)
    head = nn.Linear(draw(0.1, 54, 2))
    return nn.Sequential(first, nn.make_norm("batch", 2), second, nn.Flatten(), head)


def start(name):
    model = small_cnn() if name == "images" else nn.mlp((3, 8, 2), norm=name)
    optimizer = OPTIMIZERS[name](model)
    forward(model)
    go_on(model, optimizer)
    return model, optimizer


@pytest.mark.parametrize(("release", "name"), [(it, name) for it in SAVED for name in SAVED[it]])
def test_a_run_of_an_earlier_release_goes_on(release, name):
    saved = pickle.loads(Path(__file__).with_name(f"release_{release}.pickle").read_bytes())
    np.testing.assert_allclose(go_on(*saved[name]), go_on(*start(name)), atol=1e-4)
