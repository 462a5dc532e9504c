"""The names that the docs show can be imported: today's, and those of each release."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

import chessdiff
from docs.make_reference import PAGE, UNDOCUMENTED, page
from tests.support import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("weights/*/README.md")]
PACKAGES = [
    "chessdiff",
    *(f"chessdiff.{path.parent.name}" for path in ROOT.glob("src/chessdiff/*/__init__.py")),
]


def names_in(path):
    """The dotted names that a page, example or config imports, quotes or has as a Hydra target."""
    text = path.read_text(encoding="utf-8")
    imports = re.findall(r"from (chessdiff[\w.]*) import (?:\(([^)]*)\)|([\w, ]+))", text)
    names = {f"{module}.{name}" for module, *lists in imports for name in re.findall(r"\w+", "".join(lists))}
    return names | set(re.findall(r"(?:`|_target_: )(chessdiff(?:\.\w+)+)", text))


def exists(name):
    try:
        resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


@pytest.mark.parametrize(
    "listing", sorted(Path(__file__).parent.glob("documented-*.txt")), ids=lambda p: p.stem
)
def test_a_release_s_names_import_or_have_an_upgrade_step(listing):
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    upgrading = "".join(re.findall(r"(?s)### Upgrading(.*?)(?=\n##|$)", changelog))
    names = listing.read_text(encoding="utf-8").split()
    assert len(names) > 100
    assert [name for name in names if not exists(name) and f"`{name}`" not in upgrading] == []


def test_the_names_in_the_docs_examples_and_configs_import():
    paths = [*PAGES, *ROOT.glob("examples/*.py"), *ROOT.glob("conf/**/*.yaml")]
    shown = [(path.name, name) for path in paths for name in names_in(path)]
    assert len(shown) > 100
    assert [(page, name) for page, name in shown if not exists(name)] == []


def test_the_docs_and_examples_show_the_short_paths():
    shown = [(path.name, name) for path in [*PAGES, *ROOT.glob("examples/*.py")] for name in names_in(path)]
    deep = [(page, name) for page, name in shown if name.count(".") > 2]
    assert [(page, name) for page, name in deep if not is_member(name)] == []


def is_member(name):
    """Whether a name is that of a class's field or method, as `chessdiff.rating.Rescaler.load` is."""
    return isinstance(resolve_name(name.rpartition(".")[0]), type)


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_has_what_it_exports_and_nothing_made_up(package):
    module = import_module(package)
    for name in getattr(module, "__all__", ()):
        assert name in dir(module) and type(getattr(module, name)) is not type(module), name
    assert not hasattr(module, "never_there")


def test_the_root_exports_every_error():
    errors = {name for name in vars(chessdiff.errors) if name.endswith("Error")}
    assert len(errors) > 1 and errors <= set(chessdiff.__all__)


def test_importing_the_root_loads_no_library():
    program = "import sys, chessdiff; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "chessdiff" in loaded and not loaded & {"chess", "numpy", "onnxruntime"}


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python docs/make_reference.py"


def test_every_public_name_has_a_docstring():
    assert [entry.partition("\n")[0] for entry in page().split("### ") if UNDOCUMENTED in entry] == []


if __name__ == "__main__":
    print(
        *sorted({name for path in [*PAGES, *ROOT.glob("examples/*.py")] for name in names_in(path)}), sep="\n"
    )
