"""Steps on their own, for testing their maths."""

import numpy as np

from patchpool.engine.data import Data, Labels


def make(kind, **settings):
    return kind(kind.Settings(**settings))


def fitted(kind, *inputs, labels=None, about=None, **settings):
    labels = np.zeros(len(inputs[0]), int) if labels is None else labels
    step = make(kind, **settings)
    step.fit(Labels(labels, np.arange(len(labels)) % 5), *(Data.of(x, about) for x in inputs))
    return step
