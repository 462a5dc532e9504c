"""Export a store to the files that `update` uses, and import such files.

An export is a folder. ``puzzles.jsonl`` is as `update` writes it, ``attempts.csv`` is a log, ``players.csv``
is that of ``--players``, and ``classes.json`` has the pupils' links, the collections and the homework.
"""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypedDict, Unpack

import msgspec
from sqlalchemy import Connection, Table, func, insert, select

from chessdiff._runtime.files import atomic_folder
from chessdiff._runtime.parallel import batched
from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.history import LONGEST, history_of, past_of
from chessdiff.attempts.log import LogRow, read_log
from chessdiff.attempts.names import PuzzleNames, plain_name
from chessdiff.attempts.players import write_players
from chessdiff.attempts.rated import read_rated
from chessdiff.attempts.store import library, ratings, recording, tables
from chessdiff.attempts.store.choosing import PlayerRecord
from chessdiff.attempts.store.classroom import Mark
from chessdiff.attempts.store.store import AT_ONCE, Store, add_with_history
from chessdiff.attempts.store.tables import attempts, members, players, puzzles, tasks
from chessdiff.attempts.updating import Messages
from chessdiff.errors import FormatError, SettingError
from chessdiff.formats.writing.tables import csv_cell, write_jsonl
from chessdiff.rating.result import Rating

CLASSES_VERSION = 1
_PROGRESS = ("created", "updated", "done", "total", "partial", "note")
_PUZZLES, _ATTEMPTS, _PLAYERS, _CLASSES = "puzzles.jsonl", "attempts.csv", "players.csv", "classes.json"


class _Pupil(msgspec.Struct):
    name: str
    site: str | None
    account: str | None
    token: Annotated[str, msgspec.Meta(pattern=r"^[\w-]{22,100}$")]


class _Collection(msgspec.Struct):
    title: str
    pupil: str | None
    created: float
    updated: float
    done: int
    total: int
    partial: bool
    note: str | None
    members: list[tuple[str, str | None, Mark]]  # each puzzle's id, kind and mark
    failures: list[tuple[str, str]]


class _Task(msgspec.Struct):
    pupil: str
    puzzle: str
    solved: bool | None  # with `time`, it tells which attempt did the task
    time: float | None


class _Homework(msgspec.Struct):
    title: str
    given: float
    tasks: list[_Task]


class _Version(msgspec.Struct):
    version: int


class _Classes(_Version):
    pupils: list[_Pupil] = []
    collections: list[_Collection] = []
    homework: list[_Homework] = []
    from_collections: list[str] = []  # the puzzles that do not stand alone


class LogOptions(TypedDict, total=False):
    """As for `read_log`."""

    encoding: str | None
    player: str | None
    columns: Mapping[str, str] | None


@dataclass
class Imported:
    """What an import added, and what it left out."""

    puzzles: int = 0
    """How many were new."""
    attempts: int = 0
    """How many were new, repeats included."""
    errors: Messages = field(default_factory=Messages)
    """Why rows were left out."""
    warnings: Messages = field(default_factory=Messages)


def export_store(store: Store, folder: str | Path) -> None:
    """Write all of a store, as it is at one moment, into a new or empty folder that only its owner can read.

    The folder is whole or absent. Raises `SettingError` if it holds anything, and `StoreError`.
    """
    folder = Path(folder).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingError(f"{folder} is in use: an export goes into a new or empty folder")
    store.refit()
    with atomic_folder(folder) as scratch, store.database.reading() as connection:
        scratch.chmod(0o700)
        names = dict(connection.execute(select(players.c.key, players.c.name)).all())
        with (
            (scratch / _PUZZLES).open("w", encoding="utf-8", newline="") as rated,
            (scratch / _ATTEMPTS).open("w", encoding="utf-8-sig", newline="") as file,
        ):
            log = csv.writer(file, lineterminator="\n")
            log.writerow(Attempt._fields)
            for result, own in _puzzles_with_attempts(connection, names):
                write_jsonl([result], rated)
                log.writerows(
                    (csv_cell(one.player), csv_cell(one.puzzle), int(one.solved), *one[3:]) for one in own
                )
        with (scratch / _PLAYERS).open("w", encoding="utf-8-sig", newline="") as file:
            overall = ratings.read_state(connection)
            rows = connection.execute(select(players).where(players.c.fitted.is_not(None))).all()
            rows = sorted(rows, key=lambda row: row.name)
            write_players((PlayerRecord(connection, row, overall).progress() for row in rows), file)
        (scratch / _CLASSES).write_bytes(msgspec.json.encode(_classes(connection, names)))


