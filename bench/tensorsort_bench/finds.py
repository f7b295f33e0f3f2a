"""Inputs that were slow in some version. They stay as rows, so that none becomes slow again unnoticed."""

from tensorsort_bench.search import Trial

TRIALS = [
    Trial("argsort", 1000, "float32", "tanh 5"),
    Trial("argsort", 5000, "float32", "tanh 5"),
    Trial("argsort", 5000, "float32", "add_to_some 0.5 -1e+04"),
    Trial("argsort", 16_000, "float32", "clusters 2 2e+03"),
    Trial("argsort", 16_000, "float32", "nans 0.2"),
    Trial("argsort", 1000, "uint32", "clusters 2 1e+07, scale 100, offset 2.15e+09"),
    Trial("argsort", 50_257, "float32", "ramp 1"),
    Trial("sort", 64, "float32", "prune 0.5"),
    Trial("sort", 1 << 20, "float32", "prune 0.5"),
    Trial("sort", 64, "float32", "grid 1"),
    Trial("sort", 64, "float16", "prune 0.5, nans 0.5"),
    Trial("sort", 64, "int64", "exp 10, scale 1e+06"),
    Trial("argsort", 160, "float64", "tanh 12.8, clusters 2 2.87e+04, scale 6.11e+05"),
    Trial("argsort", 1536, "int32", "exp 0.642, add_to_some 0.1 -1e+09, scale 1.12e+03"),
    Trial("kthvalue", 16_000, "float32", "sawtooth 1024 10", 8000),
    Trial("argsort", 1000, "int64", "ramp -0.0101, add_to_some 0.1 -inf, scale 4.83e+04"),
    Trial("argsort", 160, "float64", "softmax 0.687, add_to_some 0.5 -1e+09"),
    Trial("sort", 16_000, "float64", "sawtooth 16 37.7"),
    Trial("argsort", 5000, "int8", "exp 3.93, scale 2.81"),
    Trial("argsort", 1 << 20, "float64", "tanh 16.3"),
    Trial("topk", 1536, "int64", "exp 9.04, scale 236", 768),
    Trial("topk", 151_936, "uint32", "grid 1, add_to_some 0.5 -1e+04, scale 2.13e+08", 50),
    Trial("topk", 1 << 20, "float8_e4m3fn", "exp 1.06, scale 6.04e+04", 8),
    Trial("kthvalue", 1 << 20, "int16", "clusters 2 1.25e+05, scale 90.9", 1 << 19),
    Trial("argsort", 1 << 20, "float32", "sawtooth 100 0.964, tanh 5.04, softmax 2.86"),
    Trial("argsort", 5000, "uint64", "nans 0.5, exp 0.593, scale 1.63e+13, offset 9.22e+18"),
    Trial("kthvalue", 5000, "int64", "exp 8.82, scale 1.9e+04", 2500),
    Trial("argsort", 5000, "int32", "add_to_tail 0.99 -1e+09, scale 129"),
]
