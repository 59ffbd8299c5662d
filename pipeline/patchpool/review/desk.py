"""What the page can ask for. All of it may block, so the server calls it from threads."""

import io
import json
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from patchpool.datasets.files import md5
from patchpool.datasets.sources import load_image
from patchpool.errors import PatchpoolError
from patchpool.photos.inventory import write_whole
from patchpool.project.finished import Finished, leading_classifier
from patchpool.project.params import dataset_settings, read_params
from patchpool.project.sorting import sort_photos
from patchpool.report import advice
from patchpool.review.collection import Collection
from patchpool.runtime import parallel

_CURVES = Path("data/.accuracy.json")
_THUMBNAIL, _LARGEST = 384, 8192


class Desk:
    def __init__(self, root: Path, classifier: str | None) -> None:
        self._root, self._chosen = root, classifier
        self._collection: Collection | None = None
        self._stamp: object = None
        self._name = self._folder = self._problem = ""
        self._curve, self._stages = list[Any](), 1
        self._reloading = parallel.Lock()
        self._reload()

    @property
    def collection(self) -> Collection:
        if not self._collection:
            raise PatchpoolError(self._problem)
        self._collection.refresh()
        return self._collection

    def state(self, may_reload: bool) -> dict[str, Any]:
        if may_reload:
            with self._reloading:
                self._reload()
        state = {"project": self._root.resolve().name, "stages": self._stages}
        if not self._collection:
            return state | {"problem": self._problem}
        metrics = self._collection.metrics
        lines = [advice.accuracy(self._name, metrics), *advice.progress(metrics)]
        about = {"summary": lines, "curve": self._curve, "version": repr(self._stamp)}
        return state | about | {"folder": self._folder} | self.collection.overview()

    def picture(self, key: str, is_large: bool) -> bytes:
        """Always a JPEG that we made, and only of a file that is still the one that was read."""
        collection = self._collection or self.collection
        file = self._root / self._folder / collection[key].path
        if not file.is_file() or md5(content := file.read_bytes()) != key:
            raise PatchpoolError(f"{file} has moved or changed. Update the results.")
        reading = replace(collection.reading, max_side=_LARGEST if is_large else _THUMBNAIL)
        load_image(content, reading).save(jpeg := io.BytesIO(), "JPEG", quality=80 + 12 * is_large)
        return jpeg.getvalue()

    def sort(self) -> str:
        names = (f"sorted{f'-{n}' * (n > 1)}" for n in count(1))
        target = next(self._root / name for name in names if not (self._root / name).exists())
        return sort_photos(self._root, self._name, target.resolve())

    def _reload(self) -> None:
        """Take up the results of any later run, whoever started it. Half a run changes nothing."""
        try:
            name = self._chosen or leading_classifier(self._root)
            marker = self._root / f"data/findings/classifiers/{name}.zarr/zarr.json"
            stamp = name, marker.exists() and md5(marker)
            if not self._collection or (stamp != self._stamp and marker.exists()):
                self._stages = len(read_params(self._root))
                self._folder = dataset_settings(self._root).path
                collection = Collection(Finished(self._root, f"classifiers/{name}", True))
                self._name, self._stamp, self._collection = name, stamp, collection
                self._curve = self._extend_curve(collection.metrics)
        except (PatchpoolError, OSError) as error:
            self._problem = str(error)

    def _extend_curve(self, metrics: dict[str, Any]) -> list[Any]:
        """Labels, accuracy and its interval, for each round that this page has seen."""
        file, curves = self._root / _CURVES, {}
        with suppress(OSError, ValueError):
            curves = json.loads(file.read_bytes())
        point = [metrics[key] for key in ("n_train", "accuracy", "accuracy_low", "accuracy_high")]
        curve = [earlier for earlier in curves.get(self._name, []) if earlier[0] < point[0]]
        curves[self._name] = curve + [point] * (metrics["accuracy"] is not None)
        write_whole(file, json.dumps(curves).encode())
        return curves[self._name]
