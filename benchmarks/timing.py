"""Timing rivals in turn, and printing how they compare."""

import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from patchpool.kernels.normalise import unit_length

OURS = "patchpool"


class Race(NamedTuple):
    title: str
    runners: Mapping[str, Callable[[], Any]]
    """Ours first. Each returns its result."""
    target: float
    judge: Callable[[Any, Any], tuple[bool, str]] | None = None
    """Whether a peer's result agrees with ours, and how closely. None: they do other work."""
    multiplies: float = 0
    """The multiply-adds that the plain algorithm needs, for the floor of a float32 product."""
    bytes_moved: float = 0
    """Or else the bytes that it must read and write, for the floor of a copy."""
    before: Callable[[], Any] = lambda: None
    """Prepares each of our runs, off the clock."""
    warms_up: bool = True
    """Whether to run ours once beforehand, to load its compiled kernels into this process."""


def at_least(floor, measure, name):
    def judge(ours, theirs):
        value = measure(ours, theirs)
        return value >= floor, f"{name} {value:.4f}"

    return judge


def cosine(ours, theirs):
    return np.median(np.vecdot(*(unit_length(np.asarray(x, np.float32)) for x in (ours, theirs))))


def seconds(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def machine_rates() -> tuple[float, float]:
    """Float32 multiply-adds per second on all cores, and bytes copied per second on one."""
    matrix, block = np.ones((3000, 3000), np.float32), np.ones(1 << 28, np.uint8)
    spare = block.copy()
    product = min(seconds(lambda: matrix @ matrix)[0] for _ in range(3))
    copy = min(seconds(lambda: np.copyto(spare, block))[0] for _ in range(3))
    return len(matrix) ** 3 / product, 2 * block.nbytes / copy


def run_race(race: Race, rounds: int, rates: tuple[float, float]) -> bool:
    """Print a row for each peer. Returns whether all of their results agree with ours."""
    times: dict[str, list[float]] = {name: [] for name in race.runners}
    results = {}
    if race.warms_up:
        race.runners[OURS]()
    for _ in range(rounds):
        for name, runner in race.runners.items():
            if name == OURS:
                race.before()
            is_hopeless = name != OURS and sum(times[name]) > max(55, 5 * sum(times[OURS]))
            if not is_hopeless:  # Far slower peers get fewer rounds.
                took, results[name] = seconds(runner)
                times[name].append(took)
    ours = times.pop(OURS)
    floor = race.multiplies / rates[0] + race.bytes_moved / rates[1]
    distance = f", {median(ours) / floor:.1f}× the floor" if floor else ""
    print(f"\n{race.title}: {median(ours):.3g} s{distance}; target {race.target}×")
    all_agree = True
    for name, theirs in times.items():
        ratios = [peer / own for peer, own in zip(theirs, ours, strict=False)]
        agrees, closeness = race.judge(results[OURS], results[name]) if race.judge else (True, "")
        all_agree &= agrees
        print(
            f"  {name:28}{median(theirs):8.3g} s {median(ratios):7.1f}× "
            f"({min(ratios):.1f} to {max(ratios):.1f})  {closeness}",
            "" if agrees else "DISAGREES",
            flush=True,
        )
    return all_agree
