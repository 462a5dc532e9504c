"""``--resume``: keep a command's finished work beside its output, and say how to go on from it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import typer

from chessdiff._runtime.journal import Journal
from chessdiff._version import VERSION
from chessdiff.cli.output import file_to_replace
from chessdiff.cli.summary import tell
from chessdiff.errors import SettingError

# These say where the work is done and where things are found. They change no byte of the output.
_FREE_OPTIONS = {"resume", "output", "workers", "scheduler", "nets", "no_download", "stockfish", "model"}


@contextmanager
def journal_for(
    context: typer.Context,
    output: Path | None,
    inputs: Iterable[str | Path],
    versions: Callable[[], Mapping[str, str | None]],
) -> Iterator[Journal]:
    """The journal of the running command. It is deleted if the block succeeds, and kept if it stops.

    A run may resume only with the same options, `inputs` and `versions`, which names the model and the
    engine. Raises `SettingError` for ``--resume`` without a file to write.
    """
    resume, target = context.params["resume"], file_to_replace(output)
    if resume and target is None:
        raise SettingError("--resume needs the -o FILE of the stopped run")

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

    path = target and target.with_name(f".{target.name}.resume")
    journal = Journal(path, describe, resume=resume, packages=("chessdiff", "chess"))
    if resume and not journal.has_work():
        tell(f"There is no stopped run of {output} to resume, so this one starts at the beginning.")
    elif not resume and journal.has_work():
        tell(f"Starting afresh. To go on from the stopped run of {output} instead, add --resume.")
    try:
        yield journal
    except BaseException as stop:
        if not journal.has_work():
            journal.discard()
        elif not isinstance(stop, SettingError):  # the same command would be refused again
            stop.add_note(
                f"The finished work is kept in {path}. To go on, run the same command with --resume."
            )
        raise
    journal.discard()


def _sha256(path: Path) -> str | None:
    """A pipe has none, as it can be read only once. The journal checks the finished part of it."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
