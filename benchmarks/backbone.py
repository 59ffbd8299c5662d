"""The backbone stage, and on a GPU the encoders, against plain torch loops."""

import shutil
from pathlib import Path

import numpy as np
import torch

import patchpool
from end_to_end import run
from patchpool.devices import best_device
from patchpool.encoding.normalise import unit_length
from timing import OURS, Race, at_least, cosine


def backbone_race(entries, scratch):
    """Both are timed as whole processes, from files to files."""
    device, root = best_device(), scratch / "backbone"
    entries = entries[: 200 if device == "cpu" else None]
    for number, entry in enumerate(entries):
        (folder := scratch / "some" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(entry.file, folder / f"{number:06}{entry.file.suffix}")
    options = "--recipe", "vlad-fv", "--set", "activations.conv.size=448"
    run(scratch, "patchpool", "init", root, "--images", scratch / "some", *options)
    run(root, "dvc", "repro", "split")

    def forget():
        for path in (".dvc/cache/runs", "data/descriptors"):
            shutil.rmtree(root / path, ignore_errors=True)

    def ours():
        run(
            root,
            "python",
            "-m",
            "patchpool.project.launch",
            "stages/activations.py",
            DVC_STAGE="activations@conv",
        )

    def judge(*_):
        project, plain = patchpool.Project(root), np.load(root / "plain.npy", mmap_mode="r")
        pairs = [
            (project.grids("descriptors/conv", sample)[0][0].values, plain[row].transpose(1, 2, 0))
            for row, sample in enumerate(np.argsort(project.paths)[:20])
        ]
        each = [np.vecdot(*(unit_length(x.astype("f4").ravel()) for x in pair)) for pair in pairs]
        return np.mean(each) >= 0.999, f"cosine {np.mean(each):.4f}, at least {min(each):.4f}"

    runners = {
        OURS: ours,
        "float32 timm loop": lambda: run(
            root, "python", Path(__file__).with_name("plain_loop.py"), device
        ),
    }
    title = f"VGG-16 at 448 px, {len(entries):,} images, on {device}"
    return Race(
        title,
        runners,
        2.3,
        judge,
        61.4e9 * len(entries) * (device == "cpu"),
        before=forget,
        warms_up=False,
    )


def gpu_encoder_races(entries):
    if best_device() == "cpu":
        return
    images = patchpool.Activations(size=448).transform([entry.file for entry in entries[:1500]])
    encoder = patchpool.VladFv().fit(images)
    dictionary = encoder.dictionary_
    centres, means, variances, priors = (
        torch.tensor(getattr(dictionary, name), dtype=torch.float32, device="cuda")
        for name in ("centres", "means", "variances", "priors")
    )

    def plain(values):
        points, normalise = (
            torch.tensor(values, device="cuda").flatten(0, 1).float(),
            torch.nn.functional.normalize,
        )
        hard = torch.nn.functional.one_hot(torch.cdist(points, centres).argmin(1), 64).float()
        vlad = hard.T @ points - hard.sum(0)[:, None] * centres
        z = (points[:, None] - means) / variances.sqrt()
        soft = (priors.log() - (z**2 + variances.log()).sum(2) / 2).softmax(1)[
            ..., None
        ] / priors.sqrt()[:, None]
        fisher = torch.cat([(soft * z).sum(0), (soft * (z**2 - 1)).sum(0) / 2**0.5])
        vlad, fisher = (part.sign() * part.abs().sqrt() for part in (vlad, fisher))
        return (
            torch.cat([normalise(part.flatten(), dim=0) for part in (normalise(vlad), fisher)])
            .cpu()
            .numpy()
        )

    runners = {
        OURS: lambda: encoder.transform(images),
        "plain torch loop": lambda: [plain(views[0][0].values) for views in images],
    }
    yield Race(
        f"VLAD-FV of {len(images):,} images, on the GPU",
        runners,
        1,
        at_least(0.99, cosine, "cosine"),
    )
