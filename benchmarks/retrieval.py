"""Mean average precision of `patchpool similar`, and of the class token's cosine.

Each PROJECT is a finished project of the recipe best in which every photo has a label. Every photo
is a query, and the photos of its class are the right answers.
"""

import sys

import numpy as np

from patchpool import Project


def mean_average_precision(vectors, labels):
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -np.inf)
    hits = labels[np.argsort(-cosines)[:, :-1]] == labels[:, None]
    precisions = hits.cumsum(axis=1) / np.arange(1, len(labels))
    return 100 * np.mean((precisions * hits).sum(axis=1) / hits.sum(axis=1))


for root in sys.argv[1:]:
    labels = np.unique((project := Project(root)).labels, return_inverse=True)[1]
    token, ours = project.vectors("probe"), project.embeddings("best")
    print(root, *(f"{mean_average_precision(own, labels):.1f}" for own in (token, ours)))
