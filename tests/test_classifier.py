import numpy as np
import pytest
from patchpool.stages.classifiers import Classifier
from patchpool.stages.fusions import Fusion
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.svm import LinearSVC

from patchpool.engine.data import Data, Labels
from patchpool.kernels import lda
from patchpool.kernels.certainty import SURE, UNKNOWN
from patchpool.kernels.metrics import confusion, summarise
from support.steps import fitted, make


def draw(rng, sizes, dimension, gap=2):
    labels = np.arange(len(sizes)).repeat(sizes)
    vectors = rng.normal(size=(len(labels), dimension)) + gap * np.eye(dimension)[labels]
    return (vectors / dimension**0.5).astype(np.float32)[:, None], labels


def fit(vectors, labels, **settings):
    return fitted(Classifier, vectors, labels=labels, **settings)


@pytest.mark.parametrize("dimension", [10, 5000], ids=["primal", "gram"])
@pytest.mark.parametrize("C", [0.1, 1, 30])
def test_the_objective_is_liblinears(rng, dimension, C):
    vectors, labels = draw(rng, [40] * 3, dimension)
    signs = np.where(labels[:, None] == np.arange(3), 1, -1)

    def objective(weights, biases):
        slack = (1 - signs * (vectors[:, 0] @ weights.T + biases)).clip(min=0)
        return ((weights**2).sum(1) + biases**2) / 2 + C * (slack**2).sum(0)

    ours, theirs = fit(vectors, labels, C=C), LinearSVC(C=C, tol=1e-8).fit(vectors[:, 0], labels)
    expected = objective(theirs.coef_, theirs.intercept_)
    np.testing.assert_allclose(objective(ours.weights, ours.biases), expected, rtol=1e-3)


def test_with_many_images_lda_is_scikit_learns(rng, monkeypatch):
    monkeypatch.setattr(lda, "REACH", 1)
    vectors, labels = draw(rng, [300] * 4, 6)
    vectors = vectors @ (np.eye(6) + 0.3 * rng.normal(size=(6, 6))).astype("f4") + np.float32(0.2)
    ours = fit(vectors, labels, method="lda", C=1e4).scores(Data.of(vectors))
    theirs = (
        LinearDiscriminantAnalysis().fit(vectors[:, 0], labels).decision_function(vectors[:, 0])
    )
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99999


@pytest.mark.parametrize("dimension", [10, 500], ids=["primal", "gram"])
@pytest.mark.parametrize("C", [0.1, 1, 30])
def test_lda_is_its_formula_even_for_unequal_classes(rng, monkeypatch, dimension, C):
    monkeypatch.setattr(lda, "_reaches", lambda found, sizes: 1)
    vectors, labels = draw(rng, [10, 25, 40], dimension)
    points, sizes = vectors[:, 0], np.bincount(labels)
    points -= np.mean([points[labels == c].mean(0) for c in range(3)], axis=0)
    means = np.array([points[labels == c].mean(0) for c in range(3)])
    offsets = (points - means[labels]) * np.sqrt(sizes.mean() / sizes[labels])[:, None]
    weights = np.linalg.solve(offsets.T @ offsets + np.eye(dimension) / (2 * C), means.T).T
    new = draw(rng, [5] * 3, dimension)[0]
    expected = new[:, 0] @ weights.T - lda.REACH * np.vecdot(means, weights) / 2
    found = fit(vectors, labels, method="lda", C=C).scores(Data.of(new)) / sizes.mean()
    np.testing.assert_allclose(found, expected, atol=2e-3 * np.abs(expected).max())


@pytest.mark.parametrize("length", [1e-3, 1, 1e3])
@pytest.mark.parametrize("dimension", [8, 300])
def test_lda_survives_copies_and_any_C(rng, length, dimension):
    vectors, labels = draw(rng, [4] * 3, dimension, gap=20)
    vectors, labels = np.float32(length) * vectors.repeat(30, axis=0), labels.repeat(30)
    chances = fit(vectors, labels, method="lda", C=1e9).scores(Data.of(vectors))
    np.testing.assert_array_equal(chances.argmax(1), labels)


def test_recalibration_puts_the_medians_at_plus_and_minus_one(rng):
    vectors, labels = draw(rng, [30] * 4, 200)
    for label, scores in enumerate(
        fit(vectors, labels, recalibrate=True).scores(Data.of(vectors)).T
    ):
        medians = np.median(scores[labels != label]), np.median(scores[labels == label])
        assert medians == pytest.approx((-1, 1), abs=1e-3)


