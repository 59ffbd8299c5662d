"""The photos as the page shows them: the last run's answers, and people's latest labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from patchpool.datasets.decode import Reading
from patchpool.datasets.names import Spellings
from patchpool.engine.graph import IMAGES
from patchpool.errors import PatchpoolError
from patchpool.photos import reviewed
from patchpool.photos.labelling import as_label
from patchpool.photos.reviewed import (
    CHOSEN,
    CONFIRMED,
    LEAVE_OUT,
    PICKED,
    RANDOM,
    REVIEWED,
    Decision,
    Verdict,
)
from patchpool.project.finished import Finished
from patchpool.project.similar import Index
from patchpool.storage.labels import DISPUTED, LEFT_OUT

PAGE = 60
_NO_VERDICT = Verdict()
_MOST_SIMILAR = 600


@dataclass(slots=True)
class Photo:
    md5: str
    """It names the photo to the page, so that a tab left open can never label another."""
    path: str
    given: str
    """The label that it came with."""
    learned: str = ""
    """The label that it had in the last run."""
    proposal: str = ""
    score: float = 0.0
    status: str = "check"
    group: int = -1
    why: str = ""
    is_suspect: bool = False


class Collection:
    """It holds all that it needs in memory, since a run removes the stores for a while."""

    def __init__(self, project: Finished) -> None:
        self._project, outcome = project, project.outcome
        self.metrics, files = outcome.metrics, project.stored.store("dataset/files")
        self.reading = Reading.stored(project.lineage[IMAGES]["settings"])
        paths, md5s, given = (files.read(name).tolist() for name in ("path", "md5", "label"))
        self._md5s, self.photos = dict(zip(paths, md5s, strict=True)), dict[str, Photo]()
        for path, md5, label in zip(paths, md5s, given, strict=True):
            if md5 not in self.photos or (label and not self.photos[md5].given):
                self.photos[md5] = Photo(md5, path, label)

        for doubt in outcome.doubts:
            photo = self._at(outcome.paths[doubt.sample])
            photo.learned = outcome.splits.classes[outcome.splits.labels[doubt.sample]]
            _, photo.proposal, photo.score, photo.is_suspect = doubt
        for path, *answer in outcome.proposals:
            if not (photo := self._at(path)).learned:
                photo.proposal, photo.score, photo.status, photo.group = answer  # type: ignore[assignment]
        for path in set(paths).difference(outcome.paths, (p.path for p in outcome.proposals)):
            self._at(path).learned = LEAVE_OUT
        picked = {outcome.proposals[at].path: why for at, why in outcome.picks}
        for path, why in picked.items():
            self._at(path).why = why
        doubted = [outcome.paths[doubt.sample] for doubt in outcome.doubts if doubt.is_suspect]
        by_answer = sorted(self.photos.values(), key=lambda p: (p.proposal, -p.score))
        self._orders = {
            "next": self._distinct(picked),
            "suspects": self._distinct(doubted),
            "check": by_answer,
            "sure": by_answer,
            "unknown": sorted(self.photos.values(), key=lambda photo: photo.group),
        }
        self._stamp: object = ()
        self.refresh()

    def refresh(self) -> None:
        """Read `reviewed.csv` again if anybody has changed it."""
        file = self._project.root / REVIEWED
        stamp = file.exists() and ((s := file.stat()).st_ino, s.st_mtime_ns, s.st_size)
        if stamp != self._stamp:
            self._said = reviewed.verdicts(reviewed.read_rows(self._project.root), self._md5s)
            self._stamp = stamp

    def overview(self) -> dict[str, Any]:
        """How many photos each view has, each class's number of labels, and those not learned."""
        photos, has_classes = self.photos.values(), self.metrics["n_classes"] > 1
        counts = Counter(self._place(self.photos[md5]) for md5 in self._md5s.values())
        labels = list(map(self._label, photos))
        for view in ("next", "suspects"):
            counts[view] = sum(self._is_in(view, photo) for photo in self._orders[view])
        sizes = Counter(label for label in labels if label not in ("", LEAVE_OUT))
        return {
            "counts": counts,
            "classes": sorted(sizes.items(), key=lambda item: item[0].casefold()),
            "fresh": sum(label != p.learned for label, p in zip(labels, photos, strict=True)),
            "hasClasses": has_classes,
        }

    def page(self, view: str, label: str, start: int, like: str) -> dict[str, Any]:
        """The photos of a view from the position `start` on, and where the next page starts."""
        order: Iterable[Photo] = self._orders.get(view, self.photos.values())
        if view == "similar":
            matches = self._index.like(self[like].path, _MOST_SIMILAR)
            order = self._distinct([self[like].path, *(match.path for match in matches)])
        fitting = (
            (at, photo)
            for at, photo in islice(enumerate(order), start, None)
            if self._is_in(view, photo) and label in ("", self._label(photo) or photo.proposal)
        )
        found = list(islice(fitting, PAGE + 1))
        return {
            "photos": [self.describe(photo) for _, photo in found[:PAGE]],
            "more": found[PAGE][0] if len(found) > PAGE else None,
        }

    def describe(self, photo: Photo) -> dict[str, Any]:
        return {
            "id": photo.md5,
            "label": self._label(photo),
            "answers": self._verdict(photo).labels,
            "place": self._place(photo),
            "isSuspect": self._is_in("suspects", photo),
            **{key: getattr(photo, key) for key in ("path", "proposal", "score", "group", "why")},
        }

    def decide(self, choices: Sequence[tuple[str, str, list[str]]], is_undo: bool) -> list[Any]:
        """Record each photo's label, in place of the answers that its tab had shown."""
        self.refresh()
        spell = Spellings({self._label(photo) for photo in self.photos.values()} - {""})
        decisions = []
        for md5, typed, seen in choices:
            photo, label = self[md5], as_label(typed, spell)
            if typed and not label:
                raise PatchpoolError(f"{typed!r} cannot be the name of a class.")
            had = "" if is_undo else self._label(photo)
            how = RANDOM if photo.why == RANDOM else PICKED
            how = CONFIRMED if label == had != "" else CHOSEN if had or is_undo else how
            decisions.append(Decision(photo.path, md5, label, how, seen))
        reviewed.record(decisions, self._md5s, self._project.root)
        self.refresh()
        return [self.describe(self[md5]) for md5, _, _ in choices]

    def __getitem__(self, md5: str) -> Photo:
        if md5 not in self.photos:
            raise PatchpoolError("That photo is no longer in the project. Reload the page.")
        return self.photos[md5]

    @cached_property
    def _index(self) -> Index:
        return Index(self._project)

    def _at(self, path: str) -> Photo:
        return self.photos[self._md5s[path]]

    def _distinct(self, paths: Iterable[str]) -> list[Photo]:
        return list({self._md5s[path]: self._at(path) for path in paths}.values())

    def _verdict(self, photo: Photo) -> Verdict:
        return self._said.get(photo.md5, _NO_VERDICT)

    def _label(self, photo: Photo) -> str:
        answers = self._verdict(photo).labels or (photo.given,)
        return answers[0] if len(answers) == 1 else ""

    def _place(self, photo: Photo) -> str:
        """The one view, besides `next` and `suspects`, that the photo is in."""
        if label := self._label(photo):
            return LEFT_OUT if label == LEAVE_OUT else "labelled"
        if self._verdict(photo).labels:
            return DISPUTED
        return "unknown" if photo.group >= 0 else photo.status

    def _is_in(self, view: str, photo: Photo) -> bool:
        if view == "suspects":
            is_open = self._label(photo) == photo.learned and not self._verdict(photo).is_confirmed
            return photo.is_suspect and is_open
        if view == "next":
            return not self._label(photo)
        return view in ("similar", self._place(photo))
