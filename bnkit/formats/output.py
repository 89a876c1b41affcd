"""Where results go: standard output, or a file that appears whole or not at all."""

import gzip
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast

from bnkit.runtime.errors import BnkitError


def check_writable(path: str) -> None:
    """So that a long job does not fail at its very end."""
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path):
        raise BnkitError(f"{path} is a folder; name a file in it")
    if not os.path.exists(path) and not os.path.isdir(folder):
        raise BnkitError(f"cannot write {path}: its folder does not exist; create it first")


@contextmanager
def opened(path: str | None) -> Iterator[BinaryIO]:
    if path is None or path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    check_writable(path)
    if os.path.exists(path) and (not os.path.isfile(path) or path.startswith(("/dev/std", "/dev/fd/"))):
        with open(path, "ab") as device:  # a pipe or a device cannot be replaced
            yield device
        return
    target = os.path.realpath(path)
    try:
        handle, scratch = tempfile.mkstemp(prefix=".bnkit-", suffix=".part", dir=os.path.dirname(target))
    except OSError as error:
        raise BnkitError(f"cannot write {path}: {error.strerror}; choose another folder") from None
    try:
        with os.fdopen(handle, "wb") as file:
            yield cast(BinaryIO, file)
            file.flush()
            os.fchmod(handle, _mode_for(target))
            os.fsync(handle)
        os.replace(scratch, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(scratch)


@contextmanager
def compressed(path: str | None) -> Iterator[BinaryIO]:
    """Like `opened`, but gzipped if the name ends in .gz."""
    with opened(path) as file:
        if not (path or "").lower().endswith(".gz"):
            yield file
            return
        with gzip.GzipFile("", "wb", 3, file, mtime=0) as zipped:
            yield cast(BinaryIO, zipped)


def _mode_for(path: str) -> int:
    """A file that is replaced keeps its permissions."""
    if os.path.exists(path):
        return stat.S_IMODE(os.stat(path).st_mode)
    os.umask(mask := os.umask(0o077))
    return 0o666 & ~mask
