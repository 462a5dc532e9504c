"""Results as PGN that imports into a Lichess study. A game from a PGN file keeps its own tags and notes.

Lichess takes only letters in a tag's name, loses the moves after ``%`` lines, and drops the tags that it does
not know. So the rating is also in the chapter's name and in a comment. It loses a note that follows or opens
a variation, so notes follow their move. It shows White's side if a game has a result, and else, in an
interactive lesson, the side that moves last. So a game ends on the solver's move, and Black's has no result.
"""

import io
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

import chess
import chess.pgn

from chessdiff.formats.records import Record, folded
from chessdiff.formats.writing.tables import COLUMNS, Value, Writable, one_line, visible
from chessdiff.puzzle import Puzzle

_RATED_FIELDS = ("rating", "low", "high", "model", "themes", "warnings", "error", "rescaled")
_RATED_COMMENT = "{{ Rated {rating} by chessdiff (80% range {low} to {high}). }}"
_OUR_COMMENT = re.compile(r"\{\s*Rated -?\d+ by chessdiff [^}]*\}\s*")
_OUR_SUFFIX = re.compile(r" \(rated -?\d+\)$")
_LONGEST_NAME = 64  # with the rating, it fits Lichess's name of a chapter
_DIGITS = "Zero One Two Three Four Five Six Seven Eight Nine".split()  # noqa: SIM905
_ROSTER = {"Event": "?", "Site": "?", "Date": "????.??.??", "Round": "?", "White": "?", "Black": "?"}
_RESULTS = ("1-0", "0-1", "1/2-1/2")
_ABOUT_THE_OLD_LINE = {"fen", "setup", "result", "plycount", "tacticline"}
_PLAIN_RULES = ("format", "mate", "odd_length", "mark")  # by these, the game alone says who solves

# Tags, several to a line or not, any line that starts like one, and escaped lines between them.
_TAG = r'\[\w+[ \t]*"(?:[^"\\\n]|\\.)*"[ \t]*\]|\[+[ \t]*\w.*'
_TAG_SECTION = re.compile(rf"(?:\s*(?:%.*\s+)*+(?:{_TAG}))*+")
_SAN = r"[KQRBN][a-h]?[1-8]?x?[a-h][1-8]|(?:[a-h]x)?[a-h][1-8](?:=?[QRBN])?|O-O(?:-O)?|0-0(?:-0)?"
_TOKEN = re.compile(
    r"(?P<comment>\{[^}]*\})|(?P<remark>;.*|^%.*(?:\n%.*)*)|(?P<result>1-0|0-1|1/2-1/2|\*)"
    rf"|(?:{_SAN})[+#]?[!?]{{0,2}}(?![^\s(){{;$])|\d+\.+|\$\d+|[()]|\s+|(?P<other>.)",
    re.MULTILINE,
)


def write_pgn(results: Iterable[Writable], file: TextIO) -> None:
    """Write a game for each result, as they arrive. An earlier rating is replaced."""
    for result in results:
        fields = result.fields()
        if result.record.pgn is None:
            tags, movetext = _new_game(result.puzzle, _roster(fields, result.title))
        else:
            tags, movetext = _own_game(result.record)
        names = (*_RATED_FIELDS, *(name for name in fields if name not in COLUMNS))
        ours = {_tag_name(f"Chessdiff {name}"): fields.get(name) for name in names}
        tags = {name: value for name, value in _named(tags, fields, result.title).items() if name not in ours}
        added = {name: value for name, value in ours.items() if value not in (None, ())}
        if fields["rating"] is not None:
            movetext = f"{_RATED_COMMENT.format_map(fields)}\n{movetext}"
        file.write("\n".join([*(_tag(*tag) for tag in (tags | added).items()), "", movetext, "", ""]))


def _roster(fields: Mapping[str, Value], title: str) -> dict[str, str]:
    """The usual first tags. A mined puzzle's are those of its game."""
    return {
        "Event": title,
        "Site": str(fields.get("link") or "?"),
        "Date": str(fields.get("date") or "????.??.??"),
        "Round": "?",
        "White": str(fields.get("white") or "?"),
        "Black": str(fields.get("black") or "?"),
    }


