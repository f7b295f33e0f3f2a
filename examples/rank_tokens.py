"""Rank all 50,257 tokens of distilgpt2 by embedding similarity, for each of 256 words.

Needs `pip install huggingface_hub tokenizers`, and downloads the model (350 MB) once.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import tensorsort as ts
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

MODEL = "distilbert/distilgpt2"
WORDS = 256
SHOWN = [" king", " Paris", " seven", " blue", " running", " doctor"]


def model_file(model: str, name: str) -> str:
    if Path(model).is_dir():
        return str(Path(model, name))
    from huggingface_hub import hf_hub_download

    return hf_hub_download(model, name)


def choose_words(tokenizer: Tokenizer) -> list[int]:
    """Take the words shown, then the vocabulary's first whole words of six letters or more."""
    shown = [tokenizer.encode(word).ids[0] for word in SHOWN]
    texts = ((token, tokenizer.decode([token])) for token in range(tokenizer.get_vocab_size()))
    others = [token for token, text in texts if text[:1] == " " and text[1:].isalpha() and len(text) > 6]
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
    tokenizer = Tokenizer.from_file(model_file(arguments.model, "tokenizer.json"))
    words = choose_words(tokenizer)
    scores = similarities(arguments.model, words)

    ts.argsort(scores[:1], backend=arguments.backend)  # Opens the back end.
    start = time.perf_counter()
    ranking = ts.argsort(scores, descending=True, backend=arguments.backend)
    middle = time.perf_counter()
    expected = np.argsort(-scores, kind="stable")
    end = time.perf_counter()

    for word, row in zip(SHOWN, ranking, strict=False):
        print(f"{word:10} ->", ", ".join(tokenizer.decode([token]).strip() for token in row[1:8]))
    if not np.array_equal(ranking, expected):
        raise SystemExit("The indices differ from NumPy's stable argsort.")
    print(f"\n{list(scores.shape)} ranked in {(middle - start) * 1e3:.0f} ms on {arguments.backend}.")
    print(f"NumPy's stable argsort gives the same indices in {(end - middle) * 1e3:.0f} ms.")


if __name__ == "__main__":
    main()
