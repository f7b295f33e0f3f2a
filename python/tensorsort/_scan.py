"""scan."""

from typing import Any, Literal, SupportsIndex

from tensorsort import _arguments, _dtypes, _native
from tensorsort._call import Call, gradients

_OPS = {"sum": 0, "min": 1, "max": 2}
_SUM_TYPES = {
    **dict.fromkeys(("bool", "int8", "int16", "int32"), "int64"),
    **dict.fromkeys(("uint8", "uint16", "uint32"), "uint64"),
    **dict.fromkeys(("float8_e4m3fn", "float8_e5m2"), "float32"),
}


def scan(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    op: Literal["sum", "min", "max"] = "sum",
    exclusive: bool = False,
    dtype: Any = None,
    out: Any = None,
    backend: str | None = None,
) -> Any:
    """Return the running sum, minimum or maximum along an axis.

    Floats are summed pairwise, those of 8 and 16 bits in float32, with the same bits on every back end. A
    minimum or maximum carries the first NaN forward.

    Args:
        x: An array of any key type.
        axis: The axis to run along; None scans the flattened array.
        op: "sum", "min" or "max".
        exclusive: Whether each result leaves out its own element. The first is then 0 for a sum, the type's
            highest value for a minimum, and its lowest for a maximum.
        dtype: The type that the elements are converted to, and that of the result; integers wrap around in it.
            By default it is the type of `out`, or else that of `x`, except that sums of bools and integers have
            64 bits, and sums of float8 are float32.
        out: Where to write the result. It may be `x` itself.
        backend: As for `sort`.
    """
    options = (
        _arguments.axis_number(axis),
        _arguments.choice("op", op, _OPS),
        _arguments.flag("exclusive", exclusive),
        _arguments.backend_name(backend),
    )
    call = Call(x)
    _dtypes.require_key(call.x.dtype)
    if dtype is None:
        name = _SUM_TYPES.get(call.x.dtype, call.x.dtype) if op == "sum" else call.x.dtype
    else:
        name = _dtypes.name_in_any_spelling(dtype)
        if name not in _dtypes.KEYS:
            raise TypeError(f"dtype is {name}; use one of {', '.join(_dtypes.KEYS)}")
    shape = _arguments.flattened(call.x.shape) if axis is None else call.x.shape
    result = call.result(out, "out", shape, None if out is None and name == call.x.dtype else name)
    if dtype is not None and result.dtype != name:
        raise TypeError(f"out has type {result.dtype} but dtype is {name}; they must agree")
    _native.scan(call, call.x.operand, result.operand, *options)
    running = call.finish(result)
    if call.x.needs_gradient():
        (gradients().summed if op == "sum" else gradients().running_extreme)(running, x, axis, exclusive)
    return running
