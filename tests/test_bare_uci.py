"""The quick way through bare UCI gives what python-chess gives, or nothing."""

import random
from itertools import islice

import chess
import pytest

from chessdiff import Puzzle, PuzzleError, puzzle
from chessdiff.formats import checking
from chessdiff.formats.reading import check_entry, entry_of, read_entries
from chessdiff.puzzle import parse_bare_uci
from tests.support import shared

STARTS = [
    "r3k2r/1P3pp1/8/2p1P3/1p3P2/8/P1P3p1/R3K2R w KQkq - 7 30",
    "rn1qkbnr/ppp2p1p/3p2p1/4N3/2B1P3/2N5/PPPP1PPP/R1BbK2R w KQkq - 0 6",
    "7k/5K1p/8/6P1/8/8/1b6/4B1R1 b - - 3 50",
    "k7/2K5/1P6/8/8/2n5/8/7R w - - 0 1",
]


def outcome(entry):
    record = check_entry(entry)
    try:
        parsed = Puzzle.parse(entry.fen, entry.moves, first_move=entry.first_move)
    except PuzzleError as error:
        parsed = str(error)
    return record, record.puzzle and record.puzzle.ending, parsed


def assert_as_python_chess(entries, monkeypatch):
    """Returns the share of the entries that went the quick way."""
    quick = list(map(outcome, entries))
    for module in checking, puzzle:
        monkeypatch.setattr(module, "parse_bare_uci", lambda *_: None)
    for one, entry in zip(quick, entries, strict=True):
        assert one == outcome(entry)
    return sum(parse_bare_uci(entry.fen, entry.moves, {}) is not None for entry in entries) / len(entries)


def random_entry(rng):
    """A few moves, many of them checks, with now and then a stray piece or a move that may be illegal."""
    board = chess.Board(rng.choice(STARTS))
    for _ in range(rng.choice([0, 0, 1, 3])):
        board.set_piece_at(rng.randrange(64), chess.Piece.from_symbol(rng.choice("PNBRQKpnbrqk")))
    fen, moves = board.fen(), []
    for _ in range(rng.randint(1, 5) if board.kings.bit_count() == 2 else 0):
        legal = list(board.legal_moves if rng.random() < 0.9 else board.pseudo_legal_moves)
        if not legal or rng.random() < 0.03:
            break
        move = max(rng.choices(legal, k=2), key=lambda move: board.is_legal(move) and board.gives_check(move))
        moves.append(move.uci()[: 5 if rng.random() < 0.9 else 4])
        board.push(move)
    if not moves or rng.random() < 0.1:
        origin = rng.choice(list(board.piece_map()))
        moves.append(chess.Move(origin, (origin + rng.choice([1, 7, 8, 9, 16, 17, -8, -16])) % 64).uci())
    return entry_of(fen, " ".join(moves), first_move=rng.choice([None, "solver", "opponent", "opponent"]))


def test_random_lines(monkeypatch):
    rng = random.Random(0)
    assert 0.2 < assert_as_python_chess([random_entry(rng) for _ in range(600)], monkeypatch) < 0.8


@pytest.mark.parametrize(
    ("fen", "moves"),
    [
        ("k7/2K5/1P6/8/8/8/8/7R w - -", "h1a1"),  # mate
        ("k7/2K5/8/1P6/8/8/8/8 w - -", "b5b6"),  # stalemate
        ("k7/2K5/8/8/8/8/7p/5N2 w - -", "f1h2"),  # too little material
        ("k7/8/2K5/8/8/8/8/7R w - -", "h1h2 a8b8 h2h1 b8a8 h1h2"),  # a repetition
        ("8/8/R7/7k/5K1p/8/6P1/8 w - -", "g2g4"),  # a check that only en passant meets
        ("7k/8/8/8/5p2/8/4P3/4K2R w K -", "e2e4 h8g8"),  # the set-up move leaves en passant open
        ("6k1/8/8/8/5p2/8/4P3/4K2R w K -", "e2e4 g8g7"),
        ("k7/p7/K7/8/8/8/1p6/1R5B b - -", "a8b8 b1b2"),
        ("5r1k/6pp/8/8/8/8/4P1PP/1r4BK b - -", "b1g1 h1g1"),
        ("k7/8/8/8/8/8/PP5r/K2b2r1 b - -", "d1h5"),
        ("8/3p1K2/7p/7k/6pp/8/8/R7 w - -", "a1a5"),  # a check that only a pawn's double step meets
        ("8/k7/8/8/8/P7/PPPPPPPP/K6R w - -", "h1g1"),  # nine pawns
        ("k7/8/1N3N2/8/8/5p2/3n4/1K5r w - -", "b1b2"),
        ("k7/8/8/8/8/2n5/3n4/1K5R w - -", "b1b2"),  # a check by two knights
        ("44/k7/8/8/8/8/8/K6R w - -", "h1h2"),
        ("8/k7/8/8/8/8/8/K6R w - - 00 0", "h1h2"),
        ("8/k7/8/8/8/8/8/K6R w K -", "h1h2"),
        ("8/k7/8/8/8/8/8/K6R w  -", "h1h2"),
        ("8/k7/9/7/8/8/8/K6R w - -", "h1h2"),
        ("8/k7/8/8/8/8/8/K6R w - -", "h1h8q"),
    ],
)
def test_hard_cases(monkeypatch, fen, moves):
    entries = [entry_of(fen, moves, first_move=side) for side in (None, "solver", "opponent")]
    assert_as_python_chess(entries, monkeypatch)


@pytest.mark.parametrize("name", ["validation.parquet", "official-format-2023.csv.zst"])
def test_nearly_all_of_lichess_s_puzzles_go_the_quick_way(monkeypatch, name):
    assert assert_as_python_chess(list(islice(read_entries(shared(f"data/{name}")), 500)), monkeypatch) > 0.95
