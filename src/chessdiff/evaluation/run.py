"""One evaluation from start to end: check `conf/evaluate.yaml`, then predict, rescale, score and write."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs
from omegaconf import DictConfig, OmegaConf
from rich.console import Console

from chessdiff._runtime.progress import Bar
from chessdiff._runtime.settings import Count, Positive, checked
from chessdiff.attempts.simulation import Crowd
from chessdiff.data.labels import expand
from chessdiff.data.leakage import Split
from chessdiff.errors import SettingError
from chessdiff.evaluation import outputs
from chessdiff.evaluation.cases import CaseSource, RatedCases
from chessdiff.evaluation.metrics import Bootstrap
from chessdiff.evaluation.predicting import Lineup, Models, Predictor, RatedFile, predict
from chessdiff.evaluation.rescaling import (
    fit_to_percentiles,
    fit_to_predictions,
    fit_to_simulation,
    fit_to_target,
    with_rescaled,
)
from chessdiff.evaluation.scoring import Scores, score_predictions
from chessdiff.evaluation.weighting import Traits
from chessdiff.formats.writing.tables import one_line
from chessdiff.rating.rater import Rater
from chessdiff.rating.rescaler import Rescaler

_LISTS = {  # by group, the keys that take one name as well as a list
    "": ["models", "predictions", "baselines"],
    "data": ["paths"],
    "weighting": ["target", "nets"],
    "rescaler": ["labels"],
}

FAILURES_SHOWN = 10


class RescalerSettings(Struct, forbid_unknown_fields=True):
    load: str | None
    labels: tuple[str, ...]
    split: Split | None
    mean: float | None
    spread: Positive | None
    percentiles: tuple[float, float, float] | None
    knee: Positive | Annotated[list[Positive], Meta(min_length=2, max_length=2)]  # a tuple crashes msgspec
    plays: Count | None
    players: Crowd

    def __post_init__(self) -> None:
        if (self.mean is None) != (self.spread is None):
            raise SettingError("mean and spread go together")
        if sum(map(bool, (self.load, self.labels, self.spread, self.percentiles, self.plays))) > 1:
            raise SettingError("give only one of load, labels, mean, percentiles and plays")


class WeightingSettings(Struct, forbid_unknown_fields=True):
    target: tuple[str, ...]
    nets: Annotated[tuple[str, ...], Meta(max_length=2)]


class Settings(Struct, forbid_unknown_fields=True):
    """The config file explains each field."""

    models: tuple[str, ...]
    predictions: tuple[str, ...]
    weights: tuple[Annotated[float, Meta(ge=0, lt=1e300)], ...] | None
    baselines: tuple[str, ...]
    skip_missing: bool
    data: CaseSource
    weighting: WeightingSettings
    rescaler: RescalerSettings
    bootstrap: Bootstrap
    output: str | float
    format: Literal["csv", "ints"]
    plots: bool
    workers: Count
    threads: Count
    nets: str | None
    download: bool

    def __post_init__(self) -> None:
        count = len(self.models) + len(self.predictions)
        if self.weights is not None and not (len(self.weights) == count and any(self.weights)):
            raise SettingError(
                f"weights needs a number for each model and predictions file, {count} in all, and not only 0"
            )
        if self.format == "ints" and (self.data.filtered or self.skip_missing):
            raise SettingError(
                "format=ints has a line for every record, so it takes no filter but data.limit"
            )

    @property
    def rescaler_data(self) -> CaseSource:
        """The records to fit a rescaler to."""
        return structs.replace(self.data, paths=self.rescaler.labels, split=self.rescaler.split)


def listed(value: object) -> tuple[str, ...]:
    """A setting that may be null, one name or a list of names."""
    return () if value is None else tuple(map(str, value if isinstance(value, list) else [value]))


def read_settings(config: DictConfig) -> Settings:
    """Check a config. Raises `SettingError`, which names the key."""
    if not OmegaConf.select(config, "data.test"):
        raise SettingError("name the puzzles to evaluate on: data.test=PATH")
    plain: Any = OmegaConf.to_object(config)
    plain["data"]["paths"] = plain["data"].pop("test")
    for group, keys in _LISTS.items():
        part = plain[group] if group else plain
        part.update({key: listed(part[key]) for key in keys})
    if not plain["predictions"]:
        plain["models"] = plain["models"] or ("lite",)
    return checked(Settings, plain)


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
    for table in outputs.tables(scores):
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
