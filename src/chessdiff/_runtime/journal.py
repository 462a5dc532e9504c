"""A long job's finished work, kept in a SQLite file so that a stopped job can go on.

The file holds only data: each job's description, and each outcome as compressed JSON with a checksum of its
task. A job removes its own work when it ends well, and never another's.
"""

import json
import sqlite3
import stat
import time
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from chessdiff.errors import FormatError, SettingError

FORMAT_VERSION = 2

_TABLES = (
    "CREATE TABLE jobs (job INTEGER PRIMARY KEY, description TEXT)",
    "CREATE TABLE outcomes (job INTEGER, number INTEGER, task INTEGER, content BLOB)",
    "CREATE UNIQUE INDEX in_order ON outcomes (job, number, task)",
)
_SYNC_EVERY = 2.0  # seconds; only a power cut needs it, as a killed process's writes are not lost
_MOST_EXPANSION = 50  # an outcome that compresses further is stored as it is, so that a bomb is known as one

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


class Journal:
    """Stores each outcome at `path` as it comes, until `close`.

    `describe` names all that decides the outcomes beside the tasks, in values that JSON holds. `tell` gets a
    sentence on any stopped run that is found, or that is missing.
    """

    def __init__(
        self,
        path: Path,
        describe: Callable[[], Mapping[str, Any]],
        *,
        resume: bool,
        tell: Callable[[str], object],
    ) -> None:
        self.path, self._describe, self._resume, self._tell = path, describe, resume, tell
        self.replayed = 0
        """How many outcomes have come from the file."""
        self.has_work = False
        """Whether the file holds any outcome of this job."""
        self._database: sqlite3.Connection | None = None
        self._job: int | None = None
        self._synced_at = time.monotonic()

    def map(
        self,
        work: Callable[[Iterator[Task]], Generator[Outcome, None, None]],
        tasks: Iterable[Task],
        kind: type[Outcome],
    ) -> Generator[Outcome, None, None]:
        """Yield an outcome for each task: the stored ones if resuming, then those of `work` on the rest.

        `work` yields one outcome a task, in order, of a `kind` that msgspec can encode. A task must have the
        same `repr` in every run. Raises `SettingError` if there is only another job to resume, or if the file
        is damaged, another user's or in use; and `FormatError` if it cannot be written.
        """
        remaining = iter(tasks)
        first = list(islice(remaining, 1))
        self._open(self.path, {**self._describe(), "the input": _checksum(first)})
        remaining = chain(first, remaining)
        while self._resume and (stored := self._stored(self.replayed)):
            content = next((stored.get(_checksum(task)) for task in remaining), None)
            if content is None:
                raise _changed("the input")
            with self._errors_named():
                outcome = _unpacked(content, kind)
            self.replayed += 1
            yield outcome
        checksums: deque[int] = deque()

        def noted() -> Iterator[Task]:
            for task in remaining:
                checksums.append(_checksum(task))
                yield task

        with closing(work(noted())) as outcomes:
            for number, outcome in zip(count(self.replayed), outcomes):
                self._store(number, checksums.popleft(), _packed(outcome))
                yield outcome

    def close(self, *, finished: bool) -> None:
        """Let go of the file. A `finished` job's work is removed, and so is a file with no work in it."""
        if self._database is None:
            return
        with closing(self._database), suppress(sqlite3.Error):
            query = "SELECT 1 FROM outcomes WHERE job IS NOT ? LIMIT 1"
            others = self._run(query, self._job) if self._job else [True]
            if finished and others:
                self._run("DELETE FROM outcomes WHERE job = ?", self._job)
                self._run("VACUUM")
            elif not others and (finished or not self.has_work):
                self._database.close()
                self.path.unlink(missing_ok=True)
        self._database = None

    def _open(self, path: Path, description: dict[str, Any]) -> None:
        """Lock the file for as long as the job runs, and find the job in it or add it."""
        _check_owner(path)
        if not path.exists():
            path.touch(0o600)
        with self._errors_named():
            self._database = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
            self._run("PRAGMA locking_mode = EXCLUSIVE")
            self._run("BEGIN EXCLUSIVE")
            # Anything but our own tables, such as a view or a trigger, could run a stranger's SQL.
            schema = tuple(sql for (sql,) in self._run("SELECT sql FROM sqlite_master"))
            if not schema:
                for statement in (*_TABLES, f"PRAGMA user_version = {FORMAT_VERSION}"):
                    self._run(statement)
            elif (schema, self._run("PRAGMA user_version")) != (_TABLES, [(FORMAT_VERSION,)]):
                raise ValueError("its tables are not this version's")
            self._run("COMMIT")
            self._run("PRAGMA journal_mode = WAL")
            self._run("PRAGMA synchronous = NORMAL")
            self._run("DELETE FROM jobs WHERE job NOT IN (SELECT job FROM outcomes WHERE number = 0)")
            jobs = {
                job: msgspec.convert(json.loads(text), dict[str, Any])
                for job, text in self._run("SELECT job, description FROM jobs")
            }
            self._job = next((job for job in jobs if jobs[job] == description), None)
            self.has_work = self._job is not None
            if self._job is None:
                self._job = max(jobs, default=0) + 1
                self._run("INSERT INTO jobs VALUES (?, ?)", self._job, json.dumps(description))
        self._report([other for job, other in jobs.items() if job != self._job], description)

    def _report(self, others: list[dict[str, Any]], description: dict[str, Any]) -> None:
        """Say what becomes of the stopped runs. Raises `SettingError` if none is the one to resume."""
        if others:
            last = others[-1]
            change = next(name for name in description | last if description.get(name) != last.get(name))
            if self._resume and not self.has_work:
                raise _changed(change)
            self._tell(
                f"A stopped run, in which {change} was different, is kept in {self.path}. "
                "To go on with it, run its own command with --resume; to drop it, delete that file."
            )
        if self._resume and not self.has_work:
            self._tell("There is no stopped run to resume, so this one starts at the beginning.")
        elif self.has_work and not self._resume:
            self._tell("Starting afresh. To go on from the stopped run instead, add --resume.")

    def _stored(self, number: int) -> dict[int, bytes]:
        """This job's outcome of that number, by its task's checksum."""
        with self._errors_named():
            query = "SELECT task, content FROM outcomes WHERE job = ? AND number = ?"
            return dict(self._run(query, self._job, number))

    def _store(self, number: int, task: int, content: bytes) -> None:
        with self._errors_named():
            self._run("REPLACE INTO outcomes VALUES (?, ?, ?, ?)", self._job, number, task, content)
            self.has_work = True
            if time.monotonic() > self._synced_at + _SYNC_EVERY:
                self._run("PRAGMA wal_checkpoint")
                self._synced_at = time.monotonic()

    def _run(self, statement: str, *values: object) -> list[Any]:
        assert self._database is not None
        return self._database.execute(statement, values).fetchall()

    @contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except (
            sqlite3.Error,
            zlib.error,
            msgspec.DecodeError,
            TypeError,
            ValueError,
            RecursionError,
        ) as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith("SQLITE_BUSY"):
                raise SettingError(
                    f"another run is writing this output, and holds {self.path}: wait, or choose another -o"
                ) from None
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise FormatError(f"cannot write {self.path}, so the disk may be full: {error}") from None
            raise SettingError(
                f"{self.path} is damaged, or from another version ({error}): delete it to start afresh"
            ) from None


