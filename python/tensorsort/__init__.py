"""Stable, fast sorting of tensors on CPU and GPU, with the same bits on every back end.

The functions take NumPy, PyTorch, CuPy and JAX arrays, and any other DLPack producer, without copying.
Results belong to the input's library and live on its device. They work under PyTorch's and JAX's gradients,
batching and compilers too.
"""

from tensorsort._diag import diag, diag_embed, diagonal
from tensorsort._explain import Explanation, explain
from tensorsort._groups import Groups, GroupsWithInverse, group_by, lexsort, unique
from tensorsort._libraries.dlpack import DLPackArray
from tensorsort._native import version as __version__
from tensorsort._routing import Routed, route_experts
from tensorsort._sampling import Sampled, filter_logits, penalize, sample, sample_with_logprobs
from tensorsort._scan import scan
from tensorsort._search import searchsorted
from tensorsort._select import kthvalue, topk
from tensorsort._settings import backends, choose_device, get_num_threads, set_num_threads
from tensorsort._sort import (
    Pairs,
    Sorted,
    argsort,
    segmented_sort,
    sort,
    sort_keys,
    sort_pairs,
    sort_with_indices,
    take_along_axis,
)
from tensorsort._statistics import isin, median, quantile, rank

__all__ = [
    "DLPackArray",
    "Explanation",
    "Groups",
    "GroupsWithInverse",
    "Pairs",
    "Routed",
    "Sampled",
    "Sorted",
    "__version__",
    "argsort",
    "backends",
    "choose_device",
    "diag",
    "diag_embed",
    "diagonal",
    "explain",
    "filter_logits",
    "get_num_threads",
    "group_by",
    "isin",
    "kthvalue",
    "lexsort",
    "median",
    "penalize",
    "quantile",
    "rank",
    "route_experts",
    "sample",
    "sample_with_logprobs",
    "scan",
    "searchsorted",
    "segmented_sort",
    "set_num_threads",
    "sort",
    "sort_keys",
    "sort_pairs",
    "sort_with_indices",
    "take_along_axis",
    "topk",
    "unique",
]
