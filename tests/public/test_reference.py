"""The reference page is current, and lists all that is public."""

import json
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

from docs.make_reference import PAGE, UNDOCUMENTED, page, public_paths
from tests.public.surface import PACKAGE
from tests.support import ROOT


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python docs/make_reference.py"


def test_every_public_name_has_a_docstring():
    assert [entry.partition("\n")[0] for entry in page().split("### ") if UNDOCUMENTED in entry] == []


def test_it_lists_what_was_released_is_exported_or_is_a_hydra_target():
    paths = [
        path
        for release in Path(__file__).with_name("releases").glob("*.json")
        for path in json.loads(release.read_text())["names"]
    ]
    for package in "chessdiff", *(f"chessdiff.{path.parent.name}" for path in PACKAGE.glob("*/__init__.py")):
        paths += [f"{package}:{name}" for name in getattr(import_module(package), "__all__", ())]
    for config in (ROOT / "conf").rglob("*.yaml"):
        paths += re.findall(r"_target_: (chessdiff[\w.]+)", config.read_text(encoding="utf-8"))
    listed = [resolve_name(path) for path in public_paths()]
    assert [path for path in paths if not any(resolve_name(path) is thing for thing in listed)] == []
