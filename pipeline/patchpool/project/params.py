"""Reading and checking the whole of `params.yaml`."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from patchpool.errors import PatchpoolError
from patchpool.project.wiring import FIXED, NAMED, SECTIONS, Entry
from patchpool.settings.checking import check_settings, did_you_mean
from patchpool.settings.dataset import DatasetSettings

_MOST_VALUES = 100_000


def read_params(root: Path = Path()) -> list[Entry]:
    try:
        content = (root / "params.yaml").read_bytes()
    except FileNotFoundError:
        raise PatchpoolError(
            "There is no params.yaml here. Change to a project, or make one with `patchpool init`."
        ) from None
    return check_params(parse_yaml(content, "params.yaml"), root)


def dataset_settings(root: Path = Path()) -> DatasetSettings:
    return next(entry.settings for entry in read_params(root) if entry.section == "dataset")


def parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        parsed = YAML(typ="safe").load(text)
    except (YAMLError, RecursionError) as error:
        raise PatchpoolError(f"{source} is not valid YAML: {error}") from None
    values = [parsed]
    for value in values:  # Aliases of aliases multiply, and whatever reads them would never end.
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > _MOST_VALUES:
            raise PatchpoolError(
                f"{source} has more than {_MOST_VALUES:,} values once its aliases (*name) are "
                "written out. Remove them."
            )
    return parsed


def check_params(params: Any, root: Path = Path()) -> list[Entry]:
    """Every entry, with defaults filled in. All that is wrong is reported in one message."""
    if not isinstance(params, dict):
        raise PatchpoolError("params.yaml must map the names of sections to their contents.")
    problems = [
        f"{name}: there is no such section.{did_you_mean(name, SECTIONS)}"
        for name in params
        if name not in SECTIONS
    ]
    entries = []
    for section, spec in SECTIONS.items():
        content = {"": params.get(section, {})} if spec.single else params.get(section, {})
        if not isinstance(content, dict):
            problems.append(f"{section}: expected names with entries, or {{}} for none.")
            continue
        for key, given in content.items():
            try:
                entries.append(_entry(section, key, given))
            except PatchpoolError as error:
                problems += str(error).splitlines()
    problems = problems or list(_wrong_names(entries, root)) or list(_mismatches(entries))
    if problems:
        raise PatchpoolError("Correct params.yaml:" + "".join(f"\n  {line}" for line in problems))
    return entries


def _entry(section: str, key: Any, given: Any) -> Entry:
    spec = SECTIONS[section]
    where = section if spec.single else f"{section}.{key}"
    if not spec.single and not (isinstance(key, str) and re.fullmatch(r"\w[\w-]*", key)):
        raise PatchpoolError(f"{where}: a name is text made of letters, digits, _ and -.")
    if not isinstance(given, dict):
        raise PatchpoolError(f"{where}: expected keys with values, or {{}} for the defaults.")
    roles = [role for role in spec.reads if role in NAMED]
    own = {name: value for name, value in given.items() if name not in roles}
    settings: Any = check_settings(spec.settings, own, f"{where}.", also_known=roles)
    if missing := [role for role in roles if role not in given]:
        raise PatchpoolError(f"{where}.{missing[0]}: this key is required.")
    suffix = ".safetensors" if section == "finetune" else ""
    name = f"{spec.folder}/{spec.single or key}{suffix}"
    return Entry(section, key, settings, name, spec.inputs(given))


def _wrong_names(entries: list[Entry], root: Path) -> Iterator[str]:
    makers = dict[str, Entry]()
    for entry in entries:  # Some disks ignore case.
        if (other := makers.setdefault(entry.name.casefold(), entry)) is not entry:
            yield f"{entry}: {other} has the same name and both write to data/{entry.name}."
    files = [file.name.removesuffix(".dvc") for file in root.glob("data/weights/*")]
    known = {entry.name for entry in entries} | {f"weights/{f}" for f in ("published", *files)}
    for entry in entries:
        for role, name in entry.inputs.items():
            if name not in known | set(FIXED.values()):
                folder, _, key = name.partition("/")
                valid = sorted(n.partition("/")[2] for n in known if n.startswith(f"{folder}/"))
                hint = did_you_mean(key, valid)
                hint += " Put the file in data/weights/." if role == "weights" else ""
                yield f"{entry}.{role}: there are no {folder} named {key!r}.{hint}"
    try:
        TopologicalSorter({entry.name: entry.inputs.values() for entry in entries}).prepare()
    except CycleError as error:
        yield f"these read each other in a circle: {' → '.join(error.args[1])}."


def _mismatches(entries: list[Entry]) -> Iterator[str]:
    """Entries that are each valid, but do not fit what they read."""
    makers = {entry.name: entry for entry in entries}
    for entry in entries:
        reads = {role: makers[name] for role, name in entry.inputs.items() if name in makers}
        for learner, source in (("dictionary", "descriptors"), ("regions", "codes")):
            if learner in reads and reads[learner].inputs[source] != entry.inputs[source]:
                other = makers[reads[learner].inputs[source]]
                yield f"{entry}.{source}: {reads[learner]} is learned from {other.key!r}; use that."
        if problem := _mismatch(entry, reads):
            yield f"{entry}: {problem}."
        tuned = makers.get(f"weights/{entry.key}.safetensors")
        if entry.section == "classifiers" and tuned:
            yield f"{entry}: {tuned} also writes to results/{entry.key}; rename one."


def _mismatch(entry: Entry, reads: dict[str, Entry]) -> str | None:
    own, theirs = entry.settings, {role: other.settings for role, other in reads.items()}
    match entry.section:
        case "pooled" if max(own.levels) > theirs["regions"].depth:
            return f"for these `levels`, raise the depth of {reads['regions']} to {max(own.levels)}"
        case "aggregates" if own.encoding != "vlad" and theirs["dictionary"].method != "gmm":
            return f"Fisher vectors need `method: gmm` in {reads['dictionary']}"
        case "summaries" if own.pooling == "token" and reads["descriptors"].section == "sift":
            return "only a backbone has a token; set `pooling` to mean or bilinear"
        case "reductions" if own.sketch and reads["vectors"].section != "aggregates":
            return "only the vectors of `aggregates` have blocks to `sketch`"
        case "finetune" if theirs["split"].repeats > 1 and theirs["split"].train_per_class:
            return "weights tuned on one split saw others' test images; set split.repeats to 1"
    return None
