"""What all steps have in common: each is a dataclass of its settings and the arrays it learned."""

from dataclasses import fields
from typing import Any, get_type_hints

import numpy as np


def settings_class(kind: type) -> type:
    return get_type_hints(kind)["settings"]


def arrays_of(step: Any) -> dict[str, np.ndarray]:
    values = {field.name: getattr(step, field.name) for field in fields(step)}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
