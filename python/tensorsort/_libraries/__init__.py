"""Adapters for the array libraries. None is imported before one of its arrays is seen."""

import sys
from functools import lru_cache
from importlib import import_module

import numpy as np

from tensorsort._libraries.array_likes import package_of
from tensorsort._libraries.base import Array
from tensorsort._libraries.dlpack import ForeignArray
from tensorsort._libraries.numpy import NumpyArray

_ADAPTERS = [
    ("torch", lambda torch: torch.Tensor, "TorchArray"),
    ("cupy", lambda cupy: cupy.ndarray, "CupyArray"),
    ("jax", lambda jax: (jax.Array, jax.core.Tracer), "JaxArray"),
]


def adapter_for(value: object) -> type[Array]:
    kind: type = type(value)
    return _adapter_for_type(kind)


@lru_cache(maxsize=256)
def _adapter_for_type(kind: type) -> type[Array]:
    if issubclass(kind, np.ndarray | np.generic):
        return NumpyArray
    for library, array_types, adapter in _ADAPTERS:
        module = sys.modules.get(library)
        if module is not None and issubclass(kind, array_types(module)):  # type: ignore[no-untyped-call]
            found: type[Array] = getattr(import_module(f"{__name__}.{library}"), adapter)
            return found
    # Arrow's arrays have DLPack too, but like other columns they give NumPy results.
    return ForeignArray if hasattr(kind, "__dlpack__") and package_of(kind) is None else NumpyArray
