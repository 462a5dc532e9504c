"""A puzzle that is given directly. It needs no file's reader, so a command that rates one starts sooner."""

from collections.abc import Iterable
from dataclasses import replace

from chessdiff.errors import PuzzleError
from chessdiff.formats.letters import with_language
from chessdiff.formats.records import MOST_CHARACTERS, TOO_LARGE, Entry
from chessdiff.puzzle import FirstMove, check_first_move, moves_text


def entry_of(
    fen: str, moves: str | Iterable[str], *, first_move: FirstMove | None = None, language: str | None = None
) -> Entry:
    """The entry for a position and moves, as one text or a list, that were given directly."""
    check_first_move(first_move)
    try:
        entry = Entry("--fen", 1, "1", fen, moves_text(moves))
    except PuzzleError as error:
        entry = Entry("--fen", 1, "1", fen, error=str(error))
    if len(fen) + len(entry.moves) > MOST_CHARACTERS:
        entry = replace(entry, error=TOO_LARGE)
    elif "[" in entry.moves:
        from chessdiff.formats.pgn import with_game
        from chessdiff.formats.pgn_games import TAG

        entry = with_game(entry) if TAG.search(entry.moves) else entry
    [entry] = with_language(iter([entry]), language, presume_english=True)
    return replace(entry, first_move=first_move)
