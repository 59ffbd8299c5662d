"""Fine-tune a backbone on the training images, as a bilinear CNN."""

import csv
from pathlib import Path

from safetensors.numpy import load_file

from patchpool.descriptors.finetune import Epoch, Tuning
from patchpool.descriptors.trunk import Trunk
from patchpool.devices import best_device
from patchpool.errors import PatchpoolError
from patchpool.project.stage import Stage
from patchpool.stored.images import Images
from patchpool.stored.splits import Splits
from patchpool.stored.weights import open_weights, save_weights


def main(stage: Stage) -> None:
    settings, splits = stage.settings, Splits(stage.open("split"))
    if len(splits) > 1:
        raise PatchpoolError(
            "Weights tuned on one split saw the others' test images: set `split.repeats` to 1."
        )
    train = splits.train(0)
    load = Images(stage.open("images")).preload(train.images)
    trunk = Trunk(settings.backbone, settings.layer, open_weights(stage))
    tuning = Tuning(
        settings, trunk, load, train.labels, train.folds == 0, best_device(), stage.work
    )

    checkpoint = stage.work / "epoch.safetensors"
    if checkpoint.exists():
        tuning.restore(load_file(checkpoint))
        print(f"{stage.address}: resuming after epoch {len(tuning.history)}")
    for epoch in tuning.epochs():
        save_weights(checkpoint, tuning.state(), stage)
        print(
            f"epoch {epoch.epoch} ({epoch.phase}): {epoch.held_out_accuracy:.1%} of held-out right"
        )
    print(f"{stage.address}: keeping epoch {tuning.best().epoch}")

    with (stage.results / "epochs.csv").open("w", newline="") as file:
        csv.writer(file).writerows([Epoch._fields, *tuning.history])
    save_weights(Path("data", stage.name), trunk.arrays(), stage)
