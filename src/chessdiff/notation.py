"""Positions and moves as people write them."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import chess

from chessdiff.errors import PuzzleError

MOST_PLIES = 1000
MOST_NESTING = 100

Ending = Literal["mate", "draw", "open"]

_PLAIN = str.maketrans(
    dict(zip("♔♕♖♗♘♚♛♜♝♞×‐‒–—−⁄", "KQRBNKQRBNx-----/", strict=True))
    | dict.fromkeys("♙♟\ufe0e\ufe0f\u200b\u200e\u200f\u00ad\ufeff", "")
    | dict.fromkeys("“”„‘’", '"')
)
_FEN = re.compile(
    r"\S+ ([wWbB])(?: ([-A-HKQa-hkq]{1,4}))?(?: (-|[a-hA-H][1-8]))?(?: -+)*"
    r"(?: (\d{1,20}))?(?: (\d{1,20}|-))?",
    re.ASCII,
)
PLACEMENT = r"[pnbrqkPNBRQK1-8]{1,8}(?:/[pnbrqkPNBRQK1-8]{1,9}){4,8}"
"""A FEN's first field, loosely, so that a damaged one is still known for what it is."""
_FEN_START = re.compile(rf"""[\s"']{{0,8}}{PLACEMENT}""")
FEN_LINE = re.compile(
    r"(?:\d+[.)] +|(?i:fen|position) *[:=]? *)?"
    rf"({PLACEMENT}/?(?: +[wb](?: +[-\w]{{1,4}}){{0,2}}(?: +[-\d]+){{0,3}})?)"
)
"""A line of text that holds a FEN and, at most, a number or a label before it."""
_EMPTY_SQUARES = [("." * count, str(count)) for count in range(8, 0, -1)]
_AS_BITS = [
    bytes(ord("01"[chr(byte) in symbols]) for byte in range(256))
    for symbols in ("Pp", "Nn", "Bb", "Rr", "Qq", "Kk", "PNBRQK", "pnbrqk")
]
"""For each kind of piece and each side, a table that turns its letters into ``1`` and the rest into ``0``."""
_RANKS = re.compile(r"([pnbrqkPNBRQK.]{8}/){7}[pnbrqkPNBRQK.]{8}")

_UCI_LINE = re.compile(r"[a-h][1-8][a-h][1-8][qrbn]?(?: [a-h][1-8][a-h][1-8][qrbn]?){0,99}")
_TOKEN = re.compile(
    r"""\{[^}]*\}?|[()\[\]}]|\$\d+|0\.5-0\.5|\d*\.+|[^\s,;|'"(){}\[\]$]+(?:\([QRBN]\)[+#!?]*)?""", re.ASCII
)
_MARKS = r"[-+#!?=/.†‡±∓⩲⩱∞□⨀→↑⇆∆]"
_FILLER = re.compile(rf"(?!--){_MARKS}+|\$\d+|\d+\.+|\d{{1,3}}|(e\.?p\.?|mate|checkmate){_MARKS}*|N")
_MOVE = re.compile(
    r"(?:(?P<castle>[O0o]-?[Oo](?:-?[Oo])?|0-0(?:-0)?)"
    r"|(?P<piece>[KQRBNP]?)(?P<file>[a-h]?)(?P<rank>[1-8]?)(?P<link>[-xX:*]?)(?P<to>[a-h][1-8]):?"
    r"(?:[=/(]?(?P<promotion>[QRBNqrbn])\)?)?(?:e\.?p\.?)?)"
    rf"(?!-\Z)(?P<marks>{_MARKS}*)"
)
_OTHER_LETTER = re.compile(r"\A(?:[КK][рp]|[DTLSFACКФЛС])|(?<=[18=])[DTLSFACPКФЛС]")
_LATIN = str.maketrans("асех", "acex")
_SPACED_PROMOTION = re.compile(r"(?<=[a-h][18]) ?= ?(?=[QRBN](?![\w:-]))")
_GLUED_RESULT = re.compile(r"(?<=[\w#+!?])(?=\*(?!\S))|(?<=[#+!?])(?=1-0|0-1|1/2)")
_CAPITAL_UCI = re.compile(r"[A-H][1-8]-?[A-H][1-8][QRBN]?")
_MISTAKE = re.compile(r"[^!?]*\?\??[^!?]*|\$[24]")
_LIST = re.compile(r"""\[+([^\[\]]*)\]+|\[(.*)\]|\(([^()]*)\)|\{([a-h][1-8][^\s{}]*)\}""", re.DOTALL)
"""Moves as a program prints them: a list, a tuple, or an SQL array."""
TAG = re.compile(r'\[[ \t]*([A-Za-z][\w+#=:-]{0,80})[ \t]*"((?:[^"\\\n]|\\.){0,10000})"[ \t]*\]')
"""A well-formed PGN tag."""
NULL_MOVES = {"--", "Z0", "0000", "@@@@"}
_RESULTS = {"1-0": "1-0", "1:0": "1-0", "0-1": "0-1", "0:1": "0-1", "*": "*"} | dict.fromkeys(
    ["1/2-1/2", "1/2:1/2", "1/2", "0.5-0.5"], "1/2-1/2"
)


