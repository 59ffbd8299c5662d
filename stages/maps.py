"""Draw the report's activation maps, so that the report needs no descriptors."""

import numpy as np

from patchpool.project.stage import Stage
from patchpool.report.maps import map_panel
from patchpool.stored.grids import Grids
from patchpool.stored.images import Images

SHOWN = 6


def main(stage: Stage) -> None:
    images, descriptors = Images(stage.open("images")), Grids(stage.open("descriptors"))
    some = range(len(images))[:SHOWN]  # Their order is that of a hash, so this is a fair draw.
    pairs = zip(images.read(some), descriptors.read(some), strict=True)
    stage.draft.put("panels", np.array([map_panel(image, views[0][0]) for image, views in pairs]))
    stage.seal()
