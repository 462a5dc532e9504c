"""The sentences on why a solution works, on composed and classic positions."""

import re

import pytest

from benchmarks.reasons import verdicts
from chessdiff import Puzzle, read_puzzles
from chessdiff.rating import why_it_works
from tests.support import ROOT

# A position, its solution, and then a line for each of the solver's moves. A dash stands for no sentence.
CASES = """
r3k3/7p/8/1N6/8/8/7P/4K3 w - - | Nc7+ Kd7 Nxa8
Nc7+ forks the king and the rook on a8.
Nxa8 wins the rook on a8.

r3k3/7p/8/1N6/8/8/7P/4K3 w - - | Nc7+
Nc7+ forks the king and the rook on a8.

r3k3/7p/3b4/1N6/8/8/7P/4K3 w - - | Nc7+
-

8/8/q3k3/8/8/8/8/4K2R w - - | Rh6+ Kd5 Rxa6
Rh6+ skewers the king and the queen on a6 behind it.
Rxa6 wins the queen on a6.

8/8/q3k3/8/8/8/8/4K2R w - - | Rh6+
Rh6+ skewers the king and the queen on a6 behind it.

4k3/5p2/4q3/8/8/8/3K4/R7 w - - | Re1 Kd7 Rxe6
Re1 pins the queen on e6 to the king.
Rxe6 takes the queen on e6. In all, White wins the queen for a rook.

3r2k1/5ppp/8/8/3n4/8/6PP/R6K w - - | Rd1 Ne6 Rxd8+
Rd1 pins the knight on d4 to the rook on d8.
Rxd8+ takes the rook on d8.

4k3/3p4/4n3/8/5P2/8/8/4R1K1 w - - | f5 Kd8 fxe6
f5 attacks the knight on e6, which is pinned to the king.
fxe6 wins the knight on e6.

6k1/5ppp/5n2/3Np1Q1/8/8/8/6RK w - - | Nxf6+ Kh8 Qxg7#
Nxf6+ takes the knight on f6 and drives the king to h8; the pawn on g7 is pinned and cannot take on f6.
Qxg7# is mate: the rook on g1 protects the queen on g7.

6rk/6pp/8/4N3/8/8/8/K6R w - - | Ng6#
Ng6# is a smothered mate; the pawn on h7 is pinned and cannot take on g6.

7k/6rp/8/8/8/8/1B6/K2R4 w - - | Rd8#
Rd8# is mate; the rook on g7 is pinned and cannot block.

3q2k1/5ppp/8/8/8/3B4/5PPP/3R2K1 w - - | Bxh7+ Kxh7 Rxd8
Bxh7+ sacrifices the bishop for the pawn on h7 and uncovers an attack by the rook on d1 on the queen on d8.
Rxd8 takes the queen on d8. In all, White wins the queen and a pawn for a bishop.

4k3/8/8/8/4B3/8/7K/1q2R3 w - - | Bxb1+
Bxb1+ wins the queen on b1 and gives a discovered check from the rook on e1.

rnb1kb1r/pp3ppp/2p5/4q3/4n3/3Q4/PPPB1PPP/2KR1BNR w kq - | Qd8+ Kxd8 Bg5+ Kc7 Bd8#
Qd8+ sacrifices the queen, and lures the king to d8, to set up Bg5+.
Bg5+ gives double check, with a discovered check from the rook on d1.
Bd8# is mate: the rook on d1 protects the bishop on d8 and covers d6 and d7.

4kb1r/p2n1ppp/4q3/4p1B1/4P3/1Q6/PPP2PPP/2KR4 w k - | Qb8+ Nxb8 Rd8#
Qb8+ sacrifices the queen and lures the knight on d7 out of the way of Rd8#.
Rd8# is mate: the bishop on g5 protects the rook on d8 and covers e7.

4r2k/6pp/8/6N1/2Q5/8/8/7K w - - | Nf7+ Kg8 Nh6+ Kh8 Qg8+ Rxg8 Nf7#
Nf7+ forces Kg8.
Nh6+ gives double check, with a discovered check from the queen on c4.
Qg8+ sacrifices the queen, and lures the rook on e8 to g8, where it shuts its own king in.
Nf7# is a smothered mate.

3r2k1/5ppp/8/3q4/8/8/4RPPP/3Q2K1 w - - | Re8+ Rxe8 Qxd5
Re8+ sacrifices the rook and lures the rook on d8 away from guarding the queen on d5.
Qxd5 takes the queen on d5. In all, White wins the queen for a rook.

6k1/5ppp/5n2/3b4/8/2B5/5PPP/3R2K1 w - - | Bxf6 gxf6 Rxd5
Bxf6 removes the knight on f6, which guarded the bishop on d5.
Rxd5 takes the bishop on d5. In all, White wins a knight.

8/B1k5/1p6/2p5/8/8/8/7K b - - | Kb7 Bxb6 Kxb6
Kb7 traps the bishop on a7.
Kxb6 takes the bishop on b6. In all, Black wins a bishop for a pawn.

8/B1k5/1p6/8/8/8/8/7K b - - | Kb7 Bb8 Kxb8
Kb7 traps the bishop on a7.
Kxb8 wins the bishop on b8.

8/B1k5/8/8/8/8/8/7K b - - | Kb7 Bb8 Kxb8
Kb7 attacks the bishop on a7.
Kxb8 wins the bishop on b8.

6k1/5p1p/5Pp1/8/8/8/3Q4/K7 w - - | Qh6 Kh8 Qg7#
Qh6 threatens Qg7#.
Qg7# is mate: the pawn on f6 protects the queen on g7.

6k1/3r1ppp/8/8/8/8/8/K1R5 w - - | Rc8+ Rd8 Rxd8#
Rc8+ forces Rd8.
Rxd8# is a back-rank mate.

8/4k3/8/8/3K4/4P3/8/8 w - - | Ke5 Kd7 Kf6
Ke5 takes the opposition.
-

8/8/1P6/8/8/6k1/8/K7 w - - | b7 Kf4 b8=Q+
b7 pushes a passed pawn.
b8=Q+ promotes to a queen.

8/p7/8/1P6/8/6k1/8/K7 w - - | b6
-

4k3/8/8/3pP3/8/8/8/4K3 w - d6 | exd6
exd6 takes a pawn en passant. In all, White wins a pawn.

6k1/5pp1/7p/8/3r4/2b5/5PPP/3R1NK1 w - - | Rxd4
Rxd4 takes the rook on d4.

6k1/5pp1/7p/8/3n4/8/5PPP/3R2K1 w - - | Rxd4 Kh7 h3
Rxd4 takes the undefended knight on d4.
In all, White wins a knight.

4k3/5p2/8/4P3/6K1/6P1/8/8 b - - | f5+ exf6 Kd7
-
-

6k1/1r3p1p/5Pp1/8/8/8/3Q4/K7 w - - | Qh6 Ra7+ Kb1
Qh6 threatens Qg7#.
Kb1 still threatens Qg7#.

4q1k1/5pp1/7p/3N4/8/8/5PPP/4B1K1 w - - | Ne7+ Qxe7 Bd2
Ne7+ sacrifices the knight.
-

2q3k1/5pp1/7p/3N4/8/8/5PPP/4R1K1 w - - | Ne7+ Kh7 Nxc8
Ne7+ forks the king and the queen on c8.
Nxc8 wins the queen on c8.

2r3k1/3q1pp1/7p/3N4/8/8/5PPP/4R1K1 w - - | Ne7+ Qxe7 Rxe7
Ne7+ forks the king and the rook on c8.
Rxe7 takes the queen on e7. In all, White wins the queen for a knight.

4r1k1/5pp1/1n5p/8/8/8/5B2/2R1K3 w - - | Be3 Kh7 Kd2
Be3 blocks the check.
-

6k1/5pp1/4p2p/3n4/8/2N5/5PPP/6K1 w - - | Nxd5 exd5 Kf1
Nxd5 trades knights on d5.
-

6k1/5pp1/7p/8/8/8/N4PPP/R5K1 w - - | Nc3 Kh7 Ra7
Nc3 clears the way for Ra7.
-

4r1k1/5pp1/7p/3r4/8/8/5P2/4KN2 w - - | Ne3
Ne3 blocks the check.

7k/8/5K2/8/8/8/8/6Q1 w - - | Qg6
Qg6 gives stalemate.
"""


