"""Routing under `torch.compile`.

Inductor generates some sorts itself, and CUDA graphs replay kernels, so neither reaches the dispatcher. A
graph that sorts is therefore guarded on whether it is routed, and a routed one holds operators of our own.
Every cache then sees two different graphs.
"""

from collections.abc import Callable, Iterator
from functools import cache, wraps
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.output_graph import OutputGraph
from torch._dynamo.source import AttrSource, CallFunctionNoArgsSource
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.utils._python_dispatch import TorchDispatchMode

from tensorsort._torch.routed_kernels import KERNELS, aten, into, serves

_NAMES = ("sort", "argsort", "msort", "topk", "kthvalue", "quantile", "nanquantile")
_library = torch.library.Library("tensorsort", "FRAGMENT")


def _define(arguments: str, theirs: Any) -> Any:
    """Autograd has recorded ATen's operator by the time this one replaces it, so it needs no derivative."""

    def kernel(*args: Any, **kwargs: Any) -> Any:
        return KERNELS[theirs](*args, **kwargs) or theirs(*args, **kwargs)

    name = _library.define(
        f"routed_{theirs.overloadpacket.__name__}(Tensor self, {arguments}) -> (Tensor, Tensor)",
        tags=(torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides),
    )
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    _library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(f"tensorsort::{name}", lambda *a, **k: theirs(*a, **k), lib=_library)
    return getattr(torch.ops.tensorsort, name).default


_SORT = _define("*, bool? stable, int dim=-1, bool descending=False", aten.sort.stable)
_OPERATORS = {
    aten.sort: lambda x, dim=-1, descending=False, stable=None: _SORT(
        x, stable=True, dim=dim, descending=descending
    ),
    aten.topk: _define("SymInt k, int dim=-1, bool largest=True, bool sorted=True", aten.topk.default),
    aten.kthvalue: _define("SymInt k, int dim=-1, bool keepdim=False", aten.kthvalue.default),
}


class _ReplaceOperators(TorchDispatchMode):  # type: ignore[misc]
    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not set(types) <= {Tensor, FakeTensor, FunctionalTensor}:
            return NotImplemented  # A subclass such as DTensor goes first, and comes back with plain tensors.
        ours = _OPERATORS.get(operator.overloadpacket)
        if ours is None and operator.overloadpacket.__name__ in _NAMES:
            with self:  # In inference mode, nothing has decomposed it yet.
                if (result := operator.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        results = None
        if ours is not None and serves(args[0]) and args[0].layout is torch.strided:
            results = into(ours, *args, **kwargs) if "values" in kwargs else ours(*args, **kwargs)
        return results or operator(*args, **kwargs)


def _spellings() -> dict[str, Any]:
    """Return the functions that sort, by names that a graph can hold."""
    found: dict[str, Any] = {}
    for name in _NAMES:
        packet = getattr(aten, name)
        found |= {f"torch.{name}": getattr(torch, name), f"Tensor.{name}": getattr(Tensor, name)}
        found |= {str(op): op for op in (packet, *(getattr(packet, one) for one in packet.overloads()))}
    return found


_FUNCTIONS = _spellings()


def _call_routed(spelling: str, /, *args: Any, **kwargs: Any) -> Any:
    with _ReplaceOperators():
        return _FUNCTIONS[spelling](*args, **kwargs)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
@torch.fx.node.has_side_effect  # type: ignore[untyped-decorator]
def block_boundary(step: int) -> None:
    """Record in the graph that a traced `route()` block begins (1) or ends (-1)."""


def _spelling(node: Any) -> str | None:
    if node.op == "call_method":
        return f"Tensor.{node.target}" if node.target in _NAMES else None
    return next((name for name, function in _FUNCTIONS.items() if function is node.target), None)


def _sorts(module: Any, blocks: int = 0) -> Iterator[tuple[Any, str, bool]]:
    """Yield each node that sorts, its spelling, and whether it is in a block. Remove the boundaries."""
    for node in module.graph.nodes:
        if node.target is block_boundary:
            blocks += node.args[0]
            module.graph.erase_node(node)
        elif spelling := _spelling(node):
            yield node, spelling, blocks > 0
        else:
            # Checkpoints, branches and loops take their bodies as arguments.
            for argument in node.all_input_nodes:
                body = getattr(module, argument.target, None) if argument.op == "get_attr" else None
                if isinstance(body, torch.fx.GraphModule):
                    yield from _sorts(body, blocks)
    module.recompile()


def specialize_graphs(is_routed: Callable[[], bool]) -> None:
    """Make every later graph that sorts depend on `is_routed()`, which must be a function of a module."""
    compile_graph = OutputGraph.call_user_compiler

    @wraps(compile_graph)
    def call_user_compiler(output: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
        @cache
        def guarded_choice() -> bool:
            source = AttrSource(output.root_tx.import_source(is_routed.__module__), is_routed.__name__)
            install_guard(CallFunctionNoArgsSource(source).make_guard(GuardBuilder.EQUALS_MATCH))
            return is_routed()

        # An exported program must run without tensorsort.
        is_export = output.export or torch.compiler.is_exporting()
        for node, spelling, is_in_block in _sorts(graph):
            if not is_export and (is_in_block or guarded_choice()):
                node.op, node.target, node.args = "call_function", _call_routed, (spelling, *node.args)
        return compile_graph(output, graph, *args, **kwargs)

    # Dynamo has no public hook that sees every back end's graph and can add a guard.
    OutputGraph.call_user_compiler = call_user_compiler


@cache
def discard_earlier_graphs() -> None:
    """They lack the guard."""
    torch._dynamo.reset_code_caches()
    torch._C._dynamo.compiled_autograd.clear_cache()
