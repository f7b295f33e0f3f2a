"""What the command line prints."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

from tensorsort._files import FileError

_BAR_WIDTH = 40


def printable(text: str) -> str:
    """Escape control characters: names come from files, and a terminal would obey them."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def _silence(stream: TextIO) -> None:
    """Point a failed stream at /dev/null, or Python would flush it again at exit and report another error."""
    with suppress(OSError), open(os.devnull, "w") as nothing:
        os.dup2(nothing.fileno(), stream.fileno())


def _to_stderr(text: str) -> None:
    """Ignore a failure: a message that cannot be shown should not stop the sort."""
    if sys.stderr is not None:
        try:
            print(text, end="", file=sys.stderr, flush=True)
        except OSError:
            _silence(sys.stderr)


def report(message: str) -> None:
    _to_stderr(f"tensorsort: {printable(message)}\n")


class _CheckedOutput:
    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if self._stream is None:
            raise FileError("cannot write to standard output: it is closed")
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            _silence(self._stream)
            if error.errno == errno.EPIPE:
                raise
            raise FileError(f"cannot write to standard output: {error.strerror or error}") from None
        return len(text)

    def flush(self) -> None:
        """There is nothing to flush: `write` flushes every time."""


@contextmanager
def checked_output() -> Iterator[None]:
    """Turn a failure to print into a `FileError`. A closed pipe stays a `BrokenPipeError`."""
    with redirect_stdout(_CheckedOutput(sys.stdout)):
        yield


class Progress:
    """A bar on standard error, drawn again only when its percentage changes."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0
        self._percent: int | None = None

    def advance(self, steps: int) -> None:
        self._done += steps
        self._draw(min(100 * self._done // max(self._total, 1), 99))

    def _draw(self, percent: int) -> None:
        if percent != self._percent:
            _to_stderr(f"\r[{'#' * (percent * _BAR_WIDTH // 100):{_BAR_WIDTH}}] | {percent}% Completed")
        self._percent = percent

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._draw(100)
        if self._percent is not None:
            _to_stderr("\n")
