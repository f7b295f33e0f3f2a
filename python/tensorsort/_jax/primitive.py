"""The one JAX primitive that runs every operation: its types, batching and derivative."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching
from jax.sharding import NamedSharding, PartitionSpec

from tensorsort import _batching, _derivatives, _dtypes, _operations
from tensorsort._jax.linear import apply_linear
from tensorsort._jax.sharding import aligned, row_axes, row_shardings
from tensorsort._operations import OPERATIONS, Operation, ResultType


class Call(NamedTuple):
    """All of a call but its arrays."""

    name: str
    options: tuple[Any, ...]  # The C ABI's numbers, or symbolic sizes.
    dtypes: tuple[int, ...]  # The code of each input, or 0 if it is absent. Only the others are operands.
    check: bool
    backend: str | None
    threads: int | None

    @property
    def operation(self) -> Operation:
        operation = OPERATIONS[self.name].with_options(self.options)
        # Rows are split among devices only if they span one axis, and the results have them in its usual
        # place.
        has_shared = any(
            code and operation.input(i).flags & _operations.SHARED for i, code in enumerate(self.dtypes)
        )
        is_whole = has_shared or operation.named(self.options).get("axes")
        return operation._replace(works_by_rows=False) if is_whole else operation

    def by_input(self, operands: Sequence[Any]) -> list[Any]:
        rest = iter(operands)
        return [next(rest) if code else None for code in self.dtypes]

    def types(self, inputs: Sequence[Any], batch_axes: int = 0) -> list[ResultType]:
        described = [x if x is None else (x.shape[batch_axes:], self.dtypes[i]) for i, x in enumerate(inputs)]
        return _operations.result_types(
            self.name, described, self.options, jax.core.min_dim, jax.core.max_dim
        )

    def with_canonical_types(self, inputs: Sequence[Any]) -> "Call":
        """While x64 is off, JAX has 32 bits for indices and sums."""
        codes = {
            option: code_of(jax.dtypes.canonicalize_dtype(jnp.dtype(kind.dtype)))
            for kind in self.types(inputs)
            if (option := self.operation.results[kind.number].type_option)
        }
        return self._replace(options=self.operation.changed(self.options, **codes))


def code_of(dtype: Any) -> int:
    return _dtypes.code_of("an array", dtype.name, dtype.itemsize)


primitive = Primitive("tensorsort")
primitive.multiple_results = True


def bind(inputs: Sequence[Any], call: Call) -> list[Array]:
    """Run a call. Its inputs may be sharded in any way."""
    operands = [x for x in aligned(call.operation, inputs, call.options) if x is not None]
    return list(primitive.bind(*operands, call=call))


compiled = jax.jit(bind, static_argnums=1)


def _evaluate(*operands: Array, call: Call) -> Any:
    with jax.disable_jit(False):
        return compiled(call.by_input(operands), call)


def _result_types(*operands: Any, call: Call) -> list[Any]:
    """Results take the rows' sharding, and the varying manual axes, which tell `grad` where to sum."""
    inputs = call.by_input(operands)
    x, rows = inputs[0], row_axes(call.operation, call.options, inputs[0].ndim)
    parts = row_shardings(call.operation, inputs, rows)

    def typed(kind: ResultType) -> Any:
        source, rank = call.operation.results[kind.number].source, len(kind.shape)
        like = inputs[max(source, 0)]
        # A result with the input's axes has its rows in the same places, and any other has them first.
        by_axis = dict(zip(rows if rank == x.ndim else range(len(rows)), parts, strict=True))
        spec = PartitionSpec(*map(by_axis.get, range(rank)), reduced=like.sharding.spec.reduced)
        dtype = like.dtype if source >= 0 else jnp.dtype(kind.dtype)
        sharding = NamedSharding(like.sharding.mesh, spec)
        return like.update(
            shape=kind.shape, dtype=dtype, weak_type=like.weak_type and source >= 0, sharding=sharding
        )

    return [typed(kind) for kind in call.types(inputs)]


