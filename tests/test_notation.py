import chess
import chess.variant
import pytest

from chessdiff.errors import PuzzleError
from chessdiff.notation import check_position, fen_of, parse_fen, parse_line, parse_moves
from tests.support import LEGAL_FEN, random_puzzles

CASTLING = "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 1"
PROMOTION = "3r3k/4P3/8/8/8/8/8/K7 w - - 0 1"
PASSANT = "4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 2"


def uci(fen, text):
    return " ".join(move.uci() for move in parse_moves(parse_fen(fen), text))


def test_fens_are_read_and_written_as_python_chess_does():
    fens = [PASSANT, CASTLING, "4k3/8/8/3p4/8/8/8/4K3 w - d6 3 9"]
    fens += [fen for puzzle in random_puzzles(150) for fen in (puzzle.fen, puzzle.setup.fen)]
    for fen in fens:
        assert parse_fen(fen) == chess.Board(fen)
        assert fen_of(chess.Board(fen)) == chess.Board(fen).fen()


@pytest.mark.parametrize(
    "text",
    [
        "r3k2r/8/8/8/8/8/8/R3K2R w KQkq -",
        "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0",
        "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 0",
        "  r3k2r/8/8/8/8/8/8/R3K2R\u00a0W\tKQkq – 0 1;\n",
        "“r3k2r/8/8/8/8/8/8/R3K2R w HAha - 0 1”",
    ],
)
def test_fen_spellings(text):
    assert parse_fen(text).fen() == CASTLING


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no FEN"),
        ("r3k2r/8/8/8/8/8/8/R3K2R", "four to six fields, not 1"),
        (f"{CASTLING} +0+0", "four to six fields, not 7"),
        ("r3k2r/8/8/8/8/8/R3K2R w - -", "8 ranks of 8"),
        ("r3k2r/9/8/8/8/8/8/R3K2R w - -", "8 ranks of 8"),
        ("r3k2r/8/8/8/8/8/8/R3K2R[Qn] w - -", "8 ranks of 8"),
        ("r3k2r/8/8/8/8/8/8/R3K2R x - -", "turn"),
        ("r3k2r/8/8/8/8/8/8/R3K2R w - - -1 1", "clocks"),
        ("r3k2r/8/8/8/8/8/8/R3K2R w KQRS -", "castling"),
        ("r3k2r/8/8/8/8/8/8/R3K2R w 0 1", "who may still castle"),
    ],
)
def test_bad_fens(text, cause):
    with pytest.raises(PuzzleError, match=cause):
        parse_fen(text)


@pytest.mark.parametrize(
    "board",
    [chess.Board("8/8/8/8/8/8/8/K7 w - -"), chess.Board(chess960=True), chess.variant.AtomicBoard()],
)
def test_only_possible_positions_of_standard_chess_pass(board):
    with pytest.raises(PuzzleError, match=r"impossible position|a variant"):
        check_position(board)


@pytest.mark.parametrize(
    "text",
    [
        "c4f7 e8e7 c3d5",
        " C4F7,E8E7,C3D5 ",
        "['c4f7', 'e8e7', 'c3d5']",
        "('c4f7', 'e8e7', 'c3d5')",
        '[["c4f7", "e8e7", "c3d5"]]',
        "{c4f7,e8e7,c3d5}",
        "Bxf7+; Ke7; Nd5#",
        "6.Bxf7+ Ke7 7.Nd5#",
        "6 Bxf7+ Ke7 7 Nd5 mate",
        "6. Bxf7+!! 6... Ke7□ 7. Nd5++ +- 1–0",
        "6. Bxf7+ $1 {only (move} 6. … Ke7 7. Nd5#$18 *",
        "6. Bxf7+ (6. Nxd1 dxe5 (6... Qe7) 1-0) Ke7 [6... -- 7. Nd5] 7. Nd5#.",
        "♗×f7+ ♚e7 ♘\ufe0ed5#",
        "Bc4xf7+ Ke8-e7 Nc3–d5#",
        "B:f7† Ke7\nNd5‡",
        "Bf7 Ke7 Ncd5",
    ],
)
def test_line_spellings(text):
    line = parse_line(parse_fen(LEGAL_FEN), text)
    assert [move.uci() for move in line.board.move_stack] == ["c4f7", "e8e7", "c3d5"]
    assert line.warnings == ()


