"""Describe the public interface of whichever chessdiff is imported, as plain data.

At a release, `python -m tests.public.surface > tests/public/releases/VERSION.json` records it.
"""

import inspect
import json
from pathlib import Path
from pkgutil import resolve_name

import typer
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

import chessdiff
from chessdiff._version import VERSION
from chessdiff.cli.main import app

PACKAGE = Path(chessdiff.__file__).parent
CONF = PACKAGE.parents[1] / "conf"


def modules():
    paths = [path.relative_to(PACKAGE.parent).with_suffix("").parts for path in PACKAGE.rglob("*.py")]
    return sorted(".".join(parts).removesuffix(".__init__") for parts in paths)


def parameters(function):
    """A signature without types: `name`, `name=1`, `*name`, or `name=...` if the default is not plain."""
    listed = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and not any(word[0] == "*" for word in listed):
            listed.append("*")
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        plain = isinstance(parameter.default, bool | int | float | str | None)
        default = repr(parameter.default) if plain else "..."
        listed.append(stars + name + ("" if parameter.default is parameter.empty else f"={default}"))
    return listed


def members(kind):
    """The public fields, properties and methods that a class has from chessdiff's own code."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("chessdiff")]
    names = {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}
    protocols = {"__call__", "__enter__", "__exit__", "_repr_html_"}
    return sorted(name for name in names if name[0] != "_" or name in protocols)


def describe(path):
    """A routine's parameters; `error` and its built-in kinds; a class's constructor; or None for data."""
    thing = resolve_name(path)
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return {"caught_as": [base.__name__ for base in thing.__mro__[1:-3]]}
    if inspect.isclass(thing):
        routines = [name for name in members(thing) if inspect.isroutine(getattr(thing, name, None))]
        calls = {
            name: parameters(getattr(thing, name)) for name in routines if callable(getattr(thing, name))
        }
        return {"parameters": parameters(thing), "members": dict.fromkeys(members(thing)) | calls}
    return {"parameters": parameters(thing)} if inspect.isroutine(thing) else {}


def flags(command=None, name="chessdiff"):
    """Each command's arguments and flags, with what they take: nothing, a value, or one of some words."""
    command = command or typer.main.get_command(app)
    found = {name: {}}
    for parameter in command.params:
        takes = [str(choice) for choice in getattr(parameter.type, "choices", ["VALUE"])]
        takes = [] if getattr(parameter, "is_flag", False) else takes
        takes += ["REPEATED"] * (parameter.multiple or parameter.nargs == -1)
        takes += ["OPTIONAL"] * (not parameter.required)
        for word in [*parameter.opts, *parameter.secondary_opts]:
            found[name][word if word[0] == "-" else "ARGUMENT"] = takes
    for word, subcommand in getattr(command, "commands", {}).items():
        found |= flags(subcommand, f"{name} {word}")
    return found


def config_choices():
    """The programs, and `train` with each file of each config group."""
    groups = sorted(f"{path.parent.name}={path.stem}" for path in CONF.glob("*/*.yaml"))
    extra = "train +embedder@model.embedders.extra="
    return ["train", "evaluate"] + [f"train {group}".replace("train embedder=", extra) for group in groups]


def config_keys(choice):
    """Every key that a command line may override after that choice."""
    program, *overrides = choice.split()
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return list(_keys(OmegaConf.to_container(compose(program, overrides))))


def _keys(config, prefix=""):
    for key, value in config.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{key}.")


def record(names):
    """The whole interface. A choice lists only the keys that it adds to `train`'s, or lacks."""
    usual = set(config_keys("train"))
    config = {}
    for choice in config_choices():
        keys, base = set(config_keys(choice)), usual if " " in choice else set()
        config[choice] = {"adds": sorted(keys - base), "lacks": sorted(base - keys)}
    return {
        "version": VERSION,
        "modules": modules(),
        "names": {path: describe(path) for path in names},
        "flags": flags(),
        "config": config,
    }


def as_text(value, depth=0):
    """JSON with each list on one line."""
    if not isinstance(value, dict) or not value:
        return json.dumps(value)
    pad = "  " * depth
    rows = [f"{pad}  {json.dumps(key)}: {as_text(item, depth + 1)}" for key, item in value.items()]
    return "{\n" + ",\n".join(rows) + f"\n{pad}}}"


if __name__ == "__main__":
    from docs.make_reference import public_paths

    print(as_text(record(public_paths())))