def _batch(operands: Any, batch_axes: Any, *, call: Call) -> Any:
    size = next(x.shape[axis] for x, axis in zip(operands, batch_axes, strict=True) if axis is not None)
    operation, axes = OPERATIONS[call.name].with_options(call.options), call.by_input(batch_axes)
    inputs = _batching.batch_first(jnp, operation, call.by_input(operands), axes, size)
    if _batching.can_merge(operation, axes):
        results = _batching.as_more_rows(
            jnp,
            lambda inputs, options: bind(inputs, call._replace(options=tuple(options))),
            operation,
            inputs,
            call.options,
            call.types(inputs, batch_axes=1),
        )
    else:
        results = lax.map(lambda example: bind(example, call), aligned(call.operation, inputs, call.options))
    return results, [0] * len(results)


class _Jax:
    """What `_derivatives` needs."""

    xp: Any = jnp
    apply = staticmethod(apply_linear)
    log_softmax = staticmethod(jax.nn.log_softmax)
    log_sigmoid = staticmethod(jax.nn.log_sigmoid)

    def __init__(self, call: Call) -> None:
        self._call = call

    def run(self, name: str, inputs: Sequence[Any], options: Sequence[Any], check: bool = False) -> list[Any]:
        # complex64 only carries the 64-bit numbers of an input of this call, while x64 is off.
        dtypes = tuple(
            0 if x is None else self._call.dtypes[i] if x.dtype == jnp.complex64 else code_of(x.dtype)
            for i, x in enumerate(inputs)
        )
        call = self._call._replace(
            name=name, options=tuple(options), dtypes=dtypes, check=check and self._call.check
        )
        return bind(inputs, call.with_canonical_types(inputs))

    def detached(self, x: Any) -> Any:
        return lax.stop_gradient(x)

    def as_integers(self, x: Any) -> Any:
        return x.astype(int)

    def widened(self, x: Any) -> Any:
        return x.astype(jnp.float32) if x.dtype.itemsize == 1 else x

    def at_least_float32(self, x: Any) -> Any:
        return x if x.dtype.itemsize >= 4 else x.astype(jnp.float32)

    def positions(self, count: Any, beside: Any) -> Any:
        return jnp.arange(count)


def _zero_tangent(result: Array) -> Any:
    return ad.Zero(jax.typeof(result).to_tangent_aval())


def _jvp(primals: Any, tangents: Any, *, call: Call) -> Any:
    inputs, by_input, framework = call.by_input(primals), call.by_input(tangents), _Jax(call)
    moving = [i for i in call.operation.differentiable_inputs() if not isinstance(by_input[i], ad.Zero)]

    def rewritten(*changed: Array) -> list[Array] | None:
        given = [changed[moving.index(i)] if i in moving else x for i, x in enumerate(inputs)]
        return _derivatives.rewritten(framework, call.name, given, call.options)

    if moving:
        results, changes = jax.jvp(rewritten, [inputs[i] for i in moving], [by_input[i] for i in moving])
        if results is not None:
            return results, [
                _zero_tangent(x) if t.dtype == jax.dtypes.float0 else t
                for x, t in zip(results, changes, strict=True)
            ]
    results = list(primitive.bind(*primals, call=call))
    changes = [_zero_tangent(result) for result in results]
    if not moving or 0 in (*inputs[0].shape, *results[0].shape):
        return results, changes
    if call.name in _derivatives.NONLINEAR:
        formulas = partial(_derivatives.formulas, framework, call.name, options=call.options, results=results)
        for number, change in jax.jvp(formulas, inputs[:1], by_input[:1])[1].items():
            changes[number] = change.astype(results[number].dtype)
    else:
        linear = _derivatives.linear_map(framework, call.name, inputs, call.options, results)
        changes[0] = apply_linear(linear, tangents[0]).reshape(results[0].shape).astype(results[0].dtype)
    return results, changes


primitive.def_impl(_evaluate)
primitive.def_abstract_eval(_result_types)
batching.primitive_batchers[primitive] = _batch
ad.primitive_jvps[primitive] = _jvp
