"""The meaning of each key, taken from the manual, so that `help()` and the manual cannot differ."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import MISSING, fields
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]
_PLACES = _PACKAGE / "parameters.md", _PACKAGE.parents[1] / "docs/parameters.md"
"""In a wheel, and in a checkout."""


def parameters_of(kind: Any, sections: Iterable[str]) -> str:
    """The `Parameters` of a dataclass's docstring. Keys that no section has are left to that."""
    meanings = {key: text for section in sections for key, text in _meanings(section).items()}
    lines = ["Parameters", "----------"]
    for field in fields(kind):
        default = "" if field.default is MISSING else f" : default={field.default!r}"
        meaning = textwrap.fill(meanings.get(field.name, "See above."), 76)
        lines += [field.name + default, textwrap.indent(meaning, "    ")]
    return "\n".join(lines)


@cache
def _meanings(section: str) -> dict[str, str]:
    page = next(filter(Path.exists, _PLACES)).read_text("utf-8")
    own = page.partition(f"## `{section}`")[2].partition("\n## ")[0]
    plain = re.sub(r"\[(.*?)]\(.*?\)", r"\1", own).replace("`null`", "None")
    return dict(re.findall(r"(?m)^\| `(\w+)` \|.*?\| (.+) \|$", plain))
