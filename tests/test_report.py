import csv
import re

import numpy as np
import pytest
from PIL import Image

from patchpool.kernels.trees import pyramid
from patchpool.report.drawing import commonest, cut_lines, spread
from patchpool.report.uncertainty import accuracy_interval, difference_interval
from support.projects import QUICK, Repo

NAMES = {
    "grid_high": "<script>alert(1)</script>",
    "rings_high": "$x_1$",
    "rings_low": "a & b, with_a_name_that_is_far_too_long_to_fit_on_the_screen_of_any_phone",
}


def address(repo):
    return (repo.root / "results/report.html").as_uri()


@pytest.fixture(scope="module")
def named(small, tmp_path_factory):
    """Odd names, three drawn splits, a skipped file, and two classifiers that make mistakes."""
    repo = small.copy(tmp_path_factory.mktemp("named") / "project")
    images = repo.root / "data/images"
    (images / "train/grid_high/empty.png").touch()
    rows = [(file.relative_to(images), NAMES[file.parent.name]) for file in images.rglob("*.png")]
    with (images / "labels.csv").open("w") as table:
        csv.writer(table).writerows([("path", "label"), *rows])
    repo.set("dataset", {"path": "data/images", "labels": "labels.csv", "skip_broken": True})
    repo.set("split", {"train_per_class": 5, "repeats": 3})
    repo.repro()
    return repo


def test_it_opens_with_the_winner_and_whether_that_is_chance(named, tab):
    page = tab(address(named))
    winner = max(["regions", "spm"], key=lambda name: named.metrics(name)["accuracy"])
    opening = page.locator("#verdict p").first.inner_text()
    assert f'"{winner}" is the most accurate' in opening
    assert f"right on {named.metrics(winner)['accuracy']:.1%}" in opening
    assert "chance" in opening
    assert "Next:" in page.inner_text("#verdict")
    assert "DPD" not in page.inner_text("#results")
    assert page.locator("#results tr", has=page.locator(".badge")).inner_text().startswith(winner)
    for term in ("A split", "Precision:", "Recall:", "A word is", "are cuts"):
        assert term in page.inner_text("body")


def test_names_stay_text_and_fit_a_phone(named, tab):
    page = tab(address(named), width=390)
    for place in ("#matrix .row", "#classes th", ".key"):
        assert set(NAMES.values()) <= set(page.locator(place).all_inner_texts())
    page.evaluate("classifiers.forEach((c) => c.cells[0][2] = 12345), update()")
    cut = """[...document.querySelectorAll("html, table, td, .cell")]
        .filter((e) => e.scrollWidth > e.clientWidth + 1
            || (e.tagName === "TD" && e.getBoundingClientRect().right > 390))
        .map((e) => e.outerHTML.slice(0, 80))"""
    assert page.evaluate(cut) == []
    assert "empty.png" in page.inner_text("#skipped")


def test_counts_are_photos(named, tab):
    page, tested = tab(address(named)), named.table("results/spm/predictions.csv")
    photos = len({row["path"] for row in tested})
    assert sum(map(int, page.locator("#matrix .cell").all_inner_texts())) == photos < len(tested)
    assert sum(map(int, page.locator("#classes td:nth-child(2)").all_inner_texts())) == photos


def test_pairs_and_cells_show_photos_that_enlarge_with_their_paths(named, tab):
    page = tab(address(named))
    for row in page.locator("#pairs tr").all():
        row.click()
        count = row.locator("td").first.inner_text()
        assert page.inner_text("#chosen p").startswith(f"{count} photo")
        assert page.locator("#chosen .path").count() == int(count)
    (cell := page.locator("#matrix button").first).click()
    assert all(
        name in page.inner_text("#chosen p")
        for name in NAMES.values()
        if name in cell.get_attribute("title")
    )
    path, small = page.inner_text("#chosen .path"), page.locator("#chosen img").first
    assert (named.root / page.inner_text("header > p code") / path).exists()
    small.click()
    assert (
        page.locator("#viewer img").bounding_box()["height"]
        > 3 * small.bounding_box()["height"]
        > 3 * 140
    )
    assert page.inner_text("#viewer .path") == path


