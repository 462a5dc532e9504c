"""Write docs/reference.md from the docstrings: `python docs/make_reference.py`.

`PUBLIC` is the list of what is public. The source is parsed and not imported, so that the page is the same
under any Python and any version of a library.
"""

import ast
import re
from functools import cache
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/reference.md"

PUBLIC = {
    "Puzzles": {
        "chessdiff": "Puzzle read_puzzles",
        "chessdiff.formats.reading": "read_records read_entries entry_of check_entry",
        "chessdiff.formats.records": "Record",
    },
    "Rating": {
        "chessdiff": "Rater Rating",
        "chessdiff.rating.result": "Temptation",
        "chessdiff.rating.explanation": "Explanation Step",
        "chessdiff.rating.refutation": "Refutation",
        "chessdiff.rating.stream": "rate_records Result",
        "chessdiff.rating.rescaler": "Rescaler",
        "chessdiff.themes": "THEMES DECIDED PREDICTED",
        "chessdiff.cautions": "MESSAGES cautions_for",
    },
    "Errors": {
        "chessdiff": "ChessdiffError PuzzleError FormatError BundleError NetError EngineError CacheError "
        "SettingError",
        "chessdiff.compose.solving": "NoPuzzleError",
    },
    "Making puzzles": {
        "chessdiff.compose": "solve solve_fully Solution mine summarize PlayerSummary generate",
        "chessdiff.compose.solving": "gives_mate",
        "chessdiff.compose.generator.yields": "Yield",
        "chessdiff.compose.generator.sampling": "Sampler",
        "chessdiff.encoding.position_code": "decode_position",
    },
    "Choosing and writing": {
        "chessdiff": "choose write_as atomic_path",
        "chessdiff.compose.choosing": "Selection",
        "chessdiff.report.play": "write_play",
        "chessdiff.report.worksheet": "write_worksheet",
        "chessdiff.report.page": "write_page",
    },
    "Learning from attempts": {
        "chessdiff.attempts": "Tracker Attempt Estimate glicko_start GlickoStart",
        "chessdiff.attempts.log": "read_log",
        "chessdiff.attempts.rated": "read_rated",
        "chessdiff.attempts.updating": "Update",
        "chessdiff.attempts.simulation": "Crowd simulate glicko_history",
    },
    "Serving": {
        "chessdiff.server.app": "new_app",
        "chessdiff.server.service": "Service",
        "chessdiff.server.limits": "Limits",
    },
    "Engines": {
        "chessdiff.engines.stockfish": "Stockfish",
        "chessdiff.engines.lc0.nets": "find_net",
        "chessdiff.engines.lc0.runtime": "EngineNet NetOutput",
        "chessdiff.engines.lc0.int8": "calibrate",
        "chessdiff.encoding.policy": "policy_index",
        "chessdiff.engines.maia2": "Maia2",
    },
    "Inputs": {
        "chessdiff.features": "Input Context register declaration_of declarations",
        "chessdiff.features.calibration": "make_recipe",
        "chessdiff.features.inputs": "Featurizer",
    },
    "Torch modules": {
        "chessdiff.model": "RatingModel Ensemble Prediction Batch Embedder Reading configurable MoveFacts "
        "PieceTrunk FlatTrunk SquaresTrunk BranchTrunk TrainedTrunk Maia2Trunk Recurrent Transformer "
        "Standardise AuxiliaryHeads Lessons piecewise_loss stratified_loss Denoiser PositionModel D3PM",
        "chessdiff.model.lc0": "Lc0Net",
    },
    "Training": {
        "chessdiff.training.module": "Objective",
        "chessdiff.training.optimizers": "Muon linear_decay cosine_decay inverse_sqrt ramp",
        "chessdiff.training.predictions": "Predictions",
        "chessdiff.training.export": "export",
    },
    "Evaluation": {
        "chessdiff.evaluation": "compare Difference",
        "chessdiff.evaluation.rescaling": "fit_to_labels fit_to_target fit_to_percentiles fit_to_simulation",
        "chessdiff.data.leakage": "TrainingPositions position_hashes",
    },
    "Evaluating a generator": {
        "chessdiff.compose.generator.evaluation.sources": "real_positions sampled_codes random_codes",
        "chessdiff.compose.generator.evaluation.comparison": "compare Comparison to_markdown",
        "chessdiff.compose.generator.evaluation.measures": "faults_of divergence copies",
        "chessdiff.compose.generator.evaluation.plots": "figures",
    },
    "Commands": {
        "chessdiff.cli.main": "main",
        "chessdiff.cli.train": "main",
        "chessdiff.cli.evaluate": "main",
    },
}

