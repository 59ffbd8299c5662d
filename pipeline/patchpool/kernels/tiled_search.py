"""The search for nearest words on a CPU, in vector code.

Distances are ranked by `|word|²/2 - descriptor·word`. The products are taken in 16-bit
integers, which vector units multiply twice as fast as floats, in tiles that never leave the
cache. The rounding error of such a product has a known bound, so every word that could be among
the nearest is shortlisted, and only those few are measured in floating point.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils, codegen
from numba.cpython.unsafe.numbers import trailing_zeros

from patchpool.runtime.compiling import kernel

intrinsic: Any = extending.intrinsic  # Its callers leave out the first argument, unlike its type.

# Numba files machine code under the features that it compiles for, which need not be this CPU's.
# The layout must follow the same, or cached code would read tiles of another size.
_FEATURES = getattr(config, "CPU_FEATURES", None)
_FEATURES = codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES

_LANES = 16
_ROWS = 4  # Descriptors in a tile...
_VECTORS = 4 if "+avx512bw" in _FEATURES else 1  # ...sized to the registers.
_TILE = _LANES * _VECTORS
_BLOCK = 32  # Descriptors that share one pass over the words.
_SPAN = 64  # Scores compared at once; the words are padded to a multiple of it.
_LENGTH = 32_000.0  # Vectors are scaled to this length, so that a product fits 32 bits.
_FAR = np.float32(3e38)


class Tiles:
    """Words (n_words, dimension), laid out for the search."""

    def __init__(self, words: np.ndarray) -> None:
        self.words = np.ascontiguousarray(words, np.float32)
        count, dimension = words.shape
        lengths = np.linalg.norm(self.words.astype(np.float64), axis=1)
        self._radius = float(lengths.max()) or 1.0
        padded = np.zeros((count + -count % _SPAN, dimension + dimension % 2), np.int16)
        padded[:count, :dimension] = np.rint(self.words * (_LENGTH / self._radius))
        tiles = padded.reshape(len(padded) // _TILE, _TILE, -1, 2)
        self._tiles = np.ascontiguousarray(tiles.transpose(0, 2, 1, 3))
        self._offsets = np.full(len(padded), _FAR)
        self._offsets[:count] = lengths**2 / 2

    def search(self, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        return _search(points, self.words, self._tiles, self._offsets, self._radius, k)


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    vector = ir.VectorType(value.type, lanes)(ir.Undefined)
    vector = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), lanes)(None))


def _at(builder: Any, array: Any, offset: Any, kind: Any) -> Any:
    """A pointer to the value of type `kind` that starts `offset` elements into `array`."""
    return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())


@intrinsic
def _score_tile(typing: Any, rows: Any, scales: Any, tile: Any, offsets: Any, out: Any) -> Any:
    """`out[r, :_TILE] = offsets[:_TILE] - scales[r] * (rows[r] · words)` for `_ROWS` rows.

    Numba's loop vectoriser cannot keep a tile of sums in registers, so this spells it out in
    portable vector code, which LLVM turns into the processor's multiply-and-add of pairs.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows, scales, tile, offsets, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        index, int32 = ir.IntType(64), ir.IntType(32)
        shorts = ir.VectorType(ir.IntType(16), 2 * _LANES)
        wide, sums = ir.VectorType(int32, 2 * _LANES), ir.VectorType(int32, _LANES)
        floats = ir.VectorType(ir.FloatType(), _LANES)
        even, odd = (sums(list(range(first, 2 * _LANES, 2))) for first in (0, 1))
        cells = [(r, v) for r in range(_ROWS) for v in range(_VECTORS)]
        totals = {cell: cgutils.alloca_once_value(builder, sums(None)) for cell in cells}

        def linear(variable: Any, factor: int, constant: Any) -> Any:
            return builder.add(builder.mul(variable, index(factor)), constant)

        row_length = builder.extract_value(rows.shape, 1)
        with cgutils.for_range(builder, builder.extract_value(tile.shape, 0)) as pair:
            for r, v in cells:
                start = linear(row_length, r, builder.mul(pair.index, index(2)))
                both = builder.load(_at(builder, rows, start, int32), align=2)
                left = builder.bitcast(_splat(builder, both, _LANES), shorts)
                start = linear(pair.index, 2 * _TILE, index(2 * _LANES * v))
                right = builder.load(_at(builder, tile, start, shorts), align=2)
                products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
                halves = (builder.shuffle_vector(products, products, half) for half in (even, odd))
                total = builder.add(builder.load(totals[r, v]), builder.add(*halves))
                builder.store(total, totals[r, v])

        out_stride = builder.sdiv(builder.extract_value(out.strides, 0), index(4))
        for r, v in cells:
            scale = builder.load(_at(builder, scales, index(r), ir.FloatType()))
            dots = builder.sitofp(builder.load(totals[r, v]), floats)
            offset = builder.load(_at(builder, offsets, index(_LANES * v), floats), align=4)
            score = builder.fsub(offset, builder.fmul(dots, _splat(builder, scale, _LANES)))
            start = linear(out_stride, r, index(_LANES * v))
            builder.store(score, _at(builder, out, start, floats), align=4)

    return types.void(rows, scales, tile, offsets, out), emit


