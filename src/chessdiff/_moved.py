"""Keep every released module path importing: an old path gives the very module that took its place."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType

MOVED = {
    "cli.bar": "_runtime.progress",
    "cluster": "_runtime.parallel",
    "compose.generating": "compose.generator.generating",
    "compose.sifting": "compose.generator.yields",
    "compose.steering": "compose.generator.generating",
    "compose.yields": "compose.generator.yields",
    "engines.any_onnx": "engines.lc0.any_onnx",
    "engines.download": "data.database",
    "engines.graph": "engines.lc0.graph_writer",
    "engines.int8": "engines.lc0.int8",
    "engines.int8_graph": "engines.lc0.int8_graph",
    "engines.int8_in_floats": "engines.lc0.int8_in_floats",
    "engines.lc0_graph": "engines.lc0.fp32_graph",
    "engines.lc0_onnx": "engines.lc0.from_onnx",
    "engines.lc0_proto": "engines.lc0.from_protobuf",
    "engines.lc0_weights": "engines.lc0.weights",
    "engines.loading": "engines.lc0.loading",
    "engines.messages": "engines.lc0.messages",
    "engines.nets": "engines.lc0.nets",
    "engines.published": "engines.lc0.published",
    "engines.runtime": "engines.lc0.runtime",
    "engines.sessions": "_runtime.sessions",
    "engines.shallow": "engines.stockfish.shallow",
    "engines.solving": "compose.solving",
    "evaluation.generator": "compose.generator.evaluation",
    "evaluation.generator.comparison": "compose.generator.evaluation.comparison",
    "evaluation.generator.measures": "compose.generator.evaluation.measures",
    "evaluation.generator.plots": "compose.generator.evaluation.plots",
    "evaluation.generator.sources": "compose.generator.evaluation.sources",
    "features.layout": "features.placement",
    "features.tabular": "boosting.tabular",
    "files": "_runtime.files",
    "formats.labelled": "data.labels",
    "formats.layout": "formats.columns",
    "formats.split": "data.splits",
    "graph_check": "bundle.graph_check",
    "model.denoiser": "model.diffusion",
    "model.diffusion": "model.diffusion",
    "model.lessons": "model.auxiliary",
    "parallel": "_runtime.parallel",
    "rating.boosting": "boosting.model",
    "sampling": "compose.generator.sampling",
    "training.batches": "data.batches",
    "training.boosting": "boosting",
    "training.boosting.folds": "boosting.folds",
    "training.boosting.run": "boosting.run",
    "training.boosting.settings": "boosting.settings",
    "training.boosting.stacking": "boosting.stacking",
    "training.boosting.stored": "boosting.stored",
    "training.boosting.trees": "boosting.trees",
    "training.boosting.weighting": "boosting.weighting",
    "training.cache": "data.cache",
    "training.data": "data.dataset",
    "training.diffusion": "compose.generator.training",
    "training.shards": "data.shards",
}


class Importer:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, path = name.partition(".")
        return ModuleSpec(name, self) if package == __package__ and path in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_new_path(module.__name__))

    def get_code(self, name: str) -> CodeType | None:
        """What ``python -m`` runs."""
        return import_module(_new_path(name)).__loader__.get_code(_new_path(name))  # type: ignore[union-attr,no-any-return]


def _new_path(old: str) -> str:
    return f"{__package__}.{MOVED[old.partition('.')[2]]}"
