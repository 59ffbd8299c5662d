"""Look through the photos' folder on every run, and note in one small file whether it changed."""

from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.photos import reviewed
from patchpool.photos.labelling import guard_typed_labels
from patchpool.photos.stamp import STAMP, take_stock
from patchpool.versioning.history import History


class Photos(Step):
    dvc = {
        "always_changed": True,
        "deps": ["data/sample", "data/downloads"],  # Stages may make the photos there.
        "outs": [{STAMP.as_posix(): {"cache": False, "persist": True}}],
    }

    @classmethod
    def run(cls, stage: Stage) -> None:
        """Its settings are those of `dataset`."""
        take_stock(stage.settings.place, fetch=False)
        reviewed.keep_safe()
        guard_typed_labels(stage.settings.place, history := History())
        history.drop_superseded()
