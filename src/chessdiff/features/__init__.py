"""From puzzles to a model's inputs. Each input is one declaration, and anyone can register another."""

from chessdiff.features.context import Context
from chessdiff.features.declaration import Input, declaration_of, declarations, register

__all__ = ["Context", "Input", "declaration_of", "declarations", "register"]
