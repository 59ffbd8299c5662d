"""What the name of a folder, a table or a label says about its photos."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

UNLABELLED = "unlabelled"
"""The folder that `init` and `add` put photos without a label in."""

_PARTS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation", "holdout"), "test"),
}
_ALSO_CLASSES = {"train", "valid", "dev", "holdout"}
_FILLER = r"(?:sets?|data|dataset|split|images?|imgs?|photos?|pictures?|pics|files?|folder|labels?)"
_UNSORTED = re.compile(
    rf".*(?:unlabel+ed|unsorted).*|(?:{_FILLER}|new|still|seg|single)*"
    r"(?:(?:un|not|non|notyet|tobe)(?:label+ed|sorted|classified|categori[sz]ed|annotated|tagged)"
    r"|(?:to|no|needs?)(?:label(?:s|l?ing)?|sort(?:ing)?|classify|predict|annotate)"
    r"|todo|inbox|pred|predict|predictions?|inference)"
    rf"(?:{_FILLER}|yet)*"
)


def printable(name: str) -> str:
    """A file's name, with any bytes that are no UTF-8 replaced."""
    return name.encode(errors="replace").decode()


def clean(text: str) -> str:
    """Text as it looks: accents composed, one kind of space, and none at either end."""
    visible = re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFC", printable(text)))
    return re.sub(r"[^\S\n]", " ", visible).strip()


def part_in(name: str) -> tuple[str, str]:
    """The part of a split that `name` mentions, if any, and whatever else it says.

    `seg_train` gives ("train", "seg"), and `TestImages2` gives ("test", "").
    """
    words = _words(name)
    for at, word in enumerate(words):
        if part := _PARTS.get(re.sub(f"{_FILLER}$", "", word)):
            others = words[:at] + words[at + 1 :]
            return part, " ".join(other for other in others if not re.fullmatch(_FILLER, other))
    return "", ""


def part_named(name: str) -> str:
    """`train`, `validation` or `test` if that is all that `name` says."""
    part, rest = part_in(name)
    return "" if rest else part


def is_never_a_class(name: str) -> bool:
    """Whether `name` says by itself that it is a part of a split. `train` may be a vehicle."""
    return bool(part_named(name)) and name.strip().lower() not in _ALSO_CLASSES


def says_unsorted(name: str) -> bool:
    return name in ("", "?") or bool(_UNSORTED.fullmatch("".join(_words(name))))


def says_nothing(name: str) -> bool:
    """Whether `name` is one such as `images` or `data`."""
    return bool(re.fullmatch(f"{_FILLER}+", "".join(_words(name))))


def near_twins(names: Iterable[str], kind: str) -> list[str]:
    spellings = defaultdict(list)
    for name in sorted(set(names)):
        spellings[" ".join(name.casefold().split())].append(repr(name))
    return [
        f"the {kind} {' and '.join(twins)} differ only in case or spacing"
        for twins in spellings.values()
        if len(twins) > 1
    ]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


class Spellings:
    """Brings labels that differ only in case, spacing or leading zeros to one spelling."""

    def __init__(self, known: Iterable[str]) -> None:
        self._exact = set(known)
        self._usual = {_plain(label): label for label in sorted(self._exact, reverse=True)}

    def __contains__(self, label: str) -> bool:
        return _plain(label) in self._usual

    def __call__(self, label: str) -> str:
        return label if label in self._exact else self._usual.setdefault(_plain(label), label)


def _plain(label: str) -> str:
    return label.lstrip("0") if label.isdecimal() else " ".join(label.casefold().split())
