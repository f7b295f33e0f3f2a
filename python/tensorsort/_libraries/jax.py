"""JAX arrays, outside `jit`.

On a GPU the work goes on the stream from which JAX takes DLPack arrays, so JAX orders later work after it.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp

from tensorsort import _native
from tensorsort._libraries.base import CPU, Array
from tensorsort._libraries.dlpack import DLPackArray, ForeignArray

_enable_x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64
_keeper = ThreadPoolExecutor(max_workers=1, thread_name_prefix="tensorsort-jax")


def _hold_until_ready(result: Any, *_in_use: object) -> None:
    result.block_until_ready()


class JaxArray(ForeignArray):
    __slots__ = ()

    def __init__(self, value: Any, argument: str, stream: int | None = None) -> None:
        if isinstance(value, jax.core.Tracer):
            raise TypeError(f"{argument} is a JAX tracer; under jit, vmap and grad, use tensorsort.jax")
        if len(value.devices()) != 1:
            raise ValueError(f"{argument} is spread over {len(value.devices())} devices; it must be on one")
        (device,) = value.devices()
        if stream is None and device.platform == "gpu":
            stream = device.get_stream_for_external_ready_events()
        super().__init__(value, argument, stream)

    def _allocate(self, size: int) -> tuple[object, int]:
        if self.operand[4] == CPU:
            return super()._allocate(size)
        (device,) = self.value.devices()
        memory = jnp.empty(max(size, 1), jnp.uint8, device=device)
        owner, _, operand = _native.import_dlpack(memory.__dlpack__(stream=self._stream))
        return (memory, owner), operand[0]

    def transposed(self) -> Array:
        """JAX arrays have no memory order that a caller can see."""
        return self

    def open_for_writing(self, argument: str) -> None:
        raise TypeError(f"{argument} is a JAX array, which cannot be changed; use the returned result")

    def finish(self, inputs: list[Array]) -> Any:
        # Without this, JAX would narrow int64 indices in a copy.
        with _enable_x64(True):
            result = jax.dlpack.from_dlpack(DLPackArray(self._owner, self.operand, self._stream))
        if self.operand[4] != CPU:
            # JAX does not know that the work reads this memory, and would hand it out again too soon.
            _keeper.submit(_hold_until_ready, result, self._owner, inputs)
        return result