@dataclass(frozen=True)
class Line:
    """Legal moves that were read from text."""

    board: chess.Board
    """The position after the moves, which are its stack."""
    result: str | None = None
    """The PGN result that ends the text, if one does."""
    warnings: tuple[str, ...] = ()
    mistakes: tuple[int, ...] = ()
    """The plies, from 0, that the text marks with ``?`` or ``??``."""

    @cached_property
    def ending(self) -> Ending:
        """How the line ends. A draw is a stalemate, too little material or a repeated position."""
        if not any(self.board.generate_legal_moves()):
            return "mate" if self.board.is_check() else "draw"
        return "draw" if self.board.is_insufficient_material() or self.board.is_repetition(2) else "open"


def quoted(text: str) -> str:
    """The start of a user's text, fit for a message."""
    return repr(text if len(text) <= 100 else f"{text[:100]}...")


def plain(text: str) -> str:
    """`text` with figurines as letters, and typeset dashes, dots, quotes and spaces as typed ones."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_PLAIN)


def parse_fen(fen: str) -> chess.Board:
    """Read a FEN, with or without its clocks. Raises `PuzzleError` if it is malformed.

    A field that would be a dash may be missing, and dashes may be to spare.
    """
    fields = plain(without_link(fen)).strip().strip("\"';").replace("_", " ").split()
    if not fields:
        raise PuzzleError("no FEN")
    match = _FEN.fullmatch(" ".join(fields))
    if not (match or 4 <= len(fields) <= 6):
        raise PuzzleError(f"a FEN has four to six fields, not {len(fields)}: {quoted(fen)}")
    squares = spread_out(fields[0].removesuffix("/"))
    if "." in fields[0] or not _RANKS.fullmatch(squares):
        raise PuzzleError(f"bad FEN (the board must be 8 ranks of 8 squares): {quoted(fen)}")
    if not match:
        raise PuzzleError(f"bad FEN (in the turn, castling, en passant or clocks): {quoted(fen)}")
    turn, castling, passant, halfmoves, number = match.groups("")
    board = _board_of(squares)
    board.turn = turn in "wW"
    if not (castling or passant):
        board.castling_rights = chess.BB_CORNERS
        if board.clean_castling_rights():
            raise PuzzleError(f"bad FEN (it must say who may still castle): {quoted(fen)}")
    try:
        if castling != "-":
            board.set_castling_fen("".join(sorted(castling.replace("-", ""), key=str.islower)))
    except ValueError:
        raise PuzzleError(f"bad FEN (in the castling rights): {quoted(fen)}") from None
    board.ep_square = chess.parse_square(passant.lower()) if len(passant) == 2 else None
    board.halfmove_clock = int(halfmoves or 0)
    board.fullmove_number = max(int(number.strip("-") or 1), 1)
    return board


def spread_out(placement: str) -> str:
    """A FEN's first field with a dot for each empty square."""
    for dots, digit in _EMPTY_SQUARES:
        placement = placement.replace(digit, dots)
    return placement


def placement_of(squares: str) -> str:
    """A FEN's first field for the 64 squares from a1 to h8, with a dot for each empty one."""
    placement = "/".join([squares[start : start + 8] for start in range(56, -1, -8)])
    for dots, digit in _EMPTY_SQUARES:
        placement = placement.replace(dots, digit)
    return placement


def _board_of(squares: str) -> chess.Board:
    """A board from a placement that is spread out. Several times as fast as `Board(fen)`."""
    from_h8 = "".join(reversed(squares.split("/"))).encode()[::-1]
    *kinds, white, black = [int(from_h8.translate(table), 2) for table in _AS_BITS]
    board = chess.Board(None)
    board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings = kinds
    board.occupied_co[chess.WHITE], board.occupied_co[chess.BLACK] = white, black
    board.occupied = white | black
    return board


