"""Whatever a release made public still works: its modules, names, arguments, flags and config keys."""

import dataclasses
import inspect
import json
import pickle
import runpy
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest
from hydra.utils import get_object

import chessdiff
from chessdiff import errors
from chessdiff._moved import MOVED
from tests.public import surface

FOLDER = Path(__file__).with_name("releases")
RELEASES = [json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))]


def released(part):
    return [pytest.param(key, was, id=key) for release in RELEASES for key, was in release[part].items()]


def breaks(old, new):
    """Why a call that fitted the old parameters may not fit the new ones."""

    def split(listed):
        end = next((n for n, word in enumerate(listed) if word[0] == "*"), len(listed))
        defaults = {name: default for name, _, default in (word.partition("=") for word in listed)}
        return list(defaults)[:end], {name: default for name, default in defaults.items() if name != "*"}

    (old_order, old), (new_order, new) = split(old), split(new)
    found = [f"{name} is gone" for name in old if name not in new]
    found += [f"{name} moved" for n, name in enumerate(old_order) if new_order[n : n + 1] != [name]]
    for name, default in new.items():
        if not default and name[0] != "*" and old.get(name) != "":
            found.append(f"{name} is now required")
        elif old.get(name, "") not in ("", "...", default):
            found.append(f"{name} has another default")
    return found


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ("a b=1 c=2 * d=3 e=4", None),
        ("a=0 b=1 d=3", None),
        ("a b=1", "d is gone"),
        ("a c=2 b=1 * d=3", "b moved"),
        ("a * b=1 d=3", "b moved"),
        ("a b * d=3", "b is now required"),
        ("a b=1 * d=3 e", "e is now required"),
        ("a b=2 * d=3", "b has another default"),
    ],
)
def test_a_broken_signature_is_noticed(new, reason):
    assert breaks(["a", "b=1", "*", "d=3"], new.split()) == ([reason] if reason else [])


@pytest.mark.parametrize(("path", "was"), released("names"))
def test_a_released_name_takes_its_released_arguments(path, was):
    thing, now = resolve_name(path), surface.describe(path)
    assert get_object(path.replace(":", ".")) is thing  # as a `_target_` in a config or a checkpoint
    assert set(was.get("caught_as", ())) <= set(now.get("caught_as", ()))
    if "parameters" in was:
        assert not breaks(was["parameters"], surface.parameters(thing))
    for member, parameters in was.get("members", {}).items():
        assert member in now["members"]
        if parameters is not None:
            assert not breaks(parameters, now["members"][member]), member


@pytest.mark.parametrize(("command", "was"), released("flags"))
def test_a_command_takes_its_released_flags(command, was):
    now = surface.flags()[command]
    for flag, took in was.items():
        takes = set(now[flag])
        wanted = set(took) & {"REPEATED", "OPTIONAL"} if "VALUE" in takes else set(took)
        assert wanted <= takes, flag
        assert (took == ["OPTIONAL"]) == (takes == {"OPTIONAL"}), f"{flag} gained or lost its value"
    assert all("OPTIONAL" in now[flag] for flag in now.keys() - was.keys())


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release["version"])
def test_a_config_has_its_released_keys(release):
    missing = {}
    for choice, was in release["config"].items():
        usual = release["config"]["train"]["adds"] if " " in choice else []
        if gone := {*usual, *was["adds"]} - {*was["lacks"], *surface.config_keys(choice)}:
            missing[choice] = gone
    assert not missing


def test_every_released_module_imports():
    paths = {path for release in RELEASES for path in release["modules"]}
    assert {f"chessdiff.{old}" for old in MOVED} <= paths
    for path in sorted(paths):
        parent, _, name = path.rpartition(".")
        module = import_module(path)
        assert inspect.ismodule(module) and (not parent or getattr(import_module(parent), name) is module)


def test_an_old_path_gives_the_very_module_and_hides_no_file():
    for old, new in MOVED.items():
        module = import_module(f"chessdiff.{old}")
        assert module is import_module(f"chessdiff.{new}") and module.__spec__.name == f"chessdiff.{new}"
    assert not {f"chessdiff.{old}" for old in MOVED} & set(surface.modules())
    with pytest.raises(ModuleNotFoundError):
        import_module("chessdiff.engines.never_there")


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_python_m_runs_an_old_path(monkeypatch):
    monkeypatch.delitem(sys.modules, "chessdiff.files", raising=False)
    assert callable(runpy.run_module("chessdiff.files", run_name="__main__")["atomic_path"])


def test_what_the_first_release_pickled_opens_whole():
    result, explanation, counts, error = pickle.loads((FOLDER / "0.1.0.pickle").read_bytes())
    assert result.rating.puzzle == chessdiff.Puzzle.parse("kbK5/pp6/1P6/8/8/8/8/R7 w - -", "Ra6 bxa6 b7#")
    assert result.row().rating == round(result.rating.rating)
    assert result.rating.explain(1400).solve_chance == explanation.solve_chance
    assert "Ra6" in str(explanation)
    assert counts.sampled == 3 and isinstance(error, chessdiff.PuzzleError)
    for stored in result, result.record, result.record.entry, result.rating, explanation, counts:
        assert dataclasses.replace(stored) == stored  # a field that came later has a default


def test_the_root_exports_every_error():
    kinds = {name: kind for name, kind in vars(errors).items() if inspect.isclass(kind)}
    assert len(kinds) > 1 and kinds.keys() <= set(chessdiff.__all__) <= set(dir(chessdiff))
    assert all(getattr(chessdiff, name) is kind for name, kind in kinds.items())
