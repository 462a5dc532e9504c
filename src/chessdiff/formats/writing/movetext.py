"""A game's own moves and comments, in the plain PGN that strict readers such as Lichess's accept."""

import re
from dataclasses import dataclass

import chess

from chessdiff.formats.writing.rows import visible
from chessdiff.puzzle import Puzzle

# Tags, several to a line or not, any line that starts like one, and escaped lines between them.
_TAG = r'\[\w+[ \t]*"(?:[^"\\\n]|\\.)*"[ \t]*\]|\[+[ \t]*\w.*'
_TAG_SECTION = re.compile(rf"(?:\s*(?:%.*\s+)*+(?:{_TAG}))*+")
_SAN = r"[KQRBN][a-h]?[1-8]?x?[a-h][1-8]|(?:[a-h]x)?[a-h][1-8](?:=?[QRBN])?|O-O(?:-O)?|0-0(?:-0)?"
_TOKEN = re.compile(
    r"(?P<comment>\{[^}]*\})|(?P<remark>;.*|^%.*(?:\n%.*)*)|(?P<result>1-0|0-1|1/2-1/2|\*)"
    rf"|(?P<move>{_SAN})[+#]?[!?]{{0,2}}(?![^\s(){{;$])|\d+\.+|\$\d+|[()]|\s+|(?P<other>.)",
    re.MULTILINE,
)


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
