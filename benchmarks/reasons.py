"""Whether the sentences of `why_it_works` name the motifs that Lichess tags, and whether they are true.

python benchmarks/reasons.py ../shared/data/validation.parquet [--puzzles 1000] [--show 20]

The check reads each sentence as text, and tries every claim on python-chess's board. It shares no code with
what writes them. Words that it cannot read count as a false claim.
"""

import argparse
import re
from collections import Counter
from itertools import islice

import chess

from chessdiff import read_puzzles
from chessdiff.rating import why_it_works

MOTIFS = {
    "fork": r"\bforks\b",
    "pin": r"\bpin(s|ned)\b",
    "skewer": r"\bskewers\b",
    "discoveredAttack": r"\bdiscovered check\b|\buncovers an attack\b",
}
POINTS = {"pawn": 1, "knight": 3, "bishop": 3, "rook": 5, "queen": 9, "king": 0}
NUMBERS = ["a", "two", "three", "four", "five", "six", "seven", "eight"]

_KIND = "|".join(POINTS)
_PIECE = f"the (?:(?:{_KIND}) on [a-h][1-8]|king)"
WORDS = {
    "PIECES": f"((?:{_PIECE}(?:, | and ))+{_PIECE})",
    "PIECE": f"({_PIECE})",
    "PLACE": f"({_PIECE}|[a-h][1-8])",
    "SQUARES": "((?:[a-h][1-8](?:, | and ))*[a-h][1-8])",
    "SQUARE": "([a-h][1-8])",
    "KIND": f"({_KIND})",
    "MOVE": r"([KQRBNOa-h][-Oa-h1-8x=QRBN]*[1-8OQRBN][+#]?)",
}
CLAIMS = []


def claim(form):
    """Register the check of every clause of this form. It gets the words that stand for the capitals."""
    pattern = re.compile(re.sub("|".join(WORDS), lambda word: WORDS[word[0]], form))
    return lambda check: CLAIMS.append((pattern, check)) or check


class UntrueError(Exception):
    pass


def played(board, *moves):
    board = board.copy(stack=False)
    for move in moves:
        board.push(move)
    return board


def points(board, side):
    return sum(
        POINTS[chess.piece_name(piece.piece_type)] * (1 if piece.color == side else -1)
        for piece in board.piece_map().values()
    )


def after_captures(board, square=None):
    """The lead of the side to move, if it may start an exchange on `square`, or on any one square."""
    captures = [m for m in board.generate_legal_captures() if square in (None, m.to_square)]
    return max(
        [points(board, board.turn), *(-after_captures(played(board, m), m.to_square) for m in captures)]
    )


def find(board, words, color):
    """The square of "the rook on a8" or "the king". Raises `UntrueError` unless that side has it there."""
    _, kind, *place = words.split()
    square = chess.parse_square(place[-1]) if place else board.king(color)
    if board.piece_at(square) != chess.Piece(chess.PIECE_NAMES.index(kind), color):
        raise UntrueError
    return square


