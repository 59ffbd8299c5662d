import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from patchpool.stages.split import Splitter, make_splits

from patchpool.datasets.splits import Samples
from patchpool.errors import PatchpoolError


def samples(labels, images=None, groups=None, parts=None):
    blank = [""] * len(labels)
    digests = [str(image).encode() for image in (range(len(labels)) if images is None else images)]
    return Samples(digests, list(labels), parts or blank, groups or blank)


def test_each_class_gives_its_quota_and_each_repeat_differs():
    labels = np.array(list("a" * 30 + "b" * 12))
    settings = Splitter.Settings(train_per_class=10, test_per_class=5, repeats=4)
    splits = make_splits(samples(labels.tolist()), settings)
    for train, test, fold in splits:
        assert "".join(labels[train]) == "a" * 10 + "b" * 10
        assert "".join(labels[test]) == "aaaaabb"
        assert not (train & test).any()
        assert sorted(fold[labels == "b"]) == [-1, -1, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert len({split.train.tobytes() for split in splits}) == 4


@given(st.integers(0, 1000), st.sampled_from([None, 8]))
def test_copies_and_groups_share_their_side_and_fold(seed, quota):
    rng = np.random.default_rng(seed)
    labels, images = rng.choice(list("abc"), 150).tolist(), rng.integers(500, size=150)
    groups = [str(group) if group < 40 else "" for group in rng.integers(80, size=150)]
    settings = Splitter.Settings(seed=seed, train_per_class=quota)
    [split] = make_splits(samples(labels, images, groups), settings)
    for keys in (images.astype(str), np.array(groups)):
        for key in set(keys) - {""}:
            assert len(set(split.fold[keys == key])) == 1
    assert not (split.train & split.test).any()


def test_the_datas_own_split_holds_unless_a_quota_is_set():
    own = samples("aaaabbbb", parts=["train", "train", "train", "test"] * 2)
    [split] = make_splits(own, Splitter.Settings())
    assert split.test.tolist() == [False, False, False, True] * 2
    drawn = make_splits(own, Splitter.Settings(repeats=5, train_per_class=1))
    assert [split.train.sum() for split in drawn] == [2] * 5


def test_added_photos_move_few_others():
    before, after = (
        make_splits(samples("ab" * n), Splitter.Settings())[0].train for n in (100, 101)
    )
    assert (before != after[:200]).sum() <= 2


@pytest.mark.parametrize(
    ("given", "quota", "message"),
    [
        (samples("aaabb"), 2, "{'b': 2}.*lower `split.train_per_class`"),
        (samples("aaa"), None, "only the class 'a'.*`split.folds`"),
        (samples("aaab"), None, "{'b': 1}"),
        (samples("aabb", groups=["", "", "x", "x"]), 1, r"\['b'\] cannot be split"),
        (samples("aab", parts=["train", "test", "test"]), None, r"\['b'\] have test images but no"),
        (
            samples("aab", groups=list("xxy"), parts=["train", "test", "train"]),
            None,
            "in both train",
        ),
    ],
)
def test_an_impossible_split_says_why(given, quota, message):
    with pytest.raises(PatchpoolError, match=message):
        make_splits(given, Splitter.Settings(train_per_class=quota))


BY_FOLDS = Splitter.Settings(folds=5)


@given(st.integers(0, 1000))
def test_folds_test_each_photo_once_and_train_every_class(seed):
    rng = np.random.default_rng(seed)
    labels, images = rng.choice(list("aaaaabbbcde"), 25), rng.integers(seed, seed + 60, 25)
    groups = [str(group) if group < 3 else "" for group in rng.integers(12, size=25)]
    *folds, last = make_splits(samples(labels.tolist(), images, groups), BY_FOLDS)
    assert last.train.all()
    assert not last.test.any()
    assert np.sum([fold.test for fold in folds], axis=0).max() == 1
    for train, test, _ in folds:
        assert set(labels[train]) == set(labels)
        assert not set(images[train]) & set(images[test])
        assert not set(np.array(groups)[train]) & set(np.array(groups)[test]) - {""}


def test_new_labels_move_no_photo_to_another_fold_and_picked_ones_only_train():
    before = make_splits(samples("ab" * 20), BY_FOLDS)
    assert np.sum([split.test for split in before], axis=0).tolist() == [1] * 40
    more = samples("ab" * 40)._replace(is_picked=[False] * 60 + [True] * 20)
    for old, new in zip(before, make_splits(more, BY_FOLDS), strict=True):
        np.testing.assert_array_equal(new.test[:40], old.test)
        assert new.train[60:].all()


def test_beside_other_splits_later_labels_only_train_and_never_leak():
    parts = ["train", "test"] * 2 + [""] * 3
    own = samples("aabbaca", [0, 1, 2, 3, 4, 5, 1], parts=parts)
    [split] = make_splits(own._replace(is_later=[not part for part in parts]), BY_FOLDS)
    assert np.flatnonzero(split.train).tolist() == [0, 2, 4, 5]
    assert np.flatnonzero(split.test).tolist() == [1, 3]


@pytest.mark.parametrize("key", ["repeats", "train_per_class", "test_per_class"])
def test_asking_for_draws_gets_draws(key):
    splits = make_splits(samples("ab" * 10), Splitter.Settings(folds=5, **{key: 2}))
    assert all(split.test.any() for split in splits)


def test_a_quota_counts_photos_where_most_have_copies():
    doubled = samples("a" * 40 + "b" * 20, [*range(20), *range(40)])
    [split] = make_splits(doubled, Splitter.Settings(train_per_class=10, test_per_class=5))
    for side, photos in ((split.train, 20), (split.test, 10)):
        assert len({doubled.digests[i] for i in np.flatnonzero(side)}) == photos
