"""The sorts, and `take_along_axis`, which applies their indices."""

from typing import Any, NamedTuple, SupportsIndex

from tensorsort._arguments import By, Nan, ordering
from tensorsort._call import call


class Sorted(NamedTuple):
    """Sorted values, and where along the axis each one was."""

    values: Any
    indices: Any


class Pairs(NamedTuple):
    """Sorted keys, and the value that came with each."""

    keys: Any
    values: Any


def sort(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    by: By = None,
    stable: bool | None = True,
    out: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return the values of `x` sorted along an axis. Ties keep their input order, in both directions.

    Args:
        x: A NumPy, PyTorch, CuPy, JAX or other DLPack array, or a list.
        axis: The axis to sort along; None sorts the flattened array.
        descending: Whether the largest comes first.
        nan: "largest" puts NaNs above +inf, "last" puts them last in both directions, and "total" is
            IEEE 754 totalOrder, which also puts -0.0 before +0.0.
        by: "abs" orders by magnitude. The result holds the elements themselves.
        stable: Accepted for the array API. The result is stable either way.
        out: Where to write the result. It may be `x` itself.
        backend: "cpu", "cuda", ...; by default, where the data lives. Host data is copied to a GPU and back.
        threads: The most CPU threads to use; by default, `get_num_threads()`.
    """
    return call("sort", (x,), (axis, descending, nan, ordering(by)), out, backend, threads)[0]


def argsort(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    by: By = None,
    stable: bool | None = True,
    index_dtype: Any = None,
    out: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return the indices that sort `x` along an axis. Ties keep their input order, in both directions.

    `index_dtype` is "int64", "int32" or "uint32"; by default, the type of `out`, or else "int64". The other
    arguments are those of `sort`.
    """
    return call("argsort", (x,), (axis, descending, nan, ordering(by), index_dtype), out, backend, threads)[0]


def sort_with_indices(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    by: By = None,
    index_dtype: Any = None,
    out: tuple[Any, Any] | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Sorted:
    """Return the results of `sort` and `argsort` as `(values, indices)`, from one pass.

    `out` is a pair too. The other arguments are those of `argsort`.
    """
    return Sorted(
        *call(
            "sort_with_indices",
            (x,),
            (axis, descending, nan, ordering(by), index_dtype),
            out,
            backend,
            threads,
        )
    )


def take_along_axis(
    x: Any,
    indices: Any,
    axis: SupportsIndex | None = -1,
    *,
    out: Any = None,
    check: bool = True,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Pick elements of `x` along an axis, as `numpy.take_along_axis` does.

    Args:
        x: An array whose elements are 1, 2, 4, 8 or 16 bytes each.
        indices: Integers on the same device, with as many axes as `x`. Negative ones count from the end,
            and the other axes broadcast.
        axis: The axis to pick along; None picks from the flattened array, by 1-d indices.
        out: Where to write the result. It may be `x` or `indices` itself.
        check: For indices on a GPU: wait for it, and raise IndexError if one is out of range. In a CUDA
            graph, an assertion fails on the device instead. With False nothing waits, and such an index
            yields zero. Indices on the host are always checked.
        backend: As for `sort`.
        threads: The same.
    """
    return call("take_along_axis", (x, indices), (axis,), out, backend, threads, check)[0]


def sort_keys(
    keys: Any,
    *,
    count: Any = None,
    begin_bit: SupportsIndex = 0,
    end_bit: SupportsIndex | None = None,
    descending: bool = False,
    nan: Nan = "largest",
    out: Any = None,
    check: bool = True,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return all of `keys`, taken in C order, as one sorted sequence. Ties keep their input order.

    Args:
        keys: An array of any shape. The result has one axis.
        count: One integer on the same device. Only that many leading keys are sorted, and the time follows
            that number. The rest of the result is unspecified, but stays as it is in place.
        begin_bit: The lowest bit of the ordered key that takes part.
        end_bit: One past the highest; by default, the width of the type.
        descending: As for `sort`.
        nan: As for `sort`.
        out: Where to write the result, in C order: any shape with as many elements. It may be `keys` itself.
        check: For a count on a GPU: wait for it, and raise ValueError if it is negative or past the keys. In
            a CUDA graph, an assertion fails on the device instead. With False it is only clamped.
        backend: As for `sort`.
        threads: The same.
    """
    options = (begin_bit, end_bit, descending, nan)
    return call("sort_keys", (keys, count), options, out, backend, threads, check)[0]


def sort_pairs(
    keys: Any,
    values: Any,
    *,
    count: Any = None,
    begin_bit: SupportsIndex = 0,
    end_bit: SupportsIndex | None = None,
    descending: bool = False,
    nan: Nan = "largest",
    out: tuple[Any, Any] | None = None,
    check: bool = True,
    backend: str | None = None,
    threads: int | None = None,
) -> Pairs:
    """Return `(keys, values)`, both in the order that sorts the keys.

    `values` has as many elements as `keys`, of 1, 2, 4, 8 or 16 bytes each, on the same device. `out` is a
    pair too. The other arguments are those of `sort_keys`.
    """
    options = (begin_bit, end_bit, descending, nan)
    return Pairs(*call("sort_pairs", (keys, values, count), options, out, backend, threads, check))


def segmented_sort(
    x: Any,
    offsets: Any,
    *,
    descending: bool = False,
    nan: Nan = "largest",
    index_dtype: Any = None,
    out: tuple[Any, Any] | None = None,
    check: bool = True,
    backend: str | None = None,
    threads: int | None = None,
) -> Sorted:
    """Sort each `x[offsets[i]:offsets[i + 1]]`, and return `(values, indices into x)`.

    Args:
        x: An array of one axis. Elements outside all segments stay where they are.
        offsets: Integers on the same device, from 0 to `len(x)`, that never decrease.
        descending: As for `sort`.
        nan: As for `sort`.
        index_dtype: As for `argsort`.
        out: A pair of arrays for the results. The first may be `x` itself.
        check: For offsets on a GPU: wait for it, and raise ValueError if one is bad. In a CUDA graph, an
            assertion fails on the device instead. With False nothing waits, and a bad offset leaves all of
            `x` unsorted. Offsets on the host are always checked.
        backend: As for `sort`.
        threads: The same.
    """
    options = (descending, nan, index_dtype)
    return Sorted(*call("segmented_sort", (x, offsets), options, out, backend, threads, check))
