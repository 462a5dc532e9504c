"""A long job's finished work, kept on the disk so that a stopped job can go on.

The file is a row of frames: the length, checksum and mark of some compressed bytes, then those bytes. The
first frame describes the job. Each later one holds an outcome, and is marked with a checksum of its task.
"""

import dataclasses
import io
import json
import os
import pickle
import struct
import time
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from enum import Enum
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from chessdiff.errors import SettingError

FORMAT_VERSION = 1

_FRAME = struct.Struct("<III")
_SYNC_EVERY = 2.0  # seconds; only a power cut needs it, as a killed process's writes are not lost

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


class Journal:
    """Stores each outcome at `path` as it comes. Without a path it stores nothing.

    `describe` names all that decides the outcomes beside the tasks, in values that JSON holds. Outcomes are
    made of plain values, and of the dataclasses, enums and named tuples of `packages`.
    """

    def __init__(
        self,
        path: Path | None = None,
        describe: Callable[[], Mapping[str, Any]] = dict,
        *,
        resume: bool = False,
        packages: tuple[str, ...] = (),
    ) -> None:
        self.path, self._describe, self._resume, self._packages = path, describe, resume, packages
        self.replayed = 0
        """How many outcomes have come from the file."""
        self._synced_at = time.monotonic()

    def map(
        self, work: Callable[[Iterator[Task]], Generator[Outcome, None, None]], tasks: Iterable[Task]
    ) -> Generator[Outcome, None, None]:
        """Yield an outcome for each task: the stored ones if resuming, then those of `work` on the rest.

        `work` yields one outcome a task, in order. A task must have the same `repr` in every run. Raises
        `SettingError` if the stored outcomes are of another job or of other tasks, and leaves them alone.
        """
        remaining = iter(tasks)
        if self.path is None:
            with closing(work(remaining)) as outcomes:
                yield from outcomes
            return
        job = json.dumps(self._describe()).encode()
        with self._open(self.path, job) as file:
            stored = _frames(file)
            for mark, content in stored if self._resume else ():
                if [mark] != [_mark(task) for task in islice(remaining, 1)]:
                    raise self._refusal("the input has changed")
                self.replayed += 1
                yield _Values(content, self._packages).load()
            marks: deque[int] = deque()

            def marked() -> Iterator[Task]:
                for task in remaining:
                    marks.append(_mark(task))
                    yield task

            with closing(work(marked())) as outcomes:
                for outcome in outcomes:
                    mark, start = marks.popleft(), file.tell()
                    # A run that does the same job again leaves the stored work standing until it passes it.
                    if next(stored, (None,))[0] != mark:
                        stored.close()
                        self._write(file, start, mark, pickle.dumps(outcome))
                    yield outcome

    def has_work(self) -> bool:
        """Whether any outcome is stored."""
        if self.path is None or not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            return len(list(islice(_frames(file), 2))) == 2

    def discard(self) -> None:
        """Delete what is stored."""
        if self.path and self.path.is_file():
            self.path.unlink(missing_ok=True)

    def _open(self, path: Path, job: bytes) -> BinaryIO:
        """This job's file, just past its description: the one that is there, or else a new one."""
        if self.has_work():
            file = path.open("r+b", buffering=0)
            version, stored = next(_frames(file))
            if (version, stored) == (FORMAT_VERSION, job):
                return file
            file.close()
            if self._resume:
                before, now = json.loads(stored) if version == FORMAT_VERSION else {}, json.loads(job)
                changed = next(
                    (name for name in now | before if now.get(name) != before.get(name)), "the job"
                )
                raise self._refusal(f"{changed} has changed")
        path.unlink(missing_ok=True)  # a job that is still running keeps the old file to itself
        path.touch(0o600, exist_ok=False)
        file = path.open("r+b", buffering=0)
        self._write(file, 0, FORMAT_VERSION, job)
        return file

    def _write(self, file: BinaryIO, start: int, mark: int, content: bytes) -> None:
        packed = zlib.compress(content, 1)
        frame = _FRAME.pack(len(packed), zlib.crc32(packed, mark), mark) + packed
        try:
            file.truncate(file.seek(start))
            while frame:
                frame = frame[file.write(frame) :]
            if time.monotonic() > self._synced_at + _SYNC_EVERY:
                os.fsync(file.fileno())
                self._synced_at = time.monotonic()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None

    def _refusal(self, cause: str) -> SettingError:
        return SettingError(
            f"cannot resume: {cause} since the stopped run. Put it back, or drop --resume to start afresh"
        )


def _mark(task: object) -> int:
    return zlib.crc32(repr(task).encode(errors="surrogatepass"))


def _frames(file: BinaryIO) -> Generator[tuple[int, bytes], None, None]:
    """Each frame's mark and content, up to one that is cut off or damaged. The file is left at that one."""
    end = os.fstat(file.fileno()).st_size
    while (start := file.tell()) + _FRAME.size <= end:
        size, checksum, mark = _FRAME.unpack(file.read(_FRAME.size))
        packed = file.read(min(size, end - start))
        if not packed or zlib.crc32(packed, mark) != checksum:
            file.seek(start)
            return
        yield mark, zlib.decompress(packed)


class _Values(pickle.Unpickler):
    """Builds only values, so that a file which someone else put there cannot run a program."""

    def __init__(self, content: bytes, packages: tuple[str, ...]) -> None:
        super().__init__(io.BytesIO(content))
        self._packages = packages

    def find_class(self, module: str, name: str) -> Any:
        found: Any = super().find_class(module, name) if module.partition(".")[0] in self._packages else None
        is_value = isinstance(found, type) and (
            dataclasses.is_dataclass(found) or issubclass(found, Enum | tuple)
        )
        if is_value and found.__module__ == module and "__call__" not in dir(found):
            return found
        raise SettingError(f"cannot resume: the stored work holds {module}.{name}, which is not a value")
