"""The CUDA paths against the CPU's. These run only where there is a GPU."""

import numpy as np
import pytest
import torch
from patchpool.stages.activations import Backbone
from patchpool.stages.aggregates import Aggregator
from patchpool.stages.codes import Coder
from patchpool.stages.dictionaries import Dictionary
from patchpool.stages.finetune import Finetune

from patchpool.backbones.finetune import Tuning
from patchpool.backbones.trunk import Trunk
from patchpool.kernels.grids import Frame, Grid
from patchpool.kernels.normalise import unit_length
from patchpool.runtime.devices import best_device
from support.steps import fitted, make

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def on_both(monkeypatch):
    def run(compute):
        assert best_device() == "cuda:0"
        on_gpu = compute()
        with monkeypatch.context() as patch:
            patch.setenv("PATCHPOOL_DEVICE", "cpu")
            return on_gpu, compute()

    return run


def cosines(ones, others):
    flat = (np.reshape(side, (len(side), -1)).astype(float) for side in (ones, others))
    return np.vecdot(*map(unit_length, flat))


def test_activations(on_both, tiny_weights, pictures):
    backbone = Backbone(Backbone.Settings(backbone="test_resnet", flip=True), tiny_weights)
    images = [picture.image for picture in pictures]
    assert (
        cosines(*on_both(lambda: [views[1][0].values for views in backbone.describe(images)])).min()
        > 0.999
    )


def test_the_batch_shrinks_on_a_full_card(tiny_weights, pictures):
    backbone = Backbone(Backbone.Settings(backbone="test_resnet", size=1024), tiny_weights)
    images = [picture.image for picture in pictures[:64]]
    roomy = [views[0][0].values for views in backbone.describe(images)]
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(4e8 / torch.cuda.mem_get_info()[1])
    try:
        cramped = [views[0][0].values for views in backbone.describe(images)]
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert cosines(roomy, cramped).min() > 0.999


@pytest.mark.parametrize("weighting", ["descriptors", "contributions"])
def test_dictionaries_and_encodings(on_both, rng, weighting):
    centres = 4 * rng.random((6, 24))
    values = centres[rng.integers(6, size=(40, 7, 9))] + rng.random((40, 7, 9, 24))
    images = [[[Grid(grid, Frame(-0.4, -0.4, 0.1, 0.1))]] for grid in values.astype(np.float16)]
    settings = {
        "words": 6,
        "method": "gmm",
        "pool_sizes": [1, 2],
        "weighting": weighting,
        "pca": 10,
        "coordinates": 1,
    }
    dictionary, on_cpu = on_both(lambda: fitted(Dictionary, images, **settings))
    np.testing.assert_allclose(dictionary.means, on_cpu.means, atol=0.02)
    np.testing.assert_array_equal(dictionary.means, fitted(Dictionary, images, **settings).means)

    aggregate, code = make(Aggregator).transform, make(Coder).transform
    vectors = on_both(lambda: [aggregate(views[0], dictionary) for views in images])
    assert cosines(*vectors).min() > 0.9999
    codes = on_both(lambda: code(images[0][0], dictionary)[0].values.astype(int))
    assert np.abs(np.subtract(*codes)).max() <= 5


def test_tuning(tiny_weights, pictures, tmp_path):
    def losses(device):
        trunk, rows = Trunk("test_resnet", "layer2", tiny_weights), np.arange(90)
        settings = Finetune.Settings(size=64, head_epochs=2, epochs=2)

        def load(some):
            return (pictures[row].image for row in some)

        tuning = Tuning(settings, trunk, load, rows // 30, rows % 5 == 0, device, tmp_path)
        return [epoch.training_loss for epoch in tuning.epochs()]

    assert losses("cuda") == pytest.approx(losses("cpu"), rel=0.02)
