"""`patchpool review`, in a real browser."""

import http.client
import json
import os
import re
import signal
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from support.projects import QUICK, Repo, run, start, truth

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)


@contextmanager
def serving(repo):
    """The page's address. The server is killed at the end, without warning."""
    with start(repo.root, "patchpool", "review", "--no-browser") as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            os.killpg(server.pid, signal.SIGKILL)
        assert "Traceback" not in server.stdout.read()


def tiles(page, text=""):
    return page.locator("#photos .tile").filter(
        has=page.locator(f"img[alt*='{text}']" if text else "img")
    )


def label_as(page, label):
    page.fill("#label", label)
    with page.expect_response("**/decide*"):
        page.press("#label", "Enter")
    expect(page.locator("#label")).to_be_disabled()


def update(page):
    page.click("#run")
    expect(page.locator("#notice")).to_have_text("The results are up to date.")


def said(repo):
    return [(row["path"], row["label"]) for row in repo.table("reviewed.csv")]


def test_from_no_labels_to_sorted_photos(started, tab, tmp_path):
    photos = started.root / "data/images/unlabelled"
    run(tmp_path, "patchpool", "init", "new", "--unlabelled", photos, *QUICK)
    names = {"grid_high": "<img src=x onerror=alert(1)>", "rings_high": "high", "rings_low": "low"}
    with serving(repo := Repo(tmp_path / "new")) as address:
        update(page := tab(address))
        expect(page.locator("#summary")).to_contain_text("no labels")
        for kind, name in names.items():
            for at in range(8):
                tiles(page, kind).nth(at).click()
            label_as(page, name)
        expect(page.locator("#fresh")).to_contain_text("24 decisions")
        update(page)
        expect(tiles(page)).to_have_count(54)
        expect(page.locator("#photos")).to_contain_text(names["grid_high"])

        page.click("#all")
        tiles(page).last.click()
        page.click("#accept")
        expect(page.locator("#notice")).to_have_text("Saved 53 photos.")
        page.click("#sort")
        expect(page.locator("#notice")).to_contain_text("Copied 78 photos")
        assert page.locator("#curve circle").count() >= 1
    assert [row["by"] for row in repo.table("sorted/photos.csv")].count("person") == 77


def test_the_keyboard_alone_is_enough(loop, tab):
    with serving(loop) as address:
        expect(tiles(page := tab(address))).to_have_count(60)
        paths = [image.get_attribute("alt") for image in page.locator("#photos img").all()]
        for key in ("ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight", "l"):
            page.keyboard.press(key)
        page.keyboard.type("S_LO")
        for keys, notice in (
            (["Enter"], "Saved 3"),
            (["ArrowRight", "x"], "Saved 1"),
            (["u"], "Took back 1"),
        ):
            for key in keys:
                page.keyboard.press(key)
            expect(page.locator("#notice")).to_contain_text(notice)
        assert said(loop) == [
            *((p, "rings_low") for p in paths[:3]),
            (paths[3], "(leave out)"),
            (paths[3], ""),
        ]

        page.keyboard.press("e")
        expect(page.locator("#viewer .path")).to_have_text(paths[3])
        expect(page.locator("#viewer .gallery img").nth(3)).to_be_visible()
        for key in ("Escape", "m"):
            page.keyboard.press(key)
        expect(tiles(page)).to_have_count(78)
        page.keyboard.press("s")
        expect(tiles(page).first.locator("img")).to_have_attribute("alt", paths[3])


def test_shift_click_filters_and_suspects_at_phone_width(loop, tab):
    with serving(loop) as address:
        expect(tiles(page := tab(address, width=390))).to_have_count(60)
        tiles(page).nth(1).click()
        tiles(page).nth(4).click(modifiers=["Shift"])
        label_as(page, "A new class with a very long name that goes on and on and on")
        page.click("[data-view=labelled]")
        expect(tiles(page)).to_have_count(16)
        page.fill("#filter", "grid")
        page.click("#filter-choices li >> nth=0")
        expect(tiles(page)).to_have_count(4)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_two_tabs_a_pull_and_a_kill_lose_nothing(loop, tab):
    with serving(loop) as address:
        one, two = tab(address), tab(address)
        path = tiles(one).first.locator("img").get_attribute("alt")
        for page in (one, two):
            tiles(page, path).click()
        label_as(one, "mine")
        one.close()
        pulled = (
            "unlabelled/grid_high-029.png" if "029" not in path else "unlabelled/grid_high-028.png"
        )
        with (loop.root / "reviewed.csv").open("a") as file:
            file.write(f"{pulled},theirs\n")
        label_as(two, "yours")
        expect(two.locator("#notice")).to_contain_text("Both are kept")
        two.click("[data-view=disputed]")
        expect(two.locator("#photos")).to_contain_text("mine or yours")
    assert said(loop) == [(path, "mine"), (pulled, "theirs"), (path, "yours")]
    tiles(two).first.click()
    two.click("#leave")
    expect(two.locator("#notice")).to_contain_text("nothing more is saved")


def test_a_failed_run_shows_its_cause(loop, tab):
    with serving(loop) as address:
        expect(tiles(page := tab(address))).to_have_count(60)
        loop.set("classifiers.spm.C", "atuo")
        page.click("#run")
        expect(page.locator("#failure")).to_contain_text("Did you mean 'auto'")
        expect(tiles(page)).to_have_count(60)


def test_refusals(loop):
    def ask(path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", url.port)
        connection.request("POST" if body else "GET", path, body, headers)
        return (response := connection.getresponse()).status, response.read()

    with serving(loop) as address:
        url = urlsplit(address)
        token = f"?{url.query}"
        [photo, *_] = json.loads(ask(f"/photos{token}&view=next")[1])["photos"]
        choice = json.dumps({"choices": [[photo["id"], truth(photo["path"]), []]]})
        picture = f"/pictures/{photo['id']}"
        for path, body in (("/", None), (picture, None), ("/decide", choice), ("/run", "{}")):
            assert ask(path, body)[0] == ask(f"{path}?token=%C3%A9", body)[0] == 403
            assert ask(path + token, body, Host=f"other.example:{url.port}")[0] == 403
            for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
                assert ask(path + token, body, Origin=origin)[0] == 403
        for path in ("/pictures/params.yaml", "/pictures/..%2Fparams.yaml", "/params.yaml"):
            assert ask(path + token)[0] in (400, 404)
        for body in (
            "[",
            choice.replace(photo["id"], "other"),
            choice.replace(truth(photo["path"]), "a\\nb"),
        ):
            assert ask(f"/decide{token}", body)[0] == 400
        assert said(loop) == []
        assert ask(picture + token)[1].startswith(b"\xff\xd8")
        (loop.root / "data/images" / photo["path"]).write_text("no longer that photo")
        assert ask(picture + token)[0] == 400
