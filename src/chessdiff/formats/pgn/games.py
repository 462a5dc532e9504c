"""Cut PGN text into games, and each into its tags, moves and comments.

`chess.pgn` skips a broken FEN tag and any word that is not a move, so it cannot do this.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from chessdiff.formats.records import MOST_CHARACTERS, folded
from chessdiff.notation import TAG, is_move, parse_result, plain

_LOOSE_TAG = re.compile(r'\[{1,3}[ \t]*([A-Za-z][\w-]{0,80})(?![\w-])[ \t:=]*((?:[^\[\n]|\[(?![A-Z]\w+ "))*)')
_UNOPENED_TAG = re.compile(r'([A-Za-z]\w{0,80})[ \t]+("[^\n]*)')
_MOVETEXT = re.compile(r"\[[%#][^\]\[\n]*\]|[^{;\[]+|\[")
_NUMBERED_MOVE = re.compile(
    r"\d\.[. ]{0,5}(?:[KQRBN♔-♟][a-h1-8x]|[a-h][1-8x]|[O0]-[O0]|[^\W\d]{1,4}:?[a-hасе][1-8]\b)"
)
_MARK = "[%tqu"


@dataclass
class GameText:
    """One game as far as it has been read."""

    line: int
    tags: dict[str, str] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)
    """The tags by their folded names."""
    text: list[str] = field(default_factory=list)
    moves: list[str] = field(default_factory=list)
    preface: list[str] = field(default_factory=list)
    """The comments before the first move, which set the task."""
    mark: list[str] = field(default_factory=list)
    """The main line's first comment with a training mark."""
    lead_in: str = ""
    """The moves before `mark`."""
    in_mark: bool = False
    warnings: list[str] = field(default_factory=list)
    size: int = 0
    depth: int = 0
    has_moves: bool = False
    tags_ended: bool = False
    in_comment: bool = False
    last_word: str = ""

    def keep(self, text: str, *also: list[str]) -> None:
        self.size += len(text)
        if self.size <= MOST_CHARACTERS:
            for pieces in (self.text, *also):
                pieces.append(text)

    def is_over_at(self, name: str, value: str) -> bool:
        """Whether this tag is the next game's. A game may have no moves, so a repeated tag is a sign too."""
        if self.has_moves:
            return True
        if name == "fen" and self.values.get("fen", value) != value:
            return True
        return name in self.values and (self.tags_ended or (name == "event" and "fen" in self.values))

    def add_tag(self, name: str, value: str, text: str, sound: bool) -> None:
        if not sound or (self.tags and "".join(self.moves).strip()):
            self.warnings.append("bad_tag")
        self.moves.clear()  # what stands between tags is a piece of a broken one
        self.last_word, self.depth, self.tags_ended = "", 0, False
        if not self.tags:
            self.text.clear()
            self.preface.clear()
            self.mark.clear()
        self.keep(text)
        if self.size <= MOST_CHARACTERS:
            self.tags[name] = self.values[folded(name)] = value

    def add_moves(self, text: str) -> None:
        words = plain(text).split()
        are_moves = bool(words) and (is_move(words[0]) or _NUMBERED_MOVE.search(text) is not None)
        if self.has_ended and not are_moves:  # a heading or a rule between games
            self.keep(text)
            return
        self.keep(text, self.moves)
        if words and not words[-1].endswith('"]'):
            self.last_word, self.tags_ended = words[-1], bool(self.tags)
            self.depth += text.count("(") - text.count(")")
            self.has_moves |= are_moves or (self.has_ended and bool(self.tags))

    def add_comment(self, text: str) -> None:
        if _MARK in text and not self.mark and self.depth <= 0 and (self.in_comment or text[0] not in ";%"):
            self.in_mark, self.lead_in = True, "".join(self.moves)
        self.keep(text, *([self.mark] if self.in_mark else [] if self.has_moves else [self.preface]))
        self.in_mark &= self.in_comment
        if self.moves[-1:] != [" "]:
            self.moves.append(" ")

    @property
    def has_ended(self) -> bool:
        is_result = self.last_word.endswith(("1-0", "0-1", "*")) or parse_result(self.last_word) is not None
        return is_result and self.depth <= 0 and bool(self.tags or self.has_moves)


def cut_games(lines: Iterable[str]) -> Iterator[GameText]:
    """Cut the text into games. What stands before the first, with neither tags nor moves, is no game."""
    game, previous = GameText(1), ""
    for number, line in enumerate(lines, 1):
        if len(line) > MOST_CHARACTERS:
            if game.has_ended:
                yield game
                game = GameText(number)
            game.keep(line)
            game.has_moves |= not line.startswith("[")
            continue
        if _starts_game(game, previous, line):
            yield game
            game = GameText(number)
        previous, at = line, 0
        game.tags_ended |= bool(game.tags) and line.isspace()
        while at < len(line):
            if not (game.tags or game.has_moves):
                game.line = number
            if not game.in_comment and (found := _tag_at(line, at, game)):
                name, value, end, sound = found
                if game.is_over_at(folded(name), value):
                    yield game
                    game = GameText(number)
                game.add_tag(name, value, line[at:end], sound)
                at = end
            else:
                at = _read_movetext(line, at, game)
    if game.tags or game.has_moves or game.size > MOST_CHARACTERS:
        yield game


def _starts_game(game: GameText, previous: str, line: str) -> bool:
    """Whether a game starts here though the last one's comment is open, or though it has no tags."""
    if game.in_comment:
        at_break = previous.isspace() or previous.rstrip().endswith(("1-0", "0-1", "1/2", "*"))
        return at_break and TAG.fullmatch(line.strip()) is not None
    return game.has_ended and re.match(r"\s*\d+\.", line) is not None


def _tag_at(line: str, at: int, game: GameText) -> tuple[str, str, int, bool] | None:
    """The name, value and end of a tag, and whether it is well formed."""
    if match := TAG.match(line, at):
        return match[1], re.sub(r'\\(["\\])', r"\1", match[2]).strip(), match.end(), True
    opens_line = at < 80 and not line[:at].strip()
    among_moves = game.has_moves and not game.has_ended
    if opens_line or not among_moves:
        match = _LOOSE_TAG.match(line, at)
    if opens_line and not (match or among_moves):
        match = _UNOPENED_TAG.match(line, at)
    if not match or is_move(match[1]) or (among_moves and folded(match[1]) not in ("event", "fen")):
        return None  # a variation or a remark may stand in square brackets
    value, closing, _ = match[2].partition('"]')
    end = match.start(2) + len(value) + len(closing)
    return match[1], value.strip().rstrip("]").strip(" \t\"'“”„‘’"), end, False


def _read_movetext(line: str, at: int, game: GameText) -> int:
    """Take in a comment or a run of moves, and return where it ends."""
    if game.in_comment or line[at] == "{":
        end = line.find("}", at) + 1 or len(line)
        if "{" in line[at + (not game.in_comment) : end] and game.has_moves:
            game.warnings.append("maybe_cut")  # a lost brace hides the moves up to the next comment
        game.in_comment = line[end - 1] != "}"
    elif line[at] == ";" or (at == 0 and line[0] == "%"):
        end = len(line)
    else:
        match = _MOVETEXT.match(line, at)
        assert match is not None
        end = match.end()
        if not match[0].startswith(("[%", "[#")):
            game.add_moves(match[0])
            return end
    game.add_comment(line[at:end])
    return end
