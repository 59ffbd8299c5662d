"""Describe every image by a network's activations: at any scales, mirrored, and from closer up."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from annotated_types import Ge, Le, MaxLen
from PIL import Image

from patchpool.backbones.looks import Box, Look, centre_box, closer_box, same_area
from patchpool.datasets.synthetic import generate
from patchpool.engine.stage import Stage
from patchpool.engine.step import Extractor
from patchpool.engine.values import Scales
from patchpool.errors import PatchpoolError
from patchpool.kernels.grids import View
from patchpool.storage.weights import tuned_on, weights_path

from .finetune import HELD_OUT_FOLD

if TYPE_CHECKING:  # These need torch, which the SIFT recipes do without.
    from patchpool.backbones.runner import Runner
    from patchpool.backbones.trunk import Trunk, Weights

_LEAST_SIDE = 64
_TAILS = (0.05, 0.15, 0.25)  # The salience that each closer look leaves out on each side.


@dataclass(kw_only=True, eq=False)
class Settings:
    backbone: str = "vgg16.tv_in1k"
    layer: str | int | None = None
    token_layer: str | int | None = None
    size: Annotated[int, Ge(64), Le(2048)] | None = None
    framing: Literal["stretch", "crop", "keep"] = "stretch"
    scales: Scales = (1.0,)
    closer: Annotated[Sequence[Annotated[int, Ge(64), Le(2048)]], MaxLen(3)] = ()
    flip: bool = False
    precision: Literal["mixed", "float32"] = "mixed"


class Backbone(Extractor):
    """A view has a grid for each scale, then one for each closer look."""

    Settings = Settings
    needs = ("timm",)
    reads, offers, revision = ("images", "weights"), ("token",), 2

    def __init__(self, settings: Any = None, weights: "Weights" = None) -> None:
        super().__init__(settings)
        self.weights, self._expected = weights, None

    def describe(self, images: Sequence[Image.Image]) -> list[list[View]]:
        runner, mirrors = self.runner, (False, True)[: 1 + self.settings.flip]
        first = [self._whole(runner.trunk, image.convert("RGB")) for image in images]
        views: list[list[View]] = [[[] for _ in mirrors] for _ in images]

        def add(looks: list[list[Look]], attends: bool = False) -> list[np.ndarray]:
            """Add each image's looks to its views. Returns the salience of each one's first."""
            passes = [(i, m, look) for i, own in enumerate(looks) for m in mirrors for look in own]
            seen = runner([look._replace(mirrored=m) for _, m, look in passes], attends)
            for (i, mirrored, _), (grid, _) in zip(passes, seen, strict=True):
                views[i][mirrored].append(grid)
            return [salience for _, salience in seen[:: len(passes) // len(looks)]]

        saliences = add(first, attends=bool(self.settings.closer))
        if self.settings.closer:
            pairs = zip(first, saliences, strict=True)
            add([self._closer(runner.trunk, looks[0], salience) for looks, salience in pairs])
        return views

    @property
    def density(self) -> float:
        """Descriptors per image, relative to one scale of 448 pixels."""
        sides = [scale * (self.settings.size or 448) for scale in self.settings.scales]
        areas = sum((side / 448) ** 2 for side in (*sides, *self.settings.closer))
        return areas * (1 + self.settings.flip)

    @property
    def runner(self) -> "Runner":
        """The network is loaded when it is first needed."""
        from patchpool.backbones.runner import runner_for

        runner = runner_for(self._network(), self.weights, self.settings.precision)
        if self._expected not in (None, runner.digest):
            raise PatchpoolError(
                f"The weights of {self.settings.backbone} are not those that made the "
                "descriptors. Run `dvc repro --force activations`, then `dvc repro`."
            )
        return runner

    def identity(self) -> dict[str, Any]:
        tuned = {"is_tuned": True} if self.unseen_fold is not None else {}
        return {"revision": self.revision, "weights": self.runner.digest, **tuned}

    def would_repeat(self, attrs: Mapping[str, Any]) -> bool:
        """Revision 2 changed only some networks. One image shows whether this is among them."""
        is_same = attrs.get("revision", 1) == self.revision
        return attrs["weights"] == self.runner.digest and (
            is_same or ("revision" not in attrs and self._is_as_first)
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights, in full precision."""
        from patchpool.backbones.trunk import Trunk

        backbone, layer, token_layer, is_plain = self._network()
        if self._expected:
            self.identity()  # Refuses other weights.
        return Trunk(backbone, layer, self.weights, token_layer, is_plain).arrays()

    @classmethod
    def restore(cls, settings: Any, arrays: Mapping[str, np.ndarray], revision: int) -> Self:
        (step := cls(settings, arrays)).revision = revision
        return step

    def locate(self, root: Path, attrs: Mapping[str, Any]) -> None:
        self.weights = weights_path(attrs["inputs"]["weights"], root)
        if "weights" in attrs:  # They are a store's.
            self._expected, self.revision = attrs["weights"], attrs.get("revision", 1)
            self.unseen_fold = HELD_OUT_FOLD if attrs.get("is_tuned") else None

    @classmethod
    def run(cls, stage: Stage) -> None:
        from patchpool.engine.extraction import extract

        step = stage.entry.build(Path())
        if lineage := tuned_on(step.weights):  # Then no other split is scored with these weights.
            stage.inherit(lineage, step.weights)
            step.unseen_fold = HELD_OUT_FOLD
        extract(stage, step)

    def _network(self) -> tuple[str, Any, Any, bool]:
        settings = self.settings
        return settings.backbone, settings.layer, settings.token_layer, self.revision == 1

    @cached_property
    def _is_as_first(self) -> bool:
        (first := Backbone(self.settings, self.weights)).revision = 1
        image = next(generate(size=256)).image.crop((0, 0, 256, 200))
        then, now = (step.describe([image])[0][0] for step in (first, self))
        parts: Any = (zip(*grids, strict=True) for grids in zip(then, now, strict=True))
        return all(np.array_equal(*both) for grid in parts for both in grid)

    def _whole(self, trunk: "Trunk", image: Image.Image) -> list[Look]:
        side, framing = self.settings.size, self.settings.framing
        box: Box = (0, 0, *image.size)
        if side and framing == "crop":
            box = centre_box(image, trunk.crop_share, trunk.crop_mode)
        size = (
            image.size if not side else same_area(box, side) if framing == "keep" else (side, side)
        )
        return [self._look(trunk, image, box, np.multiply(size, s)) for s in self.settings.scales]

    def _closer(self, trunk: "Trunk", whole: Look, salience: np.ndarray) -> list[Look]:
        boxes = [closer_box(whole, salience, tail) for tail in _TAILS[: len(self.settings.closer)]]
        return [
            self._look(
                trunk, whole.image, box, (side, side) if trunk.only_size else same_area(box, side)
            )
            for box, side in zip(boxes, self.settings.closer, strict=True)
        ]

    def _look(self, trunk: "Trunk", image: Image.Image, box: Box, size: Iterable[float]) -> Look:
        """Sides are rounded to whole strides, so that the grid's cells tile the box exactly."""
        least = -(-_LEAST_SIDE // trunk.stride)
        width, height = (trunk.stride * max(round(side / trunk.stride), least) for side in size)
        if trunk.only_size and {width, height} != {trunk.only_size}:
            raise PatchpoolError(
                f"{self.settings.backbone} takes only squares of {trunk.only_size} pixels: set "
                "`size` and any `closer` to that, `scales` to [1] and `framing` to stretch or crop."
            )
        resampling = (
            trunk.resampling if self.settings.framing == "crop" else Image.Resampling.BICUBIC
        )
        return Look(image, box, (width, height), False, resampling)
