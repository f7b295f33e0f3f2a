"""JAX arrays that are on one device, and not traced.

On a GPU the work goes on the stream from which JAX takes DLPack arrays, so JAX orders later work after it.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from tensorsort import _dtypes, _native
from tensorsort._libraries.base import CPU, Array, Shape
from tensorsort._libraries.dlpack import DLPackArray, ForeignArray

enable_x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64
_keeper = ThreadPoolExecutor(max_workers=1, thread_name_prefix="tensorsort-jax")


def _hold_until_ready(result: Any, *_in_use: object) -> None:
    result.block_until_ready()


def _uncommitted(array: Any) -> Any:
    """Return the same memory, free to follow other operands to their device. JAX has no call for this."""
    return type(array)(jax.typeof(array), array.sharding, [array], committed=False)


class JaxArray(ForeignArray):
    __slots__ = ("_argument", "_like")

    _like: Any  # The input itself, or the one that a result was allocated beside.

    @staticmethod
    def operators_for(value: Any) -> str | None:
        is_plain = not isinstance(value, jax.core.Tracer) and len(value.devices()) == 1
        return None if is_plain else "tensorsort._jax.calls"

    def __init__(self, value: Any, argument: str, stream: int | None = None) -> None:
        if self.operators_for(value):
            raise TypeError(f"{argument} is a traced or sharded JAX array, which has no memory of its own")
        (device,) = value.devices()
        if stream is None and device.platform == "gpu":
            stream = device.get_stream_for_external_ready_events()
        super().__init__(value, argument, stream)
        self._argument, self._like = argument, value

    def _allocate(self, size: int) -> tuple[object, int]:
        if self.operand[4] == CPU:
            return super()._allocate(size)
        (device,) = self._like.devices()
        with jax.ensure_compile_time_eval():
            memory = jnp.empty(max(size, 1), jnp.uint8, device=device)
        owner, _, operand = _native.import_dlpack(memory.__dlpack__(stream=self._stream))
        return (memory, owner), operand[0]

    def empty(self, shape: Shape, dtype: str | None = None) -> Array:
        result = cast(JaxArray, super().empty(shape, dtype))
        result._like = self._like
        return result

    def open_for_writing(self, argument: str) -> None:
        raise TypeError(f"{argument} is a JAX array, which cannot be changed; use the returned result")

    def _leader(self, inputs: list[Array]) -> Any:
        """Return the input that places this result: as in JAX, a committed one if there is any."""
        committed = [
            array
            for array in inputs
            if isinstance(array, JaxArray)
            and array.value is not None
            and array.value.committed
            and array.operand[4:] == self.operand[4:]
        ]
        # DLPack gives all host memory one device number, so the native check cannot tell these apart.
        for other in committed[1:]:
            (first_device,), (other_device,) = committed[0].value.devices(), other.value.devices()
            if other_device != first_device:
                raise ValueError(
                    f"{other._argument} is on {other_device} but {committed[0]._argument} is on "
                    f"{first_device}; they must be on the same device"
                )
        return committed[0].value if committed and not self._like.committed else self._like

    def _as_numpy(self) -> Any:
        address, code, shape = self.operand[:3]
        size = math.prod(shape) * _dtypes.item_bytes(code)
        memory = DLPackArray(self._owner, (address, _dtypes.KEYS["uint8"], (size,), (1,), CPU, 0), 0)
        dtype = jnp.dtype(self.dtype) if self.dtype in _dtypes.KEYS else self._like.dtype
        return np.from_dlpack(memory).view(dtype).reshape(shape)

    def finish(self, inputs: list[Array]) -> Any:
        leader = self._leader(inputs)
        sharding = leader.sharding
        if isinstance(sharding, NamedSharding) and self.shape != leader.shape:
            sharding = NamedSharding(sharding.mesh, PartitionSpec(), memory_kind=sharding.memory_kind)
        # Without x64, JAX would narrow int64 indices in a copy. Inside `jit`, it would return a tracer.
        with enable_x64(True), jax.ensure_compile_time_eval():
            if self.operand[4] == CPU:
                result = jax.device_put(self._as_numpy(), sharding, may_alias=True)
            else:
                result = jax.dlpack.from_dlpack(DLPackArray(self._owner, self.operand, self._stream))
                # JAX does not know that the work reads this memory, and would hand it out again too soon.
                _keeper.submit(_hold_until_ready, result, self._owner, inputs)
                if result.sharding != sharding:
                    result = jax.device_put(result, sharding)
            return result if leader.committed else _uncommitted(result)
