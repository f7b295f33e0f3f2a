"""Exact quantiles of a row that is only ever seen in pieces, as in a large file or a Dask array.

This is an MSD radix select (Alabi et al., 2012). Each pass counts the next digit of the keys that match what
is known so far, so the number of passes depends only on the type.

    search = None
    for _ in range(passes(dtype)):
        search = advanced(search, merged([tally(piece, corner, shape, search) for ...]), request)
    finished(search, request)
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tensorsort as ts

# The two zeros tie, so a quantile among them takes its sign from their order in the row. To find that, the
# first pass counts them in this many ranges of positions, and the second lists those of the ranges that
# hold a quantile. So both passes must get the same pieces.
_ZERO_RANGES = 4096
_SEGMENT = 1 << 16  # Up to this many neighbours along a piece's last axis count for the range of the first.
_AT_ONCE = 1 << 20  # Elements, so that the temporaries stay in the cache.


class Quantiles(NamedTuple):
    """What is asked of each row."""

    q: NDArray[Any]  # Flattened.
    method: Any
    nan: Any
    dtype: np.dtype[Any]  # Of the row.
    result_dtype: np.dtype[Any]

    @classmethod
    def of(cls, q: NDArray[Any], *others: Any) -> "Quantiles":
        return cls(q.astype(np.float32 if q.dtype == np.float32 else np.float64).ravel(), *others)

    def of_rows(self, rows: NDArray[Any]) -> Any:
        """Return the quantiles of whole rows, which lie along the last axis."""
        out = np.empty((len(self.q), *rows.shape[:-1]), self.result_dtype)
        return ts.quantile(rows, self.q, -1, method=self.method, nan=self.nan, out=out)


class Tally(NamedTuple):
    """What one pass finds in some pieces."""

    prefixes: NDArray[Any]  # Ascending: the known digits and the next, of the keys that match.
    counts: NDArray[Any]
    negative_zeros: int = 0
    nans: int = 0
    zeros_by_range: Any = 0
    listed_zeros: tuple[NDArray[Any], ...] = ()  # Each as twice its position, plus its sign bit.


class Search(NamedTuple):
    """What is known of each quantile's two neighbours. The arrays have all lower ones, and then all upper."""

    known_digits: int
    prefixes: NDArray[Any]
    ranks: NDArray[Any]  # Among the keys with that prefix.
    matching: int  # How many keys have one of the prefixes.
    fractions: NDArray[Any]  # Empty if the row has no quantiles.
    # For each lower neighbour that is a zero: its range, and its place among the listed zeros. The sign of an
    # upper one affects no result.
    zeros: dict[int, tuple[int, int]]
    signs: dict[int, int]  # The sign bits of the same neighbours.


def _digit_bits(dtype: np.dtype[Any]) -> int:
    return min(16, 4 * dtype.itemsize)


def passes(dtype: np.dtype[Any]) -> int:
    return 8 * dtype.itemsize // _digit_bits(dtype)


def _is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name


def _flips(dtype: np.dtype[Any], bits: int, is_negative: NDArray[Any]) -> Any:
    """What turns the top `bits` of an element into those of its key, and back. Here -0.0 precedes +0.0."""
    unsigned, sign = np.dtype(f"u{max(bits // 8, 1)}").type, 1 << (bits - 1)
    if not _is_float(dtype):
        return unsigned(sign * (dtype.kind in "imM"))
    return np.where(is_negative, unsigned(2 * sign - 1), unsigned(sign))


def _without_nans(elements: NDArray[Any]) -> NDArray[Any]:
    if elements.dtype.kind in "biu":
        return elements
    with np.errstate(invalid="ignore"):
        is_nan = np.isnan(elements)
    return elements[~is_nan] if is_nan.any() else elements


