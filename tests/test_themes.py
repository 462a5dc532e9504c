"""The themes and warnings that the board decides, on composed and classic positions."""

import json
import subprocess
import sys
from collections import Counter
from itertools import islice

import chess
import pytest

from chessdiff import Puzzle, Rating
from chessdiff.cautions import MESSAGES
from chessdiff.data.labels import read_labelled
from chessdiff.encoding.lines import Lines, Packed
from chessdiff.formats.reading import check_entry
from chessdiff.rating.rater import apply_rules, line_cautions
from chessdiff.themes import DECIDED, PREDICTED, THEMES, themes_of
from tests.support import LEGAL_FEN, ROOT, colour_mirror, random_puzzles, shared

BACK_RANK = "6k1/5ppp/8/8/8/7r/5PPP/R5K1 w - -"
LADDER = "Rb3+ Kh4 Ra4+ Kh5 Rb5+ Kh6 Ra6+ Kh7 Rb7+ Kh8 Ra8#"
PHILIDOR = "Nf7+ Kg8 Nh6+ Kh8 Qg8+ Rxg8 Nf7#"
CASES = [
    (BACK_RANK, "Ra8#", "mateIn1 backRankMate rookEndgame mate"),
    (BACK_RANK, "gxh3", "rookEndgame"),
    ("7k/R7/8/8/8/8/8/1R2K3 w - -", "Rb8#", "mateIn1 rookEndgame mate"),
    ("8/7k/8/8/8/8/R7/1R2K3 w - -", "Ra6 Kg7 Rb7+ Kg8 Ra8#", "mateIn3 rookEndgame mate"),
    ("8/8/8/8/8/7k/R7/1R2K3 w - -", LADDER, "mateIn5 rookEndgame mate"),
    ("4r2k/6pp/8/6N1/2Q5/8/8/K7 w - -", PHILIDOR, "mateIn4 smotheredMate doubleCheck mate"),
    ("8/4N1pk/8/8/8/R7/8/K7 w - -", "Rh3#", "mateIn1 anastasiaMate mate"),
    ("7k/R7/5N2/8/8/8/8/K7 w - -", "Rh7#", "mateIn1 arabianMate mate"),
    ("R7/4kp2/4pN2/4P3/8/8/8/K7 w - -", "Re8#", "mateIn1 hookMate mate"),
    ("2kr4/3n4/8/8/5B2/8/4B3/K7 w - -", "Ba6#", "mateIn1 bodenMate mate"),
    ("7k/7p/8/8/2B5/8/3B4/K7 w - -", "Bc3#", "mateIn1 doubleBishopMate bishopEndgame mate"),
    ("8/8/3pp3/3kp3/8/1P6/8/K1Q5 w - -", "Qc4#", "mateIn1 queenEndgame mate"),
    ("8/8/3p4/2pk4/8/5P2/8/K3Q3 w - -", "Qe4#", "mateIn1 dovetailMate queenEndgame mate"),
    ("8/4P3/8/8/8/k7/8/K7 w - -", "e8=Q", "promotion advancedPawn pawnEndgame"),
    ("8/2q1P1k1/8/8/8/8/8/K7 w - -", "e8=N+ Kf7 Nxc7", "underPromotion promotion advancedPawn"),
    ("7k/8/8/3pP3/8/8/8/K7 w - d6", "exd6", "enPassant pawnEndgame"),
    ("3k4/8/8/8/8/8/1r6/R3K3 w Q -", "O-O-O+ Ke7 Kxb2", "castling rookEndgame"),
    ("7k/8/8/8/8/1p6/n7/7K w - -", "Kg1 b2 Kf2 b1=Q Ke3", "knightEndgame"),  # the defender's promotion
    ("6k1/8/8/8/8/1q6/1R6/K6R w - -", "Rg1+ Kf7 Rxb3", "queenRookEndgame"),
    ("6k1/5ppp/8/3q4/8/2N5/5PPP/6K1 w - -", "Nxd5", ""),
    ("7k/8/8/8/8/8/r5P1/K7 w - -", "Kxa2", ""),  # no rook is left
    (LEGAL_FEN, "Bxf7+ Ke7 Nd5#", "mateIn2 attackingF2F7 mate"),
    (LEGAL_FEN, "Bxf7+", "attackingF2F7"),
]


def lines_of(puzzles, **options):
    return Lines(Packed.from_puzzles(puzzles, **options))


@pytest.mark.parametrize(("fen", "moves", "themes"), CASES)
def test_the_board_decides_whatever_was_predicted(fen, moves, themes):
    puzzle = Puzzle.parse(fen, moves)
    found = themes_of(lines_of([puzzle, colour_mirror(puzzle)]), [(), DECIDED])
    assert found == [tuple(themes.split())] * 2


@pytest.mark.parametrize(
    ("fen", "moves", "predicted", "kept"),
    [
        (LEGAL_FEN, "Bxf7+", "sacrifice mateIn2 cornerMate fork ownTheme", "sacrifice fork ownTheme"),
        (
            LEGAL_FEN,
            "Bxf7+ Ke7 Nd5#",
            "cornerMate quietMove defensiveMove hangingPiece pin",
            "cornerMate pin",
        ),
        (BACK_RANK, "Ra8#", "fork sacrifice queensideAttack kingsideAttack", "kingsideAttack"),
        ("7k/8/8/3pP3/8/8/8/K7 w - d6", "exd6", "pin skewer trappedPiece zugzwang", "zugzwang"),
        (BACK_RANK, "Rb1", "skewer quietMove", "skewer quietMove"),
        (BACK_RANK, "Rb1 h6 Rc1", "skewer quietMove", "quietMove"),
    ],
)
def test_a_prediction_that_the_board_rules_out_is_dropped(fen, moves, predicted, kept):
    [themes] = themes_of(lines_of([Puzzle.parse(fen, moves)]), [predicted.split()])
    assert [theme for theme in themes if theme not in DECIDED] == kept.split()


