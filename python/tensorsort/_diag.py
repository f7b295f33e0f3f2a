"""diag, diag_embed and diagonal. Shapes and axes that do not fit are left for the native check to name."""

import math
from typing import Any, Literal, SupportsIndex

from tensorsort import _arguments, _native
from tensorsort._call import Call, gradients
from tensorsort._libraries.base import Shape

_ORDERS = {"C": 0, "F": 1}
_MAX_RANK = 64
_MAX_ELEMENTS = 2**48


def _offset(k: SupportsIndex) -> int:
    return _arguments.integer("k", k, ValueError, bits=63)


def _matrices_shape(vectors: Shape, k: int) -> Shape:
    if not 0 < len(vectors) < _MAX_RANK:
        return ()
    side = vectors[-1] + abs(k)
    shape = (*vectors[:-1], side, side)
    if max(math.prod(shape), side) > _MAX_ELEMENTS:
        raise MemoryError(f"k is {k}, so the result has shape {shape}; an array has at most 2^48 elements")
    return shape


def _diagonals_shape(matrices: Shape, k: int, axis1: int, axis2: int) -> Shape:
    rank = len(matrices)
    if not (-rank <= axis1 < rank and -rank <= axis2 < rank) or axis1 % rank == axis2 % rank:
        return ()
    length = max(min(matrices[axis1] + min(k, 0), matrices[axis2] - max(k, 0)), 0)
    return (*(size for axis, size in enumerate(matrices) if axis not in (axis1 % rank, axis2 % rank)), length)


def diag(x: Any, k: SupportsIndex = 0, *, order: Literal["C", "F"] = "C", backend: str | None = None) -> Any:
    """Return the square matrix with a vector on its diagonal, or a copy of a matrix's diagonal.

    Args:
        x: A vector or a matrix, whose elements are 1, 2, 4, 8 or 16 bytes each.
        k: Which diagonal: above the main one if positive. One past the matrix is empty.
        order: The memory order of a new matrix: "C" for row-major, "F" for column-major.
        backend: As for `sort`.
    """
    k, backend = _offset(k), _arguments.backend_name(backend)
    column_major = _arguments.choice("order", order, _ORDERS)
    call = Call(x)
    shape = call.x.shape
    if len(shape) == 1:
        result = call.result(None, "the result", _matrices_shape(shape, k))
        result = result.transposed() if column_major else result
    else:
        result = call.result(None, "the result", _diagonals_shape(shape, k, 0, 1))
    _native.diag(call, call.x.operand, result.operand, k, backend)
    made = call.finish(result)
    if not call.x.needs_gradient():
        return made
    return gradients().embedded(made, x, k) if len(shape) == 1 else gradients().diagonal(made, x, k, 0, 1)


def diag_embed(x: Any, k: SupportsIndex = 0, *, backend: str | None = None) -> Any:
    """Return one square matrix for each vector along the last axis of `x`, as `diag` makes it."""
    if type(k) is int and not k and backend is None and (new := _native.plain_diag_embed(x)) is not None:
        return new
    k, backend = _offset(k), _arguments.backend_name(backend)
    call = Call(x)
    result = call.result(None, "the result", _matrices_shape(call.x.shape, k))
    _native.diag_embed(call, call.x.operand, result.operand, k, backend)
    made = call.finish(result)
    return gradients().embedded(made, x, k) if call.x.needs_gradient() else made


def diagonal(
    x: Any,
    k: SupportsIndex = 0,
    axis1: SupportsIndex = -2,
    axis2: SupportsIndex = -1,
    *,
    backend: str | None = None,
) -> Any:
    """Return a copy of diagonal `k` of each matrix whose rows are `axis1` and whose columns are `axis2`.

    The result has the other axes of `x`, and then the diagonal.
    """
    k, backend = _offset(k), _arguments.backend_name(backend)
    axes = _arguments.integer("axis1", axis1, IndexError), _arguments.integer("axis2", axis2, IndexError)
    call = Call(x)
    result = call.result(None, "the result", _diagonals_shape(call.x.shape, k, *axes))
    _native.diagonal(call, call.x.operand, result.operand, k, *axes, backend)
    made = call.finish(result)
    return gradients().diagonal(made, x, k, *axes) if call.x.needs_gradient() else made
