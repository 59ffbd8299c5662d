"""Reading and checking the whole of `params.yaml`."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from patchpool.engine.checking import check_settings, did_you_mean
from patchpool.engine.sections import Sections
from patchpool.engine.step import FIXED, NAMED, Entry, Step
from patchpool.errors import PatchpoolError

_MOST_VALUES = 100_000


def read_params(root: Path = Path(), sections: Sections | None = None) -> list[Entry]:
    return check_params(load_params(root), root, sections or Sections.of_project(root))


def load_params(root: Path = Path()) -> dict[str, Any]:
    """The file's content, unchecked. This runs none of a project's own code."""
    try:
        params = parse_yaml((root / "params.yaml").read_bytes(), "params.yaml")
    except FileNotFoundError:
        raise PatchpoolError(
            "There is no params.yaml here. Change to a project, or make one with `patchpool init`."
        ) from None
    if not isinstance(params, dict):
        raise PatchpoolError("params.yaml must map the names of sections to their contents.")
    return params


def dataset_settings(root: Path = Path()) -> Any:
    try:
        return _entry(Sections()["dataset"], "", load_params(root).get("dataset", {})).settings
    except PatchpoolError as error:
        if not str(error).startswith("dataset"):
            raise
        raise _correct(str(error).splitlines()) from None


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


def check_params(params: Any, root: Path = Path(), sections: Sections | None = None) -> list[Entry]:
    """Every stage's entry, with defaults filled in. All that is wrong comes in one message."""
    sections = sections or Sections()
    problems, entries = list(_misspelt_sections(params, root, sections)), list[Entry]()
    for section, kind in sections.items():
        if not kind.writes or kind.follows:
            continue
        content = {"": params.get(section, {})} if kind.only_store else params.get(section, {})
        if not isinstance(content, dict):
            problems.append(f"{section}: expected names with entries, or {{}} for none.")
            continue
        for key, given in content.items():
            try:
                entries.append(_entry(kind, key, given))
            except PatchpoolError as error:
                problems += str(error).splitlines()
    if problems := problems or list(_wrong_names(entries, root)) or list(_mismatches(entries)):
        raise _correct(problems)
    return entries + list(_unlisted(entries, sections))


def named_roles(kind: type[Step]) -> list[str]:
    """The keys by which an entry names what it reads."""
    return [role for role in kind.reads if role not in FIXED]


def inputs_of(
    kind: type[Step], names: Mapping[str, Any], followed: tuple[str, str] | None = None
) -> dict[str, str]:
    """`followed` is the folder and key of the entry that the step runs for, if it has none."""
    if followed:
        names = {**names, **{r: followed[1] for r in kind.reads if NAMED.get(r, r) == followed[0]}}
    return {r: FIXED.get(r) or f"{NAMED.get(r, r)}/{names[r]}" for r in kind.roles()}


def _correct(problems: Sequence[str]) -> PatchpoolError:
    return PatchpoolError("Correct params.yaml:" + "".join(f"\n  {line}" for line in problems))


def _misspelt_sections(params: Any, root: Path, sections: Sections) -> Iterator[str]:
    """Any other section is the user's own, unless it is nearly one of ours and nothing uses it."""
    pipeline = (root / "dvc.yaml").read_text("utf-8") if (root / "dvc.yaml").exists() else ""
    used = set(re.findall(r"\w+", re.sub(r"#.*|\S*/\S*|item\.\w+", "", pipeline)))
    for name in params.keys() - sections.keys() - used:
        if difflib.get_close_matches(str(name).lower(), list(sections), 1, 0.75):
            yield f"{name}: there is no such section.{did_you_mean(name, sections)}"


def _entry(kind: type[Step], key: Any, given: Any) -> Entry:
    where = kind.section if kind.only_store else f"{kind.section}.{key}"
    if not kind.only_store and not (isinstance(key, str) and re.fullmatch(r"\w[\w-]*", key)):
        raise PatchpoolError(f"{where}: a name is text made of letters, digits, _ and -.")
    if not isinstance(given, dict):
        raise PatchpoolError(f"{where}: expected keys with values, or {{}} for the defaults.")
    roles = named_roles(kind)
    own = {name: value for name, value in given.items() if name not in roles}
    settings: Any = check_settings(kind.Settings, own, f"{where}.", also_known=roles)
    if missing := [role for role in roles if role not in given]:
        raise PatchpoolError(f"{where}.{missing[0]}: this key is required.")
    return Entry(kind, key, settings, inputs_of(kind, given))


def _unlisted(entries: Sequence[Entry], sections: Sections) -> Iterator[Entry]:
    """The entries of stages that have no section in the file."""
    for kind in sections.values():
        if not kind.writes:
            yield Entry(kind, "", None, inputs_of(kind, {}))
        for parent in (entry for entry in entries if entry.kind.section == kind.follows):
            names = {role: name.partition("/")[2] for role, name in parent.inputs.items()}
            inputs = inputs_of(kind, names, (parent.kind.writes, parent.key))
            yield Entry(kind, parent.key, None, inputs)


def _wrong_names(entries: list[Entry], root: Path) -> Iterator[str]:
    makers = dict[str, Entry]()
    for entry in entries:
        folders = [f"results/{entry.key}"] * ("results/${key}" in str(entry.kind.dvc))
        for place in (f"data/{entry.name}", *folders):  # Some disks ignore case.
            if (other := makers.setdefault(place.casefold(), entry)) is not entry:
                yield f"{entry}: {other} has the same name and both write to {place}."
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
        for learner in (e for e in reads.values() if e.kind.learns() and not e.kind.gives_data()):
            for role in set(learner.kind.reads) & set(entry.kind.reads):
                if (source := learner.inputs[role]) != entry.inputs[role]:
                    key = source.partition("/")[2]
                    yield f"{entry}.{role}: {learner} is learned from {key!r}; use that."
        if problem := entry.kind.check(entry.settings, reads):
            yield f"{entry}: {problem}."
