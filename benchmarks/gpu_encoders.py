"""VLAD-FV on a machine with a GPU, against a plain torch loop and our own other device."""

import os
from functools import partial
from unittest.mock import patch

import torch
from torch.nn.functional import max_pool2d, normalize, one_hot

import patchpool
from timing import OURS, Race, at_least, cosine


def gpu_encoder_races(entries):
    if not torch.cuda.is_available():
        return
    paths = [entry.file for entry in entries]
    yield race("one scale", paths[:1500], [1], [1])
    yield race("six scales and windows", paths[:200], [0.5, 0.75, 1, 1.25, 1.5, 1.75], range(1, 7))


def race(title, paths, scales, windows):
    images = patchpool.Activations(size=448, scales=scales).transform(paths)
    encoder = patchpool.VladFv(pool_sizes=list(windows)).fit(images)
    words = [
        torch.tensor(getattr(encoder.dictionary_, name), dtype=torch.float32, device="cuda")
        for name in ("centres", "means", "variances", "priors")
    ]

    def on(device):
        with patch.dict(os.environ, PATCHPOOL_DEVICE=device):
            return encoder.transform(images)

    runners = {
        OURS: partial(on, ""),
        "plain torch loop": lambda: [plain(views[0], windows, *words) for views in images],
        "ours, held to the CPU": partial(on, "cpu"),
        "ours, held to the GPU": partial(on, "cuda:0"),
    }
    judge = at_least(0.99, cosine, "cosine")
    return Race(f"VLAD-FV of {len(images):,} images, {title}", runners, 1, judge)


def plain(view, windows, centres, means, variances, priors):
    maps = [torch.tensor(grid.values, device="cuda").float().permute(2, 0, 1) for grid in view]
    x = torch.cat([max_pool2d(one, size, 1).flatten(1).T for one in maps for size in windows])
    hard = one_hot(torch.cdist(x, centres).argmin(1), len(centres)).float()
    vlad = hard.T @ x - hard.sum(0)[:, None] * centres
    constant = priors.log() - (variances.log() + means**2 / variances).sum(1) / 2
    soft = (constant + x @ (means / variances).T - x**2 @ (0.5 / variances).T).softmax(1).T
    mass, first, second = soft.sum(1, keepdim=True), soft @ x, soft @ x**2
    shift = (first - mass * means) / variances.sqrt()
    spread = ((second - 2 * means * first + mass * means**2) / variances - mass) / 2**0.5
    fisher = torch.stack([shift, spread]) / priors.sqrt()[:, None]
    vlad, fisher = (part.sign() * part.abs().sqrt() for part in (vlad, fisher))
    parts = [normalize(part.flatten(), dim=0) for part in (normalize(vlad), fisher)]
    return torch.cat(parts).cpu().numpy()
