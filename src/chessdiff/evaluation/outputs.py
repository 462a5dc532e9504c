"""What an evaluation leaves: tables for the terminal, and files, which appear whole or not at all."""

import csv
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from msgspec import to_builtins
from rich import box
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from chessdiff._runtime.files import atomic_path
from chessdiff.evaluation.cases import CaseSource, RatedCases
from chessdiff.evaluation.metrics import Score
from chessdiff.evaluation.scoring import SUBSET_TITLES, Differences, Scores
from chessdiff.formats.writing.tables import csv_cell

THEMES_SHOWN = 12
_HEADINGS = ("Count", "MSE", "95% interval", "RMSE", "MAE", "Rho", "Bias", "Cover")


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


def tables(scores: Scores) -> Iterator[Padding | Text]:
    """The final column's groups on the first subset, then every model and pair on each subset."""
    if not scores.scores:
        return
    first, cards = next(iter(scores.scores.items()))
    name, card = next(reversed(cards.items()))
    yield Text(f"{SUBSET_TITLES[first]}: {name}", style="bold")
    yield _table("True rating", card.by_rating)
    yield _table("Predicted", card.by_predicted_rating)
    yield _table("Solver moves", card.by_length)
    if card.by_theme:
        yield _table("Common themes", dict(islice(card.by_theme.items(), THEMES_SHOWN)))
    if (widest := card.widest_tenth) and widest.ratio:
        yield Text(
            f"The widest tenth of the ranges has MSE {widest.mse:,.0f}: {widest.ratio:.2f} × the average.\n"
        )
    for subset, cards in scores.scores.items():
        yield Text(SUBSET_TITLES[subset], style="bold")
        yield _table("Model", {name: card.overall for name, card in cards.items()})
        yield from _differences(scores.differences[subset])
        if weighted := scores.weighted.get(subset):
            count = f"{weighted.effective_count:,.0f}"
            yield Text(
                f"{SUBSET_TITLES[subset]}, weighted to the target: they count as {count}", style="bold"
            )
            rows = (
                [name, f"{mse:,.0f}", _span(weighted.mse_interval[name])]
                for name, mse in weighted.mse.items()
            )
            yield _laid_out(["Model", "Weighted MSE", "95% interval"], rows)
            yield from _differences(weighted.differences)
    yield Text("Rho is Spearman's. Bias is predicted minus true. Cover: inside the 80% range.", style="dim")


def _table(heading: str, scores: Mapping[str, Score]) -> Padding:
    rows = (
        [
            name,
            f"{score.count:,}",
            f"{score.mse:,.0f}",
            _span(score.mse_interval),
            f"{score.rmse:.0f}",
            f"{score.mae:.0f}",
            "" if score.spearman is None else f"{score.spearman:.3f}",
            f"{round(score.bias):+}",
            "" if score.coverage is None else f"{score.coverage:.1%}",
        ]
        for name, score in scores.items()
    )
    return _laid_out([heading, *_HEADINGS], rows)


def _differences(differences: Differences) -> Iterator[Padding]:
    rows = [
        [
            f"{later} minus {earlier}",
            f"{round(one.mse):+,}",
            " to ".join(f"{round(end):+,}" for end in one.interval),
            ("better" if one.mse < 0 else "worse") if one.significant else "unclear",
        ]
        for later, against in differences.items()
        for earlier, one in against.items()
    ]
    if rows:
        yield _laid_out(["Difference", "MSE", "Paired 95% interval", "The first is"], rows)


def _span(interval: tuple[float, float]) -> str:
    return "-".join(f"{end / 1000:.1f}k" for end in interval)


def _laid_out(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Padding:
    table = Table(
        Column(headings[0], overflow="fold"),
        *(Column(name, justify="right", no_wrap=True) for name in headings[1:]),
        box=box.SIMPLE_HEAD,
        padding=(0, 0, 0, 1),
        pad_edge=False,
        show_edge=False,
    )
    for row in rows:
        table.add_row(*map(Text, row))
    return Padding(table, (0, 0, 1, 0), expand=False)
