"""Rate a stream of records in order, in chunks, on one process, several or a cluster."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from chessdiff._runtime.journal import Journal
from chessdiff._runtime.parallel import batched, ordered_map
from chessdiff.errors import BundleError
from chessdiff.formats.records import Record
from chessdiff.formats.writing.tables import Row, Scalar
from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import Rating

if TYPE_CHECKING:
    from chessdiff.rating.rater import Rater

CHUNK = 256
"""Records in one task: enough to fill a model's batches, and to make the trip to a worker cheap."""

POOL_CHUNKS = 8
"""A shorter input is done before a pool would have started."""

_MINED_KINDS = ("missed", "found", "allowed", "unplayed")
_MINED_FIELDS = ("kind", "point", "title", "story", "white", "black", "date", "link")
_THEME_OF_POINT = {"free_piece": "hangingPiece", "save": "save"}


@dataclass(frozen=True)
class Result:
    """A record with its rating, or with `record.error` and no rating."""

    record: Record
    rating: Rating | None
    extra: Mapping[str, Scalar] = field(default_factory=dict)
    """More fields for the output. Every rated result of one stream has the same names."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """The record's codes and the rating's, each once."""
        return tuple(dict.fromkeys(self.record.warnings + (self.rating.warnings if self.rating else ())))

    def named(self, name: str) -> Result:
        """The same result under another id."""
        return replace(self, record=self.record.amended(id=name))

    def row(self) -> Row:
        """The result as it is written, with the rating in whole points."""
        if self.rating is None:
            return Row(self.record, warnings=self.warnings, extra=self.extra)
        return self.rating.row(self.record, self.warnings, self.extra)

    def to_dict(self) -> dict[str, Any]:
        """The result as a row of JSON Lines."""
        return self.row().to_dict()


def easiest_first(results: Iterable[Result]) -> list[Result]:
    """The results by rating, then the bad records. Ties keep their order."""
    return sorted(results, key=lambda result: result.rating.rating if result.rating else float("inf"))


def ended_on(point: Scalar, puzzle: Puzzle) -> Puzzle:
    """The puzzle, marked as whole if its `point` is a free piece: taking that is the key to nothing more."""
    return puzzle.as_whole() if point == "free_piece" else puzzle


def as_mined(result: Result, fields: Mapping[str, Scalar]) -> Result:
    """The result with the fields of `mine`, and with the theme and warning of their `point`."""
    rating, theme = result.rating, _THEME_OF_POINT.get(str(fields.get("point")))
    if rating and theme and theme not in rating.themes:
        warnings = (*rating.warnings, "save") if theme == "save" else rating.warnings
        rating = replace(rating, themes=(*rating.themes, theme), warnings=warnings)
    return Result(result.record, rating, fields)


def rate_records(rater: Rater, records: Iterable[Record]) -> list[Result]:
    """One result for each record. A puzzle that the model refuses becomes a bad record."""
    records = [_refused(rater, record) for record in records]
    cases = [(record, _origin(record)) for record in records]
    ratings = iter(
        rater.rate(ended_on(origin.get("point"), one.puzzle) for one, origin in cases if one.puzzle)
    )
    return [
        as_mined(Result(record, next(ratings)), origin) if record.puzzle else Result(record, None)
        for record, origin in cases
    ]


def rate_stream(
    entries: Iterable[Record],
    load: Callable[[], Rater],
    *,
    workers: int = 1,
    prepare: Callable[[Record], Record] | None = None,
    chunk: int = CHUNK,
    scheduler: str | None = None,
    journal: Journal | None = None,
) -> Generator[Result, None, None]:
    """Check, `prepare` and rate each entry, and yield the results in order, in bounded memory.

    `load` runs here first, so that a missing net is reported or downloaded once, unless the work goes to
    the Dask cluster of `scheduler`. With that or several workers, it and `prepare` must pickle. Raises
    whatever they raise, which from a cluster is a `ClusterError`. A `journal` stores and replays whole
    chunks, so a resumed run gives the model the same batches.
    """
    rater = load() if scheduler is None else None

    def work(chunks: Iterator[list[Record]]) -> Generator[list[Result], None, None]:
        head = list(islice(chunks, POOL_CHUNKS if rater and workers > 1 else 0))
        here = len(head) < POOL_CHUNKS
        job = _Job(load, prepare, rater if here else None)
        return ordered_map(job, chain(head, chunks), 1 if here else workers, scheduler)

    with closing((journal or Journal()).map(work, batched(entries, chunk))) as results:
        yield from chain.from_iterable(results)


def load_exactly(name: str, load: Callable[[], Rater]) -> Rater:
    """`load()`, on a machine whose files may not be ours. Raises `BundleError` unless it gives this rater."""
    rater = load()
    if rater.name != name:
        raise BundleError(f"the model is {rater.name}, not {name}: copy the same files to every machine")
    return rater


@dataclass
class _Job:
    load: Callable[[], Rater]
    prepare: Callable[[Record], Record] | None
    rater: Rater | None

    def __call__(self, entries: list[Record]) -> list[Result]:
        from chessdiff.formats.checking import check_entry

        self.rater = self.rater or self.load()
        records = map(check_entry, entries)
        return rate_records(self.rater, map(self.prepare, records) if self.prepare else records)


def _origin(entry: Record) -> dict[str, Scalar]:
    """What `mine` wrote of a puzzle's game, in columns or tags, so that it survives being rated again."""
    cells = entry.columns
    if cells.get("kind", cells.get("ChessdiffKind")) not in _MINED_KINDS:
        return {}
    return {name: cells.get(name) or cells.get(f"Chessdiff{name.title()}") or None for name in _MINED_FIELDS}


def _refused(rater: Rater, record: Record) -> Record:
    if record.puzzle and (reason := rater.refusal(record.puzzle)):
        return record.failed(reason)
    return record
