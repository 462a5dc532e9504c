"""Puzzles as arrays: boards, planes, policy indices and move facts."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from chessdiff.encoding.policy import policy_index
    from chessdiff.encoding.position_code import decode_position
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = ["decode_position", "policy_index"]