def _changed(what: str) -> SettingError:
    return SettingError(
        f"cannot resume: {what} has changed since the stopped run. Put it back, or drop --resume"
    )


def _check_owner(path: Path) -> None:
    """Refuse a link, or a file of another user's, who could have put any results in it."""
    places = [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-journal")]
    for place in (place for place in places if place.is_symlink() or place.exists()):
        if not stat.S_ISREG((status := place.lstat()).st_mode):
            raise SettingError(f"{place} is not a plain file: remove it, or choose another -o")
        if status.st_uid != _owner_of_new_files(path.parent):
            raise SettingError(f"{place} is another user's stopped run: choose another -o")


def _owner_of_new_files(folder: Path) -> int:
    """Who we are on this file system, which on a network share need not be who we are here."""
    from tempfile import NamedTemporaryFile

    with NamedTemporaryFile(dir=folder) as file:
        return Path(file.name).stat().st_uid


def _checksum(task: object) -> int:
    return zlib.crc32(repr(task).encode(errors="surrogatepass"))


def _packed(outcome: object) -> bytes:
    with suppress(UnicodeEncodeError):  # half a character, as in a file's name, which only `json` takes
        text = msgspec.json.encode(outcome)
        if len(text) <= _MOST_EXPANSION * len(packed := zlib.compress(text, 1)):
            return packed
    return zlib.compress(json.dumps(msgspec.to_builtins(outcome)).encode(), 0)


def _unpacked(content: bytes, kind: type[Outcome]) -> Outcome:
    stream = zlib.decompressobj()
    text = stream.decompress(content, _MOST_EXPANSION * len(content) + 1)
    if not stream.eof:
        raise ValueError("an outcome is cut off or too large")
    if len(text) < len(content):
        return msgspec.convert(json.loads(text), kind)
    return msgspec.json.decode(text, type=kind)
