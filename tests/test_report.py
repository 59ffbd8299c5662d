import re
import shutil

import numpy as np
import pytest

from patchpool.kernels.trees import pyramid
from patchpool.report.drawing import cut_lines
from patchpool.report.uncertainty import accuracy_interval, difference_interval

NAMES = {"grid_high": "<script>alert(1)</script>", "rings_high": "$x_1$", "rings_low": "a & b"}


def test_the_page_works_offline_and_shows_names_as_typed(need, repo):
    need("chromium")
    from playwright.sync_api import sync_playwright

    images = repo.root / "data/images"
    files = [file.relative_to(images) for file in images.rglob("*.png")]
    rows = "".join(f"{file},{NAMES[file.parent.name]},{file.parts[0]}\n" for file in files)
    (images / "labels.csv").write_text(f"path,label,split\n{rows}")
    repo.set("dataset.labels", "labels.csv")
    repo.repro()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, events = browser.new_page(viewport={"width": 390, "height": 800}), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or events.append(r.url))
        page.goto((repo.root / "results/report.html").as_uri())

        for place in ("#matrix .row", "#classes th", ".key"):
            assert set(NAMES.values()) <= set(page.locator(place).all_inner_texts())
        for baseline in ("regions", "spm"):
            page.select_option("#baseline", baseline)
            row = page.locator("#results tr", has=page.locator(":text('is the baseline'):visible"))
            assert row.locator("th").inner_text() == baseline
            page.select_option("#classifier", baseline)
            page.click("[data-classifier]:visible summary")
            assert f"pooled.{baseline}" in page.inner_text("[data-classifier]:visible dl")
            assert sum(map(int, page.locator("#matrix .cell").all_inner_texts())) == 30
        page.select_option("#order", "by name")
        assert page.locator("#classes th").all_inner_texts() == sorted(NAMES.values())
        page.locator("#matrix .cell").first.hover()
        assert re.fullmatch(r"\d+ of 10 \$x_1\$ were .*", page.inner_text("#cell"))
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert events == []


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