@pytest.mark.parametrize("method", ["svm", "lda"])
def test_a_rare_class_is_not_given_up(rng, method):
    classifier = fit(*draw(rng, [400, 12], 4, gap=1.2), method=method)
    vectors, labels = draw(rng, [500, 500], 4, gap=1.2)
    assert (classifier.scores(Data.of(vectors)).argmax(1) == labels)[labels == 1].mean() > 0.65


@pytest.mark.parametrize("method", ["svm", "lda"])
def test_probabilities_come_true_as_often_as_they_say(rng, method):
    classifier = fit(*draw(rng, [150] * 4, 20), C="auto", method=method)
    vectors, labels = draw(rng, [2000] * 4, 20)
    chances = classifier.probabilities(Data.of(vectors))
    for low, high in ((0, 0.6), (0.6, 0.9), (0.9, 1)):
        band = (low < chances.max(1)) & (chances.max(1) <= high)
        right = chances.argmax(1)[band] == labels[band]
        assert right.mean() == pytest.approx(chances.max(1)[band].mean(), abs=0.06)


def test_auto_raises_C_for_small_differences(rng):
    vectors, labels = draw(rng, [60] * 3, 6)
    stretched = (
        vectors * np.float32(0.1) + 3 * rng.normal(size=(180, 1, 1)).astype("f4") * np.eye(6)[0]
    )
    assert fit(stretched, labels, C="auto").C >= 10


def test_an_image_and_its_mirror_are_held_out_together(rng):
    vectors, labels = draw(rng, [50] * 4, 400, gap=0)
    held_out = fit(vectors.repeat(2, axis=1), labels, C=10)._head.held_out
    assert (held_out.argmax(1) == labels).mean() < 0.4  # Apart, a twin would give each away.


def test_mirrors_train_and_their_scores_are_averaged(rng):
    vectors, labels = draw(rng, [20] * 3, 30)
    both = np.concatenate([vectors, vectors[..., ::-1]], axis=1)
    classifier = fit(both, labels)
    doubled = fit(both.reshape(-1, 1, 30), labels.repeat(2))
    expected = (doubled.scores(Data.of(both[:, :1])) + doubled.scores(Data.of(both[:, 1:]))) / 2
    np.testing.assert_allclose(classifier.scores(Data.of(both)), expected, atol=1e-4)
    ignoring = fit(both, labels, flips=False)
    np.testing.assert_array_equal(
        ignoring.scores(Data.of(both)), fit(vectors, labels).scores(Data.of(vectors))
    )


@pytest.mark.parametrize("method", ["svm", "lda"])
def test_one_image_per_class_is_enough(rng, method):
    vectors, labels = draw(rng, [1, 1], 8)
    chances = fit(vectors, labels, C="auto", recalibrate=True, method=method).probabilities(
        Data.of(vectors)
    )
    np.testing.assert_array_equal(chances.argmax(1), labels)


@pytest.mark.parametrize("dimension", [8, 200])
def test_lda_bears_a_class_that_one_fold_holds_whole(rng, dimension):
    vectors, labels = draw(rng, [20, 1, 20], dimension, gap=12)
    classifier = fit(vectors, labels, method="lda", C="auto")
    np.testing.assert_array_equal(classifier.scores(Data.of(vectors)).argmax(1), labels)
    np.testing.assert_array_equal(classifier._head.held_out.argmax(1) == labels, labels != 1)


@pytest.mark.parametrize("judge", ["svm", "lda"])
def test_a_fusion_favours_the_part_that_tells_classes_apart(rng, judge):
    (telling, labels), noise = draw(rng, [40] * 3, 30), draw(rng, [40] * 3, 30, gap=0)[0]

    def share(*parts):
        return fitted(Fusion, *parts, labels=labels, judge=judge).share

    assert share(telling, noise) <= 0.15
    assert share(noise, telling) >= 0.85


def test_lda_does_not_shun_small_classes_when_vectors_are_long(rng, monkeypatch):
    train, (vectors, labels) = (
        draw(rng, sizes, 2000, 9) for sizes in ([100, 100, 5, 5], [200] * 4)
    )

    def accuracy():
        return (fit(*train, method="lda", C=10).scores(Data.of(vectors)).argmax(1) == labels).mean()

    ours = accuracy()
    monkeypatch.setattr(lda, "_reaches", lambda found, sizes: 1)
    assert ours > accuracy() + 0.2


