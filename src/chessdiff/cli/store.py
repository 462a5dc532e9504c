"""``chessdiff store``: the server's database, to and from the files that ``update`` uses."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chessdiff.cli import options
from chessdiff.cli.output import tell
from chessdiff.cli.update import ManyLogs
from chessdiff.errors import SettingError

if TYPE_CHECKING:
    from chessdiff.attempts.store import Store

app = typer.Typer(name="store", add_completion=False, no_args_is_help=True)


@app.callback()
def _store() -> None:
    """Export or import the puzzles, players and attempts that the server keeps."""


@app.command("export")
def export_folder(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    database: options.Database = None,
) -> None:
    """Write the whole store: puzzles.jsonl and attempts.csv for update, players.csv, and classes.json."""
    with _opened(database) as store:
        from chessdiff.attempts.store import export_store

        if store.database.file and not store.database.file.exists():
            raise SettingError(f"there is no database at {store.database}")
        export_store(store, folder)
    tell(f"Exported {store.database} to {folder}. It holds the players' names and their links.")


@app.command("import", cls=ManyLogs)
def import_files(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[SOURCE]", help="An exported folder, or a file from rate, mine or update."),
    ] = None,
    attempts: Annotated[
        list[str] | None,
        typer.Option("--attempts", metavar="LOG...", help="Logs of attempts, as for update."),
    ] = None,
    player: Annotated[
        str | None, typer.Option("--player", metavar="NAME", help="The one player of a log that names none.")
    ] = None,
    column: options.Columns = None,
    database: options.Database = None,
    encoding: options.Encoding = None,
) -> None:
    """Add puzzles and attempts to the store. What it has already stays.

    Exits with 0 if every row could be used, 1 if some could not, and 2 if nothing could be done.
    """
    logs = attempts or []
    if not (source or logs):
        raise SettingError("give an exported folder, a rated file or --attempts LOG")
    options.check_files(logs if source is None or Path(source).is_dir() else [source, *logs])
    with _opened(database) as store:
        from chessdiff.attempts.store import import_store

        columns = options.chosen_columns(column or [])
        imported = import_store(store, source, logs, encoding=encoding, player=player, columns=columns)
    tell(
        *(f"error: {line}" for line in imported.errors.lines()),
        *(f"warning: {line}" for line in imported.warnings.lines()),
        f"New in {store.database}: {imported.puzzles:,} puzzles and {imported.attempts:,} attempts. "
        f"Rows left out: {imported.errors.counts.total():,}.",
    )
    raise typer.Exit(1 if imported.errors.counts else 0)


def _opened(database: str | None) -> Store:
    if not all(map(find_spec, ["alembic", "sqlalchemy"])):
        raise SettingError("the store needs SQLAlchemy and Alembic: pip install 'chessdiff[serve]'")
    from chessdiff.attempts.store import Store

    return Store(database)