@intrinsic
def _at_most(typing: Any, scores: Any, start: Any, limit: Any) -> Any:
    """A bit for each of `scores[start : start + _SPAN]`, set where it is at most `limit`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scores = context.make_array(signature.args[0])(context, builder, arguments[0])
        kind = ir.VectorType(ir.FloatType(), _SPAN)
        span = builder.load(_at(builder, scores, arguments[1], kind), align=4)
        below = builder.fcmp_ordered("<=", span, _splat(builder, arguments[2], _SPAN))
        return builder.bitcast(below, ir.IntType(_SPAN))

    return types.uint64(scores, types.int64, types.float32), emit


@intrinsic
def _kth_bound(typing: Any, scores: Any, k: Any) -> Any:
    """A score that at least `k` scores do not exceed: the k-th smallest of the lanes' minima."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scores = context.make_array(signature.args[0])(context, builder, arguments[0])
        index, int32 = ir.IntType(64), ir.IntType(32)
        floats, counts = ir.VectorType(ir.FloatType(), _LANES), ir.VectorType(int32, _LANES)

        def lesser(a: Any, b: Any) -> Any:
            return builder.select(builder.fcmp_ordered("<", a, b), a, b)

        far = floats([float(_FAR)] * _LANES)
        running = cgutils.alloca_once_value(builder, far)
        with cgutils.for_range_slice(builder, index(0), scores.nitems, index(_LANES)) as (at, _):
            span = builder.load(_at(builder, scores, at, floats), align=4)
            builder.store(lesser(span, builder.load(running)), running)
        minima, rank = builder.load(running), counts(None)
        for lane in range(_LANES):
            other = _splat(builder, builder.extract_element(minima, int32(lane)), _LANES)
            rank = builder.add(
                rank, builder.zext(builder.fcmp_ordered("<=", other, minima), counts)
            )
        enough = builder.icmp_signed(">=", rank, _splat(builder, arguments[1], _LANES))
        bounds = builder.select(enough, minima, far)
        for shift in (8, 4, 2, 1):
            swap = counts([lane ^ shift for lane in range(_LANES)])
            bounds = lesser(bounds, builder.shuffle_vector(bounds, bounds, swap))
        return builder.extract_element(bounds, int32(0))

    return types.float32(scores, types.int32), emit


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def _search(
    points: np.ndarray,
    words: np.ndarray,
    tiles: np.ndarray,
    offsets: np.ndarray,
    radius: float,
    k: int,
) -> tuple[np.ndarray, np.ndarray]:
    count, dimension = points.shape
    indices = np.zeros((count, k), np.int32)
    distances = np.full((count, k), np.inf, np.float32)
    rounded = np.zeros((_BLOCK, 2 * tiles.shape[1]), np.int16)
    scales = np.zeros(_BLOCK, np.float32)
    scores = np.empty((_BLOCK, len(offsets)), np.float32)
    for first in range(0, count, _BLOCK):
        size = min(_BLOCK, count - first)
        for r in range(size):
            point, length = points[first + r], np.float32(0)
            for d in range(dimension):
                length += point[d] * point[d]
            length = max(np.sqrt(length), np.float32(1e-18))
            stretch = np.float32(_LENGTH) / length
            for d in range(dimension):
                rounded[r, d] = np.int32(np.rint(point[d] * stretch))
            scales[r] = length * radius / _LENGTH**2
        for t in range(len(tiles)):
            tile, tile_offsets = tiles[t], offsets[t * _TILE :]
            for r in range(0, size, _ROWS):
                _score_tile(rounded[r:], scales[r:], tile, tile_offsets, scores[r:, t * _TILE :])
        for r in range(size):
            i, row = first + r, scores[r]
            error = scales[r] * _LENGTH * np.sqrt(dimension) + 1e-6 * radius**2
            limit = _kth_bound(row, k) + 2 * error
            for start in range(0, len(row), _SPAN):
                shortlist = _at_most(row, start, limit)
                while shortlist:
                    word = start + np.int64(trailing_zeros(shortlist))  # type: ignore[call-arg]
                    shortlist &= shortlist - np.uint64(1)
                    if word >= len(words):
                        break
                    distance = np.float32(0)
                    for d in range(dimension):
                        distance += (points[i, d] - words[word, d]) ** 2
                    for place in range(k):  # An insertion sort without branches.
                        held, held_word = distances[i, place], indices[i, place]
                        closer = distance < held
                        distances[i, place] = distance if closer else held
                        indices[i, place] = word if closer else held_word
                        distance, word = (held, held_word) if closer else (distance, word)
    return indices, distances
