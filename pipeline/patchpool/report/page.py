"""The report as one HTML file that needs no network."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from patchpool.report.contents import Contents
from patchpool.report.drawing import cut_lines, embedded, scatter, spread
from patchpool.runtime import parallel
from patchpool.storage.images import Images
from patchpool.storage.splits import Splits
from patchpool.storage.store import Store

_MOST_DUPLICATES = 24


def render(
    images: Images, table: Store, splits: Splits, findings: Mapping[str, Mapping[str, Store]]
) -> str:
    """`findings` has the stores of `classifiers`, `words` and `maps`, each by its entry's name."""
    contents, paths = Contents(splits, table, findings["classifiers"]), table.read("path").tolist()
    classifiers = list(map(contents.classifier, findings["classifiers"]))
    data, suspects = contents.data(), contents.suspects()
    used = {name for store in findings["classifiers"].values() for name in store.lineage}

    shown = [case[0] for c in classifiers for case in c["mistakes"]]
    shown += [case[0] for case in suspects["shown"]]
    shown += [copies["samples"][0] for copies in data["duplicates"][:_MOST_DUPLICATES]]
    wanted = sorted(set(splits.images[shown].tolist()))
    thumbnails = parallel.imap(lambda image: embedded(image, 176), images.read(wanted))

    source = files("patchpool.report")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (source / name).read_text("utf-8")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["percent"] = lambda share: "–" if share != share else f"{share:.1%}"
    columns = ([c[key] for c in classifiers] for key in ("name", "dimension", "interval"))
    return environment.get_template("page.html.j2").render(
        classes=splits.classes,
        samples=list(zip(splits.images.tolist(), splits.labels.tolist(), paths, strict=True)),
        is_synthetic=all(path.rpartition("/")[2].startswith("synthetic_") for path in paths),
        classifiers=classifiers,
        plot=scatter(*columns),
        data=data,
        most_duplicates=_MOST_DUPLICATES,
        suspects=suspects,
        thumbnails=dict(zip(wanted, thumbnails, strict=True)),
        words={
            name: _words(store, splits)
            for name, store in findings["words"].items()
            if f"regions/{name}" in used and "words" in store
        },
        maps={
            name: [embedded(Image.fromarray(np.hstack(panel))) for panel in store.read("panels")]
            for name, store in findings["maps"].items()
            if f"descriptors/{name}" in used
        },
    )


def _words(store: Store, splits: Splits) -> list[dict[str, Any]]:
    rows = zip(*map(store.read, ("words", "cuts", "points", "patches")), strict=True)
    return [
        {
            "number": word,
            "lines": cut_lines(cuts),
            "series": spread(points, splits.classes),
            "patches": embedded(Image.fromarray(patches)),
        }
        for word, cuts, points, patches in rows
    ]
