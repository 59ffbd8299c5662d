"""Filling in the two pages. Whatever they are given is escaped."""

from importlib.resources import files
from typing import Any

import jinja2


def fill(template: str, **values: Any) -> str:
    """`template` is a path within the package, as are those that it includes."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files("patchpool") / name).read_text("utf-8")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"
    environment.filters["number"] = "{:,}".format
    return environment.get_template(template).render(values)
