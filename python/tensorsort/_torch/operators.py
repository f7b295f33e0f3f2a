"""Defines `torch.ops.tensorsort.NAME` for each operation, from its description.

An operator takes the required inputs, the options as the C ABI's numbers, the optional inputs, and then
`check`, `backend` and `threads`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from tensorsort import _batching, _derivatives, _dtypes, _native, _operations
from tensorsort._adapted import Call
from tensorsort._libraries.torch import describe_dtype, is_eager, needs_gradient
from tensorsort._operations import OPERATIONS, Operation, ResultType
from tensorsort._torch.gradients import apply_linear, attach, attach_formula, widened

Tensor = Any

_library = torch.library.Library("tensorsort", "DEF")
_SCHEMA_TYPES = {_operations.SIZE: "SymInt", _operations.FLAG: "bool", _operations.REAL: "float"}


class Settings(NamedTuple):
    check: bool = True
    backend: str | None = None
    threads: int | None = None


class _Torch:
    """What `_derivatives` needs."""

    xp = torch
    detached = staticmethod(torch.detach)
    as_integers = staticmethod(torch.Tensor.long)
    widened = staticmethod(widened)
    apply = staticmethod(apply_linear)
    log_sigmoid = staticmethod(torch.nn.functional.logsigmoid)

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def run(self, name: str, inputs: Sequence[Any], options: Sequence[Any], check: bool = False) -> list[Any]:
        return OPERATORS[name](inputs, options, self._settings._replace(check=check and self._settings.check))

    def at_least_float32(self, x: Tensor) -> Tensor:
        return x if x.itemsize >= 4 else x.float()

    def log_softmax(self, x: Tensor) -> Tensor:
        return x.log_softmax(-1)

    def positions(self, count: Any, beside: Tensor) -> Tensor:
        return torch.arange(count, device=beside.device)


class Operator:
    def __init__(self, operation: Operation) -> None:
        self._operation = operation
        self._is_list = bool(operation.inputs[0].flags & _operations.LIST)
        self._required = sum(not one.flags & _operations.OPTIONAL for one in operation.inputs)
        self._has_optional_results = any(one.name.startswith("return_") for one in operation.options)
        # A size that the data decides must be read back from the GPU.
        has_dynamic_size = "size" in operation.named(operation.options)
        tags = (torch.Tag.dynamic_output_shape, torch.Tag.cudagraph_unsafe) if has_dynamic_size else ()
        name = _library.define(
            self._schema(), tags=(torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout, *tags)
        )
        self._operator = getattr(torch.ops.tensorsort, name).default
        self._defaults = [argument.default_value for argument in self._operator._schema.arguments]
        _library.impl(name, self._kernel, "CompositeExplicitAutograd")
        torch.library.register_fake(self._operator, self._fake, lib=_library)
        torch.library.register_vmap(self._operator, self._vmap, lib=_library)
        if operation.differentiable_inputs():
            _library.impl(name, self._autograd, "Autograd", with_keyset=True)
        else:
            _library.impl(name, torch.library.fallthrough_kernel, "Autograd")

    def _schema(self) -> str:
        name, _, inputs, options, results = self._operation
        arguments = [f"Tensor{'[]' if self._is_list else ''} {one.name}" for one in inputs[: self._required]]
        for option in options:
            initial = bool(option.initial) if option.kind == _operations.FLAG else option.initial
            arguments.append(f"{_SCHEMA_TYPES.get(option.kind, 'int')} {option.name}={initial}")
        # The suffix keeps a tensor of one number for each row apart from the option of the same name.
        arguments += [f"Tensor? {one.name}_by_row=None" for one in inputs[self._required :]]
        returns = "Tensor[]" if self._has_optional_results else f"({', '.join(['Tensor'] * len(results))})"
        arguments += ["bool check=True", "str? backend=None", "int? threads=None"]
        return f"{name}({', '.join(arguments)}) -> {returns}"

    def __call__(self, inputs: Sequence[Any], options: Sequence[Any], settings: Settings) -> list[Tensor]:
        if is_eager(inputs):  # Two trips through the dispatcher would take most of the call's time.
            return self._differentiable(
                inputs, options, settings, partial(self._run, inputs, options, settings)
            )
        required = [list(inputs)] if self._is_list else inputs[: self._required]
        absent = [None] * (len(self._operation.inputs) - len(inputs))
        optional = () if self._is_list else (*inputs[self._required :], *absent)
        return self._as_list(self._operator(*required, *options, *optional, *settings))

    def _unpack(self, arguments: Sequence[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...], Settings]:
        """PyTorch leaves out trailing arguments that have their defaults."""
        whole = (*arguments, *self._defaults[len(arguments) :])
        end = self._required + len(self._operation.options)
        inputs = tuple(whole[0]) if self._is_list else (*whole[: self._required], *whole[end:-3])
        return inputs, whole[self._required : end], Settings(*whole[-3:])

    @staticmethod
    def _as_list(returned: Any) -> list[Tensor]:
        return [returned] if isinstance(returned, torch.Tensor) else list(returned)

    def _as_returned(self, results: Sequence[Any]) -> Any:
        if self._has_optional_results:
            return list(results)
        return tuple(results) if len(results) > 1 else results[0]

    def _types(self, inputs: Sequence[Any], options: Sequence[Any], batch_axes: int = 0) -> list[ResultType]:
        described = [x if x is None else (x.shape[batch_axes:], describe_dtype(x.dtype)[1]) for x in inputs]
        return _operations.result_types(
            self._operation.name, described, options, torch.sym_min, torch.sym_max
        )

    def _empty(self, inputs: Sequence[Any], kind: ResultType, shape: Sequence[Any]) -> Tensor:
        source = self._operation.results[kind.number].source
        return inputs[0].new_empty(
            shape, dtype=inputs[source].dtype if source >= 0 else getattr(torch, kind.dtype)
        )

    def _run(self, inputs: Sequence[Any], numbers: Sequence[Any], settings: Settings) -> tuple[Tensor, ...]:
        name, options = self._operation.name, tuple(map(_as_given, self._operation.options, numbers))
        return run_kernel(name, tuple(inputs), options, settings.backend, settings.threads, settings.check)

    def _kernel(self, *arguments: Any) -> Any:
        return self._as_returned(self._run(*self._unpack(arguments)))

    def _fake(self, *arguments: Any) -> Any:
        inputs, options, _ = self._unpack(arguments)
        types = self._types(inputs, options)
        length = torch.library.get_ctx().new_dynamic_size() if types[0].is_upper_bound else None
        return self._as_returned(
            [self._empty(inputs, kind, (length,) if kind.is_upper_bound else kind.shape) for kind in types]
        )

    def _vmap(self, info: Any, batch_axes: Any, *arguments: Any) -> tuple[Any, int]:
        inputs, options, settings = self._unpack(arguments)
        # The batch axes come in the order of the arguments.
        axes = self._unpack((*batch_axes, *[None] * (len(self._defaults) - len(batch_axes))))[0]
        operation = self._operation.with_options(options)
        batched = _batching.batch_first(torch, operation, inputs, axes, info.batch_size)
        types = self._types(batched, options, batch_axes=1)
        if types[0].is_upper_bound:
            raise RuntimeError(
                f"under vmap, {self._operation.name} needs size=, since its results' size varies"
            )
        if _batching.can_merge(operation, axes):
            results = _batching.as_more_rows(
                torch, partial(self, settings=settings), operation, batched, options, types
            )
        elif info.batch_size == 0:
            results = [self._empty(batched, kind, (0, *kind.shape)) for kind in types]
        else:
            examples = [
                self([x if x is None else x[i] for x in batched], options, settings)
                for i in range(info.batch_size)
            ]
            results = [torch.stack(parts) for parts in zip(*examples, strict=True)]
        return self._as_returned(results), 0

    def _autograd(self, keys: Any, *arguments: Any) -> Any:
        def run() -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                return self._operator.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

        return self._as_returned(self._differentiable(*self._unpack(arguments), run))

    def _differentiable(
        self, inputs: Sequence[Any], options: Sequence[Any], settings: Settings, run: Callable[[], Any]
    ) -> list[Tensor]:
        """Call `run`, which computes the results without autograd, and attach their derivative."""
        if not any(needs_gradient(inputs[source]) for source in self._operation.differentiable_inputs()):
            return self._as_list(run())
        framework, name = _Torch(settings), self._operation.name
        # Some operations are differentiated through others. In the rest, only the first input holds values.
        if results := _derivatives.rewritten(framework, name, inputs, options):
            return results
        results = self._as_list(run())
        if name in _derivatives.NONLINEAR:
            for number, formula in _derivatives.formulas(
                framework, name, inputs[0], options, results
            ).items():
                results[number] = attach_formula(results[number], formula)
            return results
        linear = _derivatives.linear_map(framework, name, inputs, options, results)
        results[0] = attach(results[0], inputs[0], linear)
        return results


def _as_given(option: _operations.Option, number: Any) -> Any:
    """Turn the C ABI's number for an option back into what a caller passes."""
    if option.kind == _operations.CHOICE:
        return option.choices[number] if 0 <= number < len(option.choices) else number
    if option.kind == _operations.DTYPE:
        return _dtypes.name_of(number) if number else None
    return None if number == _operations.UNSET else number


def run_kernel(
    name: str,
    inputs: tuple[Any, ...],
    options: tuple[Any, ...],
    backend: Any = None,
    threads: Any = None,
    check: bool = True,
) -> tuple[Any, ...]:
    """Run an operation on real tensors, below autograd and all transforms."""
    if results := _native.call_plain_kernel(name, inputs, options, backend, threads, check):
        return results
    outs = [None] * len(OPERATIONS[name].results)
    return _native.call_adapted(name, inputs, options, backend, threads, check, outs, Call(name, inputs))


OPERATORS = {name: Operator(operation) for name, operation in OPERATIONS.items()}
