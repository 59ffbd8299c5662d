"""Describe every image by dense SIFT."""

from patchpool.descriptors.sift import Sift
from patchpool.project.extraction import extract
from patchpool.project.stage import Stage


def main(stage: Stage) -> None:
    extract(stage, Sift(stage.settings))
