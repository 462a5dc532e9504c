"""The options that several commands share, as annotations (``workers: Workers = None``) and what they do."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from chessdiff._version import VERSION
from chessdiff.cli.output import file_to_replace, tell
from chessdiff.errors import FormatError, SettingError
from chessdiff.formats.records import Record
from chessdiff.puzzle import FirstMove
from chessdiff.report.formats import Format as Format

if TYPE_CHECKING:
    from chessdiff._runtime.journal import Journal
    from chessdiff.compose.choosing import Selection
    from chessdiff.rating.rater import Rater

T = TypeVar("T")

# These say where the work is done and where things are found. They change no byte of the output.
_FREE_OPTIONS = {"resume", "output", "workers", "scheduler", "nets", "no_download", "stockfish", "model"}


def unless_dash(output: Path | None) -> Path | None:
    """Where an output goes, with `None` for standard output."""
    return None if str(output) == "-" else output


Fen = Annotated[str | None, typer.Option("--fen", metavar="FEN", help="One puzzle's position.")]
Moves = Annotated[str | None, typer.Option("--moves", metavar="MOVES", help="Its solution, in SAN or UCI.")]
FirstMover = Annotated[
    FirstMove | None,
    typer.Option("--first-move", help="Who plays the first move. By default this is worked out."),
]
Database = Annotated[
    str | None,
    typer.Option(
        "--database",
        metavar="URL",
        help="A SQLite file or postgresql://... By default $CHESSDIFF_DATABASE, or your data folder's.",
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding", metavar="NAME", help="The text encoding, as in cp1250. By default worked out."
    ),
]
Language = Annotated[
    str | None,
    typer.Option(
        "--language",
        metavar="CODE",
        help="Piece letters: en, de, fr, es, it, nl or ru. By default worked out.",
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Say which column has a role, as in moves=best. May be repeated.",
    ),
]
Solve = Annotated[bool, typer.Option("--solve", help="Let Stockfish find, finish and check solutions.")]
StockfishPath = Annotated[
    Path | None,
    typer.Option("--stockfish", metavar="PATH", help="The Stockfish program, if it is not on the PATH."),
]
Nodes = Annotated[
    int | None, typer.Option("--nodes", metavar="N", min=1, help="Stockfish's nodes a search. More is surer.")
]

Models = Annotated[
    list[str] | None,
    typer.Option("--model", metavar="MODEL", help="lite (the default), best or a folder. Repeat to average."),
]
Rescale = Annotated[
    Path | None, typer.Option("--rescale", metavar="FILE", help="A rescaler, to rate on another scale.")
]
Nets = Annotated[
    Path | None,
    typer.Option("--nets", metavar="FOLDER", help="A folder of engine nets, as CHESSDIFF_NETS is."),
]
NoDownload = Annotated[bool, typer.Option("--no-download", help="Fail rather than download an engine net.")]
Workers = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", min=1, help="Processes for a long input. By default, one a core."),
]
Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, as in tcp://HOST:8786."),
]
Device = Annotated[
    Literal["cpu", "cuda"],
    typer.Option("--device", case_sensitive=False, help="cuda runs the nets on an NVIDIA GPU."),
]

OutputFormat = Annotated[
    Format | None,
    typer.Option(
        "--format",
        metavar="FORMAT",
        case_sensitive=False,
        help=f"One of {', '.join(Format)}. By default from -o's extension, or else a table.",
    ),
]
Output = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="FILE", callback=unless_dash, help="Write here, not to standard output."
    ),
]
Sort = Annotated[bool, typer.Option("--sort", help="Put the easiest first.")]
KeepColumns = Annotated[
    bool, typer.Option("--keep-columns", help="Add the input's own columns to CSV or JSON Lines.")
]
Title = Annotated[
    str | None,
    typer.Option("--title", metavar="TEXT", help="The heading of an html, play or worksheet page."),
]
Refute = Annotated[bool, typer.Option("--refute", help="On a page, let Stockfish say why wrong moves fail.")]
Resume = Annotated[
    bool, typer.Option("--resume", help="Go on from where this command, with -o, was stopped.")
]

Ratings = Annotated[
    str | None,
    typer.Option("--rating", metavar="LOW-HIGH", help="Only these ratings, as in 900-1200, 1800- or -1000."),
]
Themes = Annotated[
    list[str] | None,
    typer.Option(
        "--theme", metavar="THEME", help="Only this theme, as in fork. Repeat it for any of several."
    ),
]
Count = Annotated[
    int | None,
    typer.Option(
        "--count", metavar="N", min=1, help="Only so many different puzzles, spread over the ratings."
    ),
]


def selection_of(
    rating: str | None, themes: list[str] | None, count: int | None, models: list[str] | None = None
) -> "Selection | None":
    """What `--rating`, `--theme` and `--count` ask for, if anything. `models` may have their own themes."""
    if rating is None and not themes and count is None:
        return None
    from chessdiff.bundle import Bundle
    from chessdiff.compose.choosing import Selection

    own = (theme for model in models or () for theme in Bundle.open(model).manifest.model.get("themes", ()))
    return Selection(rating, themes or (), count, own if themes else ())


def load_rater(models: list[str] | None, no_download: bool, **more: Any) -> "Rater":
    """The rater of `--model` and `--no-download`. `more` are further arguments of `Rater.load`."""
    from chessdiff.rating.rater import Rater

    return Rater.load(models or "lite", download=not no_download, **more)


def check_files(files: list[str]) -> None:
    """Find a mistyped name before the work starts, not after the files ahead of it."""
    for name in files:
        if name != "-" and not Path(name).exists():
            raise FormatError(f"{name}: there is no such file")


def chosen_columns(flags: list[str] | None) -> dict[str, str]:
    """The column's name for each role that `--column` gives. Raises `SettingError`."""
    columns: dict[str, str] = {}
    for flag in flags or ():
        role, equals, name = flag.partition("=")
        if not equals:
            raise SettingError(f"--column takes ROLE=NAME, not {flag!r}")
        if columns.setdefault(role.strip().lower(), name) != name:
            raise SettingError(f"--column names two columns for {role}")
    return columns


