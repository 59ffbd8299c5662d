"""Fitting one linear classifier: its C, its confidence, and what unlabelled images add to it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from patchpool.datasets.splits import FOLDS
from patchpool.kernels.problem import Problem, Solution, gram
from patchpool.kernels.spreading import guess, neighbour_graph
from patchpool.kernels.validation import Training, Trial, Validation, choose, validate
from patchpool.runtime.progress import track

_LEAST_GAIN = 0.05  # The share of the held-out loss that unlabelled images must save.
_ENOUGH_FOR_GAIN = 500  # Held-out images.
_LOOSER, _TIGHTEST = 6, 10  # Guesses are fitted less closely than labels.


class Head(NamedTuple):
    weights: np.ndarray
    """(classes, dimension)"""
    biases: np.ndarray
    C: float
    sharpness: float
    """Probabilities are the softmax of the scores times this."""
    held_out: np.ndarray
    """(n, classes): each training image's probabilities from the fold that held it out. Zeros if
    that fold held its whole class."""
    loss: float
    unlabelled: int = 0
    """How many images without a label it has learned from."""
    gain: float = 0.0
    """How much likelier held-out labels are than after learning from half as many images."""


class Recipe(NamedTuple):
    method: str
    Cs: Sequence[float]
    recalibrates: bool
    measures_gain: bool = False


def fit_head(
    recipe: Recipe,
    rows: np.ndarray,
    labels: np.ndarray,
    folds: np.ndarray,
    fair_folds: Sequence[int],
    rows_without: Callable[[int], np.ndarray],
) -> Head:
    """`rows` has each view of each image. Any `fair_folds` are judged on `rows_without` them."""
    Cs, halves = recipe.Cs, list[Trial]()

    def training_on(some: np.ndarray) -> Training:
        return Training(Problem.of(some), labels, recipe.method, recipe.recalibrates)

    def judge(some: Iterable[int], training: Callable[[int], Training]) -> Validation:
        def trials() -> Iterator[Trial]:
            for fold in track(some, "cross-validation"):
                yield (out := folds == fold), (own := training(fold)).score(out, Cs)
                is_wanted = recipe.measures_gain and fold in (fair_folds or folds)
                if is_wanted and sum(earlier.sum() for earlier, _ in halves) < _ENOUGH_FOR_GAIN:
                    unseen = (folds - fold) % FOLDS <= FOLDS // 2
                    scores = own.score(unseen, [np.median(Cs)])
                    halves.append((out, scores[..., out[unseen]]))

        return choose(validate(Cs, trials(), labels))

    results = [judge(fair_folds, lambda f: training_on(rows_without(f)))] if fair_folds else []
    training = training_on(rows)
    if rest := np.setdiff1d(folds, fair_folds).tolist():
        Cs = (results[0].choice,) if results else Cs
        results.append(judge(rest, lambda fold: training))
    held_out, best = np.zeros((len(labels), labels.max() + 1), np.float32), results[0]
    for result in results:
        held_out[result.judged] = result.probabilities
    weights, biases = (solution := training.fit(best.choice)).hyperplanes(rows)
    scale, shift = training.recalibration(solution.scores, training.balance > 0)
    biases = (biases[:, None] * scale + shift)[:, 0]
    head = Head(weights * scale, biases, best.choice, best.sharpness, held_out, best.loss)
    [half] = validate([0], halves, labels)
    if not half.judged.any():
        return head
    gains = np.take_along_axis(
        held_out[half.judged] - half.probabilities, labels[half.judged, None], axis=1
    )
    return head._replace(gain=float(gains.mean()))


def with_unlabelled(
    head: Head, method: str, rows: np.ndarray, labels: np.ndarray, folds: np.ndarray
) -> Head:
    """`head` joined with one that also learns from guesses, if held-out images gain by that.

    `rows` has one view of each labelled image, and then of the unlabelled ones.
    """
    problem = Problem(gram(rows) + 1, is_gram=True)
    graph, free = neighbour_graph(problem.rows), np.arange(len(rows)) >= len(labels)

    def solve(known: np.ndarray, C: float) -> Solution:
        return Training(problem, known, method, classes=len(head.biases)).fit(C)

    loose = min(head.C, _TIGHTEST) / _LOOSER

    def learn(seen: np.ndarray) -> Solution:
        known = np.concatenate([np.where(seen, labels, -1), np.full(free.sum(), -1)])
        return solve(guess(graph, solve(known, head.C).scores.T, known, free), loose)

    outs = [folds == fold for fold in np.unique(folds)]
    trials = [(out, learn(~out).scores[None, :, np.flatnonzero(out)]) for out in outs]
    [alone] = validate([head.C], trials, labels)
    before = np.log(head.held_out.clip(1e-30))
    joint = [(out, alone.sharpness * found + before[out].T) for out, found in trials]
    [both] = validate([head.C], joint, labels)
    if not both.loss < (1 - _LEAST_GAIN) * head.loss:
        return head
    weights, biases = learn(np.ones(len(labels), bool)).hyperplanes(rows)
    held_out, ratio = np.zeros_like(head.held_out), np.float32(alone.sharpness / head.sharpness)
    held_out[both.judged] = both.probabilities
    return head._replace(
        weights=head.weights + ratio * weights,
        biases=head.biases + ratio * biases,
        sharpness=both.sharpness * head.sharpness,
        held_out=held_out,
        unlabelled=int(free.sum()),
    )
