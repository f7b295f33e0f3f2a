"""Exact quantiles and outliers of a Dask array. Give a scheduler's address to run on that cluster."""

import sys
from contextlib import nullcontext

import dask
import dask.array as da
import tensorsort.dask as tsd
from distributed import Client


def main() -> None:
    with Client(sys.argv[1]) if len(sys.argv) > 1 else nullcontext():
        x = da.random.default_rng(0).standard_normal(50_000_000, dtype="float32", chunks=5_000_000)
        quartiles = tsd.quantile(x, [0.25, 0.5, 0.75])
        quartiles, (values, indices) = dask.compute(quartiles, tuple(tsd.topk(x, 3)))
    print("quartiles:", *(f"{value:.2f}" for value in quartiles))
    print("largest:", *(f"{value:.2f} at {index}" for value, index in zip(values, indices, strict=True)))


if __name__ == "__main__":
    main()
