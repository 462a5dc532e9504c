"""One evaluation from start to end: predict, rescale, score, print and write."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rich.console import Console

from chessdiff._runtime.progress import Bar
from chessdiff.data.labels import expand
from chessdiff.errors import SettingError
from chessdiff.evaluation import outputs
from chessdiff.evaluation.cases import CaseSource, RatedCases
from chessdiff.evaluation.predicting import predict
from chessdiff.evaluation.predictors import Models, RatedFile
from chessdiff.evaluation.rescaling import fit_to_predictions, fit_to_target, with_rescaled
from chessdiff.evaluation.scoring import Scores, score_predictions
from chessdiff.evaluation.settings import Settings
from chessdiff.evaluation.tables import tables
from chessdiff.formats.writing.rows import one_line
from chessdiff.rating.rater import Rater
from chessdiff.rating.rescaler import Rescaler

FAILURES_SHOWN = 10


def evaluate(settings: Settings, folder: Path) -> Scores:
    """Print the scores, and write them in `folder`, which must exist. Raises `ChessdiffError`."""
    _protect_inputs(settings, folder)
    predictions = _predictions(settings, folder)
    _write_predictions(predictions, settings.format, folder)
    scores = score_predictions(predictions, settings.bootstrap)
    outputs.write_metrics(scores, settings.data, folder / "metrics.json")
    console = Console(width=None if sys.stdout.isatty() else 110, highlight=False)
    for table in tables(scores):
        console.print(table)
    if settings.plots:
        outputs.write_plots(predictions, scores, folder)
    for warning in scores.warnings:
        _tell(f"warning: {warning}")
    _tell_failures(predictions, "predictions.csv names them all")
    if not scores.scores:
        _tell("The puzzles have no ratings, so there is nothing to score.")
    _tell(f"{scores.records - scores.failed:,} rated, {scores.failed:,} failed. Results are in {folder}")
    return scores


def _predictions(settings: Settings, folder: Path) -> RatedCases:
    """The test data's predictions, rescaled if asked. A rescaler that is fitted here is saved."""
    asked, test_data, fit_data = settings.rescaler, settings.data, settings.rescaler_data
    rescaler = Rescaler.load(asked.load) if asked.load else None
    load = partial(Rater.load, nets=settings.nets, threads=settings.threads, download=settings.download)
    predictors = [RatedFile(Path(path)) for path in settings.predictions] or [
        Models(load(settings.models or "lite"))
    ]
    predictions = _predict(predictors, test_data, settings.workers)
    if asked.labels:
        fitting = predictions
        if fit_data != test_data:
            fitting = _predict(predictors, fit_data, settings.workers)
            _tell_failures(fitting, "the rescaler is fitted without them")
        rescaler = fit_to_predictions(fitting, ", ".join(Path(path).name for path in fit_data.paths))
    elif asked.mean is not None and asked.spread is not None:
        ratings = predictions.final.estimates[predictions.rated, 0]
        rescaler = fit_to_target(ratings, asked.mean, asked.spread, asked.knee)
        rescaler = replace(rescaler, model=predictions.final.model)
    if rescaler is None:
        return predictions
    if not asked.load:
        rescaler.save(folder / "rescaler.json")
        _tell(
            f"Fitted to {rescaler.fitted_to}. To use it: chessdiff rate --rescale {folder / 'rescaler.json'}"
        )
    elif rescaler.model not in ("", predictions.final.model):
        _tell(f"warning: {asked.load} was fitted for {rescaler.model}, not {predictions.final.model}.")
    return with_rescaled(predictions, rescaler)


def _predict(predictors: Sequence[Models | RatedFile], data: CaseSource, workers: int) -> RatedCases:
    with Bar("Rating") as bar:
        return predict(predictors, data, workers=workers, progress=bar.advance)


def _protect_inputs(settings: Settings, folder: Path) -> None:
    puzzles = expand([*settings.data.paths, *settings.rescaler.labels])
    ours = {(folder / name).resolve() for name in ("predictions.csv", "predictions.txt", "metrics.json")}
    for path in [*puzzles, *map(Path, settings.predictions)]:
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