def fen_of(board: chess.Board) -> str:
    """What `board.fen()` gives for standard chess, several times as fast."""
    squares, white = ["."] * 64, board.occupied_co[chess.WHITE]
    masks = board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings
    for symbols, mask in zip(("pP", "nN", "bB", "rR", "qQ", "kK"), masks, strict=True):
        for square in chess.scan_reversed(mask):
            squares[square] = symbols[white >> square & 1]
    placement = placement_of("".join(squares))
    castling = board.castling_xfen() if board.castling_rights else "-"
    target = board.ep_square
    passant = chess.square_name(target) if target is not None and board.has_legal_en_passant() else "-"
    return (
        f"{placement} {'bw'[board.turn]} {castling} {passant} {board.halfmove_clock} {board.fullmove_number}"
    )


def board_after(board: chess.Board, *moves: chess.Move) -> chess.Board:
    """A copy of the board with legal moves added to its stack."""
    board = board.copy()
    for move in moves:
        board.push(move)
    return board


def numbered(board: chess.Board, moves: Sequence[chess.Move]) -> str:
    """Legal moves in numbered SAN, as in ``6... Ke7 7. Nd5#``."""
    return re.sub(r"\.\.\. ?", "... ", board.variation_san(moves))  # python-chess 1 has no space there


def check_position(board: chess.Board) -> None:
    """Raise `PuzzleError` unless the position is possible in standard chess."""
    if board.chess960 or board.uci_variant != "chess":
        raise PuzzleError(f"a variant, not standard chess: {board.fen()}")
    if status := board.status():
        faults = ", ".join(str(fault.name).lower().replace("_", " ") for fault in status)
        raise PuzzleError(f"impossible position ({faults}): {board.fen()}")


def parse_result(text: str) -> str | None:
    """``1-0``, ``0-1``, ``1/2-1/2`` or ``*``, if `text` is a spelling of one."""
    return _RESULTS.get(plain(text).replace(" ", ""))


def is_move(word: str) -> bool:
    """Whether `word` is spelled like a move, legal or not, in English piece letters or others."""
    if _MOVE.fullmatch(word) or _CAPITAL_UCI.fullmatch(word) or word in NULL_MOVES:
        return True
    return _MOVE.fullmatch(_OTHER_LETTER.sub("N", word).translate(_LATIN)) is not None


def is_fen(cell: str) -> bool:
    """Whether a cell starts like a FEN."""
    return _FEN_START.match(plain(without_link(cell[:300]))) is not None


def without_link(text: str) -> str:
    """The FEN in a link to an analysis board or an editor. Any other text is returned as it is."""
    if "://" not in text:
        return text
    from urllib.parse import unquote_plus

    found = re.search(rf"(?<=[/=]){PLACEMENT}[^?&#]*", unquote_plus(text[:1000]))
    return found[0].replace("_", " ") if found else text


def is_moves(cell: str) -> bool:
    """Whether a cell starts like a line of moves, or is a PGN game."""
    with suppress(PuzzleError):
        return bool(TAG.match(cell.lstrip())) or any(map(is_move, main_line(cell)[:1]))
    return False


def is_uci_line(text: str) -> bool:
    """Whether `text` is bare UCI, as in Lichess's database."""
    return _UCI_LINE.fullmatch(text) is not None


def main_line(text: str) -> list[str]:
    """The words of the main line, unchecked. Raises `PuzzleError` if the text is cut off or past a limit."""
    return text.split() if _UCI_LINE.fullmatch(text) else _split(text)[0]


def parse_moves(board: chess.Board, text: str) -> list[chess.Move]:
    """Read legal moves in UCI or SAN from `board`, which is left as it was. Raises `PuzzleError`."""
    return parse_line(board, text).board.move_stack


def parse_line(start: chess.Board, text: str) -> Line:
    """Play the main line of `text` on a copy of `start`. Raises `PuzzleError`.

    Numbers, comments, glyphs and variations may stand among the moves. Any other word is an error.
    """
    board = start.copy(stack=False)
    if _UCI_LINE.fullmatch(text):
        for word in text.split():
            board.push(_parse_uci(board, word))
        return Line(board)
    words, tree, result, mistakes = _split(text)
    marks_hold = not (start.turn == chess.WHITE and re.match(r"\s*\d+\.? ?\.\.\.", plain(text)))
    for word in words:
        move = _parse_move(board, word)
        marks_hold &= "x" not in word or board.is_capture(move)
        board.push(move)
        marks_hold &= "#" not in word or board.is_checkmate()
    applies = {
        "marks_wrong": not marks_hold,
        "bad_variation": len(tree) > len(words) and not _variations_hold(start, tree),
        "maybe_cut": re.search(r"\{[^{}]*\{", text),  # a lost brace hides the moves up to the next comment
    }
    return Line(board, result, tuple(code for code, holds in applies.items() if holds), mistakes)


