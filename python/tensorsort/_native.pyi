from typing import Any

_Operand = tuple[Any, ...]

version: str
AXIS_NONE: int
ALL_BITS: int

def define_plain(codes: dict[Any, int], many_elements: int, /) -> None: ...
def plain_sort(
    x: object, wants_values: bool, wants_indices: bool, axis: int, descending: bool, nan: int, /
) -> tuple[Any, Any] | None: ...
def plain_sort_pairs(
    keys: object, values: object, descending: bool, nan: int, /
) -> tuple[Any, Any] | None: ...
def plain_unique(x: object, /) -> Any: ...
def plain_diag_embed(x: object, /) -> Any: ...
def sort(
    call: object,
    x: _Operand,
    values: _Operand | None,
    indices: _Operand | None,
    axis: int,
    descending: bool,
    nan: int,
    backend: str | None,
) -> None: ...
def take_along_axis(
    call: object, x: _Operand, indices: _Operand, out: _Operand, axis: int, backend: str | None, check: bool
) -> None: ...
def sort_pairs(
    call: object,
    keys: _Operand,
    values: _Operand | None,
    keys_out: _Operand,
    values_out: _Operand | None,
    begin_bit: int,
    end_bit: int,
    descending: bool,
    nan: int,
    backend: str | None,
) -> None: ...
def segmented_sort(
    call: object,
    x: _Operand,
    offsets: _Operand,
    values: _Operand,
    indices: _Operand,
    descending: bool,
    nan: int,
    backend: str | None,
    check: bool,
) -> None: ...
def topk(
    call: object,
    x: _Operand,
    k: int,
    lengths: _Operand | None,
    values: _Operand,
    indices: _Operand,
    axis: int,
    largest: bool,
    sorted: bool,
    nan: int,
    backend: str | None,
    check: bool,
) -> None: ...
def kthvalue(
    call: object,
    x: _Operand,
    k: int,
    values: _Operand,
    indices: _Operand,
    axis: int,
    nan: int,
    backend: str | None,
) -> None: ...
def sample(
    call: object,
    logits: _Operand,
    uniform: _Operand | None,
    out: _Operand,
    parameters: list[float | _Operand],
    backend: str | None,
    check: bool,
) -> None: ...
def searchsorted(
    call: object,
    sorted: _Operand,
    values: _Operand,
    out: _Operand,
    side: int,
    descending: bool,
    nan: int,
    backend: str | None,
) -> None: ...
def unique(call: object, x: _Operand, results: list[_Operand | None], backend: str | None) -> int: ...
def lexsort(call: object, keys: list[_Operand], out: _Operand, axis: int, backend: str | None) -> None: ...
def group_by(
    call: object, ids: _Operand, num_groups: int, order: _Operand, offsets: _Operand, backend: str | None
) -> None: ...
def scan(
    call: object, x: _Operand, out: _Operand, axis: int, op: int, exclusive: bool, backend: str | None
) -> None: ...
def diag(call: object, x: _Operand, out: _Operand, k: int, backend: str | None) -> None: ...
def diag_embed(call: object, x: _Operand, out: _Operand, k: int, backend: str | None) -> None: ...
def diagonal(
    call: object, x: _Operand, out: _Operand, k: int, axis1: int, axis2: int, backend: str | None
) -> None: ...
def import_dlpack(capsule: object, /) -> tuple[object, bool, _Operand]: ...
def export_dlpack(owner: object, description: _Operand, /) -> Any: ...
def order_streams(device: tuple[int, int], earlier: int, later: int, /) -> None: ...
def upload(device: tuple[int, int], to: int, host: int, size: int, stream: int, /) -> None: ...
def download(device: tuple[int, int], host: int, source: int, size: int, stream: int, /) -> None: ...
def wait(device: tuple[int, int], stream: int, /) -> None: ...
def xla_handlers(runtime_minor_version: int, /) -> dict[str, object]: ...
def known_backends() -> list[str]: ...
def backends() -> list[str]: ...
def describe_backend(name: str, /) -> str: ...
def choose_device(backend: str, device: int, /) -> None: ...
def set_num_threads(threads: int, /) -> None: ...
def set_own_threads(threads: int, /) -> None: ...
def get_num_threads() -> int: ...

class Allocation:
    def __init__(self, device: tuple[int, int], size: int, /) -> None: ...
    @property
    def address(self) -> int: ...
