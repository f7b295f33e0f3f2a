"""The operations' descriptions, as the C ABI's `generic.h` defines them, and the shapes of their results."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorsort import _dtypes, _native

KEYS, INTEGERS, FLOATS, ANYTHING = range(4)
OPTIONAL, PER_ROW, LIST, BROADCASTS, VECTOR_PER_ROW, PER_ELEMENT, SHARED, LEADS = (1 << i for i in range(8))
INTEGER, SIZE, AXIS, FLAG, CHOICE, DTYPE, REAL, AXES = range(8)
INDICES, COMPUTED, FLOAT32, RANKS, BOOL = -1, -2, -3, -4, -5
# What None stands for: all axes, all bits of a key, or no fixed size.
UNSET = -(2**31)
FIRST_SYMBOL = -(2**63)


class Input(NamedTuple):
    name: str
    holds: int
    flags: int


class Option(NamedTuple):
    name: str
    kind: int
    initial: float
    choices: tuple[str, ...]


class Result(NamedTuple):
    name: str
    source: int

    @property
    def type_option(self) -> str | None:
        """The option that chooses its type, unless the caller's array does."""
        return {INDICES: "index_dtype", COMPUTED: "dtype", RANKS: "dtype"}.get(self.source)

    @property
    def holds_values(self) -> bool:
        """Whether an input's values flow into it, and not just their order."""
        return self.source not in (INDICES, RANKS, BOOL)


class Operation(NamedTuple):
    name: str
    works_by_rows: bool
    inputs: list[Input]
    options: list[Option]
    results: list[Result]

    def input(self, number: int) -> Input:
        """Describe one of a call's inputs, which may belong to a list."""
        first = self.inputs[0]
        return first._replace(name=f"{first.name}[{number}]") if first.flags & LIST else self.inputs[number]

    def with_options(self, options: Sequence[Any]) -> "Operation":
        """Rows that share a seed draw by their numbers, so they cannot be split or given other neighbours."""
        return self._replace(works_by_rows=False) if self.named(options).get("shares_seed") else self

    def axes(self, options: Sequence[Any]) -> list[int]:
        """Return the axes of the first input that a row spans, which may be `[UNSET]`."""
        pairs = list(zip(self.options, options, strict=True))
        bits = sum(value for option, value in pairs if option.kind == AXES)
        several = [-1 - i for i in reversed(range(bits.bit_length())) if bits >> i & 1]
        return several or [value for option, value in pairs if option.kind == AXIS] or [-1]

    def changed(self, options: Sequence[Any], **changes: Any) -> tuple[Any, ...]:
        """Return the options with new values for those that are named. Other names are ignored."""
        return tuple(changes.get(name, value) for name, value in self.named(options).items())

    def replaced(self, options: Sequence[Any], kind: int, change: Callable[[Any], Any]) -> tuple[Any, ...]:
        """Return the options with `change` applied to those of one kind."""
        pairs = zip(self.options, options, strict=True)
        return tuple(change(value) if option.kind == kind else value for option, value in pairs)

    def wanted(self, options: Sequence[Any]) -> list[int]:
        """Return the numbers of a call's results. An option `return_NAME` may leave out `out.NAME`."""
        named = self.named(options)
        return [
            i for i, one in enumerate(self.results) if named.get(one.name.replace("out.", "return_"), True)
        ]

    def differentiable_inputs(self) -> set[int]:
        """Return the inputs whose values flow into a result."""
        return {max(result.source, 0) for result in self.results if result.holds_values}

    def named(self, options: Sequence[Any]) -> dict[str, Any]:
        return {option.name: value for option, value in zip(self.options, options, strict=True)}


OPERATIONS = {
    name: Operation(
        name,
        works_by_rows,
        [Input(*fields) for fields in inputs],
        [Option(*fields) for fields in options],
        [Result(*fields) for fields in results],
    )
    for name, works_by_rows, inputs, options, results in _native.operations
}


class ResultType(NamedTuple):
    number: int  # In the description.
    shape: tuple[Any, ...]
    dtype: str
    is_upper_bound: bool


def result_types(
    name: str,
    inputs: Sequence[tuple[Sequence[Any], int] | None],
    options: Sequence[Any],
    least: Callable[[Any, Any], Any],
    greatest: Callable[[Any, Any], Any],
) -> list[ResultType]:
    """Check a call by its inputs' shapes and dtype codes, and describe the results that it asks for.

    Sizes may be a compiler's symbols, whose minimum and maximum `least` and `greatest` give.
    """
    symbols: list[Any] = []

    def encode(size: Any) -> Any:
        if isinstance(size, int | float):
            return size
        symbols.append(size)
        return FIRST_SYMBOL + len(symbols) - 1

    def decode(size: int) -> Any:
        return symbols[size - FIRST_SYMBOL] if size < FIRST_SYMBOL + len(symbols) else size

    def combine(arithmetic: int, a: int, b: int) -> Any:
        return encode((operator.add, operator.mul, least, greatest)[arithmetic](decode(a), decode(b)))

    described = [input and ([*map(encode, input[0])], input[1]) for input in inputs]
    found = _native.query_results(name, described, [*map(encode, options)], combine)
    return [
        ResultType(number, tuple(map(decode, result[0])), _dtypes.name_of(result[1]), result[2])
        for number, result in enumerate(found)
        if result
    ]
