"""diag, diag_embed and diagonal."""

from typing import Any, Literal, SupportsIndex

from tensorsort import _arguments
from tensorsort._call import call


def diag(
    x: Any,
    k: SupportsIndex = 0,
    *,
    order: Literal["C", "F"] = "C",
    out: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return the square matrix with a vector on its diagonal, or a copy of a matrix's diagonal.

    Args:
        x: A vector or a matrix, whose elements are 1, 2, 4, 8 or 16 bytes each.
        k: Which diagonal: above the main one if positive. One past the matrix is empty.
        order: The memory order of a new matrix: "C" for row-major, "F" for column-major.
        out: Where to write the result.
        backend: As for `sort`.
        threads: The same.
    """
    if _arguments.choice("order", order, ("C", "F")) == 0 or out is not None:
        return call("diag", (x,), (k,), out, backend, threads)[0]
    # A column-major matrix is the transpose of the one with the opposite diagonal.
    (made,) = call("diag", (x,), (-_arguments.integer("k", k, ValueError, 63),), None, backend, threads)
    return made.T if len(made.shape) == 2 else diag(x, k, backend=backend, threads=threads)


def diag_embed(
    x: Any, k: SupportsIndex = 0, *, out: Any = None, backend: str | None = None, threads: int | None = None
) -> Any:
    """Return one square matrix for each vector along the last axis of `x`, as `diag` makes it."""
    return call("diag_embed", (x,), (k,), out, backend, threads)[0]


def diagonal(
    x: Any,
    k: SupportsIndex = 0,
    axis1: SupportsIndex = -2,
    axis2: SupportsIndex = -1,
    *,
    out: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Any:
    """Return a copy of diagonal `k` of each matrix whose rows are `axis1` and whose columns are `axis2`.

    The result has the other axes of `x`, and then the diagonal.
    """
    return call("diagonal", (x,), (k, axis1, axis2), out, backend, threads)[0]