def import_store(
    store: Store,
    source: str | Path | None = None,
    logs: Sequence[str | Path] = (),
    **options: Unpack[LogOptions],
) -> Imported:
    """Add an exported folder or a file that `update` takes as RATED, and then logs, to a store.

    What the store has already stays, so an import that was stopped can be run again. A bad row or log is left
    out alone. Raises `FormatError` if `source` cannot be read at all, and `StoreError`.
    """
    imported, classes, before = Imported(), _Classes(CLASSES_VERSION), _sizes(store)
    folder = Path(source) if source is not None and Path(source).is_dir() else None
    if folder:
        classes = _read_classes(folder / _CLASSES)
        source = folder / _PUZZLES if (folder / _PUZZLES).stat().st_size else None
    results = [] if source is None else read_rated(source, encoding=options.get("encoding"))
    with store.database.writing() as connection:
        _add_pupils(connection, classes.pupils)
    collected = set(classes.from_collections)
    for some in batched(enumerate(results, 1), AT_ONCE):
        with store.database.writing() as connection:
            added = add_with_history(connection, [one for _, one in some], collected=collected)
        for (place, _), result in zip(some, added, strict=True):
            if result.error:
                imported.errors.add(result.record.cause or result.error, str(source), place)
            elif not (folder or past_of(result, result.id).whole):
                imported.warnings.add(
                    "the row lacks its earlier attempts: import their logs too", str(source), place
                )
    if folder and any(result.updated and result.updated.attempts for result in results):
        _add_log(store, list(read_log(folder / _ATTEMPTS, encoding="utf-8-sig")), imported)
    with store.database.writing() as connection:
        _add_classes(connection, classes)
    if logs:
        with store.database.reading() as connection:
            known = library.results_of(connection, connection.scalars(select(puzzles.c.id)).all())
        rows: list[LogRow] = []
        for log in logs:
            try:
                rows += read_log(log, puzzles=known, **options)
            except FormatError as error:
                imported.errors.add(str(error), str(log), 1)
        _add_log(store, list(with_ids(rows, known)), imported)
    store.refit()
    imported.puzzles, imported.attempts = (now - was for now, was in zip(_sizes(store), before, strict=True))
    return imported


def with_ids(rows: Iterable[LogRow], known: Iterable[Rating]) -> Iterator[LogRow]:
    """A log's rows, with the ids of the `known` puzzles that they name by link or by a worksheet's code."""
    names = PuzzleNames(known)
    for row in rows:
        try:
            yield row._replace(
                attempt=row.attempt and row.attempt._replace(puzzle=names.find(row.attempt.puzzle)[0])
            )
        except FormatError as error:
            yield row._replace(attempt=None, error=str(error))


def _puzzles_with_attempts(
    connection: Connection, names: dict[int, str]
) -> Iterator[tuple[Rating, list[Attempt]]]:
    widening = ratings.read_state(connection).widening
    for keys in batched(connection.scalars(select(puzzles.c.key).order_by(puzzles.c.key)).all(), 1000):
        tried = select(attempts).where(attempts.c.puzzle.between(keys[0], keys[-1]))
        by_puzzle = defaultdict(list)
        for row in connection.execute(tried.order_by(attempts.c.first.desc(), attempts.c.key)):
            by_puzzle[row.puzzle].append(row)
        some = select(puzzles).where(puzzles.c.key.between(keys[0], keys[-1])).order_by(puzzles.c.key)
        for puzzle in connection.execute(some).all():
            rows = by_puzzle[puzzle.key]
            own = [
                Attempt(names[row.player], puzzle.id, row.solved, row.player_rating, row.time) for row in rows
            ]
            history = history_of(puzzle.row["model"], own) if own else None
            if history and len(history) > LONGEST:  # the log has them all
                history = history_of(puzzle.row["model"], [])
            yield library.updated_result(puzzle, widening, history), own


def _classes(connection: Connection, names: dict[int, str]) -> _Classes:
    def each(table: Table) -> Iterable[Any]:
        return connection.execute(select(table).order_by(table.c.key)).all()

    classes = _Classes(
        CLASSES_VERSION, [_Pupil(row.name, row.site, row.account, row.token) for row in each(players)]
    )
    classes.from_collections = sorted(connection.scalars(select(puzzles.c.id).where(~puzzles.c.standalone)))
    listed = select(puzzles.c.id, members.c.kind, members.c.mark).join_from(members, puzzles)
    failed = select(tables.failures.c.source, tables.failures.c.error).order_by(tables.failures.c.key)
    for row in each(tables.collections):
        own = listed.where(members.c.collection == row.key).order_by(members.c.place)
        bad = failed.where(tables.failures.c.collection == row.key)
        lists = {"members": own, "failures": bad}
        fields: dict[str, Any] = {
            name: list(map(tuple, connection.execute(query))) for name, query in lists.items()
        }
        classes.collections.append(
            _Collection(
                row.title, names.get(row.player), *(getattr(row, name) for name in _PROGRESS), **fields
            )
        )
    given = select(tasks.c.player, puzzles.c.id, attempts.c.solved, attempts.c.time)
    given = given.select_from(tasks.join(puzzles).outerjoin(attempts, attempts.c.key == tasks.c.attempt))
    for row in each(tables.homework):
        rows = connection.execute(
            given.where(tasks.c.homework == row.key).order_by(tasks.c.player, tasks.c.place)
        )
        classes.homework.append(
            _Homework(row.title, row.given, [_Task(names[one[0]], *one[1:]) for one in rows])
        )
    return classes


