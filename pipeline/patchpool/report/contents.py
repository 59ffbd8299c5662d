"""What the report says, worked out from the classifiers' outcomes."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from patchpool.engine.step import FIXED
from patchpool.kernels.certainty import STATUSES
from patchpool.kernels.metrics import confusion, precision_and_recall
from patchpool.report import advice
from patchpool.report.outcome import Outcome
from patchpool.storage.labels import read_photos
from patchpool.storage.store import Lineage

Section = dict[str, Any]
Mistake = tuple[int, int, int, float]
"""A sample, its label, the answer, and the answer's score."""

_PAIRS, _BOLDEST, _OF_A_PAIR, _PICTURES = 6, 10, 10, 60
_MOST_MISTAKES, _MOST_SUSPECTS, _MOST_COPIES, _EXAMPLES = 3000, 30, 20, 5


def verdict(outcomes: Mapping[str, Outcome]) -> tuple[str, list[str]]:
    """The most accurate classifier, and the report's opening sentences."""
    results = {name: outcome.metrics for name, outcome in outcomes.items()}
    *others, winner = sorted(results, key=lambda name: results[name]["accuracy"] or 0)
    _, *rest = advice.in_words(results)
    opening = advice.accuracy(winner, results[winner])
    if others and outcomes[winner].is_measured:
        lead, second = outcomes[winner].lead_over(outcomes[others[-1]]), others[-1]
        points = f'Its lead of {100 * lead.mean:.1f} points over "{second}"'
        judged = f"{points} {'is more than' if lead.low > 0 else 'could be'} chance."
        opening = opening.replace(" is right", " is the most accurate. It is right", 1)
        opening += f" {judged}" if lead.mean > 1e-9 else f' It ties with "{second}".'
    return winner, [opening, *rest]


def classifier(name: str, outcomes: Mapping[str, Outcome]) -> Section:
    findings = (outcome := outcomes[name]).findings
    return {
        "name": name,
        **outcome.metrics,
        "interval": outcome.interval,
        "differences": [outcome.lead_over(other) for other in outcomes.values()],
        "C": sorted(set(findings.read("C").tolist())),
        "learned_from": int(findings.read("learned_from", outcome.splits.final)),
        "steps": _steps(findings.lineage, f"classifiers/{name}"),
    }


def answers(outcome: Outcome) -> Section:
    """Each tested photo once, with its answer in the first split that tested it."""
    splits = outcome.splits
    samples = np.flatnonzero(splits.in_test.any(axis=0))
    first, labels = (splits.in_test[:, samples].argmax(axis=0), samples), splits.labels[samples]
    guesses, scores = outcome.predicted[first], outcome.confidence[first].astype(float).round(3)
    counts = confusion(labels, guesses, len(splits.classes))
    errors = counts - np.diag(counts.diagonal())
    both_ways = np.triu(errors + errors.T)
    worst = np.column_stack(np.divmod(np.argsort(-both_ways, None, "stable")[:_PAIRS], len(counts)))
    wrong = [at for at in np.argsort(-scores, kind="stable") if guesses[at] != labels[at]]
    columns = (
        column[wrong[:_MOST_MISTAKES]].tolist() for column in (samples, labels, guesses, scores)
    )
    shares = (np.where(np.isnan(own), None, own).tolist() for own in precision_and_recall(counts))  # type: ignore[call-overload]
    return {
        "rows": list(zip(*shares, counts.sum(axis=1).tolist(), strict=True)),
        "cells": np.column_stack([np.argwhere(counts), counts[counts > 0]]).tolist(),
        "pairs": [
            [a, b, *errors[[a, b], [b, a]].tolist()] for a, b in worst.tolist() if both_ways[a, b]
        ],
        "mistakes": list(zip(*columns, strict=True)),
        "boldest": _BOLDEST,
    }


def worth_a_picture(section: Section) -> list[int]:
    """Of some `answers`: the boldest mistakes, those of the worst pairs, then some of each pair."""
    worst, seen, ranked = {frozenset(pair[:2]) for pair in section["pairs"]}, Counter[Any](), []
    for at, (sample, label, guess, _) in enumerate(section["mistakes"]):
        seen[pair := frozenset((label, guess))] += 1
        is_needed = at < _BOLDEST or (pair in worst and seen[pair] <= _OF_A_PAIR)
        ranked.append((0 if is_needed else seen[pair], sample))
    return [
        sample for at, (rank, sample) in enumerate(sorted(ranked)) if not rank or at < _PICTURES
    ]


def suspects(outcome: Outcome) -> list[Mistake]:
    labels, classes = outcome.splits.labels.tolist(), outcome.splits.classes
    flagged = [doubt for doubt in outcome.doubts if doubt.is_suspect][:_MOST_SUSPECTS]
    return [(at, labels[at], classes.index(proposal), score) for at, proposal, score, _ in flagged]


def examples(outcome: Outcome) -> dict[str, list[Any]]:
    """Some unlabelled photos of each status. Their order is that of a hash: this is a fair draw."""
    found: dict[str, list[Any]] = {status: [] for status in STATUSES}
    for image, own in zip(outcome.unlabelled.image.tolist(), outcome.proposals, strict=True):
        if own.label and len(found[own.status]) < _EXAMPLES:
            found[own.status].append(((own.path, image), own.label, own.score))
    return found


def copies(outcome: Outcome) -> tuple[int, list[Section]]:
    """How many labelled photos occur more than once, and those that matter most."""
    splits, by_photo, found = outcome.splits, defaultdict(list), list[Section]()
    for sample, photo in enumerate(read_photos(outcome.table).tolist()):
        by_photo[photo].append(sample)
    for samples in (samples for samples in by_photo.values() if len(samples) > 1):
        is_leak = (splits.in_train[:, samples].any(1) & splits.in_test[:, samples].any(1)).any()
        warnings = ["under two labels"] * (len(set(splits.labels[samples])) > 1)
        warnings += ["both learned from and tested"] * bool(is_leak)
        found.append({"samples": samples[:6], "warning": ", ".join(warnings)})
    return len(found), sorted(found, key=lambda own: own["warning"], reverse=True)[:_MOST_COPIES]


def _steps(lineage: Lineage, name: str) -> list[Section]:
    """How `name` was made from the images, first step first."""
    if name not in lineage or name in FIXED.values():
        return []
    earlier = (step for one in lineage[name]["inputs"].values() for step in _steps(lineage, one))
    return list({step["name"]: step for step in (*earlier, lineage[name])}.values())
