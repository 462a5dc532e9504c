"""Train a model from a config, and export it as a bundle."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports
from chessdiff._runtime.parallel import let_idle_threads_sleep

let_idle_threads_sleep()

if TYPE_CHECKING:
    from chessdiff.training.export import export as export_bundle
    from chessdiff.training.module import Objective
    from chessdiff.training.optimizers import Muon, cosine_decay, inverse_sqrt, linear_decay, ramp
    from chessdiff.training.predictions import Predictions
    from chessdiff.training.run import load_config, train
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "Muon",
    "Objective",
    "Predictions",
    "cosine_decay",
    "export_bundle",
    "inverse_sqrt",
    "linear_decay",
    "load_config",
    "ramp",
    "train",
]
