"""What all steps have in common: each is a dataclass of its settings and the arrays it learned,
and names the steps that it reads."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, get_type_hints

import numpy as np

_UPSTREAM = "descriptors", "codes", "vectors", "other", "dictionary", "regions"


def settings_class(kind: type) -> type:
    return get_type_hints(kind)["settings"]


def arrays_of(step: Any) -> dict[str, np.ndarray]:
    values = {field.name: getattr(step, field.name) for field in fields(step)}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def sources(inputs: Mapping[str, str]) -> list[str]:
    """The steps among `inputs`: those that give data, then those that give what they learned."""
    return [inputs[role] for role in _UPSTREAM if role in inputs]


def upstream(name: str, inputs_of: Callable[[str], Mapping[str, str]]) -> list[str]:
    """`name` and the steps that lead to it, each after those that it reads."""
    before = [step for source in sources(inputs_of(name)) for step in upstream(source, inputs_of)]
    return list(dict.fromkeys([*before, name]))
