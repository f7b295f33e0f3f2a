"""scan."""

from typing import Any, Literal, SupportsIndex

from tensorsort import _arguments, _dtypes, _native
from tensorsort._call import Call

_OPS = {"sum": 0, "min": 1, "max": 2}


def scan(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    op: Literal["sum", "min", "max"] = "sum",
    exclusive: bool = False,
    out: Any = None,
    backend: str | None = None,
) -> Any:
    """Return the running sum, minimum or maximum along an axis, in the type of `x`.

    Integers wrap. Floats are summed pairwise, those of 8 and 16 bits in float32. A minimum or maximum carries
    the first NaN forward.

    Args:
        x: An array of any key type; a sum of bools is refused.
        axis: The axis to run along; None scans the flattened array.
        op: "sum", "min" or "max".
        exclusive: Whether each result leaves out its own element. The first is then 0 for a sum, the type's
            highest value for a minimum, and its lowest for a maximum.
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
    result = call.result(out, "out", _arguments.flattened(call.x.shape) if axis is None else call.x.shape)
    _native.scan(call, call.x.operand, result.operand, *options)
    return call.finish(result)
