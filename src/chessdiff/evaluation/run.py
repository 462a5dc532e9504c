"""One evaluation from start to end: predict, rescale, score, print and write."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from chessdiff._runtime.progress import Bar
from chessdiff.data.labels import expand
from chessdiff.errors import SettingError
from chessdiff.evaluation import outputs
from chessdiff.evaluation.cases import CaseSource, RatedCases
from chessdiff.evaluation.predicting import Lineup, predict
from chessdiff.evaluation.predictors import Models, Predictor, RatedFile
from chessdiff.evaluation.rescaling import (
    fit_to_percentiles,
    fit_to_predictions,
    fit_to_simulation,
    fit_to_target,
    with_rescaled,
)
from chessdiff.evaluation.scoring import Scores, score_predictions
from chessdiff.evaluation.settings import Settings
from chessdiff.evaluation.tables import tables
from chessdiff.evaluation.weighting import Traits
from chessdiff.formats.writing.tables import one_line
from chessdiff.rating.rater import Rater
from chessdiff.rating.rescaler import Rescaler

FAILURES_SHOWN = 10


def evaluate(settings: Settings, folder: Path) -> Scores:
    """Print the scores, and write them in `folder`, which must exist. Raises `ChessdiffError`."""
    _protect_inputs(settings, folder)
    lineup = _lineup(settings)
    target = lineup.traits.of_files(settings.weighting.target) if lineup.traits else None
    predictions = _predictions(settings, lineup, folder)
    _write_predictions(predictions, settings.format, folder)
    scores = score_predictions(predictions, settings.bootstrap, target)
    outputs.write_metrics(scores, settings.data, folder / "metrics.json")
    console = Console(width=None if sys.stdout.isatty() else 110, highlight=False)
    for table in tables(scores):
        console.print(table)
    if settings.plots:
        outputs.write_plots(predictions, scores, folder)
    for warning in scores.warnings:
        _tell(f"warning: {warning}")
    if unchecked := ", ".join(scores.leaks_unchecked):
        _tell(f"note: no record of the training positions, so no check for leaks: {unchecked}")
    _tell_failures(predictions, "predictions.csv names them all")
    if not scores.scores:
        _tell("The puzzles have no ratings, so there is nothing to score.")
    _tell(f"{scores.records - scores.failed:,} rated, {scores.failed:,} failed. Results are in {folder}")
    return scores


def _lineup(settings: Settings) -> Lineup:
    """Load the models and files. Files that share a name are told apart by their folders."""
    paths = [Path(path) for path in (*settings.predictions, *settings.baselines)]
    stems = Counter(path.stem for path in paths)
    names = [
        path.stem if stems[path.stem] == 1 else f"{path.absolute().parent.name}/{path.stem}" for path in paths
    ]
    files = [RatedFile(str(path), name) for path, name in zip(paths, names, strict=True)]
    members: list[Predictor] = [*files[: len(settings.predictions)]]
    nets, download, weighting = settings.nets, settings.download, settings.weighting
    if settings.models:
        members.insert(
            0, Models(Rater.load(settings.models, nets=nets, threads=settings.threads, download=download))
        )
    traits = Traits.under(weighting.nets, nets, download) if weighting.target else None
    return Lineup(
        members, settings.weights, files[len(settings.predictions) :], traits, settings.skip_missing
    )


def _predictions(settings: Settings, lineup: Lineup, folder: Path) -> RatedCases:
    """The test data's predictions, rescaled if asked. A rescaler that is fitted here is saved."""
    path = settings.rescaler.load
    rescaler = Rescaler.load(path) if path else None
    predictions = _predict(lineup, settings.data, settings.workers)
    model = predictions.final.model
    if rescaler and rescaler.model not in ("", model):
        _tell(f"warning: {path} was fitted for {rescaler.model}, not {model}.")
    if fitted := _fitted_rescaler(settings, lineup, predictions):
        rescaler, saved = replace(fitted, model=model), folder / "rescaler.json"
        rescaler.save(saved)
        _tell(f"Fitted to {rescaler.fitted_to}. To use it: chessdiff rate --rescale {saved}")
    return with_rescaled(predictions, rescaler) if rescaler else predictions


def _fitted_rescaler(settings: Settings, lineup: Lineup, predictions: RatedCases) -> Rescaler | None:
    asked, estimates = settings.rescaler, predictions.final.estimates[predictions.rated]
    if asked.labels:
        if settings.rescaler_data != settings.data:
            members = replace(lineup, baselines=(), traits=None)
            predictions = _predict(members, settings.rescaler_data, settings.workers)
            _tell_failures(predictions, "the rescaler is fitted without them")
        return fit_to_predictions(predictions, ", ".join(Path(path).name for path in asked.labels))
    if asked.mean is not None and asked.spread is not None:
        return fit_to_target(estimates[:, 0], asked.mean, asked.spread, asked.knee)
    if asked.percentiles:
        return fit_to_percentiles(estimates[:, 0], asked.percentiles, asked.knee)
    return fit_to_simulation(estimates, asked.plays, asked.players) if asked.plays else None


def _predict(lineup: Lineup, data: CaseSource, workers: int) -> RatedCases:
    with Bar("Rating") as bar:
        return predict(lineup, data, workers=workers, progress=bar.advance)


def _protect_inputs(settings: Settings, folder: Path) -> None:
    ours = {(folder / name).resolve() for name in ("predictions.csv", "predictions.txt", "metrics.json")}
    puzzles = [*settings.data.paths, *settings.rescaler.labels, *settings.weighting.target]
    for path in expand([*puzzles, *settings.predictions, *settings.baselines]):
        if path.resolve() in ours:
            raise SettingError(f"the output would overwrite the input {path}: choose another output folder")


def _write_predictions(predictions: RatedCases, format: str, folder: Path) -> None:
    outputs.write_csv(predictions, folder / "predictions.csv")
    if format == "ints" and predictions.failures:
        (folder / "predictions.txt").unlink(missing_ok=True)  # an earlier run's would pass for this one's
        _tell("error: predictions.txt was not written: a bad record would shift every later line")
    elif format == "ints":
        outputs.write_ints(predictions, folder / "predictions.txt")


def _tell_failures(predictions: RatedCases, remedy: str) -> None:
    for case in predictions.failures[:FAILURES_SHOWN]:
        _tell(f"error: {case.source}: {case.error} (id {case.id})")
    if len(predictions.failures) > FAILURES_SHOWN:
        _tell(f"error: {len(predictions.failures):,} records failed in all; {remedy}")


def _tell(line: str) -> None:
    print(one_line(line), file=sys.stderr)
