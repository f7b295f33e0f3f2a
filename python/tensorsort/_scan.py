"""scan."""

from typing import Any, Literal, SupportsIndex

from tensorsort._call import call


def scan(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    op: Literal["sum", "min", "max"] = "sum",
    exclusive: bool = False,
    dtype: Any = None,
    out: Any = None,
    backend: str | None = None,
    threads: int | None = None,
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
        dtype: The type that the elements are converted to, and that of the result; integers wrap around in
            it. By default it is the type of `out`, or else that of `x`, except that sums of bools and
            integers have 64 bits, and sums of float8 are float32.
        out: Where to write the result. It may be `x` itself.
        backend: As for `sort`.
        threads: The same.
    """
    return call("scan", (x,), (axis, op, exclusive, dtype), out, backend, threads)[0]
