"""What holds for every step, and for the code as a whole."""

import ast
import re
from dataclasses import fields

import numpy as np
import pytest
from patchpool.stages.classifiers import Classifier
from patchpool.stages.reductions import Reducer
from threadpoolctl import threadpool_limits

from patchpool import Project
from patchpool.engine import graph as graphs
from patchpool.engine.data import Data, Labels
from patchpool.engine.sections import Sections
from patchpool.engine.stores import Stored
from patchpool.project.params import check_params, read_params
from patchpool.project.pipeline import write_pipeline
from patchpool.project.recipes import RECIPES, load_recipe
from patchpool.storage.splits import Splits
from support import golden
from support.projects import ROOT
from support.steps import make

SECTIONS = Sections()
IN_GRAPHS = [name for name, kind in SECTIONS.items() if kind.learns() or kind.gives_data()]
SOURCES = sorted([*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("stages/*.py")])


@pytest.fixture(scope="module")
def both(everything):
    """A graph that was fitted in memory, and the same as `dvc repro` stored it."""
    entries = {entry.name: entry for entry in read_params(everything.root)}
    project, graph, lineage = Project(everything.root), {}, {}
    for name in (name for name in entries if name.startswith("classifiers/")):
        graph |= graphs.gather(
            name, lambda n: graphs.Node(entries[n].build(everything.root), entries[n].inputs)
        )
        lineage |= project.store(name).lineage
    stored = Stored(everything.root, SECTIONS, lineage, split=0)
    images, train = stored.value(graphs.IMAGES), Splits(project.store("split/split")).train(0)
    with threadpool_limits(1, "blas"):  # As in a stage, so that sums round alike.
        graphs.fit(graph, {graphs.IMAGES: images[train.images]}, Labels(train.labels, train.folds))
    return graph, stored, images


@pytest.mark.parametrize("section", IN_GRAPHS)
def test_memory_and_stores_learn_and_give_the_same(both, section):
    graph, stored, images = both
    nodes = {name: node for name, node in graph.items() if node.step.section == section}
    assert nodes, "Give the step an entry in support.projects.EVERYTHING."
    for name, (step, _) in nodes.items():
        expected = stored.node(name).step.arrays()
        assert step.arrays().keys() == expected.keys()
        for key, values in step.arrays().items():
            np.testing.assert_array_equal(values, expected[key], f"{name}: {key}")
        if step.gives_data():
            found = graphs.run(graph, {graphs.IMAGES: images}, name)
            np.testing.assert_equal(
                *(list(map(plain, data)) for data in (found, stored.value(name)))
            )


def plain(views):
    return views if isinstance(views, np.ndarray) else [list(map(list, view)) for view in views]


def test_memory_and_stores_predict_the_same(both, everything):
    graph, _, images = both
    project = Project(everything.root)
    test = Splits(project.store("split/split")).test(0)
    for name in (name for name in graph if name.startswith("classifiers/")):
        vectors = graphs.run(graph, {graphs.IMAGES: images[test.images]}, graph[name].sources[0])
        chances = graph[name].step.probabilities(vectors).astype(np.float32)
        findings = golden.open_store(everything.root, f"findings/{name}")
        np.testing.assert_array_equal(
            chances.argmax(1), findings.read("predicted")[0, test.samples]
        )
        np.testing.assert_array_equal(chances.max(1), findings.read("confidence")[0, test.samples])


@pytest.mark.parametrize("section", [name for name in IN_GRAPHS if SECTIONS[name].learns()])
def test_a_step_says_truly_whether_it_uses_labels(both, section, rng):
    graph, stored, _ = both
    for node in (node for node in graph.values() if node.step.section == section):
        inputs, learned = list(map(stored.value, node.sources)), []
        for _ in range(2):
            step = type(node.step)(node.step.settings)
            step.fit(Labels(rng.integers(3, size=90), np.arange(90) % 5), *inputs)
            learned.append(b"".join(array.tobytes() for array in step.arrays().values()))
        assert (learned[0] != learned[1]) == step.uses_labels or not step.is_refitted


@pytest.mark.parametrize("section", [name for name in SECTIONS if name not in golden.WITHOUT])
def test_a_result_changes_only_with_its_revision(section, tmp_path, monkeypatch):
    """After a change that you mean, raise the step's revision and run `tests/support/golden.py`."""
    assert golden.revisions()[section] == SECTIONS[section].revision
    monkeypatch.chdir(tmp_path)
    assert golden.differences(section) == []


def test_confidence_is_honest_after_a_step_that_has_seen_the_labels(rng):
    vectors, values = rng.normal(size=(300, 1, 3000)).astype("f4"), np.arange(100) % 2

    def confidence(is_nested):
        graph = {
            "selected": graphs.Node(make(Reducer, select=100), {"vectors": "noise"}),
            "last": graphs.Node(make(Classifier), {"vectors": "selected"}),
        }
        labels = Labels(values, np.arange(100) // 2 % 5)
        graphs.fit(graph, {"noise": Data.of(vectors[:100])}, labels, is_nested)
        new = graphs.run(graph, {"noise": Data.of(vectors[100:])}, "selected")
        return graph["last"].step.probabilities(new).max(axis=1).mean()

    assert confidence(is_nested=True) < 0.6 < 0.75 < confidence(is_nested=False)


def test_the_checkouts_pipeline_is_what_the_steps_say(tmp_path):
    """`patchpool upgrade` brings it up to date."""
    write_pipeline(tmp_path, SECTIONS)
    assert (tmp_path / "dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()
    write_pipeline(tmp_path, SECTIONS)
    assert (tmp_path / "dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()
    assert not re.search(r"cmd: .*\$", (ROOT / "dvc.yaml").read_text())  # No text of the user's.
    assert set(SECTIONS) == {file.stem for file in ROOT.glob("stages/[!_]*.py")}


@pytest.mark.parametrize("section", SECTIONS)
def test_every_key_is_documented(section):
    page = (ROOT / "docs/parameters.md").read_text()
    own = page.partition(f"## `{section}`")[2].partition("\n## ")[0]
    assert [f.name for f in fields(SECTIONS[section].Settings) if f"`{f.name}`" not in own] == []


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_is_valid(name):
    assert "classifiers" in {entry.kind.section for entry in check_params(load_recipe(name))}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("pattern", "owners"),
    [
        ("zarr", "storage"),
        ("threading|concurrent|distributed", "runtime"),
        ("dvc|dvc_data", "versioning"),
        ("patchpool.project", "project patchpool review"),
        ("patchpool.stages", "project patchpool"),
        ("patchpool.engine", "project patchpool stages engine report photos review tracing"),
        (
            "patchpool.(storage|versioning)",
            "project stages engine report photos review storage versioning",
        ),
    ],
)
def test_imports_run_one_way(pattern, owners):
    users = (f for f in SOURCES if any(re.match(rf"({pattern})\b", name) for name in imports(f)))
    assert {file.parent.name for file in users} <= set(owners.split())
