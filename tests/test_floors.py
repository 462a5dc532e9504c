"""Each part of the package imports only from the floors below it, and no import leads in a circle."""

import ast
import re
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter

from tests.support import LEGAL_FEN, LEGAL_MOVES, ROOT

PACKAGE = ROOT / "src/chessdiff"
FLOORS = [
    ["errors", "_version"],
    ["notation", "_runtime"],
    ["puzzle"],
    ["formats", "encoding", "bundle"],
    ["cautions", "themes"],
    ["engines"],
    ["features"],
    ["rating", "model", "data"],
    ["attempts"],
    ["training", "evaluation"],
    ["boosting", "compose"],
    ["report"],
    ["server"],
    ["cli"],
    ["__init__", "__main__"],
]
FLOOR_OF = {part: floor for floor, parts in enumerate(FLOORS) for part in parts}


@cache
def imports(*, for_types=True):
    """Each file, as the parts of its path, with each name that it imports, in functions too."""
    found = []
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).with_suffix("").parts
        source = ast.parse(path.read_text(encoding="utf-8"))
        if not for_types:
            source.body = [node for node in source.body if not is_for_types(node)]
        for node in ast.walk(source):
            if isinstance(node, ast.Import):
                found += [(name, alias.name.split(".")) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                found += [(name, [*node.module.split("."), alias.name]) for alias in node.names]
    return found


def is_for_types(node):
    """Whether a block never runs. One with an `else` holds a package's lazy exports, which do."""
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING" and not node.orelse


def file_of(parts):
    """The file that an import of ours names, in the same form."""
    path = PACKAGE.joinpath(*parts)
    if path.is_dir():
        return (*parts, "__init__")
    # Names are compared, since some file systems would take the class `Rater` for `rater.py`.
    is_module = f"{path.name}.py" in [one.name for one in path.parent.glob("*.py")]
    return tuple(parts) if is_module else file_of(parts[:-1])


@cache
def our_imports(*, for_types=True):
    every = imports(for_types=for_types)
    found = {(name, file_of(target[1:])) for name, target in every if target[0] == "chessdiff"}
    assert len(found) > 500
    return found


def test_imports_go_down():
    across = [(name, target) for name, target in our_imports() if name[0] != target[0]]
    assert [(name, target) for name, target in across if FLOOR_OF[target[0]] >= FLOOR_OF[name[0]]] == []


def test_there_is_no_import_circle():
    order = TopologicalSorter()
    for name, target in our_imports(for_types=False):
        order.add("/".join(name), "/".join(target))
    order.prepare()  # raises, and names the circle


def test_only_models_and_training_import_torch():
    users = {name for name, target in imports() if target[0] in ("torch", "pytorch_lightning")}
    assert {".".join(name) for name in users if name[0] not in ("model", "training")} == {
        "boosting.folds",
        "boosting.run",
        "compose.generator.training",
        "data.batches",
        "engines.maia2",
    }


def test_rating_loads_none_of_the_training_libraries():
    program = (
        "import sys, chessdiff as c;"
        f"c.Rater.load().rate([c.Puzzle.parse({LEGAL_FEN!r}, {LEGAL_MOVES!r})]);"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "onnxruntime" in loaded
    assert not loaded & {"torch", "pytorch_lightning", "hydra", "wandb", "scipy", "matplotlib"}


def test_rating_one_puzzle_loads_no_other_command_and_no_reader_of_files():
    program = (
        "import sys; from chessdiff.cli.main import app;"
        f"app(['rate', '--fen', {LEGAL_FEN!r}, '--moves', {LEGAL_MOVES!r}], standalone_mode=False);"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "chessdiff.rating.rater" in loaded
    assert not loaded & {"chessdiff.cli.mine", "chessdiff.formats.tables", "chessdiff.formats.pgn"}


def test_contributing_shows_these_floors():
    rows = re.findall(r"(?m)^\| (\d+) \| (.+?) \|", (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8"))
    assert {part: int(floor) for floor, parts in rows for part in re.findall(r"`(\w+)", parts)} == FLOOR_OF
    assert {path.stem for path in PACKAGE.iterdir()} - {"__pycache__", "py"} == FLOOR_OF.keys()
