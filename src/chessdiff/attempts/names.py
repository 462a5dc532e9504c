"""How a log names a puzzle: by its id, by a link that ends in the id, or by the code on a worksheet."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from hashlib import sha256

from chessdiff.errors import FormatError
from chessdiff.formats.writing.tables import unguarded, visible
from chessdiff.notation import quoted
from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import Rating

_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # so that a code is no word, and a spreadsheet takes it for no number
_CODE = re.compile(rf"([{_LETTERS}]{{3}})[-–\s]?([{_LETTERS}]{{3}})")
_SPACES = re.compile(r"[ \t\xa0\u202f\u200b]+")
_LINK = re.compile(r"(?:https?://)?[\w.-]+\.\w+/(?:[^?#]*/)?([^/?#]+)/?(?:[?#].*)?")


def worksheet_code(puzzle: Puzzle) -> str:
    """Six letters for a puzzle's position and first move, as in ``KQM-RTX``: the same on every sheet."""
    digest = sha256(f"{position_of(puzzle)} {puzzle.moves[0].uci()}".encode()).digest()
    letters = "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:6])
    return f"{letters[:3]}-{letters[3:]}"


def position_of(puzzle: Puzzle) -> str:
    """A puzzle's FEN without its clocks."""
    return puzzle.fen.rsplit(" ", 2)[0]


@lru_cache(maxsize=2**16)
def plain_name(cell: str) -> str:
    """A player's name or a puzzle's id, the same however it was spaced or saved."""
    return unicodedata.normalize("NFC", visible(_SPACES.sub(" ", unguarded(cell.strip())).strip()))


class PuzzleNames:
    """Finds the rated row that a log means."""

    def __init__(self, rated: Iterable[Rating]) -> None:
        self._puzzles: dict[str, list[Puzzle]] = {}
        for result in rated:
            own = self._puzzles.setdefault(plain_name(result.id), [])
            if not result.error and all(result.puzzle.id != one.id for one in own):
                own.append(result.puzzle)

    def __contains__(self, name: object) -> bool:
        return bool(self._ids(str(name)))

    def find(self, name: str) -> tuple[str, Puzzle]:
        """The id and the puzzle. Raises `FormatError` unless the name means exactly one rated puzzle."""
        if not (ids := self._ids(name)):
            raise FormatError(f"unknown puzzle {quoted(name)}")
        if len(ids) > 1 and len({(one.id, one.uci) for each in ids for one in self._puzzles[each]}) > 1:
            raise FormatError(f"puzzle {quoted(name)} may be {' or '.join(map(quoted, ids))}")
        if len(own := self._puzzles[ids[0]]) != 1:
            cause = f"is the id of {len(own)} different puzzles" if own else "failed to rate"
            raise FormatError(f"puzzle {quoted(ids[0])} {cause}")
        return ids[0], own[0]

    def _ids(self, name: str) -> list[str]:
        if name in self._puzzles:
            return [name]
        if link := _LINK.fullmatch(name):
            return [link[1]] if link[1] in self._puzzles else []
        code = _CODE.fullmatch(name.upper())
        return self._codes.get("-".join(code.groups()), []) if code else []

    @cached_property
    def _codes(self) -> dict[str, list[str]]:
        codes = defaultdict(list)
        for name, puzzles in self._puzzles.items():
            for puzzle in puzzles:
                codes[worksheet_code(puzzle)].append(name)
        return codes
