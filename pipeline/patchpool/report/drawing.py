"""The geometry of the report's figures, and its embedded pictures."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image


def embedded(image: Image.Image, side: int | None = None) -> str:
    """The image as a data address, at most `side` pixels long."""
    if side:
        image.thumbnail((side, side), Image.Resampling.BILINEAR)
    image.save(buffer := io.BytesIO(), "JPEG", quality=70)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def cut_lines(cuts: np.ndarray, levels: int = 4) -> list[tuple[int, list[float]]]:
    """Each cut of a tree as its level and its ends (x1, y1, x2, y2), within its own region."""
    regions = {0: [np.array(c) for c in ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))]}
    lines = []
    for node, cut in enumerate(cuts[: 2**levels - 1]):
        corners = regions.get(node, [])
        sides: tuple[list[np.ndarray], list[np.ndarray]] = [], []
        ends = []
        for a, b in zip(corners, [*corners[1:], *corners[:1]], strict=True):
            over_a, over_b = cut[:2] @ a - cut[2], cut[:2] @ b - cut[2]
            sides[int(over_a > 0)].append(a)
            if (over_a > 0) != (over_b > 0):
                ends.append(crossing := a + (b - a) * over_a / (over_a - over_b))
                sides[0].append(crossing)
                sides[1].append(crossing)
        regions[2 * node + 1], regions[2 * node + 2] = sides
        if len(ends) == 2:
            lines.append(((node + 1).bit_length() - 1, np.concatenate(ends).round(3).tolist()))
    return lines


def commonest(points: np.ndarray, count: int = 6) -> list[int]:
    """The labels that most of some points (..., 3) have. A point is x, y and its label or -1."""
    labels = points[points[..., 2] >= 0, 2].astype(int).tolist()
    return sorted(label for label, _ in Counter(labels).most_common(count))


def spread(points: np.ndarray, labels: Sequence[int]) -> list[Any]:
    """The places of the points of each of `labels`, and then of all the others."""
    points = points[points[:, 2] >= 0].astype(float).round(3)
    members = [*(points[:, 2] == label for label in labels), ~np.isin(points[:, 2], labels)]
    return [points[rows, :2].tolist() for rows in members]


def scatter(
    names: Sequence[str], dimensions: Sequence[int], intervals: Sequence[Any]
) -> dict[str, Any]:
    """Accuracy against log dimension, in percent of the plot's area from its top left."""
    logs = np.log10(dimensions)
    left, right = np.floor(logs.min() - 0.05), np.ceil(logs.max() + 0.2)
    low, high = 100 * min(i.low for i in intervals), 100 * max(i.high for i in intervals)
    step = next(step for step in (1, 2, 5, 10, 20) if (high - low) / step <= 6)
    low, high = step * np.floor(low / step), step * np.ceil(high / step)

    def across(log: float) -> float:
        return round(100 * (log - left) / (right - left), 2)

    def down(percent: float) -> float:
        return round(100 * (high - percent) / (high - low), 2)

    marks: list[dict[str, Any]] = []
    for name, log, interval in sorted(
        zip(names, logs, intervals, strict=True), key=lambda m: -m[2].mean
    ):
        y, bottom, top = (down(100 * value) for value in interval)
        x = across(log)
        taken = {m["side"] for m in marks if abs(x - m["x"]) < 18 and abs(y - m["y"]) < 5}
        side = next((side for side in (1, -1) if side not in taken), 0)  # Where its name fits.
        marks.append({"name": name, "x": x, "y": y, "top": top, "bottom": bottom, "side": side})
    return {
        "marks": marks,
        "columns": [(across(log), f"{10**log:,.0f}") for log in np.arange(left, right + 1)],
        "rows": [(down(value), f"{value:.0f}%") for value in np.arange(low, high + 1, step)],
    }
