"""What is proposed for labelling."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from patchpool.kernels import picking
from patchpool.kernels.certainty import CHECK, UNKNOWN, Answers


def clusters(rng, sizes):
    which = np.arange(len(sizes)).repeat(sizes)
    return (10 * np.eye(20)[which] + rng.normal(size=(len(which), 20))).astype("f4"), which


def pick(points, chances, status, seen, sizes, count):
    answers = Answers(chances, np.broadcast_to(status, len(points)), points)
    return picking.pick_next(answers, seen, np.array(sizes), np.arange(len(points)), count)


def test_the_lazy_search_picks_as_the_plain_one(rng):
    points, seen, weights = *rng.normal(size=(2, 60, 5)).astype("f4"), rng.random(60)
    gaps = ((points[:, None] - seen) ** 2).sum(2).min(1)
    likeness = np.exp(-((points[:, None] - points) ** 2).sum(2) / np.median(gaps))
    covered, found = np.exp(-gaps / np.median(gaps)), picking._cover(points, weights, seen)
    for _ in range(30):
        best = ((likeness - covered).clip(0) @ weights).argmax()
        covered = np.maximum(covered, likeness[best])
        assert next(found) == best


def test_without_labels_every_kind_of_photo_is_proposed_early(rng):
    points, which = clusters(rng, [300, 100, 50, 20, 20])
    picks = pick(points, np.ones((490, 1)), CHECK, points[:0], [], 8)
    assert {which[one.image] for one in picks if one.why == picking.TYPICAL} == set(range(5))


def test_doubt_comes_first_and_junk_does_not_flood(rng):
    points, which = clusters(rng, [200, 200, 100])
    first = np.array([0.99, 0.6, 0.5])[which] + rng.random(500) / 200
    status = np.where(which == 2, UNKNOWN, CHECK)
    seen = clusters(rng, [3, 3])[0]
    picks = pick(points, np.column_stack([first, 1 - first]), status, seen, [3, 3], 30)
    assert Counter(one.why for one in picks) == {
        picking.INFORMATIVE: 21,
        picking.RANDOM: 6,
        picking.STRANGE: 3,
    }
    assert np.mean([which[one.image] == 1 for one in picks if one.why == picking.INFORMATIVE]) > 0.7


@given(st.integers(0, 30), st.integers(0, 3), st.integers(0, 99))
def test_each_photo_is_proposed_once(count, seen, seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(3, size=(count + seen, 2)).astype("f4")
    status = rng.integers(3, size=count)
    picks = pick(points[seen:], rng.random((count, 2)), status, points[:seen], [1, 2], 99)
    assert sorted(one.image for one in picks) == list(range(count))
    assert len(picking.groups_of(points)) == len(points)


def test_groups_never_mix_distant_clusters(rng):
    points, which = clusters(rng, [60, 30, 10])
    groups = picking.groups_of(points)
    assert all(len(set(which[groups == group])) == 1 for group in set(groups))
    assert list(np.bincount(groups)) == sorted(np.bincount(groups), reverse=True)


def test_junk_that_was_not_called_unknown_is_avoided_too(rng):
    points, which = clusters(rng, [200, 200, 100])
    first = np.where(which == 2, 0.5, 0.9) + rng.random(500) / 200
    status = np.where(np.arange(500) >= 420, UNKNOWN, CHECK)
    seen = clusters(rng, [3, 3])[0]
    picks = pick(points, np.column_stack([first, 1 - first]), status, seen, [3, 3], 30)
    assert 2 not in {which[one.image] for one in picks if one.why == picking.INFORMATIVE}
