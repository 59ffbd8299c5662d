"""Fine-tune a backbone on the training images, as a bilinear CNN."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Le
from safetensors.numpy import load_file

from patchpool.engine.stage import Stage
from patchpool.engine.step import Entry, Step
from patchpool.engine.values import Count, Positive, Seed
from patchpool.errors import PatchpoolError
from patchpool.runtime.devices import best_device
from patchpool.storage.images import Images
from patchpool.storage.splits import Splits
from patchpool.storage.weights import save_weights, tuned_on, weights_path

HELD_OUT_FOLD = 0


@dataclass(kw_only=True, eq=False)
class Settings:
    backbone: str = "vgg16.tv_in1k"
    layer: str | int | None = None
    size: Annotated[int, Ge(64), Le(1024)] = 448
    head_epochs: Count = 30
    head_rate: Positive = 1.0
    head_decay: Annotated[float, Ge(0)] = 1e-8
    epochs: Count = 30
    rate: Positive = 0.01
    decay: Annotated[float, Ge(0)] = 1e-5
    batch: Count = 32
    patience: Count = 5
    flip: bool = False
    seed: Seed = 0


class Finetune(Step):
    Settings = Settings
    needs = ("timm",)
    reads, writes, suffix = ("images", "split", "weights"), "weights", ".safetensors"
    dvc = {
        "plots": [
            {"results/${key}/epochs.csv": {"cache": False, "x": "epoch", "y": "held_out_loss"}}
        ]
    }

    @classmethod
    def check(cls, settings: Any, reads: Mapping[str, Entry]) -> str | None:
        if reads["split"].settings.repeats > 1 and reads["split"].settings.train_per_class:
            return "weights tuned on one split saw others' test images; set split.repeats to 1"
        return None

    @classmethod
    def run(cls, stage: Stage) -> None:
        from patchpool.backbones.finetune import Epoch, Tuning
        from patchpool.backbones.trunk import Trunk

        settings, splits = stage.settings, Splits(stage.open("split"))
        if len(splits) > 1 or splits.by_folds:
            raise PatchpoolError(
                "Weights tuned on one split saw the others' test images. Set `split.folds` to null "
                "and `split.repeats` to 1."
            )
        train = splits.train(0)
        load = Images(stage.open("images")).preload(train.images)
        weights = weights_path(stage.entry.inputs["weights"])
        stage.inherit(tuned_on(weights), weights)
        trunk = Trunk(settings.backbone, settings.layer, weights)
        tuning = Tuning(
            settings,
            trunk,
            load,
            train.labels,
            train.folds == HELD_OUT_FOLD,
            best_device(),
            stage.work,
        )

        checkpoint = stage.work / "epoch.safetensors"
        if checkpoint.exists():
            tuning.restore(load_file(checkpoint))
            print(f"{stage.address}: resuming after epoch {len(tuning.history)}")
        for epoch in tuning.epochs():
            save_weights(checkpoint, tuning.state(), stage.lineage, stage.work)
            print(f"epoch {epoch.epoch} ({epoch.phase}): held out, {epoch.held_out_accuracy:.1%}")
        print(f"{stage.address}: keeping epoch {tuning.best().epoch}")

        with (stage.results / "epochs.csv").open("w", newline="") as file:
            csv.writer(file).writerows([Epoch._fields, *tuning.history])
        save_weights(Path("data", stage.name), trunk.arrays(), stage.lineage, stage.work)
