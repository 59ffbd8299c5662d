"""Observation windows: a window's response to a word is the largest coefficient inside it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from patchpool.kernels.grids import View
from patchpool.runtime.compiling import kernel

_SIDE = r"([1-9]\d*)(?:\(([1-9]\d*)\))?"


class Window(NamedTuple):
    """An observation window's size and step, in patches."""

    width: int
    step_x: int
    height: int
    step_y: int

    @classmethod
    def parse(cls, text: str) -> "Window":
        """Read the paper's notation `w(step) x h(step)`. A step left out is 1."""
        match = re.fullmatch(f"{_SIDE}[xX×*]{_SIDE}", text.replace(" ", ""))
        if not match:
            raise ValueError(
                f"{text!r} is no window: write WIDTH(STEP)xHEIGHT(STEP), as in 4(2)x4(2)"
            )
        return cls(*(int(number or 1) for number in match.groups()))


class Responses(NamedTuple):
    """The non-zero responses of some windows, listed window after window."""

    places: np.ndarray
    """(windows, 2): the mean of each window's patch centres."""
    counts: np.ndarray
    """(windows,): how many responses each has."""
    words: np.ndarray
    """(responses,)"""
    strengths: np.ndarray
    """(responses,), in the codes' units."""


def observe(codes: View, window: Window, n_words: int) -> Responses:
    """Slide `window` over each coded grid. A window is cut down to a smaller grid."""
    return join([Responses(*_slide(grid.values, *grid.frame, *window, n_words)) for grid in codes])


def join(parts: Sequence[Responses]) -> Responses:
    return (
        parts[0] if len(parts) == 1 else Responses(*map(np.concatenate, zip(*parts, strict=True)))
    )


@kernel()
def _slide(
    codes: np.ndarray,
    x: float,
    y: float,
    dx: float,
    dy: float,
    width: int,
    step_x: int,
    height: int,
    step_y: int,
    n_words: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows, columns, k = codes.shape[0], codes.shape[1], codes.shape[2] // 2
    height, width = min(height, rows), min(width, columns)
    windows = ((rows - height) // step_y + 1) * ((columns - width) // step_x + 1)
    places, counts = np.empty((windows, 2), np.float32), np.empty(windows, np.int32)
    words = np.empty(windows * min(height * width * k, n_words) + 1, np.uint16)
    strengths, best = np.empty_like(words), np.zeros(n_words, np.uint16)
    window, end = 0, np.uint64(0)
    for top in range(0, rows - height + 1, step_y):
        for left in range(0, columns - width + 1, step_x):
            start = end
            for row in range(height):
                for code in codes[top + row, left : left + width]:
                    for j in range(k):
                        words[end] = word = code[j]
                        end += np.uint64(best[word] == 0)  # Keep it only at first sight.
                        best[word] = max(best[word], code[k + j])
            for at in range(start, end):
                strengths[at], best[words[at]] = best[words[at]], 0
            places[window, 0] = x + dx * (left + (width - 1) / 2)
            places[window, 1] = y + dy * (top + (height - 1) / 2)
            counts[window] = end - start
            window += 1
    return places, counts, words[:end], strengths[:end]
