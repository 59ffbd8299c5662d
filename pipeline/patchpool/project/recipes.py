"""Ready-made parameters: a file in `recipes/`, and for a benchmark the values that differ."""

import re
from collections.abc import Mapping
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, YAMLError

from patchpool.engine.checking import did_you_mean
from patchpool.errors import PatchpoolError
from patchpool.project.params import parse_yaml


class Recipe(NamedTuple):
    summary: str
    file: str
    changes: Mapping[str, Any] = {}


_TITLE = "# From the recipe "
_PAPERS = {"split.folds": None, "split.copies": "exact", "split.nested": False}  # As they did it.


def _xu(layout: str, title: str, train: int, test: int | None, window: str) -> Recipe:
    changes = {
        "dataset.layout": layout,
        "split.train_per_class": train,
        "split.test_per_class": test,
        "split.repeats": 10,
        **_PAPERS,
        "regions.best_window.windows": [window],
    }
    if layout.startswith("caltech"):
        changes |= {"sift.dense.step": 6, "dictionaries.words.words": 2048}
    return Recipe(f"Xu et al.'s protocol and tables on {title}", "xu2020", changes)


def _zhang(layout: str, title: str, size: int | None, backbone: str = "vgg16.tv_in1k") -> Recipe:
    changes: dict[str, Any] = {"dataset.layout": layout, "finetune.bcnn.backbone": backbone}
    changes |= _PAPERS
    for entry in ("single", "pyramid"):
        changes |= {f"activations.{entry}.size": size, f"activations.{entry}.backbone": backbone}
    if backbone == "alexnet":
        changes["reductions.mi_long.select"] = 40_000
    return Recipe(f"Zhang et al.'s protocol and Tables 1 to 4 on {title}", "zhang2017", changes)


RECIPES = {
    "best": Recipe("The most accurate: DINOv2 with a closer look, beside its linear probe", "best"),
    "best-sift": Recipe(
        "The most accurate with nothing pretrained and no torch",
        "best-sift",
        {"dataset.max_side": 400},
    ),
    "spm": Recipe("Dense SIFT in a spatial pyramid: the quickest", "spm"),
    "regions": Recipe("Pooling regions learned for each SIFT word, beside spm", "regions"),
    "vlad-fv": Recipe("Fisher, VLAD, VLAD-FV and compact vectors of VGG-16", "vlad-fv"),
    "xu2020-scene15": _xu("scene15", "Scene-15 (bring your copy)", 100, None, "5x5"),
    "xu2020-caltech101": _xu("caltech101", "Caltech-101", 30, 30, "8(4)x8(4)"),
    "xu2020-caltech256": _xu("caltech256", "Caltech-256", 30, 20, "4(2)x4(2)"),
    "xu2020-corel": _xu("corel", "Corel-1k (bring your copy)", 50, 50, "1x1"),
    "zhang2017-cub": _zhang("cub", "CUB-200-2011", None),
    "zhang2017-aircraft": _zhang("aircraft", "FGVC-Aircraft", 448),
    "zhang2017-cars": _zhang("cars", "Stanford Cars (bring your copy)", 448),
    "zhang2017-dogs": _zhang("dogs", "Stanford Dogs", 448, "alexnet"),
}


def default_recipe() -> str:
    return "best" if find_spec("timm") else "best-sift"


def load_recipe(name: str) -> Any:
    """The recipe's parameters, with their comments."""
    if name not in RECIPES:
        raise PatchpoolError(f"There is no recipe {name!r}.{did_you_mean(name, RECIPES)}")
    recipe, folder = RECIPES[name], files("patchpool") / "recipes"
    parts = [(folder / f"{part}.yaml").read_text("utf-8") for part in ("common", recipe.file)]
    params = editor().load(f"{_TITLE}{name}. {recipe.summary}.\n#\n" + "\n".join(parts))
    for key, value in recipe.changes.items():
        assign(params, key, value)
    return params


def recipe_of(root: Path) -> str | None:
    """The recipe that a project started from, as the first line of its parameters has it."""
    title = re.match(rf"\W*{_TITLE}([\w-]+)", (root / "params.yaml").read_text("utf-8", "replace"))
    return title and title[1]


def assign(params: Any, key: str, value: Any) -> None:
    """Set a dotted `key`, making the mappings on the way."""
    *parents, last = key.split(".")
    for parent in parents:
        params = params.setdefault(parent, {})
        if not isinstance(params, dict):
            raise PatchpoolError(f"{key} cannot be set: {parent} is a value and has no keys.")
    params[last] = value


def parse_assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    try:
        if equals:
            parse_yaml(value, key)
            return key.strip(), editor().load(value)
    except (YAMLError, PatchpoolError):
        pass
    raise PatchpoolError(f"Cannot read {text!r}: write KEY=VALUE, as in split.repeats=5.")


def editor() -> YAML:
    """Reads and writes YAML with its comments."""
    yaml = YAML()
    yaml.width = 200
    yaml.representer.add_representer(
        type(None), lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml
