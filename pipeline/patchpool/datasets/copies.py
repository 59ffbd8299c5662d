"""Finding near copies: the same photo re-saved, resized, mirrored, turned or slightly shifted.

1. A forest of random trees finds each thumbnail's few likeliest twins, in about linear time. It
   compares the sizes of low frequencies, which mirroring and quarter turns leave alone.
2. Each such pair is turned and aligned, and must then agree everywhere, first as thumbnails and
   then at 128 pixels. One spot that differs tells two photos from a fixed camera apart.
3. Pairs that agree are joined into groups. A group counts only if it is small, and its members
   are clearly closer to each other than to any other photo. Look-alikes have no such margin.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from patchpool.datasets.decode import digest
from patchpool.kernels.alignment import align, is_slight, worst_gap
from patchpool.runtime import parallel

THUMB, _FINE = 32, 128
_BAND = 10  # Frequencies along each side that the search compares.
_TREES, _LEAF, _TWINS = 12, 256, 6
_LEAST_LIKENESS = 0.7
_COARSE_GAP, _FINE_GAP, _COLOUR_GAP, _LEAST_GAP = 12.0, 11.0, 10.0, 0.5  # In grey levels.
_LEAST_CONTRAST = 2.0
_MARGIN, _STEP = 0.5, 0.8  # Gaps within a group over those to its outside; and one try to the next.
_LARGE = 32
_STILL = np.array([0, 0, 0, 0, 1, 0], float)


class Link(NamedTuple):
    one: int
    two: int
    gap: float


def thumbnail(image: Image.Image) -> np.ndarray:
    """What the search needs of an image: (32, 32) grey levels."""
    return np.asarray(image.convert("L").resize((THUMB, THUMB), Image.Resampling.BILINEAR))


def find_copies(thumbnails: np.ndarray, load: Callable[[int], Image.Image]) -> np.ndarray:
    """For each image, the first image that it is a copy of, or else itself."""
    spectra = _spectra(thumbnails)
    usable = np.flatnonzero(np.linalg.norm(spectra, axis=(1, 2)) > _LEAST_CONTRAST * THUMB)
    spectra /= np.maximum(np.linalg.norm(spectra, axis=(1, 2), keepdims=True), 1e-6)
    pairs = usable[_likely_pairs(spectra[usable])]

    def judge(piece: slice) -> list[Link]:
        image = lru_cache(16)(load)
        closer = lru_cache(64)(lambda number, side: _closer(image(number), side))
        links = []
        for a, b, turn in _alike(spectra, pairs[piece]):
            warp = _coarse_warp(thumbnails[a], _turned(thumbnails[b], turn))
            if warp is not None:
                side = int(np.clip(min(*image(a).size, *image(b).size) * 2 // 3, THUMB, _FINE))
                one, two = closer(a, side), _turned(closer(b, side), turn)
                links.append(Link(a, b, _fine_gap(one, two, warp)))
        return links

    batches = parallel.imap(judge, parallel.pieces(len(pairs), 256))
    firsts = np.arange(len(thumbnails))
    for group in _groups([link for links in batches for link in links], _FINE_GAP):
        firsts[group] = min(group)
    return firsts


def identify_photos(load: Callable[[int], Image.Image], count: int, near: bool) -> np.ndarray:
    """A digest for each of `count` images, which its copies share."""

    def look(piece: slice) -> list[tuple[bytes, np.ndarray]]:
        return [(digest(image), thumbnail(image)) for image in map(load, range(count)[piece])]

    batches = parallel.imap(look, parallel.pieces(count, 32))
    digests, thumbnails = zip(*(row for batch in batches for row in batch), strict=True)
    rows = np.frombuffer(b"".join(digests), np.uint8).reshape(-1, 16)
    distinct, firsts, images = np.unique(rows, return_index=True, return_inverse=True, axis=0)
    if near:
        images = find_copies(np.array(thumbnails)[firsts], lambda at: load(firsts[at]))[images]
    return distinct[images]


def _spectra(thumbnails: np.ndarray) -> np.ndarray:
    """The low frequencies of each thumbnail's cosine transform, without its mean."""
    waves = np.cos(np.pi * np.outer(np.arange(_BAND), np.arange(THUMB) + 0.5) / THUMB)
    waves = (waves / np.linalg.norm(waves, axis=1, keepdims=True)).astype(np.float32)
    spectra = np.concatenate(
        [waves @ thumbnails[piece] @ waves.T for piece in parallel.pieces(len(thumbnails), 1024)]
    )
    spectra[:, 0, 0] = 0
    return spectra


