"""dvc.yaml, the import graph and the table of sections say the same."""

import ast
import re
from dataclasses import fields

import pytest
from ruamel.yaml import YAML

from patchpool.project.params import check_params, read_params
from patchpool.project.recipes import RECIPES, load_recipe
from patchpool.project.wiring import SECTIONS, report_entries
from support.imports import ROOT, code_of, imported

STAGES = {
    name: stage.get("do", stage)
    for name, stage in YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"].items()
}
SOURCES = sorted((ROOT / "pipeline").rglob("*.py"))


@pytest.mark.parametrize("name", sorted(STAGES.keys() - {"photos"}))
def test_a_stage_depends_on_exactly_the_code_that_it_imports(name):
    """`python tests/support/imports.py` brings dvc.yaml up to date."""
    script = f"stages/{name}.py"
    assert STAGES[name]["cmd"].endswith(f" {script}")
    assert [dep for dep in STAGES[name]["deps"] if dep.endswith(".py")] == [
        script,
        *code_of(script),
    ]


def test_packages_hold_no_code_that_stages_would_miss():
    for package in ROOT.glob("pipeline/patchpool/*/__init__.py"):
        assert [type(node) for node in ast.parse(package.read_text()).body] == [ast.Expr]


def test_dvc_tracks_what_each_stage_reads_and_writes():
    params = YAML(typ="safe").load(ROOT / "params.yaml")
    entries = [e for name in ("zhang2017-cub", "best") for e in check_params(load_recipe(name))]
    entries += read_params(ROOT) + report_entries(read_params(ROOT))
    entries += check_params({**params, "downloads": {"cub": {"benchmark": "cub"}}})
    assert {entry.section for entry in entries} == set(STAGES)
    for entry in entries:
        values = {f"item.{role}": name.partition("/")[2] for role, name in entry.inputs.items()}
        values |= {
            "key": entry.key,
        }

        def stores(paths, values=values):
            filled = (re.sub(r"\$\{(.*?)}", lambda m: values[m[1]], path) for path in paths)
            return {path[5:].removesuffix(".zarr") for path in filled if path.startswith("data/")}

        reads = {"findings" if n.startswith("findings/") else n for n in entry.inputs.values()}
        reads |= {"photos": {"sample", "downloads"}, "dataset": {"dataset/photos.stamp"}}.get(
            entry.section, set()
        )
        assert stores(STAGES[entry.section]["deps"]) == reads
        assert entry.section in ("photos", "report") or entry.name in stores(
            STAGES[entry.section]["outs"]
        )


def test_no_command_holds_text_of_the_users():
    assert not [name for name, stage in STAGES.items() if "$" in stage["cmd"]]


@pytest.mark.parametrize(
    ("library", "owners"),
    [("zarr", {"store.py"}), ("threading|concurrent|distributed", {"parallel.py"})],
)
def test_plumbing_has_one_owner(library, owners):
    pattern = re.compile(rf"^\s*(from|import) ({library})\b", re.MULTILINE)
    assert {file.name for file in SOURCES if pattern.search(file.read_text())} == owners


def test_algorithms_know_nothing_of_stores_or_projects():
    for folder in ("descriptors", "dictionary", "encoding", "reduction"):
        for file in ROOT.glob(f"pipeline/patchpool/{folder}/*.py"):
            assert not [
                path
                for path in imported(file)
                if re.search("store|project", path.parent.name + path.name)
            ]


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_is_valid(name):
    assert "classifiers" in {entry.section for entry in check_params(load_recipe(name))}


def test_every_key_is_documented():
    page = (ROOT / "docs/parameters.md").read_text()
    for name, section in SECTIONS.items():
        own = page.partition(f"## `{name}`")[2].partition("\n## ")[0]
        assert [f.name for f in fields(section.settings) if f"`{f.name}`" not in own] == [], name
