"""Where the package keeps its files, and how it writes one safely."""

import errno
import glob
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def shipped(folder: str) -> Path:
    """`conf` or `weights`: inside the package when installed, at the top of a checkout otherwise."""
    package = Path(__file__).resolve().parents[1]
    return package / folder if (package / folder).is_dir() else package.parents[1] / folder


def user_cache() -> Path:
    """The folder for downloads and training caches: `CHESSDIFF_CACHE`, or the system's usual place."""
    import platformdirs

    return Path(os.environ.get("CHESSDIFF_CACHE") or platformdirs.user_cache_dir("chessdiff"))


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target`, whole, if the block succeeds, and is removed if not.

    An `OSError` from writing it names `target`.
    """
    with _scratch(target, is_folder=False) as scratch:
        yield scratch
        _sync_file(scratch)
        scratch.replace(target)
        _sync_folder(target.parent)


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """The same for a folder of files.

    One folder cannot be renamed over another, so the old one steps aside as ``.NAME.old`` for an instant.
    If a writer is killed just then, the next one puts it back.
    """
    old = target.with_name(f".{target.name}.old")

    def settle() -> None:
        if old.exists() and not target.exists():
            old.rename(target)
        _remove(old)

    settle()
    with _scratch(target, is_folder=True) as scratch:
        yield scratch
        for file in scratch.iterdir():
            _sync_file(file)
        _sync_folder(scratch)
        try:
            if target.exists():
                target.rename(old)
            scratch.rename(target)
            _sync_folder(target.parent)
        finally:
            settle()


@contextmanager
def _scratch(target: Path, *, is_folder: bool) -> Iterator[Path]:
    """A new, empty place beside `target`. A lock tells it from those that killed writers left."""
    for leftover in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.part"):
        with _lock(leftover) as abandoned:
            if abandoned:
                _remove(leftover)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        scratch.mkdir() if is_folder else scratch.touch()
        with _lock(scratch):
            yield scratch
    except OSError as error:
        if scratch.name in str(error.filename) or (error.filename is None and error.errno in _NO_ROOM):
            raise OSError(error.errno, error.strerror, str(target)) from None
        raise
    finally:
        _remove(scratch)


@contextmanager
def _lock(path: Path) -> Iterator[bool]:
    """Try for a lock that ends with its process, and yield whether it was had. Windows has none."""
    descriptor, locked = None, False
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            locked = True
    try:
        yield locked
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _sync_file(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    """Make its list of names outlast a power cut, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
