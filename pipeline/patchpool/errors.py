"""The one exception that users are meant to see, and help with wording it."""

from collections.abc import Sequence


class PatchpoolError(ValueError):
    """A problem the user can fix. The message names the cause and the remedy."""


NEEDS_DEEP = (
    "Backbones need torch and timm, which patchpool's `deep` extra brings: in patchpool's source "
    'folder, run `pip install ".[deep]"`. The SIFT recipes need neither.'
)


def bullets(lines: Sequence[object], most: int | None = 40) -> str:
    """An indented list, to end a message with."""
    more = [f"and {len(lines) - most:,} more"] if most and len(lines) > most else []
    return "".join(f"\n  {line}" for line in [*lines[:most], *more])


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"