def _likely_pairs(spectra: np.ndarray) -> np.ndarray:
    """Each image with its few nearest, as rows (earlier, later)."""
    sizes = np.sqrt(np.abs(spectra))
    upper = np.triu_indices(_BAND)
    both, either = sizes + sizes.mT, np.abs(sizes - sizes.mT)
    keys = np.hstack([both[:, *upper], either[:, *upper]])
    keys -= keys.mean(axis=0) if len(keys) else 0
    halves = (keys**2).sum(axis=1) / 2

    def search(seed: int) -> tuple[np.ndarray, np.ndarray]:
        twins = np.tile(np.arange(len(keys))[:, None], _TWINS)
        distances = np.full(twins.shape, np.inf, np.float32)
        for leaf in _leaves(keys, np.arange(len(keys)), np.random.default_rng(seed)):
            apart = halves[leaf] + halves[leaf, None] - keys[leaf] @ keys[leaf].T
            np.fill_diagonal(apart, np.inf)
            for rank in range(min(_TWINS, len(leaf) - 1)):
                nearest = np.arange(len(leaf)), apart.argmin(axis=1)
                twins[leaf, rank], distances[leaf, rank] = leaf[nearest[1]], apart[nearest]
                apart[nearest] = np.inf
        return twins, distances

    twins, distances = map(np.hstack, zip(*parallel.imap(search, range(_TREES)), strict=True))
    order = np.argsort(twins, axis=1, kind="stable")
    twins, distances = (np.take_along_axis(part, order, 1) for part in (twins, distances))
    distances[:, 1:][twins[:, 1:] == twins[:, :-1]] = np.inf  # Several trees found it.
    twins = np.take_along_axis(twins, np.argsort(distances, axis=1, kind="stable")[:, :_TWINS], 1)
    pairs = np.sort([np.arange(len(keys)).repeat(_TWINS), twins.ravel()], axis=0).T
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def _leaves(
    keys: np.ndarray, members: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Halve `members` across the line through two of them, until the parts are small."""
    if len(members) <= _LEAF:
        yield members
        return
    one, two = keys[rng.choice(members, 2, replace=False)]
    for half in np.array_split(members[np.argsort(keys[members] @ (one - two), kind="stable")], 2):
        yield from _leaves(keys, half, rng)


def _alike(spectra: np.ndarray, pairs: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """The pairs that look alike in one of the eight turns of their second image, with that turn."""
    one, two = spectra[pairs[:, 0]], spectra[pairs[:, 1]]
    signs = np.array([np.ones(_BAND), (-1) ** np.arange(_BAND)], np.float32)  # Mirroring.
    likeness = (signs @ np.stack([one * two, one * two.mT], axis=1) @ signs.T).reshape(-1, 8)
    enough = np.maximum(likeness.max(axis=1, keepdims=True) - 0.05, _LEAST_LIKENESS)
    for pair, turn in np.argwhere(likeness > enough).tolist():
        yield int(pairs[pair, 0]), int(pairs[pair, 1]), turn


def _turned(picture: np.ndarray, turn: int) -> np.ndarray:
    """The bits of `turn` say, from the highest: transpose, mirror the rows, mirror the columns."""
    picture = picture.mT if turn & 4 else picture
    return np.ascontiguousarray(picture[..., :: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1])


def _coarse_warp(one: np.ndarray, two: np.ndarray) -> np.ndarray | None:
    one, two = one.astype(np.float32), two.astype(np.float32)
    warp = align(one, two, _STILL)
    return warp if is_slight(warp) and worst_gap(one, two, warp, 4) < _COARSE_GAP else None


def _closer(image: Image.Image, side: int) -> np.ndarray:
    """Brightness and the two chroma planes, (3, 128, 128), a little blurred."""
    small = image.resize((side, side), Image.Resampling.BILINEAR).convert("YCbCr")
    planes = np.moveaxis(np.asarray(small, np.float32), 2, 0)
    rows = planes[:, :-2] + 2 * planes[:, 1:-1] + planes[:, 2:]
    return np.ascontiguousarray(rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16


def _fine_gap(one: np.ndarray, two: np.ndarray, warp: np.ndarray) -> float:
    warp = align(one[0], two[0], warp)
    if not is_slight(warp):
        return np.inf
    if (
        min(np.abs(picture[1:] - 128).max() for picture in (one, two)) > 2
    ):  # A grey copy of a colour photo is a copy.
        same = np.concatenate([warp[:4], _STILL[4:]])
        if max(worst_gap(one[plane], two[plane], same, 8) for plane in (1, 2)) > _COLOUR_GAP:
            return np.inf
    return worst_gap(one[0], two[0], warp, 6)


def _groups(links: Sequence[Link], limit: float) -> Iterator[list[int]]:
    """Groups that hold together well below `limit`, while nothing outside comes within it."""
    for group, within in _components(links, limit):
        strong = [members for members, _ in _components(within, _MARGIN * limit)]
        if len(group) <= _LARGE and [len(group)] == list(map(len, strong)):
            yield group
        elif limit > _LEAST_GAP:
            yield from _groups(within, _STEP * limit)


def _components(links: Sequence[Link], limit: float) -> Iterator[tuple[list[int], list[Link]]]:
    """The images that gaps below `limit` connect, each set with its links."""
    touching = defaultdict(list)
    for link in links:
        if link.gap < limit:
            touching[link.one].append(link)
            touching[link.two].append(link)
    for start in list(touching):
        group, within, waiting = list[int](), list[Link](), [start]
        while waiting:
            if own := touching.pop(member := waiting.pop(), None):
                group.append(member)
                within += [link for link in own if link.one == member]
                waiting += [link.one + link.two - member for link in own]
        if group:
            yield group, within
