"""`vmap` of any operation, for PyTorch and JAX alike."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from tensorsort import _operations
from tensorsort._operations import Operation, ResultType

Run = Callable[[list[Any], Sequence[Any]], list[Any]]


def can_merge(operation: Operation, axes: Sequence[Any]) -> bool:
    """Whether a batch can run as more rows. `axes` has each input's batch axis, or None."""
    shared = (axis for i, axis in enumerate(axes) if operation.input(i).flags & _operations.SHARED)
    return operation.works_by_rows and all(axis is None for axis in shared)


def batch_first(
    xp: Any, operation: Operation, inputs: Sequence[Any], axes: Sequence[Any], size: Any
) -> list[Any]:
    """Give each input a leading axis for the batch. `xp` is `torch` or `jax.numpy`."""
    single = _operations.BROADCASTS | _operations.SHARED * can_merge(operation, axes)

    def moved(number: int, x: Any, axis: int | None) -> Any:
        if axis is not None:
            return xp.moveaxis(x, (axis,), (0,))  # PyTorch can batch only this overload again.
        broadcasts = operation.input(number).flags & single
        return xp.broadcast_to(x, (1 if broadcasts else size, *x.shape))

    return [x if x is None else moved(i, x, axes[i]) for i, x in enumerate(inputs)]


def as_more_rows(
    xp: Any,
    run: Run,
    operation: Operation,
    inputs: list[Any],
    options: Sequence[Any],
    types: list[ResultType],
) -> list[Any]:
    """Run an operation that works by rows once for a whole batch. `types` are the results of one example."""
    rank = inputs[0].ndim - 1
    is_one_row = rank <= 1 or _operations.UNSET in operation.axes(options)

    def shaped(number: int, x: Any) -> Any:
        size, *shape = x.shape
        if operation.input(number).flags & _operations.SHARED:
            return x.reshape(shape)
        if operation.input(number).flags & _operations.PER_ELEMENT:
            x = xp.broadcast_to(x.reshape(size, *[1] * (rank - len(shape)), *shape), inputs[0].shape)
            shape = x.shape[1:]
        if operation.input(number).flags & _operations.PER_ROW:
            # Broadcasting aligns the last axes, so the batch must be as far from them as in the first input.
            return x.reshape(
                size, *([] if is_one_row else ([1] * (rank - 1 - len(shape)) + shape)[: rank - 1])
            )
        if operation.input(number).flags & _operations.VECTOR_PER_ROW:
            return x.reshape(size, *[1] * (rank - len(shape)), *shape)
        return x.reshape(size, math.prod(shape)) if is_one_row and len(shape) != 1 else x

    options = operation.replaced(
        options, _operations.AXIS, lambda axis: -1 if is_one_row else axis + (axis >= 0)
    )
    results = run([x if x is None else shaped(i, x) for i, x in enumerate(inputs)], options)
    for number, x in enumerate(inputs):
        if x is not None and operation.input(number).flags & _operations.LEADS:
            results = [xp.moveaxis(result, (x.ndim - 1,), (0,)) for result in results]
    return [
        result.reshape((result.shape[0], *kind.shape)) for result, kind in zip(results, types, strict=True)
    ]
