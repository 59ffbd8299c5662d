import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from patchpool.stages.pooled import Pooler
from patchpool.stages.regions import Regions

from patchpool.kernels.grids import Frame, Grid
from patchpool.kernels.trees import entropy_table, grow
from patchpool.kernels.windows import Window, observe
from support import naive
from support.steps import fitted, make

WORDS = 9
sides = st.integers(1, 9)
windows = st.builds(Window, sides, st.integers(1, 3), sides, st.integers(1, 3))


def coded(rng, rows, columns, words=WORDS):
    chosen = rng.random((rows, columns, words)).argsort(axis=2)[..., :2]
    values = np.dstack([chosen, rng.integers(1, 65_536, chosen.shape)]).astype(np.uint16)
    return Grid(values, Frame(0.5 / columns - 0.5, 0.5 / rows - 0.5, 1 / columns, 1 / rows))


def learn(places, labels, depth=3, min_points=2):
    places, labels = np.array(places, np.float32).reshape(-1, 2), np.array(labels, np.uint16)
    return grow(places, labels, 4, depth, min_points, entropy_table(len(labels)))


def assert_same_tree(cuts, expected):
    for node, cut in enumerate(cuts):
        np.testing.assert_allclose(cut, expected.get(node, 0), atol=1e-5)


def test_the_papers_notation():
    assert Window.parse("4(2) × 3") == Window(width=4, step_x=2, height=3, step_y=1)


@given(sides, sides, windows)
def test_windows_respond_as_in_the_paper(rows, columns, window):
    grid = coded(np.random.default_rng(rows), rows, columns)
    seen = observe([grid], window, WORDS)
    found = np.zeros((len(seen.counts), WORDS))
    np.add.at(found, (np.arange(len(found)).repeat(seen.counts), seen.words), seen.strengths)
    places, expected = zip(*naive.responses(grid, window, WORDS), strict=True)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(seen.places, places, atol=1e-6)


@given(st.integers(0, 1000), st.sampled_from([12, 1000]))
def test_trees_grow_as_in_the_paper(seed, lattice):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=200)
    places = rng.uniform(-0.15, 0.15, (4, 2))[labels] + rng.uniform(-0.3, 0.3, (200, 2))
    places = (np.rint(places * lattice) / lattice).astype(np.float32)  # Places often tie.
    expected = naive.tree(places.astype(float), labels, 3, 40)
    assert_same_tree(learn(places, labels, 3, 40), expected)


@pytest.mark.parametrize(
    ("places", "labels", "min_points"),
    [
        pytest.param([], [], 2, id="an unseen word"),
        pytest.param([(0, 0), (0.2, 0.1)], [1, 1], 2, id="one label"),
        pytest.param([(0, 0), (0.2, 0.1)], [0, 1], 3, id="too few points"),
        pytest.param([(0.3, 0.1)] * 4, [0, 1, 2, 3], 2, id="one place"),
    ],
)
def test_what_cannot_be_cut_is_a_leaf_of_the_usual_shape(places, labels, min_points):
    np.testing.assert_array_equal(learn(places, labels, 3, min_points), np.zeros((7, 3)))


def test_places_on_a_line_get_a_vertical_cut():
    cuts = learn([(-0.4, 0.2), (-0.2, 0.2), (0.0, 0.2), (0.3, 0.2)], [0, 0, 1, 1])
    assert_same_tree(cuts, {0: (1, 0, -0.1)})


def test_each_word_and_window_learns_from_its_own_responses(rng):
    grids = [coded(rng, *rng.integers(5, 9, 2)) for _ in range(140)]
    labels = rng.integers(3, size=len(grids))
    settings = Regions.Settings(windows=["1x1", "3(2)x2"], depth=1)
    regions = fitted(
        Regions,
        [[[grid]] for grid in grids],
        labels=labels,
        about={"words": WORDS},
        **vars(settings),
    )
    for trees, window in zip(regions.cuts, map(Window.parse, settings.windows), strict=True):
        seen = [
            (place, response, label)
            for grid, label in zip(grids, labels, strict=True)
            for place, response in naive.responses(grid, window, WORDS)
        ]
        places, responses, seen_labels = map(np.array, zip(*seen, strict=True))
        for word in (0, WORDS - 1):
            active = responses[:, word] > 0
            tied = places[active].round(6)
            assert_same_tree(trees[word], naive.tree(tied, seen_labels[active], 1, 10))


@given(sides, sides, st.sets(st.integers(0, 3), min_size=1).map(sorted))
def test_pooling_is_as_in_the_paper(rows, columns, levels):
    rng = np.random.default_rng(columns)
    settings = Regions.Settings(windows=["1x1", "2(2)x3"], depth=3)
    cuts = rng.normal(0, [1, 1, 0.2], (2, WORDS + 1, 7, 3)) * (
        rng.random((2, WORDS + 1, 7, 1)) > 0.2
    )
    grid = coded(rng, rows, columns)
    found = make(Pooler, levels=levels).transform([grid], Regions(settings, cuts=cuts))
    expected = naive.pooled(grid, map(Window.parse, settings.windows), cuts, levels)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_fixed_cuts_are_the_spatial_pyramid(rng):
    grid = coded(rng, 8, 12, words=40)
    regions = fitted(Regions, [], about={"words": 40}, cuts="fixed")
    found = make(Pooler).transform([grid], regions).reshape(40, 21)
    dense = naive.dense_codes(grid.values, 40)
    levels = [
        dense.reshape(n, 8 // n, n, 12 // n, 40).max(axis=(1, 3)).reshape(-1, 40).T
        for n in (1, 2, 4)
    ]
    length = np.linalg.norm(np.hstack(levels))
    for ours, theirs in zip(np.split(found, [1, 5], axis=1), levels, strict=True):
        np.testing.assert_allclose(np.sort(ours), np.sort(theirs) / length, atol=1e-6)