def _bits_and_top_digits(elements: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    size = elements.itemsize
    bits = elements.astype(np.uint8) if elements.dtype.kind == "b" else elements.view(f"u{size}")
    return bits, bits.view(np.uint16)[size // 2 - 1 :: size // 2] if size >= 4 else bits >> 4 * size


def _first_digits(elements: NDArray[Any]) -> Tally:
    numbers, width = _without_nans(elements), _digit_bits(elements.dtype)
    bits, digits = _bits_and_top_digits(numbers)
    counts = np.bincount(digits, minlength=1 << width)
    may_have_negative_zeros = _is_float(elements.dtype) and counts[1 << (width - 1)] > 0
    negative_zero = 1 << (8 * bits.itemsize - 1)
    negative_zeros = int(np.count_nonzero(bits == negative_zero)) if may_have_negative_zeros else 0
    seen = np.flatnonzero(counts)
    keys = seen.astype(np.uint64) ^ _flips(elements.dtype, width, seen >> (width - 1))
    return Tally(keys, counts[seen], negative_zeros, len(elements) - len(numbers))


def _next_digits(elements: NDArray[Any], search: Search) -> Tally:
    dtype, width, size = elements.dtype, _digit_bits(elements.dtype), 8 * elements.itemsize
    tops = search.prefixes >> np.uint64(width * (search.known_digits - 1))
    wanted = tops ^ _flips(dtype, width, tops >> np.uint64(width - 1) == 0)
    bits, _ = _bits_and_top_digits(
        _without_nans(elements[ts.isin(_bits_and_top_digits(elements)[1], wanted)])
    )
    keys = (bits ^ _flips(dtype, size, bits >> (size - 1))) >> (size - width * (search.known_digits + 1))
    if search.known_digits > 1:
        keys = keys[ts.isin(keys >> width, search.prefixes)]
    prefixes, counts = ts.unique(keys, return_counts=True)
    return Tally(prefixes.astype(np.uint64), counts)


def _segment_starts(piece: NDArray[Any], corner: Sequence[int], shape: Sequence[int]) -> NDArray[Any]:
    """Cut the piece's lines into segments, and return where in the row each starts."""
    starts = np.zeros(1, np.int64)
    for axis, size in enumerate(piece.shape):
        places = corner[axis] + np.arange(0, size, _SEGMENT if axis == piece.ndim - 1 else 1)
        starts = np.add.outer(starts.ravel(), places * math.prod(shape[axis + 1 :]))
    return starts


def _tally_zeros(
    piece: NDArray[Any], corner: Sequence[int], shape: Sequence[int], search: Search | None
) -> Tally:
    lines, starts = piece.reshape(-1, piece.shape[-1]), _segment_starts(piece, corner, shape)
    ranges = starts // (math.prod(shape) // _ZERO_RANGES + 1)
    nothing = Tally(np.empty(0, np.uint64), np.empty(0, int))
    if search is None:
        is_zero = lines == 0
        if not is_zero.any():
            return nothing
        counts = np.add.reduceat(is_zero.view(np.uint8), np.arange(0, lines.shape[1], _SEGMENT), 1, np.int32)
        return nothing._replace(zeros_by_range=np.bincount(ranges.ravel(), counts.ravel(), _ZERO_RANGES))
    is_wanted, listed = np.isin(ranges, [number for number, _ in search.zeros.values()]), []
    for column in np.flatnonzero(is_wanted.any(0)):
        segments = lines[is_wanted[:, column], column * _SEGMENT : (column + 1) * _SEGMENT]
        line, place = np.nonzero(segments == 0)
        listed.append(
            2 * (starts[is_wanted[:, column], column][line] + place) + np.signbit(segments[line, place])
        )
    return nothing._replace(listed_zeros=tuple(listed))


def tally(piece: NDArray[Any], corner: Sequence[int], shape: Sequence[int], search: Search | None) -> Tally:
    """Go through one piece. The row has `shape`, in C order, and the piece is its subarray at `corner`."""
    piece = piece.astype(piece.dtype.newbyteorder("="), order="C", copy=False)
    flat = piece.ravel()
    if search is not None and len(search.fractions) == 0:
        return merged([])
    parts = [flat[start : start + _AT_ONCE] for start in range(0, len(flat), _AT_ONCE)]
    found = [_first_digits(part) if search is None else _next_digits(part, search) for part in parts]
    if parts and _is_float(piece.dtype) and (search is None or search.zeros):
        with np.errstate(invalid="ignore"):
            found.append(_tally_zeros(piece, corner, shape, search))
    return merged(found)


def merged(tallies: Sequence[Tally]) -> Tally:
    given = np.concatenate([np.empty(0, np.uint64), *(one.prefixes for one in tallies)])
    prefixes, places = ts.unique(given, return_inverse=True)
    counts = np.bincount(places, np.concatenate([np.empty(0), *(one.counts for one in tallies)])).astype(
        np.int64
    )
    return Tally(
        prefixes,
        counts,
        sum(one.negative_zeros for one in tallies),
        sum(one.nans for one in tallies),
        sum(one.zeros_by_range for one in tallies),
        tuple(zeros for one in tallies for zeros in one.listed_zeros),
    )


def _places(request: Quantiles, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each quantile's rank, and the fraction of the way to the next, as src/core/quantile.h does."""
    factor = count if request.method == "inverted_cdf" else count - 1
    position = (request.q if factor <= 1 << 24 else request.q.astype(np.float64)) * factor
    lower, higher = np.floor(position), np.ceil(position)
    ranks = {"higher": higher, "nearest": np.rint(position), "inverted_cdf": np.maximum(higher - 1, 0)}
    fractions = {"linear": position - lower, "midpoint": (higher - lower) / 2}
    return ranks.get(request.method, lower).astype(np.int64), fractions.get(request.method, 0 * lower).astype(
        float
    )


def _holding(counts: NDArray[Any], ranks: Any) -> tuple[Any, Any]:
    """Return which of the counts holds each rank, and the rank within it."""
    through = np.cumsum(counts, dtype=np.int64)
    which = np.searchsorted(through, ranks, "right")
    return which, ranks - (through[which] - counts[which].astype(np.int64))


def _zeros_among(ranks: NDArray[Any], by_range: NDArray[Any]) -> dict[int, tuple[int, int]]:
    """Return `Search.zeros`. Here the row's first zero has rank 0."""
    sides = np.flatnonzero((ranks >= 0) & (ranks < by_range.sum()))
    ranges, within = _holding(by_range, ranks[sides])
    listed = np.where(np.isin(np.arange(_ZERO_RANGES), ranges), by_range, 0).astype(np.int64)
    places = (np.cumsum(listed) - listed)[ranges] + within
    return dict(zip(sides.tolist(), zip(ranges.tolist(), places.tolist(), strict=True), strict=True))


def advanced(search: Search | None, found: Tally, request: Quantiles) -> Search:
    """Add what a whole pass has found."""
    width, count = _digit_bits(request.dtype), int(found.counts.sum())
    zeros, signs = {}, dict(search.signs) if search else {}
    if search is None:
        has_quantiles = count > 0 and (found.nans == 0 or request.nan == "omit")
        lower, fractions = (one if has_quantiles else one[:0] for one in _places(request, count))
        ranks = np.concatenate([lower, lower + (fractions != 0)])
        negatives = int(found.counts[found.prefixes < 1 << (width - 1)].sum()) - found.negative_zeros
        zeros = _zeros_among(lower - negatives, found.zeros_by_range) if found.negative_zeros else {}
    else:
        if count != search.matching:
            raise RuntimeError(
                "x has changed between two passes over it; a quantile needs the same data in each"
            )
        fractions = search.fractions
        firsts = np.searchsorted(found.prefixes, search.prefixes << np.uint64(width))
        ranks = search.ranks + np.concatenate([[0], np.cumsum(found.counts)])[firsts]
        if search.zeros:
            listed = np.sort(np.concatenate(found.listed_zeros))
            signs = {side: int(listed[place] & 1) for side, (_, place) in search.zeros.items()}
    which, ranks = _holding(found.counts, ranks)
    matching = int(found.counts[np.unique(which)].sum())
    return Search(
        search.known_digits + 1 if search else 1,
        found.prefixes[which],
        ranks,
        matching,
        fractions,
        zeros,
        signs,
    )


def finished(search: Search, request: Quantiles) -> NDArray[Any]:
    """Return the quantiles, once all passes are done."""
    dtype, count = request.dtype.newbyteorder("="), len(search.fractions)
    result = np.full(
        len(request.q), "NaT" if dtype.kind in "mM" else math.nan if count == 0 else 0, request.result_dtype
    )
    size, keys = 8 * dtype.itemsize, search.prefixes.astype(f"u{dtype.itemsize}")
    bits = keys ^ _flips(dtype, size, keys >> (size - 1) == 0)
    for side, sign in search.signs.items():
        bits[side] = sign << (size - 1)
    # Interpolating is left to `ts.quantile` of the two neighbours, so that the bits are the same.
    pairs = bits.view(dtype).reshape(2, count).T
    method: Any = "linear" if request.method in ("linear", "midpoint") else "lower"
    for i, fraction in enumerate(search.fractions.tolist()):
        ts.quantile(pairs[i], fraction, method=method, out=result[i, ...])
    return result