@pytest.mark.parametrize("method", ["svm", "lda"])
def test_a_class_of_two_leaves_the_others_confident(rng, method):
    def confident(sizes):
        vectors, labels = draw(rng, sizes, 300, gap=12)
        vectors[labels == 3] = draw(rng, [2], 300, gap=0)[0][: sum(sizes[3:])]
        chances = fit(vectors, labels, method=method).probabilities(Data.of(new))
        return (chances.max(axis=1) > 0.9).mean()

    new = draw(rng, [50] * 3, 300, gap=12)[0]
    assert confident([20, 20, 20, 2]) > confident([20, 20, 20]) - 0.1 > 0.8


def test_sure_answers_are_right_and_strangers_are_unknown(rng):
    classifier = fit(*draw(rng, [100] * 4, 20, gap=4), method="lda")
    vectors, labels = draw(rng, [1000] * 4, 20, gap=4)
    chances, status, _ = classifier.answers(Data.of(vectors))
    assert (status == SURE).mean() > 0.5
    assert (chances.argmax(1) == labels)[status == SURE].mean() >= 0.98
    assert (status == UNKNOWN).mean() < 0.05
    assert (
        classifier.answers(Data.of(vectors + np.eye(20, dtype="f4")[9] * 3))[1] == UNKNOWN
    ).all()


def test_with_few_labels_nothing_is_sure(rng):
    vectors, labels = draw(rng, [5] * 3, 20, gap=30)
    assert SURE not in fit(vectors, labels).answers(Data.of(vectors)).status


@pytest.mark.parametrize("are_clusters", [True, False])
def test_unlabelled_images_are_learned_from_only_where_that_helps(rng, are_clusters):
    vectors, labels = draw(rng, [103] * 6, 60, gap=4.5)
    few = np.arange(len(labels)) % 103 < 3
    others = vectors[~few] if are_clusters else draw(rng, [600], 60, gap=0)[0]
    taught = Labels(labels[few], np.arange(18) % 3, unlabelled=lambda: [Data.of(others)])
    (step := make(Classifier, method="lda")).fit(taught, Data.of(vectors[few]))
    alone = fit(vectors[few], labels[few], method="lda")
    gain = np.subtract(
        *((own.scores(Data.of(vectors)).argmax(1) == labels).mean() for own in (step, alone))
    )
    assert gain > (0.03 if are_clusters else -0.01)


def test_the_first_look_answers_only_where_the_second_would_agree(rng):
    def looks(size):
        (first, labels), (second, _) = (draw(rng, [size] * 4, 30, gap) for gap in (4, 5))
        return np.concatenate([first, second], axis=2), labels

    about = {"parts": [[30, False], [30, True]]}
    (vectors, labels), (new, truth) = looks(100), looks(1000)
    step = fitted(Classifier, vectors, labels=labels, about=about, method="lda")
    needs_more, chances = step.needs_more(Data.of(new)), step.probabilities(Data.of(new))
    assert 0.05 < needs_more.mean() < 0.5
    whole = (step.scores(Data.of(new)).argmax(1) == truth).mean()
    assert (chances.argmax(1) == truth).mean() > whole - 0.005
    new[~needs_more, :, 30:] = 0
    np.testing.assert_array_equal(step.probabilities(Data.of(new)), chances)


def test_more_labels_are_found_to_help_only_where_they_do(rng):
    def gain(size, dimension):
        vectors, labels = draw(rng, [size] * 4, dimension, gap=4)
        taught = Labels(labels, np.arange(len(labels)) % 5, is_final=True)
        (step := make(Classifier, method="lda")).fit(taught, Data.of(vectors))
        return step._head.gain

    assert abs(gain(300, 5)) < 0.01 < 0.05 < gain(30, 500)


def test_metrics_are_scikit_learns(rng):
    runs = rng.integers(4, size=(3, 2, 50))
    found = summarise([confusion(*run, 4) for run in runs], 2000)
    for key, score in (
        ("accuracy", accuracy_score),
        ("mean_class_accuracy", balanced_accuracy_score),
    ):
        expected = [score(*run) for run in runs]
        assert found[key] == pytest.approx(np.mean(expected), abs=1e-6)
        assert found[f"{key}_std"] == pytest.approx(np.std(expected, ddof=1), abs=1e-6)
    assert found["dpd"] == pytest.approx(4 * found["accuracy"])
