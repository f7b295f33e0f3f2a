"""Seeded random calls of every operation, with the native CPU's results, as differential.js reads them."""

import base64
import re

import ml_dtypes
import numpy as np
import tensorsort as ts

FLOATS = ["float32", "float64", "float16", ml_dtypes.bfloat16]
KEYS = [*FLOATS, "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "bool"]
INT32 = {"index_dtype": "int32"}


def camel_case(name):
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), name)


def as_json(value):
    if isinstance(value, np.ndarray | np.generic):
        bits = base64.b64encode(value.tobytes()).decode()
        return {"base64": bits, "dtype": value.dtype.name, "shape": value.shape}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {
            camel_case(name): as_json(one) for name, one in value.items() if one is not None or name == "axis"
        }
    return [*map(as_json, value)] if isinstance(value, list) else value


class Draw:
    def __init__(self, seed, longest, keys):
        self.random, self.longest, self.keys = np.random.default_rng(seed), longest, keys

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def flag(self):
        return self.one_of(False, True)

    def below(self, end):
        return int(self.random.integers(end))

    def length(self):
        return int(self.longest ** self.random.random()) + 1

    def array(self, shape=None, dtypes=None):
        """Some have many ties, and some every kind of bits, such as NaNs and both zeros."""
        dtype = np.dtype(self.one_of(*dtypes or self.keys))
        shape = shape or self.one_of((self.length(),), (self.below(5) + 1, self.length()), (self.length(), 3))
        if dtype.name != "bool" and self.flag():
            return np.frombuffer(self.random.bytes(np.prod(shape) * dtype.itemsize), dtype).reshape(shape)
        return self.random.integers(0, 2 if dtype.name == "bool" else 100, shape).astype(dtype)

    def logits(self):
        floats = [dtype for dtype in self.keys if dtype in FLOATS]
        return (3 * self.random.normal(size=(self.below(3) + 1, self.length() + 8))).astype(
            self.one_of(*floats)
        )

    def integers(self, end, *shape):
        return self.random.integers(0, end, shape, "int32")

    def order(self):
        return {"descending": self.flag(), "nan": self.one_of("largest", "last", "total")}

    def filters(self, rows):
        top_p = self.one_of(0.9, self.random.uniform(0.5, 1, rows).astype("f4"))
        return {"temperature": self.one_of(1, 0.7), "top_k": self.one_of(0, 5), "top_p": top_p}


def calls(draw):
    """Yield each method's name, its arguments and options, and what Python gives for them."""

    def case(name, *arguments, indexes=False, **options):
        return name, arguments, options, getattr(ts, name)(*arguments, **options, **INT32 if indexes else {})

    x = draw.array()
    axis = draw.below(x.ndim)
    length, rows = x.shape[axis], (*x.shape[:axis], *x.shape[axis + 1 :])
    yield case("sort", x, axis=draw.one_of(axis, None), **draw.order())
    yield case("argsort", x, axis=axis, indexes=True, **draw.order())
    yield case("sort_with_indices", x, axis=axis, indexes=True, **draw.order())
    yield case("sort_keys", x, begin_bit=draw.below(8), **draw.order())
    yield case("sort_pairs", x, draw.array(x.shape), **draw.order())
    count, values = np.int32(draw.below(x.size + 1)), draw.array(x.shape)
    front = ts.sort_pairs(x.ravel()[:count], values.ravel()[:count])
    padded = {
        name: np.concatenate([one, np.zeros(x.size - count, one.dtype)])
        for name, one in front._asdict().items()
    }
    yield "sort_pairs", (x, values), {"count": count}, padded
    yield case(
        "segmented_sort", x.ravel(), np.sort(draw.integers(x.size + 1, 9)), indexes=True, **draw.order()
    )
    yield case("lexsort", [x, draw.array(x.shape)], axis=axis, descending=[True, draw.flag()], indexes=True)
    yield case("take_along_axis", x, draw.integers(length, *x.shape), axis=axis)
    k, lengths = draw.below(min(length, 300) + 1), np.asarray(draw.integers(length + 1, *rows))
    yield case(
        "topk", x, k, axis=axis, largest=draw.flag(), sorted=draw.flag(), lengths=lengths, indexes=True
    )
    yield "topk_indices", (x, k), {"axis": axis}, ts.topk(x, k, axis, values=False, **INT32)
    yield case("kthvalue", x, draw.one_of(length, draw.integers(length, 3) + 1), axis=axis, indexes=True)
    numbers = draw.array(dtypes=[dtype for dtype in draw.keys if dtype != "bool"])
    shares = draw.one_of(0.25, draw.random.random(3))
    yield case(
        "quantile",
        numbers,
        shares,
        axis=0,
        method=draw.one_of("linear", "lower"),
        nan=draw.one_of("omit", "propagate"),
    )
    yield case("median", numbers, axis=draw.one_of(None, [*range(numbers.ndim)]))
    yield case("rank", x, axis=axis, **draw.order())
    yield "rank", (x,), {"method": "dense"}, ts.rank(x, method="dense").astype("int32")
    yield case("isin", x, draw.array())
    yield case(
        "searchsorted", ts.sort(x, None), draw.array(), side=draw.one_of("left", "right"), indexes=True
    )
    yield case(
        "group_by",
        draw.integers(40, draw.length()),
        40,
        pad_to=draw.one_of(1, 4),
        return_inverse=True,
        indexes=True,
    )
    logits = draw.logits()
    yield case(
        "scan",
        draw.one_of(logits, draw.integers(99, *x.shape)),
        op=draw.one_of("sum", "max"),
        exclusive=draw.flag(),
    )
    filters, seed = draw.filters(len(logits)), draw.one_of(2**40 + 5, draw.integers(99, len(logits)))
    yield case("filter_logits", logits, **filters)
    yield case("sample", logits, seed=seed, step=3, n=draw.one_of(None, 2), indexes=True, **filters)
    yield case("sample", logits, uniform=draw.random.random(len(logits)), indexes=True, **filters)
    yield case("sample_with_logprobs", logits, seed=seed, top=3, indexes=True, **filters)
    yield case(
        "penalize", logits, draw.integers(logits.shape[1], len(logits), 7), repetition=1.3, presence=0.5
    )
    yield case(
        "route_experts", logits[:, :8].copy(), 2, score=draw.one_of("softmax", "sigmoid"), indexes=True
    )
    small = draw.array((5, 7))
    yield case("diag", small[0], k=draw.below(5) - 2)
    yield case("diag_embed", small, k=1)
    yield case("diagonal", small, k=-1)
    found = ts.unique(x, return_index=True, return_counts=True, **INT32)
    yield (
        "unique",
        (x,),
        {"return_index": True, "return_counts": True},
        dict(zip(("values", "index", "counts"), found, strict=True)),
    )
    _, index, inverse = ts.unique(small, axis=1, return_index=True, return_inverse=True, **INT32)
    yield "unique_slices", (small,), {"axis": 1, "return_inverse": True}, {"index": index, "inverse": inverse}


def cases(seeds, longest, keys=KEYS):
    return [
        {
            "seed": seed,
            "method": camel_case(name),
            "inputs": as_json(list(arguments)),
            "options": as_json(options),
            "expected": as_json(expected),
        }
        for seed in seeds
        for name, arguments, options, expected in calls(Draw(seed, longest, keys))
    ]
