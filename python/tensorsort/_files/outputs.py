"""Writing files so that all of them are replaced, or none."""

import os
import secrets
import stat
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from tensorsort import _signals
from tensorsort._files.destinations import is_stream, open_stream
from tensorsort._files.errors import writing

Writer = Callable[[IO[bytes]], object]
_ACL = "system.posix_acl_access"


def _hidden_beside(path: Path, ending: str) -> Path:
    return path.with_name(f".tensorsort-{secrets.token_hex(6)}.{ending}")


def _open_unnamed(directory: Path, mode: int) -> int | None:
    """Open a file with no name (O_TMPFILE), which even SIGKILL cannot leave behind; None if unsupported."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(directory, os.O_TMPFILE | os.O_RDWR, mode)
    return None


def _copy_permissions(old: Path, descriptor: int) -> None:
    status = old.stat()
    for owner in (-1, status.st_uid):
        with suppress(OSError):
            os.fchown(descriptor, owner, status.st_gid)
    # If the group could not be kept, the new file's group must not get the old group's permissions.
    has_group = os.fstat(descriptor).st_gid == status.st_gid
    if hasattr(os, "setxattr"):
        with suppress(OSError):
            os.removexattr(descriptor, _ACL)  # Drop the ACL inherited from the directory.
        if has_group:
            with suppress(OSError):
                os.setxattr(descriptor, _ACL, os.getxattr(old, _ACL))
    with suppress(PermissionError):  # Some file systems have no modes.
        os.fchmod(descriptor, status.st_mode & 0o777 & ~(0 if has_group else stat.S_IRWXG))


class Replacement:
    """A temporary file that `commit` renames to the destination. With `is_named`, it exists at `partial`."""

    def __init__(self, destination: str, is_named: bool, cleanup: ExitStack) -> None:
        self.destination = destination
        self._target = Path(os.path.realpath(destination))
        self.partial = _hidden_beside(self._target, "partial")
        self._backup = _hidden_beside(self._target, "old")
        self._replaces = self._target.exists()
        mode = 0o600 if self._replaces else 0o666
        descriptor = None if is_named else _open_unnamed(self._target.parent, mode)
        self._is_named = descriptor is None
        if descriptor is None:
            descriptor = os.open(self.partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
        self.file: IO[bytes] = os.fdopen(descriptor, "r+b")
        cleanup.callback(self._discard)
        if self._replaces:
            _copy_permissions(self._target, descriptor)

    def _discard(self) -> None:
        self.partial.unlink(missing_ok=True)
        with suppress(OSError):  # After a failed write, closing fails in the same way.
            self.file.close()

    def sync(self) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())

    def commit(self, undo: ExitStack | None) -> None:
        if not self._is_named:
            # Name the file. The unused `src_dir_fd` makes Python call linkat, which follows /proc's link.
            os.link(f"/proc/self/fd/{self.file.fileno()}", self.partial, src_dir_fd=self.file.fileno())
        if undo is not None and self._replaces:
            try:
                os.link(self._target, self._backup)
            except OSError:  # Some file systems have no hard links.
                self._target.rename(self._backup)
            undo.callback(self._restore)
        self.partial.replace(self._target)
        if undo is not None and not self._replaces:
            undo.callback(self._target.unlink)

    def _restore(self) -> None:
        self._backup.replace(self._target)
        self.drop_backup()  # If both were hard links to one file, the rename did nothing.

    def drop_backup(self) -> None:
        self._backup.unlink(missing_ok=True)


class Outputs:
    """A context that puts all of its files in place if the block succeeds, and none if it fails."""

    def __init__(self) -> None:
        self._replacements: list[Replacement] = []
        self._streams: list[tuple[str, Writer]] = []
        self._cleanup = ExitStack()

    def create(self, destination: str, *, is_named: bool = False) -> Replacement:
        with writing(destination), _signals.deferred():
            self._replacements.append(Replacement(destination, is_named, self._cleanup))
        return self._replacements[-1]

    def write(self, destination: str, write: Writer) -> None:
        """Call `write(file)`. A stream cannot be rolled back, so it is written only after every file is."""
        if is_stream(destination):
            self._streams.append((destination, write))
        else:
            with writing(destination):
                write(self.create(destination).file)

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self._finish()
        finally:
            with _signals.deferred():
                self._cleanup.close()

    def _finish(self) -> None:
        for one in self._replacements:
            with writing(one.destination):
                one.sync()
        for destination, write in self._streams:
            with writing(destination), open_stream(destination) as stream:
                write(stream)
        with _signals.deferred(), ExitStack() as undo:
            for one in self._replacements:
                with writing(one.destination):
                    one.commit(None if one is self._replacements[-1] else undo)
            undo.pop_all()
            for one in self._replacements:
                one.drop_backup()


def write_whole(destination: str, write: Writer) -> None:
    with Outputs() as outputs:
        outputs.write(destination, write)
