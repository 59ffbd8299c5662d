"""The report as one HTML file that needs no network."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from patchpool.errors import counted
from patchpool.kernels.certainty import STATUSES
from patchpool.report import contents
from patchpool.report.advice import leader
from patchpool.report.drawing import commonest, cut_lines, embedded, scatter, spread
from patchpool.report.outcome import Outcome
from patchpool.report.templates import fill
from patchpool.runtime import parallel
from patchpool.storage.images import Images
from patchpool.storage.store import Store

_SIDE = 480


def render(
    images: Images,
    folder: str,
    outcomes: Mapping[str, Outcome],
    figures: Mapping[str, Mapping[str, Store]],
) -> str:
    """`figures` has the stores of `words` and `maps`, each by its entry's name."""
    main = outcomes[name := leader({name: own.metrics for name, own in outcomes.items()})]
    splits, measured = main.splits, list(outcomes) * main.is_measured
    classifiers = [contents.classifier(one, outcomes) for one in measured]
    (winner, verdict), (copy_count, copies) = contents.verdict(outcomes), contents.copies(main)
    galleries: dict[str, Any] = {"copies": copies, "suspects": contents.suspects(main)}
    galleries["unlabelled"] = contents.examples(main)
    statuses = {status: main.metrics[f"n_{status}"] for status in STATUSES}
    used = {store for outcome in outcomes.values() for store in outcome.findings.lineage}
    columns = ([c[key] for c in classifiers] for key in ("name", "dimension", "interval"))
    return fill(
        "report/page.html.j2",
        counted=counted,
        folder=folder,
        classes=splits.classes,
        is_synthetic=all(
            path.rpartition("/")[2].startswith("synthetic_") for path in main.paths or [""]
        ),
        verdict=verdict,
        winner=winner,
        leader=name,
        sure=main.findings.lineage[f"classifiers/{name}"]["settings"]["sure"],
        unlabelled=statuses if any(galleries["unlabelled"].values()) else {},
        suspects=main.metrics["n_suspects"],
        classifiers=classifiers,
        plot=scatter(*columns) if classifiers else None,
        galleries=galleries,
        data={
            "labelled": len(splits.labels),
            "sizes": np.bincount(splits.labels).tolist(),
            "splits": len(splits),
            "by_folds": splits.by_folds,
            "later": main.table.read("is_picked").any(),
            "skipped": main.table.attrs["skipped"],
            "copies": copy_count,
        },
        script=_script(images, main, [contents.answers(outcomes[n]) for n in measured], galleries),
        words={
            key: _words(store, splits.classes)
            for key, store in figures["words"].items()
            if f"regions/{key}" in used and "words" in store
        },
        maps={
            key: _maps(store)
            for key, store in reversed(list(figures["maps"].items()))
            if f"descriptors/{key}" in used
        },
    )


def _script(
    images: Images, main: Outcome, answers: list[dict[str, Any]], galleries: Mapping[str, Any]
) -> dict[str, Any]:
    """What the page's script draws, with the pictures that it needs."""
    shown = [sample for section in answers for sample in contents.worth_a_picture(section)]
    shown += [suspect[0] for suspect in galleries["suspects"]]
    shown += [copies["samples"][0] for copies in galleries["copies"]]
    named = {*shown, *(mistake[0] for section in answers for mistake in section["mistakes"])}
    named |= {sample for copies in galleries["copies"] for sample in copies["samples"]}
    numbers = main.splits.images.tolist()
    unlabelled = (photo[1] for own in galleries["unlabelled"].values() for photo, _, _ in own)
    wanted = sorted({*(numbers[sample] for sample in shown), *unlabelled})
    pictures = parallel.imap(lambda image: embedded(image, _SIDE), images.read(wanted))
    return {
        "names": main.splits.classes,
        "photos": {sample: (main.paths[sample], numbers[sample]) for sample in named},
        "pictures": dict(zip(wanted, pictures, strict=True)),
        "classifiers": answers,
        "galleries": galleries,
    }


def _maps(store: Store) -> dict[str, Any]:
    panels = [[embedded(Image.fromarray(tile)) for tile in panel] for panel in store.read("panels")]
    return {"panels": panels, "heat": store.attrs["heat"], "closer": store.attrs["closer"]}


def _words(store: Store, classes: list[str]) -> dict[str, Any]:
    """A class has one colour in all figures."""
    coloured = commonest(store.read("points"))
    rows = zip(*map(store.read, ("words", "cuts", "points", "patches")), strict=True)
    figures = [
        {
            "number": word,
            "lines": cut_lines(cuts),
            "series": spread(points, coloured),
            "patches": embedded(Image.fromarray(patches)),
        }
        for word, cuts, points, patches in rows
    ]
    return {"key": [classes[label] for label in coloured], "figures": figures}
