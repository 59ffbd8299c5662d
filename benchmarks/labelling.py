"""Simulate the labelling loop, with a public set's own labels in place of a person.

PROJECT is a finished project of the recipe best in which every photo has a label. A third of its
photos stay outside the simulated project, and all figures are measured on those.
"""

import argparse
from pathlib import Path

import numpy as np
from patchpool.stages.split import POOL, are_few

from patchpool import Project
from patchpool.datasets.splits import Samples, make_folds
from patchpool.engine import graph as graphs
from patchpool.engine.data import Data, Labels
from patchpool.engine.stores import read_data
from patchpool.kernels.certainty import SURE, UNKNOWN
from patchpool.kernels.picking import pick_next
from patchpool.project.params import read_params
from patchpool.storage.labels import read_photos

ROUNDS = 2, 3, 4, 6, 8, 10  # Labels per class, on average.
STORED = "vectors/probe", "vectors/tokens", "vectors/patches"
MOST = 3000  # Photos that the simulated project holds.


def load(root):
    """One vector of each kind for each distinct photo, and its label."""
    project = Project(root)
    table = project.store("dataset/labels")
    samples = np.sort(np.unique(read_photos(table), return_index=True)[1])
    stored = {
        name: read_data(project.store(name), 0)[table.read("image")[samples]] for name in STORED
    }
    vectors = {name: Data.of(data.stack(), data.about) for name, data in stored.items()}
    return vectors, np.unique(project.labels[samples], return_inverse=True)[1]


class Learner:
    """One of the project's classifiers, fitted as its stage fits the model that it delivers."""

    def __init__(self, root, name, vectors, labels, known, others):
        entries = {entry.name: entry for entry in read_params(root)}
        graph = graphs.gather(
            f"classifiers/{name}",
            lambda n: n not in STORED and graphs.Node(entries[n].build(root), entries[n].inputs),
        )
        *self.earlier, last = graph.values()
        self.graph, self.step, self.source = graph, last.step, last.sources[0]
        digests, blank = [str(at).encode() for at in known], [""] * len(known)
        folds = make_folds(
            Samples(digests, list(map(str, labels[known])), [], blank), range(len(known))
        )
        pool = others[: POOL * are_few(labels[known])]
        taught = Labels(labels[known], folds, unlabelled=lambda: [self.encode(vectors, pool)])
        graphs.fit(graph, {n: data[known] for n, data in vectors.items()}, taught)

    def encode(self, vectors, rows):
        given = {name: data[rows] for name, data in vectors.items()}
        return given.get(self.source) or graphs.run(self.graph, given, self.source)

    def answers(self, vectors, rows):
        return self.step.answers(self.encode(vectors, rows))


def simulate(root, vectors, labels, foreign, imbalance, seed):
    rng, classes = np.random.default_rng(seed), labels.max() + 1
    members = [rng.permutation(np.flatnonzero(labels == c)) for c in rng.permutation(classes)]
    outside = np.concatenate([own[: len(own) // 3] for own in members])
    members = [own[len(own) // 3 :][: MOST // classes] for own in members]
    if imbalance > 1:
        sizes = np.geomspace(1, 1 / imbalance, classes) * min(map(len, members))
        members = [own[: max(2, round(size))] for own, size in zip(members, sizes, strict=True)]
    start, inside = np.concatenate([own[:2] for own in members]), np.concatenate(members)
    draw = rng.permutation(np.setdiff1d(inside, start))

    def learn(name, known):
        return Learner(root, name, vectors, labels, known, draw[~np.isin(draw, known)])

    def accuracy(learner):
        right = learner.answers(vectors, outside).probabilities.argmax(1) == labels[outside]
        return np.mean([right[labels[outside] == c].mean() for c in range(classes)])

    figures, known = {}, start
    for each, more in zip(ROUNDS, [*np.diff(ROUNDS), 0], strict=True):
        learner, others = learn("best", known), draw[~np.isin(draw, known)]
        figures[f"next.csv, {each}"] = accuracy(learner)
        if more:
            seen = learner.step.sketches(learner.encode(vectors, known))
            about = np.bincount(labels[known]), np.arange(len(others)), more * classes
            picks = pick_next(learner.answers(vectors, others), seen, *about)
            known = np.append(known, others[[pick.image for pick in picks]])
    at_random = np.append(start, draw[: (ROUNDS[-1] - 2) * classes])
    figures["random, 10"] = accuracy(learn("best", at_random))
    evenly = np.concatenate([own[: ROUNDS[-1]] for own in members])
    figures["probe, 10"] = accuracy(learn("probe", at_random if imbalance > 1 else evenly))

    chances, status, _ = learner.answers(vectors, outside)
    right, is_sure = chances.argmax(1) == labels[outside], status == SURE
    figures |= {"sure": is_sure.mean(), "sure and right": (is_sure & right).mean()}
    figures["own unknown"] = np.mean(status == UNKNOWN)
    if foreign:
        strangers = (learner.answers(own, np.arange(100)).status for own in foreign)
        figures["foreign unknown"] = np.mean([status == UNKNOWN for status in strangers])
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--foreign", type=Path, nargs="*", default=[], help="unrelated projects")
    parser.add_argument("--imbalance", type=float, default=1, help="largest class over smallest")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    own, foreign = load(options.project), [load(root)[0] for root in options.foreign]
    runs = [
        simulate(options.project, *own, foreign, options.imbalance, seed)
        for seed in range(options.repeats)
    ]
    means = {key: 100 * np.mean([run[key] for run in runs]) for key in runs[0]}
    means["sure and right"] *= 100 / max(means["sure"], 1e-9)
    means["errors over probe's"] = 100 * (100 - means["next.csv, 10"]) / (100 - means["probe, 10"])
    print(*(f"{key}: {value:.1f}" for key, value in means.items()), sep=" | ")
