import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer
from sklearn.utils.estimator_checks import parametrize_with_checks

import patchpool
from patchpool import (
    Activations,
    DenseSift,
    Fused,
    ImageClassifier,
    LinearDiscriminant,
    LinearSvm,
    PatchpoolError,
    Reduction,
    RegionPooling,
    SoftCodes,
    Summary,
    VladFv,
)
from patchpool.datasets.synthetic import generate


@pytest.fixture(scope="module")
def data(pictures):
    return [picture.image for picture in pictures], [picture.label for picture in pictures]


def regions():
    return make_pipeline(
        DenseSift(step=4), SoftCodes(words=128), RegionPooling(windows=["4(2)x4(2)"])
    )


@pytest.mark.parametrize("kind", [LinearSvm, LinearDiscriminant])
def test_a_pipeline_cross_validates(data, kind):
    assert cross_val_score(make_pipeline(regions(), kind()), *data, cv=2).mean() > 0.7


def test_a_grid_search_reaches_every_step(data):
    steps = DenseSift(flip=True), VladFv(words=8, pca=16), Reduction(blocks=(8, 16)), LinearSvm()
    grid = {
        "reduction__sketch": [90],
        "reduction__select": np.array([1, 80]),
        "densesift__step": [6],
    }
    search = GridSearchCV(make_pipeline(*steps), grid, cv=2, error_score="raise").fit(*data)
    assert search.best_estimator_[:-1].transform(data[0][:3]).shape == (
        3,
        2,
        search.best_params_["reduction__select"],
    )
    assert len(set(search.cv_results_["mean_test_score"])) == 2


def test_fused_vectors_feed_any_classifier(data, tiny_weights):
    deep = make_pipeline(Activations(backbone="test_resnet", weights=tiny_weights), Summary())
    fitted = clone(
        make_pipeline(Fused(first=deep, second=regions()), LogisticRegression(C=100))
    ).fit(*data)
    assert fitted[0].fusion_.share > 0.5  # The network's weights are random.
    assert fitted.score(*data) > 0.9


def test_a_recipe_fits_paths_and_predicts_images_and_arrays(photos, data, tmp_path):
    paths = sorted(photos.glob("train/*/*"))
    numbers = {"grid_high": 5, "rings_high": 10, "rings_low": 7}
    classifier = clone(ImageClassifier("regions", params={"dictionaries.words.words": 64}))
    classifier.fit(np.array(paths), [numbers[path.parent.name] for path in paths])
    assert classifier.score(data[0], [numbers[label] for label in data[1]]) > 0.8
    chances = classifier.predict_proba(data[0])
    np.testing.assert_array_equal(classifier.predict_proba(np.array(data[0])), chances)
    classifier.model_.save(tmp_path / "model")
    np.testing.assert_array_equal(
        patchpool.load(tmp_path / "model").predict_proba(data[0]), chances
    )


def test_mistakes_are_named(data):
    with pytest.raises(PatchpoolError, match="step: 0 should be greater"):
        DenseSift(step=0).transform(data[0])
    with pytest.raises(PatchpoolError, match="Pass a list"):
        DenseSift().transform("photo.jpg")
    with pytest.raises(PatchpoolError, match="two classes"):
        LinearSvm().fit(np.eye(3), [1, 1, 1])
    with pytest.raises(NotFittedError):
        VladFv().transform([])


