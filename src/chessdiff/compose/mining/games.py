"""One game as it was read: its legal moves, and who played it."""

import io
from collections.abc import Mapping
from dataclasses import dataclass

import chess
import chess.pgn

from chessdiff.errors import PuzzleError
from chessdiff.formats.records import Record
from chessdiff.notation import NULL_MOVES, check_position, main_line, parse_fen, parse_moves


@dataclass(frozen=True)
class PlayedGame:
    """A legal game of standard chess, with its comments."""

    game: chess.pgn.Game
    fault: str | None = None
    """What is wrong with the move after its last, if the text goes on."""
    is_null: bool = False
    """Whether that is a null move, with which an annotator shows a threat, and so no damage."""


def play_through(entry: Record) -> PlayedGame:
    """The entry's main line, up to any null or illegal move. Raises `PuzzleError` for any other fault."""
    if entry.error:
        raise PuzzleError(entry.error)
    board = parse_fen(entry.fen or chess.STARTING_FEN)
    check_position(board)
    for word in main_line(entry.moves):
        try:
            [move] = parse_moves(board, word)
        except PuzzleError as error:
            if not board.move_stack:
                raise
            return PlayedGame(_with_comments(board, entry), str(error), word in NULL_MOVES)
        board.push(move)
    return PlayedGame(_with_comments(board, entry))


def _with_comments(board: chess.Board, entry: Record) -> chess.pgn.Game:
    """Python-chess reads the comments. It passes over what it cannot read, so its moves are not trusted."""
    game = chess.pgn.Game.from_board(board)
    commented = chess.pgn.read_game(io.StringIO(entry.pgn), Visitor=_QuietBuilder)
    for node, read in zip(game.mainline(), commented.mainline() if commented else (), strict=False):
        if node.move != read.move:
            break
        node.set_eval(read.eval())
    return game


def name_of(tags: Mapping[str, str], side: chess.Color) -> str:
    """Who had this side, or else the side's own name."""
    tag = "White" if side == chess.WHITE else "Black"
    return _known(tags, tag) or tag


def link_of(tags: Mapping[str, str]) -> str | None:
    """The game's web address."""
    addresses = (tags.get(tag, "") for tag in ("Link", "GameURL", "Site"))
    return next((one for one in addresses if one.startswith(("https://", "http://"))), None)


def date_of(tags: Mapping[str, str]) -> str | None:
    """The game's date as PGN writes it, with ``??`` for an unknown month or day."""
    return _known(tags, "Date") or _known(tags, "UTCDate") or None


def heading_of(tags: Mapping[str, str]) -> str:
    """The game's players, and its date as far as it is known."""
    players = f"{name_of(tags, chess.WHITE)} - {name_of(tags, chess.BLACK)}"
    date = date_of(tags)
    return f"{players}, {date.rstrip('?.')}" if date else players


def title_of(tags: Mapping[str, str]) -> str:
    """The game's web address if it has one, or else its players and date."""
    return link_of(tags) or heading_of(tags)


def _known(tags: Mapping[str, str], tag: str) -> str:
    value = tags.get(tag, "")
    return value if value.strip("?. ") else ""


class _QuietBuilder(chess.pgn.GameBuilder[chess.pgn.Game]):
    def begin_variation(self) -> chess.pgn.SkipType:  # type: ignore[override]
        return chess.pgn.SKIP

    def end_variation(self) -> None:
        pass

    def handle_error(self, error: Exception) -> None:
        self.game.errors.append(error)
