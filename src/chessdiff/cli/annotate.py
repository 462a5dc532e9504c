"""``chessdiff annotate``: add Maia-2's 22 success probabilities to a file of puzzles."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chessdiff._runtime.parallel import batched
from chessdiff._runtime.progress import Bar
from chessdiff.cli import options
from chessdiff.cli.output import file_to_replace, open_output, protect_inputs, tell
from chessdiff.errors import SettingError
from chessdiff.formats.records import Record

if TYPE_CHECKING:
    from chessdiff.engines.maia2 import Maia2

CHUNK = 64
FAILURES_SHOWN = 10

app = typer.Typer(add_completion=False)


@app.command()
def annotate(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Puzzles in any format; - is standard input.")],
    output: options.Output = None,
    first_move: options.FirstMover = None,
    encoding: options.Encoding = None,
    language: options.Language = None,
    column: options.Columns = None,
    rapid: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A rapid checkpoint, in place of the makers' own.")
    ] = None,
    blitz: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A blitz checkpoint, in place of the makers' own.")
    ] = None,
    device: Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    batch_size: Annotated[int, typer.Option(metavar="N", min=1, help="Boards to run at once.")] = 32,
) -> None:
    """Write the puzzles as CSV, with Maia-2's 22 success probabilities. Needs the maia2 package.

    Exits with 0 if every record was annotated, 1 if some failed, and 2 if nothing could be done.
    """
    from chessdiff.formats.reading import read_entries
    from chessdiff.formats.writing.annotated import write_annotated

    protect_inputs(filter(None, [file, rapid, blitz]), output)
    if output and output.suffix.lower() not in ("", ".csv", ".txt"):
        raise SettingError(f"annotate writes plain CSV, so {output} should end in .csv")
    columns = options.chosen_columns(column)
    entries = read_entries(file, first_move=first_move, encoding=encoding, language=language, columns=columns)
    first = next(entries)  # an unreadable file fails here, before any model is downloaded
    counts: Counter[str] = Counter()
    with open_output(output, options.Format.CSV) as target:
        from chessdiff.engines.maia2 import Maia2

        maia2 = Maia2.load(rapid, blitz, device=device, batch_size=batch_size)
        write_annotated(_annotated(chain([first], entries), maia2, counts), target)
        if file_to_replace(output) and not counts["annotated"]:
            tell(f"nothing was annotated, so {output} was not written")
            raise typer.Exit(2)
    if 0 < counts["set up"] < counts["annotated"]:
        tell("warning: only some puzzles have a set-up move, so all are written with the solver to move")
    if counts["failed"]:
        tell(f"{counts['annotated']:,} annotated, {counts['failed']:,} failed: see the error column")
    raise typer.Exit(0 if not counts["failed"] else 1 if counts["annotated"] else 2)


def _annotated(
    entries: Iterator[Record], maia2: Maia2, counts: Counter[str]
) -> Iterator[tuple[Record, Sequence[float]]]:
    """Each record with its probabilities; a bad one has none. Counts them, and tells the first faults."""
    from chessdiff.formats.checking import check_entry

    with Bar("Annotated") as bar:
        for chunk in batched(entries, CHUNK):
            # Probabilities that a record already has are replaced, so a fault in them does not matter.
            records = [check_entry(entry.amended(probabilities=None)) for entry in chunk]
            rows = iter(maia2.success_probabilities([one.puzzle for one in records if one.puzzle]).tolist())
            for record in records:
                if record.puzzle:
                    counts.update({"annotated": 1, "set up": record.puzzle.setup is not None})
                    yield record, next(rows)
                else:
                    counts["failed"] += 1
                    if counts["failed"] <= FAILURES_SHOWN:
                        tell(f"error: {record.source}: {record.error}")
                    yield record, ()
            bar.advance(len(chunk))
