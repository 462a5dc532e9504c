"""What an input is, and the register of them all: the package's own, and users'."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from chessdiff.errors import SettingError

if TYPE_CHECKING:
    from chessdiff.features.context import Context

MODULES = "CHESSDIFF_INPUTS"
"""The environment variable that lists, between commas, modules that register inputs when imported."""


@dataclass(frozen=True, kw_only=True)
class Input:
    """One array that a model can read. Caches and bundles know it by its name alone."""

    name: str
    """A word and a version, as in ``mobility/1``. Raise the version whenever the numbers change."""
    scope: Literal["board", "puzzle"]
    """What it has a row for: each of `Context.positions`, or each puzzle."""
    dtype: DTypeLike
    compute: Callable[..., ArrayLike]
    """From a batch's `Context`, and the argument if it takes one, to the rows. Workers get it by pickling."""
    columns: Sequence[str] = ()
    """The names along a row's last axis."""
    axes: tuple[int | None, ...] = ()
    """The sizes of a row's axes that come before any columns. `None` is a size that the net decides."""
    argument: Literal["net", "column"] | None = None
    """What follows a colon in its name, as in ``opinion/1:maia-1500``."""

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The shape of a row."""
        return (*self.axes, len(self.columns)) if self.columns else self.axes

    def rows(self, context: Context, argument: str = "") -> NDArray[Any]:
        """Compute it. Raises `SettingError` if the result does not have the declared shape."""
        array = np.asarray(self.compute(context, argument) if argument else self.compute(context), self.dtype)
        wanted = (len(context.positions if self.scope == "board" else context.lines.packed), *self.shape)
        if array.ndim != len(wanted) or any(
            n not in (None, m) for n, m in zip(wanted, array.shape, strict=True)
        ):
            raise SettingError(
                f"the input {self.name} gave an array of shape {array.shape}, but is declared as {wanted}: "
                f"a row for each {self.scope}"
            )
        return array


_REGISTER: dict[str, Input] = {}


def register(declaration: Input) -> Input:
    """Make an input known to this process, and return it. Raises `SettingError` if it is malformed.

    A user's input replaces an earlier one of its name, as when a notebook's cell is run again.
    """
    if not re.fullmatch(r"\w+/\d+", declaration.name):
        raise SettingError(
            f"an input's name is a word and a version, as in mobility/1, not {declaration.name!r}"
        )
    if declaration.scope not in ("board", "puzzle"):
        raise SettingError(f"the scope of {declaration.name} is board or puzzle, not {declaration.scope!r}")
    if declaration.name in _standard():
        raise SettingError(f"{declaration.name} is one of chessdiff's own inputs: choose another name")
    _REGISTER[declaration.name] = declaration
    return declaration


def lookup(name: str) -> Input | None:
    """The declaration of this very name, if there is one."""
    if name not in _standard() and name not in _REGISTER:
        _import_listed()
    return _standard().get(name) or _REGISTER.get(name)


def declaration_of(name: str) -> Input:
    """The declaration behind a name, with its argument if it takes one. Raises `SettingError`."""
    kind, _, argument = name.partition(":")
    found = lookup(kind)
    if found is None or bool(argument) != bool(found.argument):
        known = (f"{one.name}:{one.argument.upper()}" if one.argument else one.name for one in declarations())
        raise SettingError(
            f"unknown input {name!r}. If it is someone's own, first import the module that registers it, or "
            f"name that module in {MODULES}. This version has {', '.join(known)}"
        )
    return found


def declarations() -> list[Input]:
    """Every input that this process knows."""
    return [*_standard().values(), *_REGISTER.values()]


def registered(names: Iterable[str]) -> list[Input]:
    """The users' declarations among some inputs, for a worker process to register too."""
    return [one for one in map(declaration_of, names) if one.name in _REGISTER]


def _standard() -> dict[str, Input]:
    from chessdiff.features.standard import STANDARD  # which is made of `Input`s

    return STANDARD


def _import_listed() -> None:
    for module in os.environ.get(MODULES, "").replace(",", " ").split():
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise SettingError(f"{MODULES} names {module}, but there is no module {error.name}") from None
