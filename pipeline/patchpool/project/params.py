"""Reading and checking the whole of `params.yaml`."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from patchpool.errors import PatchpoolError
from patchpool.project.wiring import NAMED, SECTIONS, Entry
from patchpool.settings.checking import check_settings, did_you_mean


def read_params(root: Path = Path()) -> list[Entry]:
    try:
        params = YAML(typ="safe").load(root / "params.yaml")
    except FileNotFoundError:
        raise PatchpoolError(
            "There is no params.yaml here. Change to a project, or make one with `patchpool init`."
        ) from None
    except YAMLError as error:
        raise PatchpoolError(f"params.yaml is not valid YAML: {error}") from None
    return check_params(params, root)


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
    makers, folded = [entry.name for entry in entries], dict[str, Entry]()
    for entry in entries:
        if (
            other := folded.setdefault(entry.name.casefold(), entry)
        ) is not entry:  # As some disks do.
            yield f"{entry}: {other} has the same name and both write to data/{entry.name}."
    files = [f"weights/{file.name.removesuffix('.dvc')}" for file in root.glob("data/weights/*")]
    for entry in entries:
        for role, name in entry.inputs.items():
            if role in NAMED and name not in {*makers, *files, "weights/published"}:
                folder, _, key = name.partition("/")
                valid = [
                    n.partition("/")[2] for n in (*makers, *files) if n.startswith(f"{folder}/")
                ]
                hint = " Put the file in data/weights/." * (role == "weights")
                yield f"{entry}.{role}: there are no {folder} named {key!r}.{did_you_mean(key, valid)}{hint}"
    try:
        TopologicalSorter({entry.name: entry.inputs.values() for entry in entries}).prepare()
    except CycleError as error:
        yield f"these read each other in a circle: {' → '.join(error.args[1])}."


def _mismatches(entries: list[Entry]) -> Iterator[str]:
    """Entries that are each valid, but do not fit what they read."""
    makers = {entry.name: entry for entry in entries}
    for entry in entries:
        reads = {role: makers[name] for role, name in entry.inputs.items() if name in makers}
        settings = entry.settings
        for learner, source in (("dictionary", "descriptors"), ("regions", "codes")):
            if learner in reads and reads[learner].inputs[source] != entry.inputs[source]:
                other = makers[reads[learner].inputs[source]]
                yield f"{entry}.{source}: {reads[learner]} is learned from {other.key!r}; use that."
        match entry.section:
            case "pooled" if max(settings.levels) > reads["regions"].settings.depth:
                yield f"{entry}.levels: raise the depth of {reads['regions']} to {max(settings.levels)}."
            case "aggregates" if settings.encoding != "vlad":
                if reads["dictionary"].settings.method != "gmm":
                    yield f"{entry}.encoding: Fisher vectors need `method: gmm` in {reads['dictionary']}."
            case "summaries" if (
                settings.pooling == "token" and reads["descriptors"].section == "sift"
            ):
                yield f"{entry}.pooling: only a backbone has a token; use mean or bilinear."
            case "reductions" if settings.sketch and reads["vectors"].section != "aggregates":
                yield f"{entry}.sketch: only the vectors of `aggregates` have blocks to sketch."
            case "finetune" if (
                split := reads["split"].settings
            ).repeats > 1 and split.train_per_class:
                yield f"{entry}: weights tuned on one split saw others' test images; set split.repeats to 1."
            case "classifiers" if any(
                e.section == "finetune" and e.key == entry.key for e in entries
            ):
                yield f"{entry}: finetune.{entry.key} also writes to results/{entry.key}; rename one."