def read_each(
    files: list[str], read: Callable[[str], Iterator[T]], bad: Callable[[str, str], T]
) -> Iterator[T]:
    """Each file's records. Among several, one that cannot be read gives ``bad(name, cause)``."""
    for name in files:
        try:
            yield from read(name)
        except FormatError as error:
            if len(files) == 1:
                raise
            yield bad(name, str(error).removeprefix(f"{name}: "))


def given_entry(
    fen: str | None, moves: str | None, first_move: FirstMove | None, solve: bool, language: str | None = None
) -> Record:
    """The record that `--fen` and `--moves` give. Raises `SettingError` if one of them is missing."""
    from chessdiff.formats.reading import entry_of

    if fen is None:
        raise SettingError("give the position with --fen")
    if moves is None and not solve:
        raise SettingError("give the solution with --moves, or let Stockfish find it with --solve")
    return entry_of(fen, moves or "", first_move=first_move, language=language)


@contextmanager
def completion(stockfish: Path | None) -> Iterator[partial[Record]]:
    """What `--solve` does to a record. Each worker's copy starts its own engine. Raises `EngineError`."""
    from chessdiff.compose.solving.completion import complete
    from chessdiff.engines.stockfish import Stockfish

    with Stockfish(stockfish) as engine:
        yield partial(complete, engine=engine)


@contextmanager
def journal_for(
    context: typer.Context,
    output: Path | None,
    inputs: Iterable[str | Path],
    versions: Callable[[], Mapping[str, str | None]],
) -> "Iterator[Journal | None]":
    """The journal of a command that writes a file. Its work is dropped at the end, and kept after a stop.

    A run may resume only with the same options, `inputs` and `versions`, which names the model and the
    engine. Raises `SettingError` for ``--resume`` without a file to write.
    """
    resume, target = context.params["resume"], file_to_replace(output)
    if resume and target is None:
        raise SettingError("--resume needs the -o FILE of the stopped run")
    if target is None:
        yield None
        return
    from chessdiff._runtime.journal import Journal

    def describe() -> dict[str, object]:
        return {
            "chessdiff's version": VERSION,
            "the command": context.command.name,
            **{f"the {name}": value for name, value in versions().items()},
            **{
                "the list of files" if name == "files" else f"--{name.replace('_', '-')}": str(value)
                for name, value in sorted(context.params.items())
                if name not in _FREE_OPTIONS
            },
            **{f"the input {name}": _sha256(Path(name)) for name in inputs if str(name) != "-"},
        }

    path = target.with_name(f".{target.name}.resume")
    journal = Journal(path, describe, resume=resume, tell=tell)
    try:
        yield journal
    except BaseException as stop:
        journal.close(finished=False)
        if journal.has_work and not isinstance(stop, SettingError):  # the same command would be refused again
            stop.add_note(
                f"The finished work is kept in {path}. To go on, run the same command with --resume."
            )
        raise
    journal.close(finished=True)


def _sha256(path: Path) -> str | None:
    """A pipe has none, as it can be read only once. The journal checks the finished part of it."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
