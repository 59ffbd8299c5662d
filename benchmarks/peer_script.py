"""What one would write without patchpool: the recipe `spm` in memory, from the fastest parts.

Usage: peer_script.py LIST, a JSON file of `paths`, `labels` and `train`. Prints the accuracy.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

WORDS = 1024


def describe(path):
    from cyvlfeat.sift import dsift
    from PIL import Image

    image = Image.open(path).convert("L")
    image.thumbnail((640, 640))
    frames, values = dsift(np.asarray(image, np.float32), step=8, size=4, fast=True)
    cells = (4 * (frames + 0.5) / image.size[::-1]).astype(np.uint8)
    return values, 4 * cells[:, 0] + cells[:, 1]


def root(values):
    values = values.astype(np.float32)
    values /= np.maximum(values.sum(axis=1, keepdims=True), 1)
    return np.sqrt(values, out=values)


def pool(distances, words, cells):
    odds = np.exp(-10 * (distances - distances[:, :1]))
    fine = np.zeros(16 * WORDS, np.float32)
    at = cells[:, None].astype(np.int64) * WORDS + words
    np.maximum.at(fine, at.ravel(), (odds / odds.sum(axis=1, keepdims=True)).ravel())
    middle = fine.reshape(2, 2, 2, 2, WORDS).max(axis=(1, 3))
    vector = np.concatenate([middle.max(axis=(0, 1)), middle.ravel(), fine])
    return vector / np.linalg.norm(vector)


def main(paths, labels, train):
    with ProcessPoolExecutor() as workers:
        images = list(workers.map(describe, paths, chunksize=32))
    import faiss
    from sklearn.svm import LinearSVC

    labels, train = np.array(labels), np.array(train)
    sample = np.concatenate([images[i][0] for i in np.flatnonzero(train)])
    sample = root(sample[np.random.default_rng(0).permutation(len(sample))[:200_000]])
    kmeans = faiss.Kmeans(128, WORDS, niter=20)
    kmeans.train(sample)
    vectors = []
    for start in range(0, len(images), 64):
        values, cells = zip(*images[start : start + 64], strict=True)
        found = kmeans.index.search(root(np.concatenate(values)), 5)
        edges = np.cumsum([len(own) for own in cells])[:-1]
        vectors += map(pool, *(np.split(part, edges) for part in found), cells)
    vectors = np.array(vectors)
    print(LinearSVC().fit(vectors[train], labels[train]).score(vectors[~train], labels[~train]))


if __name__ == "__main__":
    main(**json.loads(Path(sys.argv[1]).read_text()))
