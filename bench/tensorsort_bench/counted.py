"""Sorts whose count stays on the GPU, beside a sort of exactly that many pairs."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorsort as ts
import torch
from numpy.typing import NDArray
from tensorsort import _native

from tensorsort_bench.device import UNIT, device_time
from tensorsort_bench.results import OURS, TITLES, Result, Target, require_equal
from tensorsort_bench.shaders import timed
from tensorsort_bench.workloads import Counted

# A count may cost this factor, and this many µs more.
_MAX_FACTOR, _MAX_EXTRA = 1.5, 20
_DEVICE_TYPES = {"vulkan": 7, "webgpu": 15}
_CODES = {"i": 0, "u": 1, "f": 2}
_ALL_BITS, _CHECK_NEVER = -(2**31), -1


def _struct(**fields: Any) -> Any:
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


_int, _pointer, _size = ctypes.c_int32, ctypes.c_void_p, ctypes.c_size_t
_Device = _struct(type=_int, number=_int)
_Tensor = _struct(
    data=_pointer,
    device=_Device,
    ndim=_int,
    dtype=_int,
    shape=ctypes.POINTER(ctypes.c_int64),
    strides=_pointer,
    offset=_size,
)
_KeyOptions = _struct(
    size=_size, begin_bit=_int, end_bit=_int, descending=_int, nan=_int, count=ctypes.POINTER(_Tensor)
)
_Context = _struct(size=_size, unused=_pointer * 5, threads=_int, check=_int)


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(Path(_native.__file__).with_name("libtensorsort.so")))
    library.ts_last_error.restype = ctypes.c_char_p
    return library


def _call(name: str, *arguments: Any) -> None:
    if getattr(_library(), name)(*arguments) != 0:
        raise RuntimeError(_library().ts_last_error().decode())


def _with_shaders(backend: str, arrays: list[NDArray[Any]], count: int) -> tuple[float, NDArray[Any]]:
    """Python has no arrays on these devices, so this goes through the C ABI."""
    device = _Device(_DEVICE_TYPES[backend], 0)
    with ExitStack() as stack:

        def placed(array: NDArray[Any]) -> Any:
            memory = _pointer()
            _call("ts_allocate", device, _size(array.nbytes), ctypes.byref(memory))
            stack.callback(_call, "ts_free", device, memory)
            _call("ts_upload", device, memory, _pointer(array.ctypes.data), _size(array.nbytes), None)
            dtype = _CODES[array.dtype.kind] | 8 * array.itemsize << 8 | 1 << 16
            return ctypes.pointer(_Tensor(memory, device, 1, dtype, (ctypes.c_int64 * 1)(array.size)))

        tensors = [*map(placed, arrays * 2)]
        options = _KeyOptions(
            ctypes.sizeof(_KeyOptions), end_bit=_ALL_BITS, count=placed(np.array([count], "u4"))
        )
        context = _Context(ctypes.sizeof(_Context), check=_CHECK_NEVER)
        _, times = timed(
            backend, partial(_call, "ts_sort_pairs", *tensors, ctypes.byref(options), ctypes.byref(context))
        )
        moved = np.empty(count, arrays[1].dtype)
        _call(
            "ts_download",
            device,
            _pointer(moved.ctypes.data),
            _pointer(tensors[3][0].data),
            _size(moved.nbytes),
            None,
        )
    return times[OURS], moved


def measure(work: Counted) -> Iterator[Result]:
    keys = np.random.default_rng(0).standard_normal(work.length, "f4")
    arrays: list[NDArray[Any]] = [keys, np.arange(work.length, dtype="i4")]
    fronts = [array[: work.count] for array in arrays]
    if work.backend == "cuda":
        on_gpu = [torch.from_numpy(array).cuda() for array in arrays]
        counted = partial(ts.sort_pairs, *on_gpu, count=torch.tensor(work.count, device="cuda"), check=False)
        ours, moved = device_time(counted), counted().values[: work.count].cpu().numpy()
        exact = device_time(partial(ts.sort_pairs, *(array[: work.count] for array in on_gpu)))
    else:
        ours, moved = _with_shaders(work.backend, arrays, work.count)
        exact = timed(work.backend, partial(ts.sort_pairs, *fronts, backend=work.backend))[1][OURS]
    require_equal(np.array_equal(moved, ts.sort_pairs(*fronts).values), f"{work.backend} on {work.name}")
    target = Target("the exact length", ours / exact, at_most=round(_MAX_FACTOR + _MAX_EXTRA / exact, 2))
    times = {OURS: ours, "the exact length": exact}
    yield Result("A count on the device", f"{TITLES[work.backend]}, {work.name}", UNIT, times, [target])
