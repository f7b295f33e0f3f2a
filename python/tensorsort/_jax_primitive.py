"""The JAX primitive behind `tensorsort.jax`: its types, batching, derivative and lowering."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, export, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from tensorsort import _dtypes, _native
from tensorsort._arguments import NAN_RULES, Nan

if not hasattr(_native, "xla_handlers"):
    raise ImportError("tensorsort was built without jaxlib's headers; install jaxlib and build it again")

SORT, ARGSORT, SORT_WITH_INDICES, TOPK = range(4)  # As in xla.cpp.
_TARGET = "tensorsort"


class Options(NamedTuple):
    operation: int
    axis: int  # Negative, so that it still holds when `vmap` adds axes in front.
    k: Any  # The results' length along the axis: an int, or a symbolic dimension.
    descending: bool
    nan: Nan
    index_dtype: np.dtype[Any]


_primitive = Primitive("tensorsort")
_primitive.multiple_results = True


def bind(x: Array, options: Options) -> list[Array]:
    """Return the values, the indices, or both. The axis must not be sharded over an explicit mesh axis."""
    return list(_primitive.bind(x, options=options))


_compiled = jax.jit(bind, static_argnums=1)


def _evaluate(x: Array, *, options: Options) -> Any:
    with jax.disable_jit(False):
        return _compiled(x, options)


def _result_types(x: Any, *, options: Options) -> list[Any]:
    """Results take the input's sharding and varying manual axes, which tell `grad` where to sum."""
    shape = list(x.shape)
    shape[options.axis] = options.k
    values = x.update(shape=tuple(shape))
    indices = values.update(dtype=options.index_dtype, weak_type=False)
    return {SORT: [values], ARGSORT: [indices]}.get(options.operation, [values, indices])


def _batch(operands: Any, batch_axes: Any, *, options: Options) -> Any:
    results = bind(jnp.moveaxis(operands[0], batch_axes[0], 0), options)
    return results, [0] * len(results)


def _take(x: Array, indices: Array, axis: int) -> Array:
    """As `jnp.take_along_axis`, whose reshapes and bounds handling are not needed here."""
    axis %= x.ndim
    others = tuple(other for other in range(x.ndim) if other != axis)
    numbers = lax.GatherDimensionNumbers(
        offset_dims=(),
        collapsed_slice_dims=(axis,),
        start_index_map=(axis,),
        operand_batching_dims=others,
        start_indices_batching_dims=others,
    )
    return lax.gather(x, lax.expand_dims(indices, [x.ndim]), numbers, (1,) * x.ndim, mode="promise_in_bounds")


def _zero_tangent(result: Array) -> Any:
    return ad.Zero(jax.typeof(result).to_tangent_aval())


def _jvp(primals: Any, tangents: Any, *, options: Options) -> Any:
    (x,), (tangent,) = primals, tangents
    if options.operation == ARGSORT or isinstance(tangent, ad.Zero):
        results = bind(x, options)
        return results, [_zero_tangent(result) for result in results]
    if options.operation != SORT:
        values, indices = bind(x, options)
        return [values, indices], [_take(tangent, indices, options.axis), _zero_tangent(indices)]
    if options.descending:
        # `jnp.sort` reverses an ascending sort, so its derivative takes equal elements last to first.
        (values,) = bind(x, options)
        (indices,) = bind(jnp.flip(x, options.axis), options._replace(operation=ARGSORT))
        tangent = jnp.flip(tangent, options.axis)
    else:
        values, indices = bind(x, options._replace(operation=SORT_WITH_INDICES))
    return [values], [_take(tangent, indices, options.axis)]


def _is_partitioned(context: Any) -> bool:
    """Whether XLA will split this part of the program among devices."""
    axes = context.module_context.axis_context
    if isinstance(axes, mlir.SPMDAxisContext):
        return set(axes.manual_axes) != set(axes.mesh.axis_names)
    return isinstance(axes, mlir.ShardingContext) and axes.num_devices > 1


def _split_by_rows(operand: Any, results: list[Any]) -> dict[str, Any]:
    """Return the attributes that let XLA give each device its own rows, for an operation on the last axis."""
    # Shardy names the factors of a rule i to z, then z_1 and so on.
    names = [*"ijklmnopqrstuvwxyz", *(f"z_{i}" for i in range(1, operand.ndim))]
    rows, lengths = names[: operand.ndim - 1], names[operand.ndim - 1 :][: 1 + len(results)]
    sizes = [*operand.shape, *(result.shape[-1] for result in results)]
    given, *returned = (f"[{', '.join([*rows, length])}]" for length in lengths)
    factors = ", ".join(f"{name}={size}" for name, size in zip(rows + lengths, sizes, strict=True))
    rule = f"#sdy.op_sharding_rule<({given})->({', '.join(returned)}) {{{factors}}}, custom>"
    return {
        "mhlo.frontend_attributes": mlir.ir.Attribute.parse(f'{{num_batch_dims = "{len(rows)}"}}'),
        "sdy.sharding_rule": mlir.ir.Attribute.parse(rule),
    }


def _lower(context: Any, x: Any, *, options: Options) -> Any:
    (operand,), results = context.avals_in, context.avals_out

    def empty(_: Array) -> list[Array]:
        return [jnp.zeros(result.shape, result.dtype) for result in results]

    def along_last_axis(x: Array) -> list[Array]:
        moved = bind(jnp.moveaxis(x, options.axis, -1), options._replace(axis=-1))
        return [jnp.moveaxis(result, -1, options.axis) for result in moved]

    if 0 in results[0].shape:
        return mlir.lower_fun(empty)(context, x)
    attributes = None
    is_static = not any(map(export.is_symbolic_dim, (*operand.shape, options.k)))
    if is_static and operand.ndim > 1 and _is_partitioned(context):
        if options.axis != -1:  # XLA splits a custom call along leading axes only.
            return mlir.lower_fun(along_last_axis)(context, x)
        attributes = _split_by_rows(operand, results)
    fields = [options.operation, options.axis, options.descending, NAN_RULES[options.nan]]
    packed = np.array([*fields, _dtypes.KEYS[operand.dtype.name]], np.int32)
    return jax.ffi.ffi_lowering(_TARGET, extra_attributes=attributes)(context, x, options=packed)


def _register() -> None:
    # JAX states the version of its FFI nowhere else.
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text()
    minor_version = int(re.findall(r"#define XLA_FFI_API_MINOR (\d+)", header)[0])
    for platform, handler in _native.xla_handlers(minor_version).items():
        jax.ffi.register_ffi_target(_TARGET, handler, platform=platform)
    jax.ffi.register_ffi_target_as_batch_partitionable(_TARGET)
    _primitive.def_impl(_evaluate)
    _primitive.def_abstract_eval(_result_types)
    batching.primitive_batchers[_primitive] = _batch
    ad.primitive_jvps[_primitive] = _jvp
    mlir.register_lowering(_primitive, _lower)


_register()
