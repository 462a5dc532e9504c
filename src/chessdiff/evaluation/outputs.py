"""The files that an evaluation leaves. Each appears whole or not at all."""

import csv
import json
import math
from pathlib import Path

from msgspec import to_builtins

from chessdiff._runtime.files import atomic_path
from chessdiff.evaluation.cases import CaseSource, RatedCases
from chessdiff.evaluation.scoring import Scores
from chessdiff.formats.writing.tables import csv_cell


def write_csv(predictions: RatedCases, path: Path) -> None:
    """A row for each record, bad ones too: the final rating and range, then each column's rating."""
    columns = predictions.columns if len(predictions.columns) > 1 else {}
    header = ["id", "true_rating", "rating", "low", "high", *(f"rating:{name}" for name in columns), "error"]
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        for row, case in enumerate(predictions.cases):
            numbers = [*predictions.final.estimates[row], *(c.estimates[row, 0] for c in columns.values())]
            cells = [round(number) if math.isfinite(number) else "" for number in numbers]
            label = "" if case.label is None else f"{case.label:g}"
            writer.writerow([csv_cell(case.id), label, *cells, csv_cell(case.error)])


def write_ints(predictions: RatedCases, path: Path) -> None:
    """One final rating a line. Every record must have one."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="ascii", newline="") as file:
        file.writelines(f"{round(rating)}\n" for rating in predictions.final.estimates[:, 0])


def write_metrics(scores: Scores, data: CaseSource, path: Path) -> None:
    """The scores as strict JSON, after the data that they are for."""
    text = json.dumps({"data": to_builtins(data), **to_builtins(scores)}, indent=2, allow_nan=False)
    with atomic_path(path) as scratch:
        scratch.write_text(text + "\n", encoding="ascii")


def write_plots(predictions: RatedCases, scores: Scores, folder: Path) -> None:
    """A PNG for each plot."""
    from chessdiff.evaluation.plots import figures

    for name, figure in figures(predictions, scores):
        with atomic_path(folder / f"{name}.png") as scratch:
            figure.savefig(scratch, format="png", dpi=110)
