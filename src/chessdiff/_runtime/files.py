"""Where the package keeps its files, and how it writes one safely."""

import errno
import glob
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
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

    A file that it replaces keeps its permissions. An `OSError` from writing it names `target`.
    """
    with _scratch(target, partial(Path.touch, mode=0o600 if target.exists() else 0o666)) as scratch:
        yield scratch
        _sync(scratch)
        _copy_permissions(target, scratch)
        scratch.replace(target)
        _sync(target.parent)


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """The same for a folder of files.

    One folder cannot be renamed over another, so the old one steps aside as ``.NAME.old`` for an instant.
    If a writer is killed just then, the next one puts it back.
    """
    old = target.with_name(f".{target.name}.old")
    _settle(old, target)
    with _scratch(target, Path.mkdir) as scratch, ExitStack() as stack:
        yield scratch
        _sync(*scratch.iterdir(), scratch)
        _copy_permissions(target, scratch)
        stack.callback(_settle, old, target)
        with suppress(FileNotFoundError):
            target.rename(old)
        scratch.rename(target)
        _sync(target.parent)


def _copy_permissions(target: Path, scratch: Path) -> None:
    """Its mode, group and owner, as far as there is a `target` and the system allows."""
    with suppress(OSError, AttributeError):  # Windows has no `chown`
        os.chown(scratch, -1, (status := target.stat()).st_gid)
        os.chown(scratch, status.st_uid, -1)
    with suppress(OSError):
        shutil.copymode(target, scratch)


def _settle(old: Path, target: Path) -> None:
    old.rename(target) if old.exists() and not target.exists() else _remove(old)


@contextmanager
def _scratch(target: Path, make: Callable[[Path], None]) -> Iterator[Path]:
    """A new, empty place beside `target`. A lock tells it from those that killed writers left."""
    scratch = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
    with ExitStack() as stack:
        for leftover in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.part"):
            if lock(leftover, stack):
                _remove(leftover)
        stack.callback(_remove, scratch)
        try:
            make(scratch)
            lock(scratch, stack)
            yield scratch
        except OSError as error:
            if scratch.name in str(error.filename) or (error.filename is None and error.errno in _NO_ROOM):
                raise OSError(error.errno, error.strerror, str(target)) from None
            raise


def lock(path: Path, stack: ExitStack, *, wait: bool = False) -> bool:
    """Try or `wait` for a lock that ends with `stack` or with its process. Windows has none."""
    with suppress(ImportError, OSError):
        import fcntl

        stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW))
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _sync(*paths: Path) -> None:
    """Make files outlast a power cut, and folders' lists of names too on the systems that can."""
    for path in paths:
        with suppress(OSError) if path.is_dir() else nullcontext(), ExitStack() as stack:
            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR))
            os.fsync(descriptor)