class Turn:
    """One solver's move, and a check for each thing that can be said of it."""

    def __init__(self, start, line, ply):
        self.start, self.earlier, self.before = start, line[:ply], played(start, *line[:ply])
        self.move, self.reply, self.next = [*line[ply:], None, None][:3]
        self.after, self.later = played(self.before, self.move), played(start, *line[: ply + 2])
        self.us, self.them, self.to = start.turn, not start.turn, self.move.to_square

    def theirs(self, words):
        return find(self.after, words, self.them)

    def ours(self, words):
        return find(self.after, words, self.us)

    def can_take(self, origin, target):
        """Whether the piece attacks the target, and would not uncover its own king by taking it."""
        free = target == self.after.king(self.them) or target in self.after.pin(self.us, origin)
        return target in self.after.attacks(origin) and free

    def sees_through(self, attacker, front, back):
        board = self.after.copy()
        board.remove_piece_at(front)
        return back not in self.after.attacks(attacker) and back in board.attacks(attacker)

    def worth(self, square):
        return POINTS[chess.piece_name(self.after.piece_type_at(square))] or 100

    @claim("takes PIECE")
    def takes(self, piece):
        return find(self.before, piece, self.them) == self.to

    @claim("takes the undefended KIND on SQUARE")
    def takes_undefended(self, kind, square):
        return self.takes(f"the {kind} on {square}") and not self.after.attackers(self.them, self.to)

    @claim("takes the pinned KIND on SQUARE")
    def takes_pinned(self, kind, square):
        return self.takes(f"the {kind} on {square}") and self.before.is_pinned(self.them, self.to)

    @claim("takes a pawn en passant")
    def en_passant(self):
        return self.before.is_en_passant(self.move)

    @claim("trades KINDs on SQUARE")
    def trades(self, kind, square):
        return self.takes(f"the {kind} on {square}") and self.gives(kind)

    def gives(self, kind):
        mover = chess.piece_name(self.before.piece_type_at(self.move.from_square))
        return mover == kind and self.reply.to_square == self.to

    @claim("sacrifices the KIND")
    def sacrifices(self, kind):
        loses = points(self.later, self.us) < points(self.before, self.us)
        return self.gives(kind) and loses and self.next.to_square != self.to

    @claim("sacrifices the KIND for PIECE")
    def sacrifices_for(self, kind, piece):
        return self.sacrifices(kind) and self.takes(piece)

    @claim("removes PIECE, which guarded PLACE")
    def removes(self, piece, place):
        post = find(self.before, place, self.them) if " " in place else chess.parse_square(place)
        return self.takes(piece) and post in self.before.attacks(self.to) and self.next.to_square == post

    @claim("sacrifices the KIND to remove PIECE, which guarded PLACE")
    def sacrifices_to_remove(self, kind, piece, place):
        return self.sacrifices(kind) and self.removes(piece, place)

    @claim("promotes to a KIND")
    def promotes(self, kind):
        return self.move.promotion == chess.PIECE_NAMES.index(kind)

    @claim("attacks PIECE")
    def attacks(self, piece):
        return self.can_take(self.to, self.theirs(piece))

    @claim("forks PIECES")
    def forks(self, pieces):
        named = re.findall(_PIECE, pieces)
        return len(set(named)) == len(named) and all(map(self.attacks, named))

    @claim("pins PIECE to PIECE")
    def pins(self, piece, behind):
        front, back = self.theirs(piece), self.theirs(behind)
        return (
            self.attacks(piece)
            and self.sees_through(self.to, front, back)
            and self.worth(back) > self.worth(front)
        )

    @claim("attacks PIECE, which is pinned to PIECE")
    def attacks_pinned(self, piece, behind):
        front, back = self.theirs(piece), self.theirs(behind)
        pinned = any(self.sees_through(one, front, back) for one in self.after.attackers(self.us, front))
        return self.attacks(piece) and pinned and self.worth(back) > self.worth(front)

    @claim("skewers PIECE and PIECE behind it")
    def skewers(self, piece, behind):
        front, back = self.theirs(piece), self.theirs(behind)
        return (
            self.attacks(piece)
            and self.sees_through(self.to, front, back)
            and self.worth(front) >= self.worth(back)
        )

    @claim("(?:works because )?PIECE is pinned and cannot take on SQUARE")
    def cannot_take(self, piece, square):
        origin, target = self.theirs(piece), chess.parse_square(square)
        would = target in self.after.attacks(origin) and self.after.color_at(target) == self.us
        cannot = not any(self.after.generate_legal_moves(1 << origin, 1 << target))
        return would and cannot and self.after.is_pinned(self.them, origin)

    @claim("PIECE is pinned and cannot block")
    def cannot_block(self, piece):
        origin, [checker] = self.theirs(piece), self.after.checkers()
        between = chess.between(checker, self.after.king(self.them))
        would = any(self.after.generate_pseudo_legal_moves(1 << origin, between))
        return (
            would
            and self.after.is_pinned(self.them, origin)
            and not any(self.after.generate_legal_moves(1 << origin))
        )

    @claim("uncovers an attack by PIECE on PIECE")
    def uncovers(self, attacker, piece):
        origin, target = self.ours(attacker), self.theirs(piece)
        stood = find(self.before, attacker, self.us) == origin
        return stood and self.can_take(origin, target) and target not in self.before.attacks(origin)

    @claim("(?:gives|by) a discovered check from PIECE")
    def discovers_check(self, attacker):
        return self.uncovers(attacker, "the king")

    @claim("by double check")
    def double_check(self):
        return len(self.after.checkers()) == 2

    @claim("gives double check, with a discovered check from PIECE")
    def discovers_double_check(self, attacker):
        return self.double_check() and self.discovers_check(attacker)

    @claim("(lures|drives) PIECE away from guarding PLACE")
    def deflects(self, verb, piece, place):
        guard, post = self.theirs(piece), self.theirs(place) if " " in place else chess.parse_square(place)
        why = self.reply.to_square == self.to if verb == "lures" else self.after.is_check()
        left = self.reply.from_square == guard and post not in self.later.attacks(self.reply.to_square)
        return why and left and post in self.after.attacks(guard) and self.next.to_square == post

    @claim("drives PIECE to SQUARE")
    def moves_to(self, piece, square):
        return (self.reply.from_square, self.reply.to_square) == (
            self.theirs(piece),
            chess.parse_square(square),
        )

    @claim("lures PIECE to SQUARE, to set up MOVE")
    def lures(self, piece, square, move):
        return (
            self.moves_to(piece, square)
            and self.reply.to_square == self.to
            and self.later.san(self.next) == move
        )

    @claim("lures PIECE out of the way of MOVE")
    def lures_aside(self, piece, move):
        lured = self.reply.from_square == self.theirs(piece) and self.reply.to_square == self.to
        return lured and self.is_in_the_way(self.reply.from_square, move)

    @claim("lures PIECE to SQUARE, where it shuts its own king in")
    def lures_to_block(self, piece, square):
        end = played(self.later, self.next)
        is_mate, beside = end.is_checkmate(), chess.square_distance(end.king(self.them), self.to) == 1
        end.remove_piece_at(self.to)
        return self.moves_to(piece, square) and is_mate and beside and not end.attackers(self.us, self.to)

    @claim("draws PIECE to SQUARE to block")
    def draws(self, piece, square):
        [checker] = self.after.checkers()
        between = chess.SquareSet.between(checker, self.after.king(self.them))
        return self.moves_to(piece, square) and self.reply.to_square in between

    @claim("forces MOVE")
    def forces(self, move):
        return [self.after.san(one) for one in self.after.legal_moves] == [move]

    @claim("clears the way for MOVE")
    def clears(self, move):
        return self.is_in_the_way(self.move.from_square, move)

    def is_in_the_way(self, square, move):
        way = [*chess.SquareSet.between(self.next.from_square, self.next.to_square), self.next.to_square]
        return self.later.san(self.next) == move and square in way

    @claim("threatens MOVE")
    def threatens(self, move):
        passed = played(self.after, chess.Move.null())
        return not self.after.is_check() and played(passed, passed.parse_san(move)).is_checkmate()

    @claim("still threatens MOVE")
    def still_threatens(self, move):
        mate = played(self.after, chess.Move.null()).parse_san(move)
        earlier = played(self.start, *self.earlier[:-1], chess.Move.null())
        return self.threatens(move) and earlier.is_legal(mate) and played(earlier, mate).is_checkmate()

    @claim("traps PIECE")
    def traps(self, piece):
        square, lead = self.theirs(piece), points(self.after, self.us)
        ways = [(move, move.to_square) for move in self.after.generate_legal_moves(1 << square)]
        ways.append((chess.Move.null(), square))
        return all(after_captures(played(self.after, move), end) > lead for move, end in ways)

    @claim("pushes a passed pawn")
    def pushes(self):
        board, square = (
            (self.after, self.to) if self.us else (self.after.mirror(), chess.square_mirror(self.to))
        )
        near = [one for one in board.pieces(chess.PAWN, chess.BLACK) if abs(one % 8 - square % 8) < 2]
        return board.piece_type_at(square) == chess.PAWN and all(one // 8 <= square // 8 for one in near)

    @claim("takes the opposition")
    def opposition(self):
        ours, theirs = self.after.king(self.us), self.after.king(self.them)
        return ours == self.to and sorted([abs(ours % 8 - theirs % 8), abs(ours // 8 - theirs // 8)]) == [
            0,
            2,
        ]

    @claim("gets out of check")
    def escapes(self):
        return self.before.is_check()

    @claim("blocks the check")
    def blocks(self):
        [checker] = self.before.checkers()
        return self.to in chess.SquareSet.between(checker, self.before.king(self.us))

    @claim("gives stalemate")
    def stalemate(self):
        return self.after.is_stalemate()

    @claim("is (?:an? )?(smothered |back-rank |Anastasia's |Arabian |Boden's |dovetail |hook )?mate")
    def mates(self, name):
        """Of the names, only the two that say something of pieces and squares are checked."""
        board, king = self.after, self.after.king(self.them)
        if name == "smothered " and any(board.color_at(one) != self.them for one in board.attacks(king)):
            return False
        if name == "back-rank " and king // 8 != (7 if self.us else 0):
            return False
        return board.is_checkmate()

    @claim("PIECE covers SQUARES")
    def covers(self, piece, squares):
        board, king = self.after.copy(), self.after.king(self.them)
        board.remove_piece_at(king)
        return all(
            square in board.attacks(self.ours(piece)) and chess.square_distance(square, king) == 1
            for square in map(chess.parse_square, re.findall("[a-h][1-8]", squares))
        )

    @claim("PIECE protects PIECE(?: and covers SQUARES)?")
    def protects(self, piece, other, squares):
        return self.ours(other) in self.after.checkers() and self.covers(piece, f"{other} {squares}")

    @claim("wins PIECE")
    def wins(self, piece):
        return self.takes(piece) and self.kept() >= POINTS[piece.split()[1]]

    def kept(self):
        """What the line has gained once the defender has made their best captures."""
        return -after_captures(self.after) - points(self.start, self.us)

    @claim("In all, (White|Black) wins ([a-z, ]+?)(?: for ([a-z, ]+))?(?=\\.)")
    def wins_in_all(self, side, won, lost):
        if side.lower() != chess.COLOR_NAMES[self.us] or self.reply:
            return False
        if won == "material":
            return self.kept() > 0
        if won == "the exchange":
            return self.is_kept(Counter({5: 1, 3: -1}))
        claimed = Counter()
        for words, sign in (won, 1), (lost or "", -1):
            for number, kind in re.findall(rf"(\w+) ({_KIND})", words):
                claimed[POINTS[kind]] += sign * (1 if number == "the" else NUMBERS.index(number) + 1)
                if not self.start.pieces(chess.PIECE_NAMES.index(kind), self.them if sign > 0 else self.us):
                    return False
        return self.is_kept(claimed)

    def is_kept(self, claimed):
        """Whether some run of captures on the last square ends in just this trade, and none leaves less."""
        boards = [self.after]
        for board in boards:
            boards += [played(board, move) for move in board.generate_legal_captures(to_mask=1 << self.to)]
        gain = sum(worth * count for worth, count in claimed.items())
        return 0 < gain <= self.kept() and any(self.trade(board) == claimed for board in boards)

    def trade(self, board):
        """How many more pieces of each worth the solver has won than lost, from the start to `board`."""
        change = Counter()
        for position, sign in (board, 1), (self.start, -1):
            for piece in position.piece_map().values():
                change[POINTS[chess.piece_name(piece.piece_type)]] += (
                    sign if piece.color == self.us else -sign
                )
        return change


def clauses_of(turn, sentence):
    """Each clause of a sentence, with whether it is true."""
    text = sentence.removeprefix(f"{turn.before.san(turn.move)} ")
    while text:
        found = [(match, check) for pattern, check in CLAIMS if (match := pattern.match(text))]
        if not found:
            yield text, False
            return
        match, check = max(found, key=lambda pair: pair[0].end())
        try:
            yield match[0], bool(check(turn, *match.groups()))
        except (UntrueError, ValueError, AttributeError):  # no such piece, move or reply
            yield match[0], False
        text = re.sub(r"^(, and | and |[,;:.] |\.$)", "", text[match.end() :])


def verdicts(puzzle, sentences):
    """Every clause of the sentences on a puzzle's moves, with whether it is true."""
    turns = (Turn(puzzle.board(), puzzle.moves, ply) for ply in range(0, len(puzzle.moves), 2))
    return [one for turn, text in zip(turns, sentences, strict=True) for one in clauses_of(turn, text or "")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="puzzles with Lichess's Themes column")
    parser.add_argument("--puzzles", type=int)
    parser.add_argument("--show", type=int, default=0, help="print the sentences of so many puzzles")
    options = parser.parse_args()

    counts, named = Counter(), Counter()
    for puzzle in islice(read_puzzles(options.file), options.puzzles):
        sentences, tags = why_it_works(puzzle), puzzle.columns["Themes"].split()
        text, clauses = " ".join(filter(None, sentences)), verdicts(puzzle, sentences)
        false = [clause for clause, is_true in clauses if not is_true]
        if false or counts["puzzles"] < options.show:
            print(f"{puzzle.fen} | {puzzle.san}\n    {text}", *(f"\n    FALSE: {one}" for one in false))
        counts.update(puzzles=1, moves=len(sentences), silent=sentences.count(None))
        counts.update(claims=len(clauses), false=len(false))
        named.update((motif, motif in tags, bool(re.search(words, text))) for motif, words in MOTIFS.items())

    print(f"{counts['puzzles']:,} puzzles, {counts['moves']:,} moves, {counts['silent']:,} with no sentence")
    print(f"{counts['claims']:,} claims, {counts['false']:,} false")
    for motif in MOTIFS:
        shares = []
        for is_tagged, which in (True, "with the tag"), (False, "without"):
            total = named[motif, is_tagged, True] + named[motif, is_tagged, False]
            shares.append(f"{named[motif, is_tagged, True] / max(total, 1):.1%} of the {total:,} {which}")
        print(f"{motif:<17}named in {shares[0]}, and in {shares[1]}")


if __name__ == "__main__":
    main()