def test_menus_and_numbers_agree_after_back(named, tab):
    page = tab(address(named))

    def shown():
        return page.input_value("#classifier"), page.inner_text("#matrix"), page.inner_text("#cell")

    states = []
    for name in ("spm", "regions"):
        page.locator("#matrix .cell").first.hover()
        page.mouse.move(0, 0)
        page.select_option("#classifier", name)
        assert "photos labelled" not in page.inner_text("#cell")
        states.append(shown())
    for name in ("spm", "regions"):
        page.select_option("#classifier", name)
        page.goto("data:text/html,elsewhere")
        page.go_back()
        page.wait_for_timeout(100)
        assert shown() in states


def test_a_class_has_one_colour_in_every_figure(rng):
    points = np.dstack([rng.random((2, 50, 2)), rng.integers([[0], [2]], [[4], [9]], (2, 50))])
    coloured = commonest(points)
    for own in points:
        counts = [(own[:, 2] == label).sum() for label in coloured]
        assert list(map(len, spread(own, coloured))) == [*counts, 50 - sum(counts)]


def test_the_networks_pictures_have_titles_and_a_key(best, tab):
    figures = tab(address(best)).locator("details", has_text="activations.close").first
    assert set(figures.locator("figcaption").all_inner_texts()) == {
        "Where it looks",
        "Its attention",
    }
    assert "yellow box" in figures.inner_text()
    assert figures.locator(".heat").is_visible()


def test_one_classifier_and_unlabelled_photos(started, tab):
    page = tab(address(started))
    assert page.inner_text("#verdict p").startswith('The classifier "spm" is right on')
    assert not page.is_visible("#baseline")
    assert page.locator("#check img").count() == 5


def test_many_classes_without_a_mistake(tab, tmp_path, rng):
    for number in range(22):
        (folder := tmp_path / f"photos/class {number}").mkdir(parents=True)
        pattern = rng.integers(200, size=(8, 8)).repeat(6, 0).repeat(6, 1)
        for copy in range(3):
            Image.fromarray(np.uint8(pattern + rng.integers(9, size=(48, 48)))).save(
                folder / f"{copy}.png"
            )
    options = "--set", "split.copies=exact", "--set", "split.train_per_class=2"
    (repo := Repo.create(tmp_path / "project", tmp_path / "photos", *QUICK, *options)).repro()
    page = tab(address(repo), width=390)
    assert (page.is_visible("#flawless"), page.is_visible("#mixed")) == (True, False)
    assert page.locator("#matrix").bounding_box()["width"] <= 390
    page.uncheck("#overview")
    assert page.locator("#matrix .row:visible").count() == 22


def test_a_removed_classifier_leaves_the_report(repo):
    repo.edit(lambda params: params["classifiers"].pop("regions"))
    assert repo.repro() == {"report"}
    page = (repo.root / "results/report.html").read_text()
    assert set(re.findall(r"<option[^>]*>(spm|regions)<", page)) == {"spm"}
    assert repo.repro() == set()


def test_the_interval_is_wilsons():
    from scipy.stats import binomtest

    for hits in (0, 37, 50):
        found = accuracy_interval(np.arange(50)[None] < hits, np.ones((1, 50), bool), np.arange(50))
        assert found[1:] == pytest.approx(
            binomtest(hits, 50).proportion_ci(method="wilson"), abs=1e-4
        )


def test_repeats_and_groups_are_no_new_evidence(rng):
    right, tested = rng.random((1, 40)) < 0.7, np.ones((1, 40), bool)
    once = accuracy_interval(right, tested, np.arange(40))
    assert accuracy_interval(
        right.repeat(5, 0), tested.repeat(5, 0), np.arange(40)
    ) == pytest.approx(once)
    assert accuracy_interval(
        right.repeat(5, 1), tested.repeat(5, 1), np.arange(40).repeat(5)
    ) == pytest.approx(once)


def test_equal_classifiers_are_within_noise_and_a_better_one_is_not(rng):
    def is_significant(gain):
        one, two = rng.random((2, 1, 400)) < np.reshape([0.7 + gain, 0.7], (2, 1, 1))
        interval = difference_interval(one, two, np.ones((1, 400), bool), np.arange(400))
        return not interval.low <= 0 <= interval.high

    assert np.mean([is_significant(0) for _ in range(500)]) < 0.06
    assert np.mean([is_significant(0.15) for _ in range(100)]) > 0.95


def test_cuts_are_drawn_within_their_regions():
    expected = [(0, [0, -0.5, 0, 0.5]), (1, [0, 0, -0.5, 0]), (1, [0.5, 0, 0, 0])]
    assert cut_lines(pyramid(2)) == expected
    assert cut_lines(np.zeros((3, 3))) == []