def _new_game(puzzle: Puzzle | None, tags: Mapping[str, str]) -> tuple[dict[str, str], str]:
    """A game that starts with the solver's move; an empty one for a bad record."""
    if puzzle is None:
        return {**tags, "Result": "*"}, "*"
    movetext = textwrap.fill(f"{puzzle.san} *", 79, break_on_hyphens=False)
    return {**tags, "Result": "*", "SetUp": "1", "FEN": puzzle.fen}, movetext


def _own_game(record: Record) -> tuple[dict[str, str], str]:
    """A game's own tags and moves. Moves that are not the puzzle's in standard PGN stay as a comment."""
    puzzle = record.puzzle
    tags = _ROSTER | {"Result": "*"} | {_tag_name(name): value for name, value in record.columns.items()}
    text = _OUR_COMMENT.sub("", after_tags(record.pgn or ""))
    tags = {"FEN" if folded(name) == "fen" else name: value for name, value in tags.items()}
    fen = tags.get("FEN")
    board = _board(fen)
    game = None if board is None else _parsed(text, board, may_be_cut=puzzle is None)
    others = {name: value for name, value in tags.items() if folded(name) not in _ABOUT_THE_OLD_LINE}
    start = {} if fen is None else {"SetUp": "1", "FEN": board.fen()} if board else {"BadFEN": fen}
    notes = "" if text in ("", "*") else f"{comment(text)}\n"
    if puzzle is None and game is None:
        return {**others, "Result": "*", **start}, f"{notes}*"
    end = _end_of_solution(game, puzzle) if game and puzzle else None
    if game is None or (puzzle and end is None):
        tags, movetext = _new_game(puzzle, others)
        return tags, notes + movetext
    result = tags["Result"] if tags["Result"] in _RESULTS else game.headers["Result"]
    tags |= {**start, "Result": result}
    if puzzle is None or end is None:
        return tags, _MovetextWriter.write(game, result)
    solver = puzzle.board().turn
    if solver == chess.BLACK and result != "*":
        tags |= {"Result": "*", "GameResult": result}
    if record.rule not in _PLAIN_RULES or end.variations:
        tags = {name: value for name, value in tags.items() if folded(name) not in ("tacticline", "plycount")}
        tags["Solver"] = chess.COLOR_NAMES[solver].title()
        if puzzle.setup:  # the sign that other programs know
            tags["TacticLine"] = puzzle.san
    return tags, _MovetextWriter.write(game, tags["Result"], end)


def _named(tags: dict[str, str], fields: Mapping[str, Value], title: str) -> dict[str, str]:
    """The tags with the record's id, and a chapter's name with the rating unless it has one of its own."""
    tags = {**tags, "PuzzleId": tags.get("PuzzleId", str(fields["id"]))}
    if "ChapterName" not in tags or _OUR_SUFFIX.search(tags["ChapterName"]):
        name = _OUR_SUFFIX.sub("", tags.get("ChapterName") or title)
        suffix = "" if fields["rating"] is None else f" (rated {fields['rating']})"
        tags["ChapterName"] = _shortened(name) + suffix
    return tags


def _shortened(name: str) -> str:
    """A name that is too long ends after a whole word, if it has one: move 16 must not become move 1."""
    if len(name) <= _LONGEST_NAME:
        return name
    room = _LONGEST_NAME - len("...")
    words = name[: room + 1].rpartition(" ")[0].rstrip(" ,-")
    return f"{words or name[:room]}..."


def _tag_name(name: str) -> str:
    """In letters only: ``Tactic_line`` is ``TacticLine``, and ``Theme2`` is ``ThemeTwo``."""
    words = re.findall("[A-Za-z]+|[0-9]", name)
    return (
        "".join(_DIGITS[int(word)] if word.isdigit() else word[0].upper() + word[1:] for word in words) or "X"
    )


