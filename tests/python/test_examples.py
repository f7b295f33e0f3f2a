import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name):
    return subprocess.run(
        [sys.executable, EXAMPLES / name], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def test_demo():
    assert "The indices equal NumPy's stable argsort." in run("demo.py")


def test_rank_tokens():
    hub = pytest.importorskip("huggingface_hub")
    try:
        for name in ("vocab.json", "model.safetensors"):
            hub.hf_hub_download("distilbert/distilgpt2", name)
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    output = run("rank_tokens.py")
    assert "[256, 50257] ranked" in output
    assert "eight" in next(line for line in output.splitlines() if line.startswith(" seven"))