def _read_classes(path: Path) -> _Classes:
    if not path.exists():
        raise FormatError(f"{path.parent} is no export of a store: it has no {path.name}")
    try:
        if (version := msgspec.json.decode(path.read_bytes(), type=_Version).version) > CLASSES_VERSION:
            raise FormatError(
                f"{path} has version {version}, and this chessdiff reads up to {CLASSES_VERSION}"
            )
        return msgspec.json.decode(path.read_bytes(), type=_Classes)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise FormatError(f"{path} is damaged: {error}") from None


def _sizes(store: Store) -> list[int]:
    with store.database.reading() as connection:
        return [
            connection.execute(select(func.count()).select_from(one)).scalar_one()
            for one in (puzzles, attempts)
        ]


def _add_log(store: Store, rows: Sequence[LogRow], imported: Imported) -> None:
    receipts = iter(store.add_attempts(row.attempt for row in rows if row.attempt))
    for row in rows:
        receipt = next(receipts) if row.attempt else recording.Receipt("refused", error=row.error)
        if receipt.error:
            imported.errors.add(receipt.error, row.source, row.line)
            continue
        corrects = ["the row corrects an attempt that was stored"] if receipt.status == "corrected" else []
        for warning in *row.warnings, *corrects:
            imported.warnings.add(warning, row.source, row.line)


def _add_pupils(connection: Connection, pupils: Iterable[_Pupil]) -> None:
    """Add those who are new, with their links, unless a pupil who was renamed still has that link."""
    tokens = set(connection.scalars(select(players.c.token)))
    for pupil in pupils:
        if not recording.find_player(connection, pupil.name):
            token = recording.new_token() if pupil.token in tokens else pupil.token
            values = {"name": recording.checked_name(pupil.name), "token": token}
            connection.execute(insert(players), msgspec.structs.asdict(pupil) | values)
            tokens.add(token)


def _add_classes(connection: Connection, classes: _Classes) -> None:
    """Add the collections and homework that are new, without any puzzle or pupil that is missing."""
    if not (classes.collections or classes.homework):
        return
    player_keys = dict(connection.execute(select(players.c.name, players.c.key)).all())
    puzzle_keys = dict(connection.execute(select(puzzles.c.id, puzzles.c.key)).all())

    def add(table: Table, rows: Iterable[dict[str, Any]]) -> None:
        if rows := list(rows):
            connection.execute(insert(table), rows)

    def add_one(table: Table, **values: Any) -> int:
        return int(connection.execute(insert(table).returning(table.c.key), values).scalar_one())

    held = Counter(connection.scalars(select(tables.collections.c.created)))
    for collection in classes.collections:
        if _is_among(held, collection.created):
            continue
        fields = {
            name: value
            for name, value in msgspec.structs.asdict(collection).items()
            if name in tables.collections.c
        }
        key = add_one(tables.collections, player=player_keys.get(collection.pupil), **fields)
        listed = {
            id: {"collection": key, "puzzle": puzzle_keys[id], "place": place, "kind": kind, "mark": mark}
            for place, (id, kind, mark) in enumerate(collection.members, 1)
            if id in puzzle_keys
        }
        add(members, listed.values())
        add(
            tables.failures,
            ({"collection": key, "source": file, "error": error} for file, error in collection.failures),
        )

    held_homework = Counter(
        map(tuple, connection.execute(select(tables.homework.c.title, tables.homework.c.given)))
    )
    for homework in classes.homework:
        if _is_among(held_homework, (homework.title, homework.given)):
            continue
        key, rows = add_one(tables.homework, title=homework.title, given=homework.given), {}
        for place, task in enumerate(homework.tasks):
            pair = {"player": player_keys.get(plain_name(task.pupil)), "puzzle": puzzle_keys.get(task.puzzle)}
            if None in pair.values():
                continue
            identity = {"solved": task.solved} if task.time is None else {}
            did_it = select(attempts.c.key).filter_by(**pair, time=task.time, **identity)
            attempt = None if task.solved is None else connection.scalar(did_it)
            rows[*pair.values()] = {"homework": key, "place": place, "attempt": attempt, **pair}
        add(tasks, rows.values())


def _is_among(held: Counter[Any], identity: object) -> bool:
    """Whether the store has such a thing that no earlier one in the file was taken for."""
    held[identity] -= 1
    return held[identity] >= 0
