"""Describe every image by a network's activations."""

from patchpool.descriptors.backbone import Backbone
from patchpool.project.extraction import extract
from patchpool.project.stage import Stage
from patchpool.stored.weights import open_weights


def main(stage: Stage) -> None:
    backbone = Backbone(stage.settings, open_weights(stage))
    extract(stage, backbone, weights=backbone.runner.digest)