def cases():
    found = []
    for block in CASES.strip().split("\n\n"):
        puzzle, *sentences = block.splitlines()
        expected = tuple(None if sentence == "-" else sentence for sentence in sentences)
        found.append(pytest.param(Puzzle.parse(*puzzle.split(" | ")), expected, id=puzzle))
    return found


@pytest.mark.parametrize(("puzzle", "sentences"), cases())
def test_each_move_gets_its_reason(puzzle, sentences):
    assert why_it_works(puzzle) == sentences


@pytest.mark.parametrize(("puzzle", "sentences"), cases())
def test_the_separate_check_notices_any_wrong_square_or_piece(puzzle, sentences):
    assert all(is_true for _, is_true in verdicts(puzzle, sentences))
    for index, sentence in enumerate(sentences):
        for word in re.finditer(r"(?<= )([a-h][1-8]|pawn|knight|bishop|rook|queen)\b", sentence or ""):
            wrong = "a3" if word[0][1].isdigit() else "rook" if word[0] == "pawn" else "pawn"
            spoilt = [*sentences]
            spoilt[index] = sentence[: word.start()] + wrong + sentence[word.end() :]
            assert not all(is_true for _, is_true in verdicts(puzzle, spoilt)), spoilt[index]


def test_nothing_false_is_said_of_the_examples():
    puzzles = [*read_puzzles(ROOT / "examples/generated.csv"), *read_puzzles(ROOT / "examples/puzzles.pgn")]
    claims = [claim for puzzle in puzzles for claim in verdicts(puzzle, why_it_works(puzzle))]
    assert len(claims) > 600
    assert [clause for clause, is_true in claims if not is_true] == []
