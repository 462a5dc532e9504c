"""Results as PGN that imports into a Lichess study. A game from a PGN file keeps its own tags and notes.

Lichess takes only letters in a tag's name, loses the moves after ``%`` lines, and drops the tags that it does
not know. So the rating is also in the chapter's name and in a comment.
"""

import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TextIO

import chess

from chessdiff.formats.records import Record, folded
from chessdiff.formats.writing.tables import COLUMNS, Value, Writable, one_line, visible
from chessdiff.puzzle import Puzzle

_RATED_FIELDS = ("rating", "low", "high", "model", "themes", "warnings", "error", "rescaled")
_RATED_COMMENT = "{{ Rated {rating} by chessdiff (80% range {low} to {high}). }}"
_OUR_COMMENT = re.compile(r"\{\s*Rated -?\d+ by chessdiff [^}]*\}\s*")
_OUR_SUFFIX = re.compile(r" \(rated -?\d+\)$")
_LONGEST_NAME = 64  # with the rating, it fits Lichess's name of a chapter
_DIGITS = "Zero One Two Three Four Five Six Seven Eight Nine".split()  # noqa: SIM905
_ABOUT_THE_OLD_LINE = {"fen", "setup", "result", "plycount", "tacticline"}
_PLAIN_RULES = ("format", "mate", "odd_length", "mark")  # by these, the game alone says who solves

# Tags, several to a line or not, any line that starts like one, and escaped lines between them.
_TAG = r'\[\w+[ \t]*"(?:[^"\\\n]|\\.)*"[ \t]*\]|\[+[ \t]*\w.*'
_TAG_SECTION = re.compile(rf"(?:\s*(?:%.*\s+)*+(?:{_TAG}))*+")
_SAN = r"[KQRBN][a-h]?[1-8]?x?[a-h][1-8]|(?:[a-h]x)?[a-h][1-8](?:=?[QRBN])?|O-O(?:-O)?|0-0(?:-0)?"
_TOKEN = re.compile(
    r"(?P<comment>\{[^}]*\})|(?P<remark>;.*|^%.*(?:\n%.*)*)|(?P<result>1-0|0-1|1/2-1/2|\*)"
    rf"|(?P<move>{_SAN})[+#]?[!?]{{0,2}}(?![^\s(){{;$])|\d+\.+|\$\d+|[()]|\s+|(?P<other>.)",
    re.MULTILINE,
)


def write_pgn(results: Iterable[Writable], file: TextIO) -> None:
    """Write a game for each result, as they arrive. An earlier rating is replaced."""
    for result in results:
        fields = result.fields()
        if result.record.pgn is None:
            tags, movetext = _new_game(result.puzzle, _roster(fields))
        else:
            tags, movetext = _own_game(result.record)
        names = (*_RATED_FIELDS, *(name for name in fields if name not in COLUMNS))
        ours = {_tag_name(f"Chessdiff {name}"): fields.get(name) for name in names}
        tags = {name: value for name, value in _named(tags, fields).items() if name not in ours}
        added = {name: value for name, value in ours.items() if value not in (None, ())}
        if fields["rating"] is not None:
            movetext = f"{_RATED_COMMENT.format_map(fields)}\n{movetext}"
        file.write("\n".join([*(_tag(*tag) for tag in (tags | added).items()), "", movetext, "", ""]))


def _roster(fields: Mapping[str, Value]) -> dict[str, str]:
    """The usual first tags. A mined puzzle's are those of its game."""
    return {
        "Event": str(fields.get("title") or fields["id"]),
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
    tags = {_tag_name(name): value for name, value in record.columns.items()}
    text = _OUR_COMMENT.sub("", after_tags(record.pgn or ""))
    own = plain_movetext(text)
    if puzzle is None:
        # The stump of a game that is cut off must not pass for a whole line.
        is_whole = own and (own.has_result or not record.error)
        return tags, own.text or "*" if own and is_whole else f"{comment(text)} *"
    if not (own and own.solves(puzzle, tags.get("FEN", chess.STARTING_FEN))):
        others = {name: value for name, value in tags.items() if folded(name) not in _ABOUT_THE_OLD_LINE}
        tags, movetext = _new_game(puzzle, others)
        return tags, movetext if text in ("", "*") else f"{comment(text)}\n{movetext}"
    if record.rule not in _PLAIN_RULES:
        tags = {name: value for name, value in tags.items() if folded(name) != "tacticline"}
        tags["Solver"] = chess.COLOR_NAMES[puzzle.board().turn].title()
        if puzzle.setup:  # the sign that other programs know
            tags["TacticLine"] = puzzle.san
    return tags, own.text


def _named(tags: dict[str, str], fields: Mapping[str, Value]) -> dict[str, str]:
    """The tags with the record's id, and a chapter's name with the rating unless it has one of its own."""
    tags = {**tags, "PuzzleId": tags.get("PuzzleId", str(fields["id"]))}
    if "ChapterName" not in tags or _OUR_SUFFIX.search(tags["ChapterName"]):
        name = _OUR_SUFFIX.sub("", str(tags.get("ChapterName") or fields.get("title") or fields["id"]))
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


@dataclass(frozen=True)
class Movetext:
    """What follows a game's tags."""

    text: str
    main_line: list[str]
    has_result: bool

    def solves(self, puzzle: Puzzle, fen: str) -> bool:
        """Whether the main line is legal from `fen`, and ends with the solution and at most a reply."""
        try:
            board = chess.Board(fen)
            if len(fen.split()) < 4 or not board.is_valid():
                return False
            for move in self.main_line:
                board.push_san(move)
        except ValueError:
            return False
        played, size = tuple(board.move_stack), len(puzzle.moves)
        return puzzle.moves in (played[-size:], played[-size - 1 : -1])


def after_tags(game: str) -> str:
    """A game's text without its tags."""
    return _TAG_SECTION.sub("", visible(game), count=1).strip()


def plain_movetext(text: str) -> Movetext | None:
    """The text with every remark in braces, or `None` if it has a word that is not standard PGN."""
    pieces: list[str] = []
    main_line: list[str] = []
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] == "(") - (token[0] == ")")
        if token["other"] or depth < 0 or (token["result"] and depth):
            return None
        if token["result"]:
            heading = text[token.end() :].strip()  # such as that of the next game
            return Movetext("".join([*pieces, heading and f"{comment(heading)} ", token[0]]), main_line, True)
        if token["move"] and not depth:
            main_line.append(token["move"])
        if token["remark"]:
            pieces.append(comment(re.sub("^[;%]", "", token[0], flags=re.MULTILINE)))
        else:  # an empty line would end the game, and a line that starts with % would be skipped
            pieces.append(re.sub(r"\n\s*\n", "\n", token[0]).replace("\n%", "\n %"))
    return None if depth else Movetext("".join(pieces), main_line, False)


def comment(text: str) -> str:
    """Any text as a comment on one line, in which nothing ends it early or counts as a command."""
    words = visible(text).replace("{", "(").replace("}", ")").replace("[%", "[ %").split()
    return " ".join(["{", *words, "}"])
