"""Back ends and threads."""

from tensorsort import _native
from tensorsort._arguments import integer


def backends() -> list[str]:
    """Return the names of the back ends that can run here. This opens each GPU's driver."""
    return _native.backends()


def set_num_threads(n: int) -> None:
    """Let CPU operations use up to `n` threads, from 1 to 4096. Results do not depend on it."""
    _native.set_num_threads(integer("n", n, ValueError))


def get_num_threads() -> int:
    """Return the most threads that a CPU operation uses: at first, `OMP_NUM_THREADS` or the usable cores."""
    return _native.get_num_threads()