@pytest.mark.parametrize(
    ("fen", "texts", "move"),
    [
        (CASTLING, "O-O 0-0 o-o OO O–O! e1g1 e1h1 Ke1-g1", "e1g1"),
        (CASTLING, "O-O-O 0-0-0 OOO e1c1 e1a1", "e1c1"),
        (PROMOTION, "exd8=N exd8N exd8(N) exd8/N ed8=♘ e7d8n e7d8N e7xd8=N E7D8N", "e7d8n"),
        (PASSANT, "exd6 exd6e.p. exd6ep ed6 e5d6 ♙exd6 Pe5xd6", "e5d6"),
    ],
)
def test_special_moves(fen, texts, move):
    assert {uci(fen, text) for text in texts.split()} == {move}


@pytest.mark.parametrize(
    ("fen", "text", "cause"),
    [
        (LEGAL_FEN, "c4f7 e8e6", "illegal move 'e8e6'"),
        (LEGAL_FEN, "c4c4", "illegal move"),
        (LEGAL_FEN, "Nc4f7", "illegal move"),
        (LEGAL_FEN, "e1h1q", "illegal move"),
        (CASTLING.replace("KQ", ""), "e1h1", "illegal move"),
        (CASTLING, "O-O-", "not a move"),
        (PROMOTION, "e8", "illegal move"),
        (PROMOTION, "e7e8", "illegal move"),
        ("4k3/8/8/8/8/8/4K3/R6R w - -", "Rd1", "ambiguous move"),
        *[(LEGAL_FEN, f"Bxf7+ {null}", "null move") for null in ("--", "0000", "Z0", "@@@@")],
        (LEGAL_FEN, "Lxf7+ Ke7 Sd5#", "not a move: 'Lxf7\\+'"),
        (LEGAL_FEN, "Bxf7+ or Nxd1", "not a move: 'or'"),
        (LEGAL_FEN, "Bxf7+/Nxd1", "not a move"),
        (LEGAL_FEN, "Bxf7+ 1-0 Ke7", "after the result"),
        (LEGAL_FEN, "Bxf7+ {so Ke7 Nd5#", "comment is never closed"),
        (LEGAL_FEN, "Bxf7+ (Nxd1 Ke7 Nd5#", "variation is never closed"),
        (LEGAL_FEN, "Bxf7+ ) Ke7", "unmatched bracket"),
        (LEGAL_FEN, "6. Bxf7+ Ke7 7.", "no move follows"),
        pytest.param(LEGAL_FEN, "(" * 101 + ")" * 101, "more than 100 deep", id="deep"),
        pytest.param(chess.STARTING_FEN, "Nf3 Nf6 Ng1 Ng8 " * 251, "more than 1,000 plies", id="long"),
    ],
)
def test_bad_lines(fen, text, cause):
    with pytest.raises(PuzzleError, match=cause):
        uci(fen, text)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("Bxf7+ (Qh5) Ke7", "bad_variation"),
        ("(Nxd1) Bxf7+", "bad_variation"),
        ("Bxf7#", "marks_wrong"),
        ("Nxd5", "marks_wrong"),
        ("6... Bxf7+", "marks_wrong"),
        ("Bxf7+ {good Ke7 Nd5# {mate}", "maybe_cut"),
    ],
)
def test_doubtful_lines_warn(text, warning):
    assert parse_line(parse_fen(LEGAL_FEN), text).warnings == (warning,)


def test_the_board_is_left_as_it_was():
    board = parse_fen(LEGAL_FEN)
    parse_moves(board, "Bxf7+ (Nxd1) Ke7")
    assert board.fen() == LEGAL_FEN


@pytest.mark.parametrize("text", ["Bc4*f7+ Ke8-e7", "B*f7+ Ke7 *", "6. Bxf7+ Ke7 0.5-0.5"])
def test_a_star_for_a_capture_and_a_draw_in_decimals(text):
    line = parse_line(parse_fen(LEGAL_FEN), text)
    assert [move.uci() for move in line.board.move_stack] == ["c4f7", "e8e7"]
