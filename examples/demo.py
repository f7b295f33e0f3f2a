"""Rank 4,096 rows of 1,000 scores, and time it beside NumPy."""

import timeit
from collections.abc import Callable

import numpy as np
import tensorsort as ts


def main() -> None:
    scores = np.random.default_rng(0).standard_normal((4096, 1000), dtype=np.float32)
    values, indices = ts.sort_with_indices(scores)
    print(f"float32 {list(scores.shape)}, sorted along each row. Row 0:")
    with np.printoptions(precision=3, threshold=8, edgeitems=4):
        print(f"  input    {scores[0]}\n  values   {values[0]}\n  indices  {indices[0]}")
    if not np.array_equal(indices, np.argsort(scores, kind="stable")):
        raise SystemExit("The indices differ from NumPy's stable argsort.")
    print("The indices equal NumPy's stable argsort.\n")

    def milliseconds(work: Callable[[], object]) -> float:
        return min(timeit.repeat(work, number=1, repeat=5)) * 1e3

    times = {
        "np.argsort, stable": milliseconds(lambda: np.argsort(scores, kind="stable")),
        "np.argsort, unstable": milliseconds(lambda: np.argsort(scores)),
    }
    for threads in sorted({1, ts.get_num_threads()}):
        ts.set_num_threads(threads)
        times[f"ts.argsort, {threads} thread{'s' * (threads > 1)}"] = milliseconds(lambda: ts.argsort(scores))
    for name, time in times.items():
        print(f"  {name:24}{time:8.1f} ms {times['np.argsort, stable'] / time:7.1f}x")


if __name__ == "__main__":
    main()
