"""The steps from logits to tokens, and Hugging Face's processors on real logits."""

import itertools

import numpy as np
import pytest
import tensorsort as ts
from numpy.testing import assert_allclose, assert_array_equal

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
        (ValueError, "both uniform and seed", {"seed": 1}),
        (ValueError, "neither uniform nor seed", {"uniform": None}),
        (ValueError, "step is given with uniform", {"step": 5}),
        (ValueError, "step is given with uniform", {"step": [1, 2]}),
        (ValueError, "seed is 18446744073709551616", {"uniform": None, "seed": 2**64}),
        (TypeError, "seed is 1.5", {"uniform": None, "seed": 1.5}),
        (ValueError, "step is -1", {"uniform": None, "seed": 1, "step": -1}),
        (ValueError, "n is 0", {"uniform": None, "seed": 1, "n": 0}),
        (
            ValueError,
            r"allowed has shape \[2, 2\]; its last axis must have length 1",
            {"allowed": np.ones((2, 2), "i4")},
        ),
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


def test_a_requests_tokens_do_not_depend_on_its_batch():
    generator = np.random.default_rng(0)
    logits, seeds = generator.standard_normal((9, 3000), "f4"), generator.integers(2**64, size=9, dtype="u8")
    steps, order = generator.integers(500, size=9), generator.permutation(9)[:5]
    together = ts.sample(logits, seed=seeds, step=steps, n=4, top_p=0.9)
    assert_array_equal(
        ts.sample(logits[order], seed=seeds[order].tolist(), step=steps[order], n=4, top_p=0.9),
        together[order],
    )
    for row in range(9):
        for seed in (int(seeds[row]), int(seeds.view("i8")[row])):
            assert ts.sample(logits[row], seed=seed, step=int(steps[row]), top_p=0.9) == together[row, 0]


def test_rows_that_share_a_seed_draw_independently():
    logits = np.zeros((4000, 4), "f4")
    tokens = ts.sample(logits, seed=11)
    assert_array_equal(ts.sample(logits, seed=np.array(11)), tokens)
    assert abs(np.bincount(tokens) - 1000).max() < 110  # Four standard deviations.
    assert abs((ts.sample(logits, seed=11, step=1) == tokens).sum() - 1000) < 110
    assert np.ptp(ts.sample(logits, seed=np.full(4000, 11))) == 0


def test_a_row_with_no_allowed_token_disturbs_no_other():
    allowed = np.array([[0, 0], [0, 1 << 7], [-(2**31), 0]], "i4")
    found = ts.sample_with_logprobs(np.zeros((3, 40)), seed=0, allowed=allowed)
    assert (found.tokens.tolist(), found.ranks.tolist()) == ([-1, 39, 31], [-1, 40, 32])
    assert_allclose(found.logprobs, [-np.inf, -np.log(40), -np.log(40)], atol=1e-6)


def test_a_token_past_the_vocabulary_is_refused_with_nothing_written():
    logits = np.ones((2, 5), "f4")
    with pytest.raises(IndexError, match="history holds 5 but the vocabulary has 5 tokens"):
        ts.penalize(logits, [[0, -1], [1, 5]], repetition=2, out=logits)
    assert (logits == 1).all()


def test_penalties_are_those_of_hugging_face_and_openai(real_logits):
    import torch
    from transformers import RepetitionPenaltyLogitsProcessor

    history = real_logits.topk(30).indices[:, torch.arange(50) ** 2 % 30]
    history[:, :9] = real_logits.argsort()[:, :9]
    for logits in (real_logits, real_logits - real_logits.mean()):
        theirs = RepetitionPenaltyLogitsProcessor(1.3)(history, logits)
        assert torch.equal(ts.penalize(logits, history, repetition=1.3), theirs)
        counts = torch.zeros_like(logits).scatter_add(1, history, torch.ones(history.shape))
        ours = ts.penalize(logits, history, repetition=1.3, presence=0.4, frequency=0.2)
        assert_allclose(ours, theirs - 0.4 * (counts > 0) - 0.2 * counts, rtol=3e-7, atol=3e-7)


def test_logprobs_are_the_log_softmax_of_real_logits(real_logits):
    exact = real_logits.double().log_softmax(-1)
    found = ts.sample_with_logprobs(real_logits, seed=3, n=8, top=20, temperature=1.5, top_p=0.99)
    order = real_logits.argsort(descending=True, stable=True)
    assert_array_equal(found.tokens, ts.sample(real_logits, seed=3, n=8, temperature=1.5, top_p=0.99))
    assert_array_equal(found.top_tokens, order[:, :20])
    assert_array_equal(order.gather(1, found.ranks - 1), found.tokens)
    assert_allclose(found.logprobs, exact.gather(1, found.tokens), rtol=0, atol=STATED_ERROR)
    assert_allclose(found.top_logprobs, exact.gather(1, found.top_tokens), rtol=0, atol=STATED_ERROR)


def test_signed_and_unsigned_seeds_may_be_mixed_in_lists():
    tokens = ts.sample(np.zeros((2, 1, 5000)), seed=[[-1], [2**64 - 1]], n=3)
    assert_array_equal(tokens[0], tokens[1])


def test_many_rows_without_tokens_take_no_time():
    logits = np.empty((2**40, 0), "f4")
    assert ts.filter_logits(logits, temperature=[1.0]).shape == logits.shape
    assert ts.penalize(logits, [-1], repetition=[2.0]).shape == logits.shape


def test_a_penalty_that_float32_cannot_hold_is_refused():
    for repetition in (1e-40, 1e40):
        with pytest.raises(ValueError, match="repetition is 1e"):
            ts.penalize([1.0], [0], repetition=repetition)
