"""Scores as tables for the terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from rich import box
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from chessdiff.evaluation.metrics import Score
from chessdiff.evaluation.scoring import SUBSET_TITLES, Differences, Scores

THEMES_SHOWN = 12
_HEADINGS = ("Count", "MSE", "95% interval", "RMSE", "MAE", "Rho", "Bias", "Cover")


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
