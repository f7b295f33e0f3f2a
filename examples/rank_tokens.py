"""Rank all 50,257 tokens of distilgpt2 by embedding similarity, for each of 256 words.

Needs `pip install huggingface_hub`, and downloads the model (350 MB) once.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import tensorsort as ts
from numpy.typing import NDArray
from safetensors import safe_open

MODEL = "distilbert/distilgpt2"
WORDS = 256
SHOWN = [" king", " Paris", " seven", " blue", " running", " doctor"]


def model_file(model: str, name: str) -> str:
    if Path(model).is_dir():
        return str(Path(model, name))
    from huggingface_hub import hf_hub_download

    return hf_hub_download(model, name)


def vocabulary(model: str) -> list[str]:
    """GPT-2 writes a leading space as a G with a dot."""
    numbers = json.loads(Path(model_file(model, "vocab.json")).read_text(encoding="utf-8"))
    return [text.replace("\u0120", " ") for text in sorted(numbers, key=numbers.get)]


def choose_words(tokens: list[str]) -> list[int]:
    """Take the words shown, then the vocabulary's first whole words of six letters or more."""
    shown = [tokens.index(word) for word in SHOWN]
    others = [i for i, text in enumerate(tokens) if text[:1] == " " and text[1:].isalpha() and len(text) > 6]
    return list(dict.fromkeys(shown + others))[:WORDS]


def similarities(model: str, words: list[int]) -> NDArray[np.float32]:
    with safe_open(model_file(model, "model.safetensors"), "numpy") as weights:
        embeddings = weights.get_tensor("transformer.wte.weight")
    embeddings = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    return embeddings[words] @ embeddings.T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a model on Hugging Face, or a folder with its files")
    parser.add_argument("--backend", default="cpu", help="a GPU's time includes the copies there and back")
    arguments = parser.parse_args()
    tokens = vocabulary(arguments.model)
    words = choose_words(tokens)
    scores = similarities(arguments.model, words)

    ts.argsort(scores[:1], backend=arguments.backend)  # Opens the back end.
    start = time.perf_counter()
    ranking = ts.argsort(scores, descending=True, backend=arguments.backend)
    middle = time.perf_counter()
    expected = np.argsort(-scores, kind="stable")
    end = time.perf_counter()

    for word, row in zip(SHOWN, ranking, strict=False):
        print(f"{word:10} ->", ", ".join(tokens[token].strip() for token in row[1:8]))
    if not np.array_equal(ranking, expected):
        raise SystemExit("The indices differ from NumPy's stable argsort.")
    print(f"\n{list(scores.shape)} ranked in {(middle - start) * 1e3:.0f} ms on {arguments.backend}.")
    print(f"NumPy's stable argsort gives the same indices in {(end - middle) * 1e3:.0f} ms.")


if __name__ == "__main__":
    main()
