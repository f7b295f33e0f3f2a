"""Element types, as the integers that the native module takes: DLPack's code above the number of bits."""

from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

_INT, _UINT, _FLOAT, _OPAQUE, _BFLOAT, _COMPLEX, _BOOL, _E4M3FN, _E5M2 = 0, 1, 2, 3, 4, 5, 6, 10, 12

KEYS = {
    "bool": _BOOL << 8 | 8,
    **{f"int{bits}": _INT << 8 | bits for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": _UINT << 8 | bits for bits in (8, 16, 32, 64)},
    **{f"float{bits}": _FLOAT << 8 | bits for bits in (16, 32, 64)},
    "bfloat16": _BFLOAT << 8 | 16,
    "float8_e4m3fn": _E4M3FN << 8 | 8,
    "float8_e5m2": _E5M2 << 8 | 8,
}
INTEGERS = frozenset(name for name in KEYS if "int" in name)
_NAMED = KEYS | {f"complex{bits}": _COMPLEX << 8 | bits for bits in (64, 128)}
_NAMES = {code: name for name, code in _NAMED.items()}


def code_of(argument: str, name: str, item_bytes: int) -> int:
    """Return the code of a type; one that DLPack has no name for is opaque."""
    if item_bytes not in (1, 2, 4, 8, 16):
        raise TypeError(
            f"{argument} has type {name}, of {item_bytes} bytes; elements must be 1, 2, 4, 8 or 16 bytes"
        )
    return _NAMED.get(name, _OPAQUE << 8 | 8 * item_bytes)


def name_of(code: int) -> str:
    return _NAMES.get(code) or f"DLPack code {code >> 8} of {code & 255} bits"


def numpy_dtype(name: str) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(
        name if name in np.sctypeDict else getattr(import_module("ml_dtypes"), name)
    )
    return dtype


def name_in_any_spelling(dtype: Any) -> str:
    """Take a type by its name, or as NumPy, PyTorch, CuPy or JAX spells it."""
    if isinstance(dtype, type) or (isinstance(dtype, str) and dtype not in KEYS):
        with suppress(TypeError):
            dtype = np.dtype(dtype)
    return str(dtype).removeprefix("torch.")


def item_bytes(code: int) -> int:
    return (code & 255) // 8


class TimeTypeError(TypeError):
    """NumPy's dates or durations have reached code that takes only numbers."""


def is_time(name: str) -> bool:
    return name.startswith(("datetime64", "timedelta64"))


def require_key_or_time(name: str, argument: str = "x") -> None:
    if not is_time(name):
        require_key(name, argument)


def require_key(name: str, argument: str = "x") -> None:
    if is_time(name):
        raise TimeTypeError(f"{argument} has type {name}, which is a key only if all arrays are NumPy's")
    if name not in KEYS:
        raise TypeError(
            f"{argument} has type {name}, which has no order here; keys are {', '.join(KEYS)},"
            " datetime64 and timedelta64"
        )
