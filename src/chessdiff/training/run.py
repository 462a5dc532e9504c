"""Train from a config to a bundle: in one run, in stages, or as members that are merged."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from torch import distributed

from chessdiff._runtime.files import shipped
from chessdiff._runtime.settings import checked
from chessdiff.bundle import Bundle, training_sources
from chessdiff.data.batches import TARGETS, count_chosen
from chessdiff.data.cache import chosen_hashes
from chessdiff.data.dataset import FEWEST, Data, DataSettings
from chessdiff.data.leakage import TrainingPositions, warn_if_trained_on
from chessdiff.errors import SettingError
from chessdiff.features.inputs import CHOICES
from chessdiff.model.embedders import Batch
from chessdiff.model.heads import AuxiliaryHeads
from chessdiff.model.rater import RatingModel
from chessdiff.training.checkpoints import CHECKPOINT, treats_captures_as_whole
from chessdiff.training.ensemble import merge_runs
from chessdiff.training.export import checked_graph, export, round_weights
from chessdiff.training.fitting import fit, plain, start
from chessdiff.training.module import Curriculum, CurriculumModule, RatingModule
from chessdiff.training.predictions import KEY_MOVES, TRAIN, VALIDATION, Predictions
from chessdiff.training.recipes import check_blend, check_recipe, finished, fitted_to_data, stages_of
from chessdiff.training.starts import BundleTeacher, adapt, blend, inherit

log = logging.getLogger(__name__)

_NOT_FOR_MEMBERS = ("experiment", "members", "name", "output")
_SAMPLE = 1024  # puzzles that the inputs' scales are fitted on


def train(config: DictConfig) -> Bundle | None:
    """Build the cache, train, and write a bundle. Training goes on from a checkpoint in `output`.

    Of several processes, only the first writes and returns the bundle.
    """
    output = Path(config.output)
    output.mkdir(parents=True, exist_ok=True)
    if config.members is not None:
        return _merge(config)
    if config.stages:
        return _train_stages(config)
    start(config)
    bases = [] if config.init is None else [Bundle.open(str(config.init))]
    check_blend(config)
    continues = bases and not config.grow
    model: RatingModel = (
        RatingModel.from_bundle(bases[0].folder, metadata=list(config.model.metadata)).train()
        if continues
        else instantiate(config.model, _convert_="all")
    )
    teacher = BundleTeacher(config.data.teacher, config.data.device) if config.data.teacher else None
    free_pieces = treats_captures_as_whole(output / CHECKPOINT)
    data = Data(DataSettings(**plain(config.data), free_pieces=free_pieces), model, model.recipe, teacher)
    if config.cache_only:
        return None
    for base in bases:
        warn_if_trained_on(
            base, chosen_hashes(data.validation), "validation puzzles", "their score is too good"
        )

    sample = next(iter(data.batches(data.train + data.copies, _SAMPLE, seed=config.seed)))
    if continues:
        adapt(model, sample, config.refit_scale)
    else:  # a teacher's puzzles may be unrated
        ratings = sample[TARGETS] if teacher else torch.from_numpy(data.batches(data.train).ratings)
        model.prepare(sample, ratings[ratings.isfinite()])
        for base in bases:
            inherit(model, RatingModel.from_bundle(base.folder).members[0])
    labelled = _labelled_heads(config, model, data)
    retained = model.trained_heads - labelled if config.objective.retain else frozenset()
    heads = sorted(labelled | retained)
    checked_graph(model, heads, sample)  # a model that cannot be exported is not worth training
    module = _module(config, model, sample, retained)
    start_from = {"init": bases[0].label if bases else None, "free_pieces": free_pieces}
    trainer = fit(
        config, module, data, ["model", "objective", "curriculum", "pretrained", "grow"], start_from
    )
    if not trainer.is_global_zero:
        return None

    if config.blend:
        began = RatingModel.from_bundle(bases[0].folder)
        blend(model, began if continues else began.members[0], config.blend)
    round_weights(model)
    predictions = Predictions.written(model, data.batches(data.validation), output / VALIDATION)
    if not np.isfinite([predictions.ratings, predictions.errors]).all():
        raise SettingError("training diverged: lower optimizer.lr")
    key_moves = None
    if count_chosen(data.validation_key_moves) >= FEWEST:
        key_moves = Predictions.written(model, data.batches(data.validation_key_moves), output / KEY_MOVES)
        log.info("Validation MSE on key moves alone %.0f", key_moves.mse)
    bundle = export(
        model,
        data.recipe,
        sample,
        predictions,
        output / "bundle",
        name=config.name,
        training=_history(data.summary() | {"steps": trainer.global_step, "seed": config.seed}, bases),
        heads=heads,
        key_moves=key_moves,
        files=TrainingPositions.of(data.positions, bases).file(),
        int8=config.export_int8,
    )
    log.info(
        "Validation MSE %.0f. Use it with: chessdiff rate --model %s FILE", predictions.mse, bundle.folder
    )
    if config.predict_train:
        with trainer.precision_plugin.forward_context():
            Predictions.written(model, data.batches(data.train), output / TRAIN)
    return bundle


def _merge(config: DictConfig) -> Bundle | None:
    """Train the members that are experiments, and merge them all."""
    members = plain(config)["members"]
    listed = enumerate(members) if isinstance(members, list) else ()
    runs = {n: member_config(config, member, n + 1) for n, member in listed if isinstance(member, dict)}
    for run in runs.values():
        check_recipe(run)
    for n, run in runs.items():
        log.info("Member %d of %d: %s", n + 1, len(members), run.name)
        if bundle := train(run):  # a stage that came from another machine may have only its bundle
            members[n] = (
                bundle.folder.parent if (bundle.folder.parent / VALIDATION).exists() else bundle.folder
            )
    if any(isinstance(members[n], dict) for n in runs):  # it only cached, or another process has the bundles
        return None
    return merge_runs(members, Path(config.output), config.name, DataSettings(**plain(config.data)))


def _labelled_heads(config: DictConfig, model: RatingModel, data: Data) -> frozenset[str]:
    """The heads that have both labels and a weight."""
    has_labels = {
        "themes": any((part.themes[part.chosen] > 0).any() for part in data.train),
        "chances": data.has_maia_targets,
        "choices": data.has_maia_targets and CHOICES in model.inputs,
        "doubt": any(part.spoilt for part in data.copies) and all(one.doubt for one in model.members),
    }
    return frozenset(head for head, has in has_labels.items() if has and config.objective[head] > 0)


def _history(training: dict[str, Any], bases: Sequence[Bundle]) -> dict[str, Any]:
    """A model has learnt from all that the one it began from had."""
    for base in bases:
        training["init"] = {"label": base.label, **base.manifest.training}
        training |= training_sources(training, base.manifest.training)
    return training


def _module(config: DictConfig, model: RatingModel, sample: Batch, retained: Collection[str]) -> RatingModule:
    auxiliary = AuxiliaryHeads(config.data.auxiliary_nets) if config.data.auxiliary_nets else None
    if auxiliary is not None:
        with torch.no_grad():
            predicted = model(sample)
            auxiliary(sample, predicted.boards, predicted.tokens)  # sizes its layers
    optimizer, schedule = instantiate(config.optimizer, _convert_="all"), instantiate(config.schedule)
    arguments = model, auxiliary, instantiate(config.objective), optimizer, schedule, config.seed, retained
    if config.curriculum is not None:
        return CurriculumModule(checked(Curriculum, plain(config.curriculum), "curriculum"), *arguments)
    if "routes/1" in model.inputs and config.init is None:
        raise SettingError("a trunk with experts needs a curriculum: start from experiment=experts")
    return RatingModule(*arguments)


def load_config(*overrides: str) -> DictConfig:
    """The config that `train.py` would run with these overrides, which must set `output` and `name`."""
    running = GlobalHydra.instance().is_initialized()  # then its search path may hold a user's experiments
    with nullcontext() if running else initialize_config_dir(str(shipped("conf")), version_base="1.3"):
        config = compose("train", list(overrides))
    config.overrides = list(overrides)
    return config


def member_config(config: DictConfig, member: Mapping[str, Any], number: int) -> DictConfig:
    """A member's experiment, then the overrides that the whole run was given, then the member's own."""
    own = dict(member)
    if (experiment := own.pop("experiment", None)) is None:
        raise SettingError(f"member {number} must name its experiment, as in {{experiment: small, seed: 1}}")
    shared = [one for one in config.overrides if one.partition("=")[0] not in _NOT_FOR_MEMBERS]
    composed = load_config(f"experiment={experiment}", *shared)
    if "boosting" in composed or "diffusion" in composed:
        raise SettingError(f"member {number} must be a neural rater, which experiment={experiment} is not")
    place = {"name": experiment, "output": f"{config.output}/member-{number}"}
    return cast(DictConfig, OmegaConf.merge(composed, place, own))


def _train_stages(config: DictConfig) -> Bundle | None:
    """Train the stages after the last that has a bundle, up to `last_stage`, each in `output/stage-N`.

    A stage needs nothing from earlier ones but that bundle, so a run can move to another machine.
    """
    check_recipe(config)
    stages = stages_of(config)
    done = finished(stages)
    bundle = Bundle.open(Path(stages[done - 1].output, "bundle")) if done else None
    if bundle:
        log.info("Stage %d of %d is already finished: %s", done, len(config.stages), bundle.folder)
    for n in range(done, len(stages)):
        log.info("Stage %d of %d", n + 1, len(config.stages))
        if n > done and distributed.is_available() and distributed.is_initialized():
            distributed.barrier()  # until the first process has written that bundle
        bundle = train(fitted_to_data(stages[n]))
        if stages[n].cache_only:
            break
    return bundle
