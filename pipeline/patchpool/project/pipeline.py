"""Writing `dvc.yaml` from the steps. A project's own stages in it are left as they are."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAMLError
from ruamel.yaml.comments import CommentedSeq

from patchpool.engine.sections import Sections
from patchpool.engine.step import Step
from patchpool.errors import PatchpoolError
from patchpool.project.params import inputs_of, named_roles
from patchpool.project.recipes import editor

COMMAND = "patchpool-stage"
_OURS = re.compile(rf"({COMMAND}|python -m patchpool\.project\.launch) ")
_HEADING = re.compile(r"(?m)^((?: {0,2}#.*\n)*)((?:  )?[\w-]+:)")
_OPENING = f"""\
# A stage for each entry of params.yaml. It runs again when its parameters, its inputs or its
# revision change. Add stages of your own anywhere: `patchpool upgrade` rewrites only those whose
# command is {COMMAND}.
"""


def write_pipeline(root: Path, sections: Sections) -> None:
    file, yaml = root / "dvc.yaml", editor()
    yaml.indent(mapping=2, sequence=4, offset=2)
    before = file.read_text("utf-8") if file.exists() else "vars: []\nstages: {}"
    before = re.sub(r"\A# (A|One) stage for each entry.*\n(#.*\n)*", "", before)
    try:
        pipeline = yaml.load(before)
    except YAMLError as error:
        raise PatchpoolError(f"dvc.yaml is not valid YAML: {error}") from None
    stages, variables = pipeline["stages"], pipeline.setdefault("vars", [])
    former = [name for name, stage in stages.items() if _OURS.match(_command(stage))]
    for taken in (stages.keys() - set(former)) & sections.keys():
        raise PatchpoolError(f"Rename your stage {taken} in dvc.yaml: a step now has that name.")
    for name in set(former) - sections.keys():
        del stages[name]
    for position, (name, kind) in enumerate(sections.items()):
        stage = _stage(kind, sections, frozen=_body(stages.get(name, {})).get("frozen"))
        if name in stages:
            stages[name] = stage
        else:
            stages.insert(position, name, stage)
    # DVC needs a value for a section that params.yaml leaves out.
    empty: Any = {name: {} for name, kind in sections.items() if _loops_over(kind) == name}
    ours = {*former, *sections}
    pipeline["vars"] = [v for v in variables if not (isinstance(v, dict) and v.keys() <= ours)]
    pipeline["vars"].append(empty)
    stages.fa.set_block_style()
    yaml.dump(pipeline, text := io.StringIO())
    file.write_text(f"{_OPENING}\n{_tidy(text.getvalue(), before)}", "utf-8", newline="\n")


def _tidy(text: str, before: str) -> str:
    """A blank line before each stage, and the comment that stood there `before`.

    The parser files that comment under the stage above, which may have been replaced.
    """
    comments = {key: comment for comment, key in _HEADING.findall(before)}
    text = _HEADING.sub(lambda match: f"\n{comments.get(match[2], '')}{match[2]}", text)
    return re.sub(r"\n{3,}", "\n\n", text).replace("stages:\n\n", "stages:\n").lstrip()


def check_pipeline(root: Path, sections: Sections, only: Sequence[str] = ()) -> None:
    """Refuse a `dvc.yaml` that other steps wrote than those at hand."""
    text = (root / "dvc.yaml").read_text("utf-8")
    written = dict(re.findall(rf"{COMMAND} (\w+) --revision (\d+)", text))
    for name in only or sections:
        kind = sections[name]
        if written and name not in written and not kind.code:  # The user has done without it.
            continue
        if int(written.get(name, 0)) > kind.revision and not kind.code:
            raise PatchpoolError(
                f"This project has revision {written[name]} of the step {name}, from a later "
                "patchpool than the one that is installed. Install that one."
            )
        if int(written.get(name, 0)) != kind.revision:
            raise PatchpoolError(
                f"dvc.yaml does not have the step {name} as it is now. Run `patchpool upgrade`."
            )


def _stage(kind: type[Step], sections: Sections, frozen: bool | None) -> dict[str, Any]:
    over, parent = _loops_over(kind), sections.get(kind.follows or "")
    names = {role: f"${{item.{role}}}" for role in named_roles(kind)}
    inputs = inputs_of(kind, names, (parent.writes, "${key}") if parent else None).values()
    store = f"{kind.writes}/{kind.only_store or '${key}'}{kind.suffix}"
    has_keys = kind.Settings is not Step.NoSettings or (over and not parent)
    stage: dict[str, Any] = {
        "cmd": f"{COMMAND} {kind.section} --revision {kind.revision}",
        "params": [f"{kind.section}.${{key}}" if over else kind.section] * bool(has_keys),
        "deps": [f"data/{name}" + ".zarr" * (not name.startswith("weights/")) for name in inputs],
        "outs": [f"data/{store}"] * bool(kind.writes),
    }
    stage["deps"] += [*kind.typed_files, *[f"stages/{kind.section}.py"] * bool(kind.code)]
    for key, more in {**kind.dvc, "frozen": frozen}.items():
        stage[key] = stage.get(key, []) + more if isinstance(more, list) else more
    stage = {key: _compact(value) for key, value in stage.items() if value}
    return {"foreach": f"${{{over}}}", "do": stage} if over else stage


def _loops_over(kind: type[Step]) -> str | None:
    return kind.follows or (kind.section if kind.writes and not kind.only_store else None)


def _compact(value: Any) -> Any:
    """A short list of paths goes on one line."""
    if isinstance(value, list) and len(str(value)) < 90 and all(type(v) is str for v in value):
        (value := CommentedSeq(value)).fa.set_flow_style()
    return value


def _body(stage: Any) -> Any:
    return stage.get("do", stage)


def _command(stage: Any) -> str:
    return str(_body(stage).get("cmd"))
