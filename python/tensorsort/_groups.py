"""unique, lexsort and group_by."""

from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsIndex

from tensorsort._adapted import with_rank
from tensorsort._arguments import Nan, flag, resolved_axis
from tensorsort._call import call

_MAX_DIRECTIONS = 63  # As in the C ABI.


class Groups(NamedTuple):
    """Group g is `order[offsets[g]:offsets[g + 1]]`."""

    order: Any
    offsets: Any


class GroupsWithInverse(NamedTuple):
    """The same, and where in `order` each id is."""

    order: Any
    offsets: Any
    inverse: Any


def _unique_slices(
    x: Any,
    axis: SupportsIndex,
    return_index: bool,
    options: tuple[Any, ...],
    out: Any,
    backend: Any,
    threads: Any,
) -> tuple[Any, ...]:
    """Find where each distinct slice first occurs, and then take those slices."""
    x, rank = with_rank(x)
    number = resolved_axis(axis, rank, "x")
    count = 1 + flag("return_index", return_index) + sum(map(bool, options[:2]))
    outs = [None] * count if out is None else [out] if count == 1 else out
    if not isinstance(outs, tuple | list) or len(outs) != count:
        raise TypeError(f"out is a {type(out).__name__}; it must be a tuple of {count} arrays")
    others = list(outs[1:]) if return_index else [None, *outs[1:]]
    given = None if out is None else others if len(others) > 1 else others[0]
    index, *rest = call("unique_slices", (x,), (number, *options), given, backend, threads)
    before = (slice(None),) * number
    room = None if outs[0] is None else outs[0][(*before, slice(index.shape[0]))]
    shape = [index.shape[0] if other == number else 1 for other in range(rank)]
    picks = index.reshape(shape)
    (values,) = call("take_along_axis", (x, picks), (number,), room, backend, threads, False)
    return values, *[index] * return_index, *rest


def unique(
    x: Any,
    *,
    axis: SupportsIndex | None = None,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    size: SupportsIndex | None = None,
    index_dtype: Any = None,
    out: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return the distinct elements of `x`, ascending, as `numpy.unique` does. It waits for a GPU.

    All NaNs count as one element, and so do the two zeros; each value has the bits of its first occurrence.

    Args:
        x: As for `sort`, in any shape.
        axis: Unless None, the slices along this axis take the place of the elements, such as the rows of a
            matrix for 0. They come in lexicographic order, and indices count along the axis.
        return_index: Also return where in the flattened `x` each value first occurs.
        return_inverse: Also return which value each element is, in the shape of `x`.
        return_counts: Also return how often each value occurs.
        size: A fixed length for the results, which `jax.jit` needs. As in `jax.numpy.unique`, values past it
            are dropped, and slots left over repeat the first value and index, with a count of 0.
        index_dtype: As for `argsort`, for those three.
        out: An array for each result, with room enough. The parts that were written are returned.
        backend: As for `sort`.
        threads: The same.
    """
    options = (return_inverse, return_counts, size, index_dtype)
    if axis is None:
        found = call("unique", (x,), (return_index, *options), out, backend, threads)
    else:
        found = _unique_slices(x, axis, return_index, options, out, backend, threads)
    return found if len(found) > 1 else found[0]


def lexsort(
    keys: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool | Sequence[bool] = False,
    nan: Nan = "largest",
    index_dtype: Any = None,
    out: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return the indices that sort by several keys, as `numpy.lexsort` does: the last key leads.

    `keys` is a sequence of arrays of one shape and any types, or an array with the keys along its first axis.
    `descending` is one flag, or one for each of up to 63 keys. The other arguments are those of `argsort`.
    """
    try:
        given = tuple(keys)
    except TypeError:
        raise TypeError(f"keys is a {type(keys).__name__}; it must be a sequence of arrays") from None
    if not given:
        raise ValueError("keys is empty; pass at least one")
    reversed_keys = 0
    if isinstance(descending, list | tuple) or getattr(descending, "ndim", 0) > 0:
        flags = [flag("descending", one) for one in descending]  # type: ignore[union-attr]
        if len(flags) != len(given) or len(flags) > _MAX_DIRECTIONS:
            raise ValueError(
                f"descending has {len(flags)} flags for {len(given)} keys; pass one flag, or one for each"
                f" of up to {_MAX_DIRECTIONS} keys"
            )
        descending, reversed_keys = False, sum(one << i for i, one in enumerate(flags))
    return call("lexsort", given, (axis, descending, nan, reversed_keys, index_dtype), out, backend, threads)[
        0
    ]


def group_by(
    ids: Any,
    num_groups: SupportsIndex,
    *,
    pad_to: SupportsIndex = 1,
    return_inverse: bool = False,
    index_dtype: Any = None,
    out: tuple[Any, ...] | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return `(order, offsets)`: the positions in the flattened `ids` that hold g, in input order, are
    `order[offsets[g]:offsets[g + 1]]`.

    Ids are integers. Those outside [0, num_groups) come after `offsets[num_groups]`, in input order. The
    arguments that are not below are those of `argsort`.

    Args:
        pad_to: Start each group at a multiple of this. For n ids, `order` then has the most slots that any
            could need, `n + min(n, num_groups) * (pad_to - 1)`, and the unused ones hold n.
        return_inverse: Also return each id's slot in `order`, in the shape of `ids`.
    """
    found = call("group_by", (ids,), (num_groups, pad_to, return_inverse, index_dtype), out, backend, threads)
    return GroupsWithInverse(*found) if return_inverse else Groups(*found)