# Of these classes, only some members are public.
PUBLIC_MEMBERS = {
    "Record": "source line id fen moves columns pgn puzzle error warnings rule position cause column",
    "Service": "__init__",
    "Rescaler": "load save __call__",
}

INTRODUCTION = """\
# Python reference

These names are public: a program that uses them keeps working in later releases, as does one that uses the
commands' flags or the keys in `conf/`. Anything else in the package may change. A module that has moved still
imports from its old path.

`python docs/make_reference.py` writes this page from the docstrings.
"""

UNDOCUMENTED = "This has no docstring."
_SPECIAL = {"__init__", "__call__"}


def public_paths():
    """Each public name, as `module:name`."""
    parts = [part for section in PUBLIC.values() for part in section.items()]
    return [f"{module}:{name}" for module, names in parts for name in names.split()]


@cache
def _source(module):
    inner = module.removeprefix("chessdiff").lstrip(".")
    path = ROOT / "src/chessdiff" / inner.replace(".", "/")
    return ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes())


def _definitions(body):
    """The name, statement and docstring of all that a module or class defines."""
    for node, following in pairwise([*body, ast.Pass()]):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name, node, ast.get_docstring(node) or ""
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            yield ast.unparse(target), node, ast.get_docstring(ast.Module([following], [])) or ""


def _find(module, name):
    """A name's own module, statement and docstring, following imports; None if it is not ours."""
    for defined, node, text in _definitions(_source(module).body):
        if defined == name:
            return module, node, text
    for node in ast.walk(_source(module)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("chessdiff"):
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    return _find(node.module, alias.name)
    return None


def _members(module, node):
    """A class's public fields and methods by name, with those that it inherits from ours."""
    members = {}
    for base in filter(None, (_find(module, ast.unparse(base)) for base in node.bases)):
        members |= _members(*base[:2])
    return members | {
        name: rest for name, *rest in _definitions(node.body) if name[0] != "_" or name in _SPECIAL
    }


def _signature(name, node):
    if isinstance(node, ast.ClassDef):
        return f"class {name}" + f"({', '.join(map(ast.unparse, node.bases))})" * bool(node.bases)
    if isinstance(node, ast.AnnAssign):
        return f"{name}: {ast.unparse(node.annotation)}"
    if isinstance(node, ast.Assign):
        return name
    if {"property", "cached_property"} & set(map(ast.unparse, node.decorator_list)):
        return f"{name}: {ast.unparse(node.returns)}"
    parameters = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args)).replace("=", " = ")
    return f"{name}({parameters}) -> {ast.unparse(node.returns)}".removesuffix(" -> None")


def _paragraphs(text):
    return [" ".join(part.split()).replace("``", "`") for part in text.split("\n\n") if part]


def _entry(module, name):
    home, node, text = _find(module, name)
    yield f"### `{module}.{name}`"
    if (signature := _signature(name, node)) not in (name, f"class {name}"):
        yield f"`{signature}`"
    yield from _paragraphs(text or UNDOCUMENTED)
    if isinstance(node, ast.ClassDef) and (members := _members(home, node)):
        shown = PUBLIC_MEMBERS[name].split() if name in PUBLIC_MEMBERS else members
        yield "\n".join(_bullet(name, member, *members[member]) for member in shown)


def _bullet(owner, member, node, text):
    if "classmethod" in map(ast.unparse, getattr(node, "decorator_list", ())):
        member = f"{owner}.{member}"
    signature = _signature(owner if member == "__init__" else member, node)
    return f"- `{signature}`" + f": {' '.join(_paragraphs(text))}" * bool(text)


def page():
    """The page's text."""
    blocks = [" · ".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in PUBLIC)]
    for title, section in PUBLIC.items():
        blocks.append(f"## {title}")
        for module, names in section.items():
            blocks += [block for name in names.split() for block in _entry(module, name)]
    return INTRODUCTION + "\n" + "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
