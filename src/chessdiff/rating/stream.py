"""Rate a stream of records in order, in chunks, on one process, several or a cluster."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, get_args

from chessdiff._runtime.parallel import batched, ordered_map
from chessdiff._runtime.progress import Bar
from chessdiff.cautions import USUAL_IN_GAMES
from chessdiff.errors import BundleError
from chessdiff.formats.records import Record
from chessdiff.rating.result import Kind, Mined, Rating

if TYPE_CHECKING:
    from chessdiff._runtime.journal import Journal
    from chessdiff.rating.rater import Rater

CHUNK = 256
"""Records in one task: enough to fill a model's batches, and to make the trip to a worker cheap."""

PATIENCE = 1.0
"""Seconds of work before a progress bar appears."""

POOL_CHUNKS = 8
"""A shorter input is done before a pool would have started."""

_MINED_KINDS = get_args(Kind)
_MINED_FIELDS = ("kind", "point", "follow_up", "title", "story", "white", "black", "date", "link")
_THEME_OF_POINT = {"free_piece": "hangingPiece", "save": "save"}


def easiest_first(results: Iterable[Rating]) -> list[Rating]:
    """The results by rating, then the bad records. Ties keep their order."""
    return sorted(results, key=lambda result: float("inf") if result.error else result.rating)


def as_mined(result: Rating, mined: Mined | None) -> Rating:
    """The result with its game, with the theme of its `point`, and without warnings that only describe it."""
    if mined is None or result.error:
        return result
    theme = _THEME_OF_POINT.get(mined.point or "")
    themes = (*result.themes, theme) if theme and theme not in result.themes else result.themes
    warnings = tuple(code for code in result.warnings if not (mined.point and code in USUAL_IN_GAMES))
    return replace(result, mined=mined, themes=themes, warnings=warnings)


def rate_records(rater: Rater, records: Iterable[Record]) -> list[Rating]:
    """One result for each record. A puzzle that the model refuses becomes a bad record."""
    records = [_refused(rater, record) for record in records]
    ratings = iter(rater.rate(record.puzzle for record in records if record.puzzle))
    return [
        as_mined(next(ratings).of_record(record), _origin(record)) if record.puzzle else Rating.failed(record)
        for record in records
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
) -> Generator[Rating, None, None]:
    """Check, `prepare` and rate each entry, and yield the results in order, in bounded memory.

    `load` runs here first, so that a missing net is reported or downloaded once, unless the work goes to
    the Dask cluster of `scheduler`. With that or several workers, it and `prepare` must pickle. Raises
    whatever they raise, which from a cluster is a `ClusterError`. A `journal` stores and replays whole
    chunks, so a resumed run gives the model the same batches.
    """
    rater = load() if scheduler is None else None

    def work(chunks: Iterator[list[Record]]) -> Generator[list[Rating], None, None]:
        head = list(islice(chunks, POOL_CHUNKS if rater and workers > 1 else 0))
        here = len(head) < POOL_CHUNKS
        job = _Job(load, prepare, rater if here else None)
        return ordered_map(job, chain(head, chunks), 1 if here else workers, scheduler)

    chunks = batched(entries, chunk)
    with closing(journal.map(work, chunks, list[Rating]) if journal else work(chunks)) as results:
        yield from chain.from_iterable(results)


def rate_frame(rater: Rater, frame: Any, workers: int, progress: bool, **reading: Any) -> Any:
    """What `Rater.rate_table` does. `reading` are arguments of `entries_of_rows`."""
    from chessdiff.formats.frames import frame_like, rows_of
    from chessdiff.formats.reading import entries_of_rows

    entries = entries_of_rows(rows_of(frame), **reading)
    with closing(rate_stream(entries, partial(_itself, rater), workers=workers, chunk=CHUNK)) as results:
        total = len(frame) if isinstance(frame, Sized) else None
        shown = with_progress(results, lambda: total, lambda record: record.line) if progress else results
        with closing(shown):
            return frame_like(frame, (result.fields() for result in shown))


def with_progress(
    results: Iterable[Rating], total: Callable[[], int | None], done: Callable[[Record], int]
) -> Generator[Rating, None, None]:
    """Yield the results, with a bar if they take long. It shows how much of `total` is `done` at a record."""
    counted, deadline = enumerate(results, 1), time.monotonic() + PATIENCE
    for _, result in counted:
        yield result
        if time.monotonic() >= deadline:
            with Bar("Rating", total()) as bar:
                for count, result in counted:
                    yield result
                    bar.show(f"Rated {count:,}", done(result.record))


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

    def __call__(self, entries: list[Record]) -> list[Rating]:
        from chessdiff.formats.checking import check_entry

        self.rater = self.rater or self.load()
        records = map(check_entry, entries)
        return rate_records(self.rater, map(self.prepare, records) if self.prepare else records)


def _itself(rater: Rater) -> Rater:
    """Unlike a lambda, this can be sent to a worker, where the rater loads afresh."""
    return rater


def _origin(entry: Record) -> Mined | None:
    """What `mine` wrote of a puzzle's game, in columns or tags, so that it survives being rated again."""
    cells = entry.columns
    if cells.get("kind", cells.get("ChessdiffKind")) not in _MINED_KINDS:
        return None
    kept: dict[str, Any] = {
        name: cells.get(name) or cells.get(f"Chessdiff{name.title().replace('_', '')}") or None
        for name in _MINED_FIELDS
    }
    return Mined(**kept)


def _refused(rater: Rater, record: Record) -> Record:
    if record.puzzle and (reason := rater.refusal(record.puzzle)):
        return record.failed(reason)
    return record
