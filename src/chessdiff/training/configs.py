"""Compose a run's config, and those of the members that it trains."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig, OmegaConf

from chessdiff._runtime.files import shipped
from chessdiff.errors import SettingError

_NOT_FOR_MEMBERS = ("experiment", "members", "name", "output")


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
