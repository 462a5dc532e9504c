"""A package's public names, imported on first use, so that a program pays only for what it needs."""

import ast
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any


def lazy_exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, which carry out its imports under ``if TYPE_CHECKING``."""
    module = sys.modules[package]

    @cache
    def homes() -> dict[str, str]:
        source = ast.parse(Path(str(module.__file__)).read_bytes())
        imports = [node for block in source.body if isinstance(block, ast.If) for node in block.body]
        return {
            alias.asname or alias.name: f"{node.module}:{alias.name}"
            for node in imports
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }

    def get(name: str) -> Any:
        if name not in module.__all__:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home, original = homes()[name].split(":")
        value = getattr(import_module(home), original)
        setattr(module, name, value)
        return value

    return get, lambda: sorted({*vars(module), *module.__all__})
