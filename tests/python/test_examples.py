import subprocess
import sys
from pathlib import Path

import pytest
import tensorsort as ts

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, *arguments):
    return subprocess.run(
        [sys.executable, EXAMPLES / name, *arguments], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def test_demo():
    assert "The indices equal NumPy's stable argsort." in run("demo.py")


@pytest.mark.usefixtures("distilgpt2")
def test_rank_tokens():
    output = run("rank_tokens.py")
    assert "[256, 50257] ranked" in output
    assert "eight" in next(line for line in output.splitlines() if line.startswith(" seven"))


@pytest.mark.usefixtures("distilgpt2")
def test_generate_text():
    pytest.importorskip("transformers")
    prompt = "one, two, three, four,"
    greedy, *sampled = run("generate_text.py", "--prompt", prompt, "--tokens", "8").splitlines()
    assert f"{prompt} five, six," in greedy
    assert len(sampled) == 3
    assert len({line.partition(": ")[2] for line in sampled}) > 1


@pytest.mark.usefixtures("distilgpt2")
def test_hugging_face_generate():
    pytest.importorskip("transformers")
    first, other, again = run("hugging_face_generate.py", "--tokens", "8").splitlines()
    assert first == again
    assert first.partition(": ")[2] != other.partition(": ")[2]


def test_decoding_step():
    pytest.importorskip("torch")
    greedy, sampled, again = ([*map(int, line.split()[2:])] for line in run("decoding_step.py").splitlines())
    assert greedy != sampled == again
    assert len(set(greedy)) == len(greedy) == 13
    assert not any(token % 2 for token in greedy + sampled)


def test_expert_layer():
    pytest.importorskip("torch")
    losses = [float(line.split()[-1]) for line in run("expert_layer.py").splitlines()]
    assert losses[-1] < 0.1 * losses[0]


@pytest.mark.skipif("cuda" not in ts.backends(), reason="no CUDA device")
def test_route_experts():
    assert run("route_experts.py").count("equals PyTorch's") == 3


def test_torch_experts():
    pytest.importorskip("torch")
    theirs, ours = (float(line.split()[-1]) for line in run("torch_experts.py").splitlines())
    assert ours == pytest.approx(theirs, abs=0.002)
    assert ours < 0.05


def test_jax_wasserstein():
    pytest.importorskip("jax")
    assert "mean radius: 3.0," in run("jax_wasserstein.py")


def test_dask_quantiles():
    pytest.importorskip("distributed")
    assert run("dask_quantiles.py").replace("-0.00", "0.00").startswith("quartiles: -0.67 0.00 0.67\n")


@pytest.mark.usefixtures("distilgpt2")
def test_prune_weights():
    pruned, sparse, clipped = run("prune_weights.py").splitlines()[-3:]
    assert "50.0% are zero" in pruned
    assert "50.0% are zero" in sparse
    assert "0.2% are clipped" in clipped
