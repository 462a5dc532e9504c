"""From puzzles to a model's inputs. Each input is one declaration, and anyone can register another."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from chessdiff.features.calibration import make_recipe
    from chessdiff.features.declaration import Context, Input, declaration_of, declarations, register
    from chessdiff.features.inputs import Featurizer
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = ["Context", "Featurizer", "Input", "declaration_of", "declarations", "make_recipe", "register"]
