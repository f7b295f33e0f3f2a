"""Prune the weight matrices of distilgpt2 by magnitude, globally and 2:4, and clip them by percentile.

Each job also runs in NumPy, which must give the same weights. Needs `pip install huggingface_hub`, and
downloads the model (350 MB) once.
"""

import time
from collections.abc import Callable

import numpy as np
import tensorsort as ts
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

Weights = NDArray[np.float32]
Job = Callable[[Weights], NDArray[np.generic]]
TAILS = [0.001, 0.999]


def load_weights() -> Weights:
    """Return the linear layers end to end. GPT-2 stores them as [inputs, outputs], and 2:4 groups inputs."""
    tensors = load_file(hf_hub_download("distilbert/distilgpt2", "model.safetensors"))
    return np.concatenate([one.T.ravel() for name, one in tensors.items() if ".h." in name and one.ndim == 2])


def compare(name: str, weights: Weights, ours: Job, numpys: Job) -> tuple[NDArray[np.generic], str]:
    """Return what both functions find, and a line with their times."""
    results, times = [], []
    for job in (ours, numpys):
        start = time.perf_counter()
        results.append(job(weights))
        times.append((time.perf_counter() - start) * 1e3)
    if not np.array_equal(*results):
        raise SystemExit(f"{name}: the result differs from NumPy's.")
    return results[0], f"{name:12} {times[0]:5.0f} ms, NumPy {times[1]:5.0f} ms:"


def main() -> None:
    weights = load_weights()
    half = weights.size // 2
    print(f"{weights.size:,} weights")

    threshold, line = compare(
        "global 50%",
        weights,
        lambda w: np.abs(ts.kthvalue(w, half, by="abs").values),
        lambda w: np.partition(np.abs(w), half - 1)[half - 1],
    )
    pruned = np.where(np.abs(weights) > threshold, weights, 0)
    print(line, f"{np.mean(pruned == 0):.1%} are zero")

    groups = weights.reshape(-1, 4)
    dropped, line = compare(
        "2:4",
        groups,
        lambda w: ts.topk(w, 2, largest=False, by="abs", values=False).indices,
        lambda w: np.argsort(np.abs(w), kind="stable")[:, :2],
    )
    sparse = groups.copy()
    np.put_along_axis(sparse, dropped.astype(np.intp), 0, -1)
    print(line, f"{np.mean(sparse == 0):.1%} are zero")

    (low, high), line = compare(
        "percentiles",
        weights,
        lambda w: ts.quantile(w, TAILS, method="nearest"),
        lambda w: np.quantile(w, TAILS, method="nearest"),
    )
    clipped = np.clip(weights, low, high)
    print(line, f"{np.mean(clipped != weights):.1%} are clipped, to [{low:.3f}, {high:.3f}]")


if __name__ == "__main__":
    main()
