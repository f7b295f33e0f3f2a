"""Errors that name the file and the cause."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

PICKLED = "is pickled, and loading a pickle can run code; save the numbers as .npy, .npz or .safetensors"
_NAMES_SHOWN = 8


class FileError(Exception):
    """A file cannot be read or written."""


class ContentError(Exception):
    """A file's contents are wrong. The message, such as "is empty", gets the file's name from `reading`."""


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except ContentError as error:
        raise FileError(f"{path} {error}") from None
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from None


@contextmanager
def writing(destination: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot write {destination}: {error.strerror or error}") from None


def choose(name: str | None, names: Sequence[str], noun: str = "tensor", prefix: str = "FILE") -> str:
    """Return `name`, or without one the only name there is. Otherwise raise an error that lists some."""
    if name is not None and name in names:
        return name
    if not names:
        raise ContentError(f"holds no {noun}s")
    if name is None and len(names) == 1:
        return names[0]
    shown = get_close_matches(name, names, _NAMES_SHOWN, cutoff=0) if name else names[:_NAMES_SHOWN]
    listing = ", ".join(shown) + (", ..." if len(names) > len(shown) else "")
    if name is None:
        raise ContentError(f"holds {len(names)} {noun}s; choose one with {prefix}:NAME, from {listing}")
    raise ContentError(f"has no {noun} named {name!r}; it has {listing}")
