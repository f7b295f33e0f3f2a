"""Puts our kernels in PyTorch's dispatcher, in front of its own."""

import warnings
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._C._dynamo import eval_frame

from tensorsort._torch import routed_kernels, routed_statistics

_KERNELS = routed_kernels.KERNELS | routed_statistics.KERNELS


def _either(is_routed: Any, ours: Any, theirs: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = ours(*args, **kwargs) if is_routed() else None
    return theirs.call_boxed(keys, *args, **kwargs) if result is None else result


# As `torch.compiler.disable`, whose wrapper would take as long as a small sort.
_SKIP = eval_frame._FrameAction.SKIP
eval_frame.set_code_exec_strategy(_either.__code__, eval_frame._FrameExecStrategy(_SKIP, _SKIP))


class Override:
    """The kernels take the calls for which `is_routed()` holds."""

    def __init__(self, is_routed: Callable[[], bool]) -> None:
        self._is_routed = is_routed
        self._library: Any = None
        # The dispatcher frees a kernel when it is removed, though another thread may be waiting inside it for
        # the GIL. These references keep the last ones alive.
        self._recent: deque[list[Any]] = deque(maxlen=1024)

    @property
    def is_registered(self) -> bool:
        return self._library is not None

    def register(self) -> None:
        library, ours = torch.library.Library("aten", "IMPL"), []
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for key in ("CPU", "CUDA") if torch.backends.cuda.is_built() else ("CPU",):
                for operator, kernel in _KERNELS.items():
                    either = partial(
                        _either, self._is_routed, kernel, torch.library.get_kernel(operator, key)
                    )
                    library.impl(operator, either, key, with_keyset=True, allow_override=True)
                    ours.append(torch.library.get_kernel(operator, key))
            for operator, kernel in routed_statistics.COMPOSITES.items():
                either = partial(_either, self._is_routed, kernel, torch.library.get_kernel(operator, "CPU"))
                library.impl(
                    operator, either, "CompositeImplicitAutograd", with_keyset=True, allow_override=True
                )
                ours.append(torch.library.get_kernel(operator, "CPU"))
        self._recent.append(ours)
        self._library = library

    def remove(self) -> None:
        self._library = None  # A library's kernels go with it.
