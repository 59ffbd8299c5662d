"""Checking typed-in values against a class of settings, with messages for people."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from patchpool.errors import PatchpoolError

Settings = TypeVar("Settings")
_adapter: Any = cache(TypeAdapter)


def did_you_mean(typed: object, valid: Collection[str], or_list: bool = True) -> str:
    by_lowercase = {name.lower(): name for name in valid}
    nearest = difflib.get_close_matches(str(typed).lower(), by_lowercase, 1, 0.5)
    if nearest:
        return f" Did you mean {by_lowercase[nearest[0]]!r}?"
    return f" Choose from: {', '.join(valid)}." if valid and or_list else ""


def check_settings(
    kind: type[Settings],
    given: Mapping[str, Any],
    prefix: str = "",
    also_known: Collection[str] = (),
) -> Settings:
    """`kind(**given)`, or an error with a line for each key that is wrong."""
    known = {field.name: field.default for field in fields(kind)}  # type: ignore[arg-type]
    problems = {
        key: f"there is no such key.{did_you_mean(key, [*known, *also_known])}"
        for key in given
        if key not in known
    }
    for key, value in given.items():  # Python would take true for the number 1.
        if key in known and isinstance(value, bool) and not isinstance(known[key], bool):
            problems[key] = f"{str(value).lower()} makes no sense here."
    try:
        settings = _adapter(kind).validate_python({k: v for k, v in given.items() if k in known})
    except ValidationError as error:
        for detail in error.errors():
            key = str(detail["loc"][0]) if detail["loc"] else ""
            problems[key] = " Or: ".join(filter(None, [problems.get(key), _say(detail)]))
    if problems:
        lines = (f"{f'{prefix}{key}'.rstrip('.')}: {text}" for key, text in problems.items())
        raise PatchpoolError("\n".join(line.removeprefix(": ") for line in lines))
    return settings


def _say(detail: Any) -> str:
    typed = detail["input"]
    match detail["type"]:
        case "missing":
            return "this key is required."
        case "value_error":
            return f"{detail['ctx']['error']}."
        case "literal_error":
            choices = detail["ctx"]["expected"].split("'")[1::2]
            return f"{typed!r} is not one of the choices.{did_you_mean(typed, choices)}"
        case "is_instance_of" | "sequence_str":
            return f"expected a list, as in [{typed}]."
    return f"{detail['msg'].replace('Input', repr(typed), 1)}."
