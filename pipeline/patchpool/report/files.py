"""A classifier's metrics, plots and lists of photos, as text files."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from patchpool.datasets.spreadsheet import write_rows
from patchpool.kernels.metrics import precision_and_recall
from patchpool.report.outcome import Outcome


def write_results(folder: Path, outcome: Outcome) -> None:
    def write(name: str, headings: str, rows: Iterable[Iterable[object]]) -> None:
        (folder / name).unlink(missing_ok=True)  # It may be a link to DVC's cache.
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            write_rows(file, [headings.split(","), *rows])

    splits, paths, proposals = outcome.splits, outcome.paths, outcome.proposals
    labels = [splits.classes[label] for label in splits.labels]
    (folder / "metrics.json").write_text(json.dumps(outcome.metrics, indent=2) + "\n")

    counts = sum(outcome.confusions, np.zeros([len(splits.classes)] * 2))
    shares = (
        ["" if np.isnan(share) else round(share, 4) for share in column.tolist()]
        for column in precision_and_recall(counts)
    )
    write("classes.csv", "class,precision,recall", zip(splits.classes, *shares, strict=True))

    predicted, scores = outcome.predicted.tolist(), outcome.confidence.tolist()
    tests = (
        (
            split,
            paths[i],
            labels[i],
            splits.classes[predicted[split][i]],
            round(scores[split][i], 4),
        )
        for split, i in np.argwhere(splits.in_test).tolist()
    )
    write("predictions.csv", "split,path,label,predicted,score", sorted(tests))
    write("unlabelled.csv", "path,label,score,status", sorted(row[:4] for row in proposals))
    picks = ((proposals[at].path, "", *proposals[at][1:4], why) for at, why in outcome.picks)
    write("next.csv", "path,label,proposal,score,status,why", picks)
    doubts = (
        (paths[at], labels[at], proposal, score or "", "yes" if is_suspect else "no")
        for at, proposal, score, is_suspect in outcome.doubts
    )
    write("suspects.csv", "path,label,proposal,score,suspect", doubts)
