"""Describe every image by a network's activations: at any scales, mirrored, and from closer up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from annotated_types import Ge, Le, MaxLen
from PIL import Image

from patchpool.backbones.looks import Box, Look, Optics, centre_box, closer_box, same_area
from patchpool.backbones.portable import Cut, Portable, Weights, portable
from patchpool.backbones.runner import Runner, runner_for
from patchpool.datasets.synthetic import generate
from patchpool.engine.stage import Stage
from patchpool.engine.step import Extractor, Glance
from patchpool.engine.values import Scales
from patchpool.errors import PatchpoolError
from patchpool.kernels.compression import mix_channels, to_steps
from patchpool.kernels.float16 import narrow
from patchpool.kernels.grids import Frame, Grid, View
from patchpool.storage.weights import tuned_on, weights_path

from .finetune import HELD_OUT_FOLD

_TAILS = (0.05, 0.15, 0.25)  # The salience that each closer look leaves out on each side.
_HALF_MAX = float(np.finfo(np.float16).max)


@dataclass(kw_only=True, eq=False)
class Settings:
    backbone: str = "vgg16.tv_in1k"
    layer: str | int | None = None
    token_layer: str | int | None = None
    size: Annotated[int, Ge(64), Le(2048)] | None = None
    framing: Literal["stretch", "crop", "keep", "near"] = "stretch"
    scales: Scales = (1.0,)
    closer: Annotated[Sequence[Annotated[int, Ge(64), Le(2048)]], MaxLen(3)] = ()
    mirror_closer: bool = False
    flip: bool = False
    precision: Literal["mixed", "float32"] = "mixed"
    channels: Annotated[int, Ge(0)] | None = None
    bits: Annotated[int, Ge(2), Le(8)] | None = None
    salience: bool = False


class Backbone(Extractor):
    """A view has a grid for each scale, then one for each closer look."""

    Settings = Settings
    needs = ("timm",)
    reads, offers, revision = ("images", "weights"), ("token",), 2

    def __init__(self, settings: Any = None, weights: Weights = None) -> None:
        super().__init__(settings)
        self.weights, self._expected = weights, None

    def describe(self, images: Sequence[Image.Image]) -> list[list[View]]:
        return self.glance(images).complete(range(len(images)))

    def glance(self, images: Sequence[Image.Image]) -> Glance:
        """The closer looks can wait."""
        optics, sizes = self.runner.optics, [np.array(image.size) for image in images]
        first = [
            self._whole(optics, image.convert("RGB"), size)
            for image, size in zip(images, sizes, strict=True)
        ]
        views, saliences = self._see(first, attends=bool(self.settings.closer))

        def complete(some: Sequence[int]) -> list[list[View]]:
            looks = [self._closer(optics, first[at][0], sizes[at], saliences[at]) for at in some]
            return [
                [*map(list.__add__, views[at], closer)]
                for at, closer in zip(some, self._see(looks)[0], strict=True)
            ]

        return Glance([list(map(self.standing_in, own)) for own in views], complete)

    def standing_in(self, view: View) -> View:
        return view[: len(self.settings.scales)] + view[:1] * len(self.settings.closer)

    def trace(self, pixels: Any) -> View:
        from patchpool.tracing.pixels import TracedNetwork, size_of

        settings, network, size = self.settings, self._portable(), size_of(pixels)
        is_padded = settings.framing == "crop" and network.optics.crop_mode == "border"
        if settings.flip or is_padded or not network.graph:
            raise NotImplementedError
        looks, see = self._whole(network.optics, pixels, size), TracedNetwork(network)
        seen = list(map(see, looks))
        looks = self._closer(network.optics, looks[0], size, salience=seen[0][2])
        seen += map(see, looks)  # No traced step minds that a mirrored grid stays so.
        return [self._kept(Frame(0, 0, 0, 0), *maps) for maps in seen]

    def about(self, *inputs: Any) -> dict[str, Any]:
        early, late = len(self.settings.scales), len(self.settings.closer)
        return {"late": list(range(early, early + late)), "runtime": self.runner.name}

    @property
    def density(self) -> float:
        """Descriptors per image, relative to one scale of 448 pixels."""
        sides = [scale * (self.settings.size or 448) for scale in self.settings.scales]
        areas = sum((side / 448) ** 2 for side in (*sides, *self.settings.closer))
        return areas * (1 + self.settings.flip)

    @property
    def runner(self) -> Runner:
        """The network is loaded when it is first needed."""
        runner = runner_for(self._cut(), self.weights, self.settings.precision)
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
        """The weights, in full precision, and the graph that runs them without torch."""
        return self._portable().arrays()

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

    def _cut(self) -> Cut:
        settings = self.settings
        return Cut(settings.backbone, settings.layer, settings.token_layer, self.revision == 1)

    def _portable(self) -> Portable:
        if self._expected:
            self.identity()  # Refuses other weights.
        return portable(self._cut(), self.weights)

    @cached_property
    def _is_as_first(self) -> bool:
        (first := Backbone(self.settings, self.weights)).revision = 1
        image = next(generate(size=256)).image.crop((0, 0, 256, 200))
        then, now = (step.describe([image])[0][0] for step in (first, self))
        parts: Any = (zip(*grids, strict=True) for grids in zip(then, now, strict=True))
        return all(np.array_equal(*both) for grid in parts for both in grid)

    def _whole(self, optics: Optics, image: Any, whole: np.ndarray) -> list[Look]:
        side, framing = self.settings.size, self.settings.framing
        box = np.concatenate([0 * whole, whole])
        if side and framing == "crop":
            box = centre_box(whole, optics.crop_share, optics.crop_mode)
        size = self._size(box, side, is_square=framing in ("stretch", "crop")) if side else whole
        return [self._look(optics, image, box, size * scale) for scale in self.settings.scales]

    def _closer(
        self, optics: Optics, first: Look, whole: np.ndarray, salience: np.ndarray
    ) -> list[Look]:
        looks = []
        for side, tail in zip(self.settings.closer, _TAILS, strict=False):
            box = closer_box(whole, first.box, salience, tail)
            size = self._size(box, side, is_square=bool(optics.only_size))
            look = self._look(optics, first.image, box, size)
            looks.append(look._replace(mirrored=self.settings.mirror_closer))
        return looks

    def _size(self, box: Box, side: int, is_square: bool) -> np.ndarray:
        is_near = self.settings.framing == "near"
        return np.full(2, side) if is_square else same_area(box, side, is_near)

    def _look(self, optics: Optics, image: Any, box: Box, size: np.ndarray) -> Look:
        size = optics.whole_strides(size)
        if optics.only_size and not np.array_equal(size, [optics.only_size] * 2):
            raise PatchpoolError(
                f"{self.settings.backbone} takes only squares of {optics.only_size} pixels: set "
                "`size` and any `closer` to that, `scales` to [1] and `framing` to stretch or crop."
            )
        look = Look(image, box, size)
        return (
            look._replace(resampling=optics.resampling) if self.settings.framing == "crop" else look
        )

    def _see(
        self, looks: list[list[Look]], attends: bool = False
    ) -> tuple[list[list[View]], dict[int, np.ndarray]]:
        """For each image: its views of its looks, and the salience of its first look."""
        mirrors, saliences = (False, True)[: 1 + self.settings.flip], dict[int, np.ndarray]()
        views: list[list[View]] = [[[] for _ in mirrors] for _ in looks]
        wanted = [(at, m, look) for at, own in enumerate(looks) for m in mirrors for look in own]
        passes = [look._replace(mirrored=m != look.mirrored) for _, m, look in wanted]
        seen = self.runner(passes, attends or self.settings.salience)
        for (at, m, look), (values, token, salience) in zip(wanted, seen, strict=True):
            if look.mirrored:  # Its grid is turned back, to lie as the view's others do.
                values, salience = values[:, ::-1], salience[:, ::-1]
            frame = look._replace(mirrored=m).frame(*salience.shape)
            views[at][m].append(self._kept(frame, values, token, salience))
            saliences.setdefault(at, salience)
        return views, saliences

    def _kept(self, frame: Frame, values: Any, token: Any, salience: Any) -> Grid:
        """What is stored of one look, rounded as it is stored."""
        settings, step = self.settings, None
        if settings.channels is not None:
            values = mix_channels(values, settings.channels)
        if settings.bits and settings.channels != 0:
            values, step = to_steps(values, settings.bits)
        shares = narrow(salience / salience.max().clip(1e-30)) if settings.salience else None
        values, token = (narrow(part.clip(-_HALF_MAX, _HALF_MAX)) for part in (values, token))
        return Grid(values, frame, token, shares, step)