@pytest.mark.parametrize(
    ("fen", "moves", "codes"),
    [
        (chess.STARTING_FEN, "e4 e5 Qh5 Nc6 Qxe5+", ["material_given_away"]),
        (chess.STARTING_FEN, "Nf3 e5 e4 d6 Nxe5", ["material_given_away"]),  # a knight for a pawn
        (chess.STARTING_FEN, "a3 e5 f4", []),  # a pawn may be offered
        (chess.STARTING_FEN, "e4 d5 exd5", []),
        (chess.STARTING_FEN, "e4 e5 f4", []),  # only a pawn
        ("kbK5/pp6/1P6/8/8/8/8/R7 w - -", "Ra6", []),  # a key move
        ("kbK5/pp6/1P6/8/8/8/8/R7 w - -", "Ra2 a6 Rxa6+", ["material_given_away"]),
        ("4k3/4n2p/8/8/7q/8/2N5/4R1K1 w - -", "Nb4 h6 Nd5", []),  # its taker is pinned
        (BACK_RANK, "gxh3", ["mate_passed_up"]),
        (BACK_RANK, "Rb1 Rh5 Rc1 h6 Rc8+", ["mate_passed_up"]),
        (BACK_RANK, "Ra8#", []),
        ("6k1/5ppp/8/8/8/8/5PPP/RR4K1 w - -", "Ra8#", []),  # one mate of two
        ("r5k1/5ppp/8/8/8/8/5PPP/1N4K1 w - -", "Kh1 h6 Nc3", []),
    ],
)
def test_warnings(fen, moves, codes):
    puzzle = Puzzle.parse(fen, moves)
    assert line_cautions(lines_of([puzzle, colour_mirror(puzzle)])) == [tuple(codes)] * 2
    assert set(codes) <= set(MESSAGES)


def test_random_lines_agree_with_python_chess_with_or_without_their_set_up_moves():
    def mates(board, move):
        board.push(move)
        mated = board.is_checkmate()
        board.pop()
        return mated

    def passes_up_mate(puzzle):
        board = puzzle.board()
        for ply, move in enumerate(puzzle.moves):
            if ply % 2 == 0 and not mates(board, move) and any(mates(board, m) for m in board.legal_moves):
                return True
            board.push(move)
        return False

    puzzles = random_puzzles(400)
    plain, set_up = lines_of(puzzles), lines_of(puzzles, use_setup_move=True)
    codes, themes = line_cautions(plain), themes_of(plain, [PREDICTED] * len(puzzles))
    assert (line_cautions(set_up), themes_of(set_up, [PREDICTED] * len(puzzles))) == (codes, themes)
    expected = [passes_up_mate(puzzle) for puzzle in puzzles]
    assert sum(expected) > 5 and ["mate_passed_up" in own for own in codes] == expected
    assert ["mate" in own for own in themes] == [puzzle.ending == "mate" for puzzle in puzzles]


def test_a_rating_keeps_its_own_warnings():
    puzzle = Puzzle.parse(BACK_RANK, "gxh3")
    rating = Rating(900, 700, 1100, puzzle, "toy", ("mateIn1", "hangingPiece"), warnings=("single_move",))
    [ruled] = apply_rules([rating], lines_of([puzzle]))
    assert (ruled.rating, ruled.themes) == (900, ("hangingPiece", "rookEndgame"))
    assert ruled.warnings == ("single_move", "mate_passed_up")


@pytest.mark.parametrize("model", ["lite", "best"])
def test_the_list_has_every_theme_of_the_shipped_models(model):
    themes = json.loads((ROOT / "weights" / model / "manifest.json").read_text())["model"]["themes"]
    assert set(PREDICTED) <= set(themes) <= set(THEMES)


def test_lichess_puzzles_get_their_own_tags_and_few_warnings():
    rows = islice(read_labelled(shared("data/validation.parquet")), 3000)
    rows = [row for row in rows if {"oneMove", "short", "long", "veryLong"} & set(row.themes)]  # tagged ones
    lines = lines_of([check_entry(row.entry).puzzle for row in rows])
    tags = [set(row.themes) & set(THEMES) for row in rows]
    wrong = [set(own) ^ tagged for own, tagged in zip(themes_of(lines, tags), tags, strict=True)]
    assert sum(map(bool, wrong)) < len(rows) / 500, Counter(theme for own in wrong for theme in own)
    assert sum(map(bool, line_cautions(lines))) < len(rows) / 100


def test_the_benchmark_counts_precision_and_recall(tmp_path):
    rows = ["fork,fork pin,,", "fork,pin,single_move,", "pin,fork pin,,", "fork,endgame,,", ",fork,,bad"]
    (tmp_path / "rated.csv").write_text("\n".join(["themes,input_Themes,warnings,error", *rows]))
    command = [sys.executable, ROOT / "benchmarks/themes.py", tmp_path / "rated.csv"]
    report = subprocess.check_output(command, text=True)
    assert "| `fork` | the model | 2 | 50.0% | 50.0% |" in report
    assert "| `pin` | the model | 3 | 100.0% | 33.3% |" in report
    assert "| `single_move` | 1 | 25.00% |" in report
