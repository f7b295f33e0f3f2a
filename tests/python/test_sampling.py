"""filter_logits and sample, and Hugging Face's processors on real logits."""

import itertools

import numpy as np
import pytest
import tensorsort as ts
from numpy.testing import assert_array_equal

STATED_ERROR = 1e-4


def test_parameters_as_numbers_lists_and_arrays():
    logits = np.log(np.array([[1, 4, 2, 1], [5, 1, 1, 1]], "f4"))
    assert ts.sample(logits, [0.1, 0.7]).tolist() == [0, 1]
    assert ts.sample(logits, [0.9, 0.9], temperature=[0, 1], top_k=np.array([0, 2], "u1")).tolist() == [1, 1]
    assert ts.sample(logits[0], 0.99, top_p=np.float32(0.7), index_dtype="int32").tolist() == 2
    assert ts.sample(logits[None, :, ::-1], np.zeros((1, 2), "f4"), min_p=0.3).tolist() == [[1, 3]]
    assert ts.filter_logits(logits, top_k=[1, 2], out=logits) is logits
    assert np.isfinite(logits).tolist() == [[False, True, False, False], [True, True, False, False]]


@pytest.mark.parametrize(
    ("error", "text", "options"),
    [
        (ValueError, "temperature is -1;", {"temperature": -1}),
        (ValueError, "temperature is nan for row 1", {"temperature": [1, np.nan]}),
        (TypeError, "temperature is None", {"temperature": None}),
        (TypeError, "top_k is 2.5", {"top_k": 2.5}),
        (ValueError, "top_k is -2", {"top_k": -2}),
        (ValueError, r"top_p is 1.5; it must be in \[0, 1\]", {"top_p": 1.5}),
        (ValueError, r"min_p has shape \[3\]", {"min_p": [0, 0, 0]}),
        (ValueError, r"uniform is 1 for row 1; it must be in \[0, 1\)", {"uniform": [0, 1]}),
        (ValueError, r"uniform has shape \[1\]", {"uniform": [0.5]}),
    ],
)
def test_bad_parameters_write_nothing(error, text, options):
    out = np.full(2, 7)
    with pytest.raises(error, match=text):
        ts.sample(np.zeros((2, 5), "f4"), **{"uniform": [0, 0], **options}, out=out)
    assert out.tolist() == [7, 7]


@pytest.fixture(scope="module")
def real_logits(distilgpt2):
    transformers = pytest.importorskip("transformers")
    text = "The library keeps 4,000 maps of the coast. On Friday, she asked to see the oldest of them, and"
    tokens = transformers.AutoTokenizer.from_pretrained(distilgpt2)(text, return_tensors="pt")
    return transformers.AutoModelForCausalLM.from_pretrained(distilgpt2)(**tokens).logits[0].detach()


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "min_p"),
    list(itertools.product([0.7, 1.5], [0, 50, 5000], [1.0, 0.5, 0.95], [0.0, 0.02])),
)
def test_keeps_what_hugging_face_keeps(real_logits, temperature, top_k, top_p, min_p):
    from transformers import MinPLogitsWarper, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

    def theirs(error):
        scores = TemperatureLogitsWarper(temperature)(None, real_logits.double())
        scores = TopKLogitsWarper(top_k)(None, scores) if top_k else scores
        scores = TopPLogitsWarper(top_p + error)(None, scores) if top_p < 1 else scores
        return MinPLogitsWarper(min_p * (1 - error))(None, scores).isfinite().numpy()

    logits = real_logits.numpy()
    ours = ts.filter_logits(logits, temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p)
    kept = np.isfinite(ours)
    assert_array_equal(ours[kept], logits[kept])
    is_tied_with_the_last = logits == np.where(kept, logits, np.inf).min(-1, keepdims=True)
    assert not (theirs(-STATED_ERROR) & ~kept & ~is_tied_with_the_last).any()
    assert not (kept & ~theirs(STATED_ERROR) & ~is_tied_with_the_last).any()


def test_float64_logits_keep_their_differences():
    assert ts.sample(np.array([[1e9, 1e9 + 20]]), [0.25]).tolist() == [1]


def test_top_k_may_be_off_and_parameters_broadcast():
    logits, uniform = np.tile([1.0, 2.0], (2, 3, 1)), np.zeros((2, 3))
    for off in (None, -1, [None, -1, 0]):
        assert not ts.sample(logits, uniform, top_k=off).any()
    assert ts.sample(logits, uniform, top_k=[[1], [2]]).tolist() == [[1, 1, 1], [0, 0, 0]]
    assert ts.sample(logits, uniform, temperature=np.array([0.0, 1, 1])).tolist() == [[1, 0, 0]] * 2