def _tag(name: str, value: Value) -> str:
    text = " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    escaped = one_line(text).replace("\\", "\\\\").replace('"', '\\"')
    return f'[{name} "{escaped}"]'


def after_tags(game: str) -> str:
    """A game's text without its tags."""
    return _TAG_SECTION.sub("", visible(game), count=1).strip()


def _board(fen: str | None) -> chess.Board | None:
    """A game's first position, or `None` if a strict reader would refuse it."""
    try:
        board = chess.Board(chess.STARTING_FEN if fen is None else fen)
    except ValueError:
        return None
    return board if board.is_valid() else None


def _parsed(text: str, board: chess.Board, *, may_be_cut: bool) -> chess.pgn.Game | None:
    """The game, or `None` if it has a word that is not standard PGN, or a move that is not legal.

    python-chess passes over unknown words, so they are looked for here. The stump of a game that `may_be_cut`
    must not pass for a whole line, so that one needs its result.
    """
    pieces: list[str] = []
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] == "(") - (token[0] == ")")
        if token["other"] or depth < 0 or (token["result"] and depth):
            return None
        if token["result"]:
            heading = text[token.end() :].strip()  # such as that of the next game
            pieces += [heading and f"{comment(heading)} ", token[0]]
            break
        if token["remark"]:
            pieces.append(comment(re.sub("^[;%]", "", token[0], flags=re.MULTILINE)))
        else:  # an empty line would end the game, and a line that starts with % would be skipped
            pieces.append(re.sub(r"\n\s*\n", "\n", token[0]).replace("\n%", "\n %"))
    else:
        if depth or may_be_cut:
            return None
    try:
        pgn = io.StringIO(f'[FEN "{board.fen()}"]\n\n{"".join(pieces)}')
        return chess.pgn.read_game(pgn, Visitor=_StrictBuilder)
    except ValueError:
        return None


def _end_of_solution(game: chess.pgn.Game, puzzle: Puzzle) -> chess.pgn.ChildNode | None:
    """The solution's last move, if the main line ends with the solution and at most a reply."""
    nodes, size = list(game.mainline()), len(puzzle.moves)
    for last in nodes[-size:], nodes[-size - 1 : -1]:
        if tuple(node.move for node in last) == puzzle.moves:
            return last[-1]
    return None


class _StrictBuilder(chess.pgn.GameBuilder[chess.pgn.Game]):
    def handle_error(self, error: Exception) -> None:
        raise error


class _MovetextWriter(chess.pgn.StringExporter):
    """Writes a note that would open or follow a variation after the next move instead."""

    def __init__(self) -> None:
        super().__init__(headers=False, columns=79)
        self._held: list[Any] | None = None
        self._last_notes: dict[int, str] = {}

    @classmethod
    def write(cls, game: chess.pgn.Game, result: str, end: chess.pgn.ChildNode | None = None) -> str:
        """The game's movetext. Any replies to the move `end` become a note on it."""
        writer = cls()
        if end and end.variations:
            replies = (reply.accept(cls()) for reply in end.variations)
            writer._last_notes[end.ply()] = comment(" or ".join(replies))[2:-2]
            end.variations.clear()
        game.headers["Result"] = result
        return game.accept(writer)

    def begin_variation(self) -> None:
        super().begin_variation()
        self._held = self._held or []

    def end_variation(self) -> None:
        super().end_variation()
        self._held = self._held or []

    def visit_comment(self, comment: Any) -> None:
        if self._held is None:
            super().visit_comment(comment)
        else:
            self._held.append(comment)

    def visit_move(self, board: chess.Board, move: chess.Move) -> None:
        super().visit_move(board, move)
        notes, self._held = self._held or [], None
        if not self.variation_depth and board.ply() + 1 in self._last_notes:
            notes.append(self._last_notes[board.ply() + 1])
        for note in notes:
            self.visit_comment(note)


def comment(text: str) -> str:
    """Any text as a comment on one line, in which nothing ends it early or counts as a command."""
    words = visible(text).replace("{", "(").replace("}", ")").replace("[%", "[ %").split()
    return " ".join(["{", *words, "}"])