def _split(text: str) -> tuple[list[str], list[str], str | None, tuple[int, ...]]:
    """The main line's words; every word, with ``(`` and ``)`` around variations; the result; the mistakes."""
    text = plain(text).strip()
    if listed := _LIST.fullmatch(text):
        text = "".join(listed.groups(""))
    if " =" in text or "= " in text:
        text = _SPACED_PROMOTION.sub("=", text)
    if (last := text.rpartition(" ")[2]) not in _RESULTS:
        text = text.removesuffix(last) + _GLUED_RESULT.sub(" ", last)
    words: list[str] = []
    tree: list[str] = []
    mistakes = []
    result, depth, token = None, 0, ""
    for token in _TOKEN.findall(text):
        if token[0] == "{":
            if token[-1] != "}":
                raise PuzzleError("cut off: a comment is never closed")
        elif token in "([":
            if (depth := depth + 1) > MOST_NESTING:
                raise PuzzleError(f"past a limit: variations nest more than {MOST_NESTING} deep")
            tree.append("(")
        elif token in ")]":
            if (depth := depth - 1) < 0:
                raise PuzzleError(f"unmatched bracket {token!r} in the moves")
            tree.append(")")
        elif token in _RESULTS:
            result = result if depth else _RESULTS[token]
        elif not _FILLER.fullmatch(token):
            if result and not depth:
                raise PuzzleError(f"text after the result: {quoted(token)}")
            tree.append(token)
            if not depth:
                words.append(token)
        if words and not depth and token[0] != "{" and _MISTAKE.fullmatch(token):
            mistakes.append(len(words) - 1)
    if depth:
        raise PuzzleError("cut off: a variation is never closed")
    if words and not result and token[0].isdigit() and _FILLER.fullmatch(token):
        raise PuzzleError(f"cut off: no move follows the number {quoted(token)}")
    if len(words) > MOST_PLIES:
        raise PuzzleError(f"past a limit: more than {MOST_PLIES:,} plies")
    return words, tree, result, tuple(mistakes)


def _variations_hold(start: chess.Board, tree: list[str]) -> bool:
    """Whether each side line is legal in place of the move before it. A null move there shows a threat."""
    boards = [start.copy(stack=False)]
    try:
        for token in tree:
            if token == "(":
                boards.append(boards[-1].copy(stack=1))
                boards[-1].pop()
            elif token == ")":
                boards.pop()
            else:
                boards[-1].push(chess.Move.null() if token in NULL_MOVES else _parse_move(boards[-1], token))
    except (PuzzleError, IndexError):
        return False
    return True


@cache
def move_of(uci: str) -> chess.Move:
    """The move for a word of UCI, legal or not."""
    return chess.Move.from_uci(uci) if uci[:2] != uci[2:4] else chess.Move.null()


def _parse_uci(board: chess.Board, word: str) -> chess.Move:
    move = move_of(word)
    if not board.is_legal(move):
        raise PuzzleError(f"illegal move {word!r} in {board.fen()}")
    return move


def _parse_move(board: chess.Board, word: str) -> chess.Move:
    if word in NULL_MOVES:
        raise PuzzleError(f"null move {word!r} in {board.fen()}")
    match = _MOVE.fullmatch(word.lower() if _CAPITAL_UCI.fullmatch(word) else word)
    if not match:
        raise PuzzleError(f"not a move: {quoted(word)} (write UCI, or SAN with K, Q, R, B, N or figurines)")
    castle, piece, file, rank, _, to, promotion, _ = match.groups("")
    try:
        if castle:
            return board.parse_san("O-O" if len(castle.replace("-", "")) == 2 else "O-O-O")
        if not (file and rank):
            return board.parse_san(f"{piece.strip('P')}{file}{rank}{to}{promotion.upper()}")
        move = _parse_uci(board, f"{file}{rank}{to}{promotion.lower()}")
        if not piece or str(board.piece_at(move.from_square)).upper() == piece:
            return move
    except chess.AmbiguousMoveError:
        raise PuzzleError(f"ambiguous move {quoted(word)} in {board.fen()}") from None
    except ValueError:
        pass
    raise PuzzleError(f"illegal move {quoted(word)} in {board.fen()}")
