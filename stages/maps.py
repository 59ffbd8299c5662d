"""Draw the report's activation maps, so that the report needs no descriptors."""

import numpy as np

from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.report.maps import map_panel
from patchpool.storage.grids import Grids
from patchpool.storage.images import Images

_SHOWN = 6


class Maps(Step):
    follows, reads = "activations", ("images", "descriptors")
    writes, offers, revision = "findings/maps", ("findings",), 2

    @classmethod
    def run(cls, stage: Stage) -> None:
        images, descriptors = Images(stage.open("images")), Grids(stage.open("descriptors"))
        some = range(len(images))[:_SHOWN]  # Their order is that of a hash: this is a fair draw.
        pairs = zip(images.read(some), descriptors.read(some), strict=True)
        stage.draft.put("panels", np.array([map_panel(image, views[0]) for image, views in pairs]))
        settings = stage.open("descriptors").attrs["settings"]
        heat = "" if settings.get("channels") == 0 else "activations"
        stage.seal(
            heat="attention" if settings.get("salience") else heat, closer=settings["closer"]
        )
