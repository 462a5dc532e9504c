"""A model's config: the classes and arguments that rebuild it. Only marked classes are ever built."""

import functools
import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from torch import nn

from chessdiff.errors import SettingError

Config = dict[str, Any]
"""``{"class": NAME, "arguments": {...}}``, where an argument that is a module is a config too."""

_Class = TypeVar("_Class", bound=type[nn.Module])
_CLASSES: dict[str, type[nn.Module]] = {}


def configurable(cls: _Class) -> _Class:
    """Mark a module's class, so that a bundle which holds one can be loaded into torch again.

    Each instance then keeps its `arguments`. They must be what JSON can hold, or other marked modules.
    """
    initialise, known = cls.__init__, _CLASSES.get(cls.__name__)
    if known is not None and known.__module__.startswith("chessdiff.") and known.__module__ != cls.__module__:
        raise SettingError(f"chessdiff has a class {cls.__name__} of its own: choose another name")

    @functools.wraps(initialise)
    def keeping_arguments(self: nn.Module, *args: Any, **kwargs: Any) -> None:
        given = inspect.signature(initialise).bind(self, *args, **kwargs)
        given.apply_defaults()  # so that a later release may change a default
        vars(self).setdefault("arguments", dict(list(given.arguments.items())[1:]))
        initialise(self, *args, **kwargs)

    setattr(cls, "__init__", keeping_arguments)  # noqa: B010
    _CLASSES[cls.__name__] = cls
    return cls


def config_of(value: object) -> Any:
    """A module's config, or an argument's. Raises `SettingError` for one that cannot be written down."""
    if isinstance(value, nn.Module) and _CLASSES.get(type(value).__name__) is type(value):
        return {"class": type(value).__name__, "arguments": config_of(vars(value)["arguments"])}
    if value is None or isinstance(value, str | int | float | Path):
        return str(value) if isinstance(value, Path) else value
    if isinstance(value, Mapping):
        return {str(key): config_of(part) for key, part in value.items()}
    if isinstance(value, Sequence):
        return [config_of(part) for part in value]
    raise SettingError(f"its {type(value).__name__} is not marked with @chessdiff.model.configurable")


def build(config: object) -> Any:
    """The inverse of `config_of`, with fresh weights. Raises `SettingError` for an unmarked class."""
    match config:
        case {"class": str(name), "arguments": dict(arguments)}:
            if name not in _CLASSES:
                raise SettingError(f"it needs the class {name}: first import the module that defines it")
            try:
                inspect.signature(_CLASSES[name]).bind(**arguments)
            except TypeError as error:
                raise SettingError(f"its {name} is not this version's: {error}") from None
            return _CLASSES[name](**build(arguments))
        case dict():
            return {key: build(part) for key, part in config.items()}
        case list():
            return [build(part) for part in config]
    return config