@pytest.mark.parametrize(
    ("recipe", "params"),
    [
        ("regions", {"sift.dense.step": 4, "dictionaries.words.words": 256}),
        (
            "vlad-fv",
            {
                "activations.conv.backbone": "resnet18.a1_in1k",
                "activations.conv.layer": "layer2",
                "dictionaries.words.words": 32,
            },
        ),
    ],
)
def test_explanations_fall_on_the_telling_marks(recipe, params):
    def shapes(**settings):  # One class for each shape.
        return [p for p in generate(**settings) if p.label.endswith("high")]

    train = shapes(per_class=40)
    classifier = ImageClassifier(recipe, "vlad" if recipe == "vlad-fv" else None, params)
    model = classifier.fit([p.image for p in train], [p.label for p in train]).model_
    hits = []
    for picture in shapes(per_class=4, seed=1):
        evidence = patchpool.explain(model, picture.image).evidence
        row, column = (np.array(np.unravel_index(evidence.argmax(), evidence.shape)) + 0.5) / len(
            evidence
        )
        hits.append(np.hypot(column - picture.mark[0], row - picture.mark[1]) < 0.13)
    assert np.mean(hits) >= 0.5  # That circle covers 5% of the image.


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b", np.nan, "a"], "Label 2 is nan"),
        (["a", None, "b", "a"], "Label 1 is None"),
        (["a", "b", "b", " "], "Label 3 is ' '"),
        (np.array([0, 1, np.nan, 1]), "Label 2 is nan"),
        ([0.5, 1.5, 0.25, 1], "continuous"),
        (["1", 1, 2, 2], "mix text and numbers"),
    ],
)
def test_what_is_no_class_is_refused(data, labels, message):
    for estimator, X in ((LinearSvm(), np.eye(4)), (ImageClassifier("spm"), data[0][:4])):
        with pytest.raises(PatchpoolError, match=message):
            estimator.fit(X, labels)


def test_a_model_keeps_the_scale_of_its_deep_images(data, tmp_path):
    frames = [np.asarray(image.convert("L"), np.uint16) * 16 for image in data[0]]
    classifier = ImageClassifier("spm", params={"dictionaries.words.words": 16})
    classifier.fit(frames, data[1]).model_.save(tmp_path / "model")
    dark = frames[0] // 20
    seen = patchpool.explain(patchpool.load(tmp_path / "model"), dark, cells=2).image
    np.testing.assert_allclose(seen, dark * (255 / 4095), atol=0.51)

    colours = DenseSift(measure="colours")
    [[expected]] = colours.transform([seen])[0]
    for found in (colours.transform([dark, frames[1]]), colours.fit(frames).transform([dark])):
        np.testing.assert_array_equal(found[0][0][0].values, expected.values)


@parametrize_with_checks(
    [
        LinearSvm(),
        LinearDiscriminant(),
        Reduction(select=1),
        Fused(first=Normalizer(), second=Reduction(select=1)),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_fused_is_not_fooled_by_a_part_that_has_seen_the_labels(rng):
    labels, noise = np.arange(100) % 2, rng.normal(size=(100, 3000))
    noise[:, 0] += 1.5 * labels
    weak = FunctionTransformer(lambda X: X[:, :1] / 3)
    flattered = make_pipeline(FunctionTransformer(lambda X: X[:, 1:]), Reduction(select=100))
    assert Fused(first=weak, second=flattered).fit(noise, labels).fusion_.share <= 0.5


def test_fused_keeps_groups_together(rng):
    groups = np.arange(200) // 5
    labels = groups % 2
    own = rng.normal(size=(40, 200))[groups] / 14 + rng.normal(size=(200, 200)) / 100
    X = np.column_stack([(rng.normal(size=200) + 1.5 * labels) / 3, own])
    parts = {
        "first": FunctionTransformer(lambda X: X[:, :1]),
        "second": FunctionTransformer(lambda X: X[:, 1:]),
    }
    assert Fused(**parts).fit(X, labels).fusion_.share > 0.5
    assert Fused(**parts).fit(X, labels, groups=groups).fusion_.share < 0.5


@pytest.mark.parametrize("kind", [DenseSift, SoftCodes, RegionPooling, VladFv, Summary, LinearSvm])
def test_docstrings_explain_every_parameter(kind):
    assert all(f"\n{name} : default=" in kind.__doc__ for name in kind().get_params())
    assert "See above" not in kind.__doc__
