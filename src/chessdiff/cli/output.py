"""Write a command's results: where they go, in which format, and with which exit code."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from chessdiff._runtime.files import atomic_path
from chessdiff.cautions import MESSAGES
from chessdiff.errors import FormatError, SettingError
from chessdiff.formats.records import MOST_CHARACTERS, MOST_WATCHED_IDS
from chessdiff.formats.writing.tables import UnratedError, one_line
from chessdiff.notation import quoted
from chessdiff.rating.result import Rating
from chessdiff.rating.stream import easiest_first, with_progress
from chessdiff.report.formats import Format, write_as

if TYPE_CHECKING:
    from chessdiff.compose.choosing import Selection

_EXTENSIONS = {
    ".csv": Format.CSV,
    ".jsonl": Format.JSONL,
    ".ndjson": Format.JSONL,
    ".pgn": Format.PGN,
    ".html": Format.HTML,
    ".htm": Format.HTML,
    ".txt": Format.TABLE,
}

STUDY_CHAPTERS = 64
"""How many games a Lichess study holds."""

_MOST_KINDS = 20
_PLACE = re.compile(r"^\w+ \d+: ")
_PARTICULARS = re.compile(r"""[:(]| ['"]|\d""")

_PLAIN_TEXT = {".csv", ".tsv", ".txt", ".pgn", ".epd", ".fns", ".jsonl", ".ndjson"}


def write_results(
    results: Iterable[Rating],
    format: Format | str | None = None,
    output: Path | None = None,
    inputs: Iterable[str | Path] = (),
    *,
    sort: bool = False,
    keep_columns: bool = False,
    title: str | None = None,
    refute: bool = False,
    stockfish: Path | None = None,
    selection: Selection | None = None,
    did_work: Callable[[], object] = bool,
) -> int:
    """Write the results, or a `selection`, to `output` or standard output, and sum up on standard error.

    Returns the exit code: 0 if no record failed, 1 if some did, and 2 if all did, unless `did_work()` is
    true at the end. A file appears whole or not at all, and not with the code 2. Before it takes the first
    result, it raises `SettingError` if the options do not suit the format, or the output holds attempts or
    is one of `inputs` (``-`` is standard input); `FormatError` if it cannot be written; and `EngineError`.
    """
    format = choose_format(format, output, keep_columns)
    if (title is not None or refute) and not format.is_page:
        raise SettingError(
            f"--{'refute' if refute else 'title'} is for html, play and worksheet, not {format}"
        )
    protect_inputs(inputs := list(inputs), output)
    _protect_attempts(output, inputs if keep_columns else [])
    summary, engine = Summary(selection), None
    try:
        with open_output(output, format) as file, ExitStack() as stack:
            if refute:
                from chessdiff.engines.stockfish import Stockfish

                engine = stack.enter_context(Stockfish(stockfish))
            results = easiest_first(summary.watch(results)) if sort else summary.watch(results)
            write_as(results, file, format, title=title, engine=engine, keep_columns=keep_columns)
            if file_to_replace(output) and summary.failed and not (summary.rated or did_work()):
                raise UnratedError(f"nothing was rated, so {output} was not written")
    except UnratedError as error:
        tell(*summary.lines(), str(error))
    else:
        tell(*summary.lines())
        if format is Format.PGN and summary.written > STUDY_CHAPTERS:
            tell(
                f"note: this PGN has {summary.written:,} games, and a Lichess study silently drops all but "
                f"the first {STUDY_CHAPTERS}. For a study, split it or choose fewer."
            )
    return 0 if not summary.failed else 1 if summary.rated or did_work() else 2


def choose_format(format: Format | str | None, output: Path | None, keep_columns: bool) -> Format:
    """The format asked for, or else the one that the output's name implies. Raises `SettingError`."""
    unnamed = Format.CSV if keep_columns else Format.TABLE
    format = format or (_EXTENSIONS.get(output.suffix.lower()) if output else unnamed)
    if format is None:
        raise SettingError(f"{output} ends in none of {', '.join(_EXTENSIONS)}: give --format")
    if keep_columns and format not in (Format.CSV, Format.JSONL):
        raise SettingError(f"--keep-columns is for csv and jsonl, not {format}")
    return Format(format)


def file_to_replace(output: Path | None) -> Path | None:
    """The file that `output` names, behind any link; `None` for standard output, a pipe or a device."""
    if output is None or (output.exists() and not output.is_file()):
        return None
    return output.resolve()


def protect_inputs(inputs: Iterable[str | Path], output: Path | None) -> None:
    """Refuse to write to an input, under any name, or through the shell's redirection."""
    target = _regular_file(output or sys.stdout)
    for name in inputs:
        source = _regular_file(sys.stdin if str(name) == "-" else Path(name))
        if source and target and os.path.samestat(source, target):
            raise SettingError(f"the output would overwrite the input {output or name}: choose another name")


def _protect_attempts(output: Path | None, carried: Iterable[str | Path]) -> None:
    """Refuse to replace a file that `update` wrote, unless the `carried` files bring all its attempts."""
    if output is None or not output.is_file():
        return
    with output.open("rb") as file:  # a glance spares a large file of other ratings the reading
        if b"history" not in file.read(MOST_CHARACTERS):
            return
    from chessdiff.attempts.history import written_attempts

    brought = (written_attempts(name) for name in carried if Path(name).is_file())
    if lost := written_attempts(output).difference(*brought):
        raise SettingError(
            f"{output} holds attempts that would be lost ({len(lost):,}): choose another name for the "
            "output, or delete that file first"
        )


def _regular_file(place: Path | TextIO) -> os.stat_result | None:
    with suppress(OSError, ValueError):
        status = place.stat() if isinstance(place, Path) else os.fstat(place.fileno())
        if stat.S_ISREG(status.st_mode):
            return status
    return None


@contextmanager
def open_output(output: Path | None, format: Format) -> Iterator[TextIO]:
    """Standard output, or a file that appears whole if the block succeeds. Raises `FormatError`."""
    if output is None:
        if isinstance(sys.stdout, TextIOWrapper) and format is not Format.TABLE:
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        yield sys.stdout
        sys.stdout.flush()
    elif (target := file_to_replace(output)) is None:
        with output.open("w", encoding="utf-8", newline="") as file:
            yield file
    else:
        if not os.access(target.parent, os.W_OK):
            cause = "its folder is read-only" if target.parent.is_dir() else "there is no such folder"
            raise FormatError(f"cannot write {output}: {cause}")
        with atomic_path(target) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            yield file


def tell(*lines: str) -> None:
    """Print lines on standard error, with no control character left for the terminal to obey."""
    for line in lines:
        print(one_line(line), file=sys.stderr)


@dataclass
class Tally:
    """How often each kind of fault came up, and its first case. Memory does not grow with the input."""

    counts: Counter[str] = field(default_factory=Counter)
    firsts: dict[str, str] = field(default_factory=dict)

    def add(self, kind: str, case: str) -> None:
        self.counts[kind] += 1
        self.firsts.setdefault(kind, case)


@dataclass
class Summary:
    """What became of the results that have passed through `watch`."""

    selection: Selection | None = None
    chosen: int = 0
    rated: int = 0
    failed: int = 0
    errors: Tally = field(default_factory=Tally)
    warnings: Tally = field(default_factory=Tally)
    shared_ids: Tally = field(default_factory=Tally)
    written: int = 0
    _first_of_id: dict[str, tuple[str, str, int]] = field(default_factory=dict)

    def watch(self, results: Iterable[Rating]) -> Iterator[Rating]:
        """Yield the results, or those wished for. Count every error, and the warnings of those yielded."""
        counted = self._counted(results)
        for result in self.selection.select(counted) if self.selection else counted:
            self.written += 1
            self.chosen += not result.error
            for code in result.warnings:
                self.warnings.add(code, f"{result.record.source}: line {result.record.line}")
            yield result

    def _counted(self, results: Iterable[Rating]) -> Iterator[Rating]:
        for result in results:
            entry, error = result.record, result.error
            if error is None:
                self.rated += 1
                self._watch_id(result)
            else:
                self.failed += 1
                kind = _PARTICULARS.split(_PLACE.sub("", error), maxsplit=1)[0]
                if kind in self.errors.counts or len(self.errors.counts) < _MOST_KINDS:
                    self.errors.add(kind, f"{entry.source}: {error}")
            yield result

    def _watch_id(self, result: Rating) -> None:
        """Note an id that another puzzle has had, in any file: no attempt could be credited to it."""
        record, first = result.record, self._first_of_id.get(result.id)
        if first is None and len(self._first_of_id) < MOST_WATCHED_IDS:
            self._first_of_id[result.id] = result.puzzle.id, record.source, record.line
        elif first and first[0] != result.puzzle.id:
            place = f"{record.source}: line {record.line}"
            self.shared_ids.add(
                "", f"{place}: {quoted(result.id)} is also the id of {first[1]}: line {first[2]}"
            )

    def lines(self) -> list[str]:
        """A line for each kind of warning and error, then the totals. Empty if all went well."""
        lines = [
            f"warning: {self.warnings.firsts[code]}{_more(count)}: {MESSAGES[code]} [{code}]"
            for code, count in self.warnings.counts.items()
        ]
        lines += [
            f"warning: {self.shared_ids.firsts[kind]}{_more(count)}. These are different puzzles, so "
            "attempts at them cannot be told apart: give each its own id, or none."
            for kind, count in self.shared_ids.counts.items()
        ]
        lines += [f"error: {self.errors.firsts[kind]}{_more(n)}" for kind, n in self.errors.counts.items()]
        if untold := self.failed - self.errors.counts.total():
            lines.append(f"error: {untold:,} more of other kinds")
        if self.failed and self.rated + self.failed > 1:
            lines.append(f"{self.rated:,} rated, {self.failed:,} failed")
        if self.selection and (shortfall := self.selection.shortfall(self.chosen)):
            lines.append(f"warning: {shortfall}, among the {self.rated:,} that were rated")
        return lines


def _more(count: int) -> str:
    return f" (and {count - 1:,} more like it)" if count > 1 else ""


def has_room_for_bar(output: Path | None, format: Format) -> bool:
    """Whether standard error is a terminal, on which no rows will be printed while the work goes on."""
    printing = output is None and sys.stdout.isatty() and format is not Format.TABLE
    return sys.stderr.isatty() and not printing


def with_lines_done(results: Iterable[Rating], files: Sequence[str]) -> Generator[Rating, None, None]:
    """Yield the results, and show their count; for plain text files, the share of lines done too."""
    offsets = cache(partial(line_offsets, files))
    return with_progress(results, lambda: offsets()[1], lambda at: offsets()[0].get(at.source, 0) + at.line)


def line_offsets(files: Sequence[str]) -> tuple[dict[str, int], int | None]:
    """How many lines come before each file, and in all; no total if that would take decoding a file."""
    starts, total = {}, 0
    for name in files:
        path = Path(name)
        if path.suffix.lower() not in _PLAIN_TEXT or not path.is_file():
            return {}, None
        starts[name] = total
        with path.open("rb") as file:
            total += sum(block.count(b"\n") for block in iter(partial(file.read, 2**20), b""))
    return starts, total or None
