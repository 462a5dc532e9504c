"""One evaluation from start to end: predict, rescale, score, print and write."""

import sys
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

from chessdiff.data.labels import expand
from chessdiff.errors import SettingError
from chessdiff.evaluation import outputs
from chessdiff.evaluation.cases import CaseSource, RatedCases
from chessdiff.evaluation.metrics import Bootstrap
from chessdiff.evaluation.predicting import predict
from chessdiff.evaluation.predictors import Models, RatedFiles
from chessdiff.evaluation.rescaling import fit_to_predictions, fit_to_target, with_rescaled
from chessdiff.evaluation.scoring import Scores, score_predictions
from chessdiff.evaluation.settings import Settings, listed
from chessdiff.evaluation.tables import tables
from chessdiff.formats.writing.rows import one_line
from chessdiff.rating.rescaler import Rescaler

FAILURES_SHOWN = 10


def evaluate(settings: Settings, folder: Path) -> Scores:
    """Print the scores, and write them in `folder`, which must exist. Raises `ChessdiffError`."""
    bootstrap = Bootstrap(settings.bootstrap.resamples, settings.bootstrap.seed)
    _protect_inputs(settings, folder)
    predictions = _predictions(settings, folder)
    _write_predictions(predictions, settings.format, folder)
    scores = score_predictions(predictions, bootstrap)
    outputs.write_metrics(scores, settings.test_data, folder / "metrics.json")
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
    asked, test_data, fit_data = settings.rescaler, settings.test_data, settings.rescaler_data
    rescaler = Rescaler.load(asked.load) if asked.load else None
    predictor = (
        RatedFiles(listed(settings.predictions))
        if settings.predictions
        else Models(listed(settings.models) or ("lite",), settings.nets, settings.threads, settings.download)
    )
    predictions = _predict(predictor, test_data, settings.workers)
    if fit_data:
        fitting = predictions
        if fit_data != test_data:
            fitting = _predict(predictor, fit_data, settings.workers)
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


def _predict(predictor: Models | RatedFiles, data: CaseSource, workers: int) -> RatedCases:
    console = Console(stderr=True)
    columns = SpinnerColumn(), "{task.completed:,.0f} records", TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=None)
        return predict(predictor, data, workers=workers, progress=lambda count: progress.advance(task, count))


def _protect_inputs(settings: Settings, folder: Path) -> None:
    puzzles = expand([*settings.test_data.paths, *listed(settings.rescaler.labels)])
    ours = {(folder / name).resolve() for name in ("predictions.csv", "predictions.txt", "metrics.json")}
    for path in [*puzzles, *map(Path, listed(settings.predictions))]:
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
