"""The examples of the README and the docs.

A page's `sh` and `python` blocks run in order, in one folder. `yaml` blocks are checked on top of
the recipe that their first line names. `shell` blocks need what a test cannot have, or install.
"""

import re
import shutil

import pytest

from patchpool.project.params import check_params
from patchpool.project.recipes import editor, load_recipe
from support.projects import ROOT, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, *languages):
    found = re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page.read_text())
    return [(language, text) for language, text in found if language in languages]


def pages_with(*languages):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if blocks(p, *languages)], ids=lambda p: p.name
    )


@pages_with("sh", "python")
def test_examples_run(page, photos, tmp_path, best):
    shutil.copytree(photos / "train", tmp_path / "photos")
    shutil.copytree(photos / "test/grid_high", tmp_path / "new")
    shutil.copy(tmp_path / "new/synthetic_020.png", tmp_path / "new/gull.jpg")
    script = [
        text if language == "sh" else f"python - <<'PYTHON'\n{text}PYTHON\n"
        for language, text in blocks(page, "sh", "python")
    ]
    run(tmp_path, "bash", "-euo", "pipefail", "-c", "".join(script), **best.converted)


@pages_with("yaml")
def test_parameters_are_valid(page):
    for _, text in blocks(page, "yaml"):
        params = load_recipe(re.match(r"# With the recipe ([\w-]+)", text)[1])
        for section, entries in editor().load(text).items():
            params.setdefault(section, {}).update(entries)
        assert check_params(params)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
