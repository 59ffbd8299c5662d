"""Progress bars with the time remaining, for loops that turn out to be slow."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Yield `items`. A bar appears after two seconds; in a log, every ten."""
    delay, pause = (2, 0.2) if sys.stderr.isatty() else (10, 10)
    return tqdm(items, label, total, leave=False, delay=delay, mininterval=pause, smoothing=0.05)
