import chess
import pytest

from chessdiff.cautions import MESSAGES
from chessdiff.compose.solving.completion import complete
from chessdiff.engines.stockfish import Stockfish
from chessdiff.formats.reading import check_entry, entry_of, read_entries
from chessdiff.formats.records import Record
from chessdiff.puzzle import Puzzle
from tests.compose.test_solving import MORPHY, PERPETUAL, SKEWER
from tests.stockfishes import StandIn, real_stockfish
from tests.support import LEGAL_FEN, LEGAL_MOVES

ENTRY = Record("book.csv", 7, "p")
BEFORE_LEGAL = "rn1qkbnr/ppp2p1p/3p2p1/4N3/2B1P1b1/2N5/PPPP1PPP/R1BQK2R b KQkq - 0 5"
FORK = "q3k3/5ppp/8/3N4/8/8/5PPP/2B3K1 w - - 0 1"


@pytest.fixture(scope="module")
def engine():
    with real_stockfish(nodes=10_000) as engine:
        yield engine


def record_of(fen, moves, *warnings, **options):
    return ENTRY.amended(puzzle=Puzzle.parse(fen, moves, **options), warnings=warnings)


def test_a_bare_position_is_solved(engine):
    record = complete(check_entry(entry_of(LEGAL_FEN, "")), engine)
    assert (record.puzzle.uci, record.warnings, record.error) == ("c4f7 e8e7 c3d5", ("solved",), None)


def test_a_position_with_no_puzzle_fails_with_the_reason(engine):
    record = complete(ENTRY.amended(error="line 7: no moves", position=chess.STARTING_FEN), engine)
    assert record.puzzle is None
    assert record.error.startswith("line 7: no puzzle: no move clearly wins")


def test_a_sound_record_is_only_confirmed_and_a_bad_one_is_unchanged(engine):
    sound = record_of(LEGAL_FEN, LEGAL_MOVES, "reply_dropped", success_probabilities=[0.5] * 22)
    bad = ENTRY.amended(error="line 7: bad FEN")
    assert [complete(record, engine) for record in (sound, bad)] == [sound.amended(confirmed=True), bad]


def test_a_key_move_is_extended_and_loses_what_held_only_of_the_old_line(engine):
    warnings = "single_move", "reply_dropped", "bad_tag"
    given = record_of(
        BEFORE_LEGAL, "Bxd1 Bxf7+", *warnings, first_move="opponent", success_probabilities=[0] * 22
    )
    record = complete(given, engine)
    assert record.puzzle == Puzzle.parse(BEFORE_LEGAL, f"Bxd1 {LEGAL_MOVES}")
    assert record.warnings == ("bad_tag", "line_extended")


def test_a_problems_key_is_played_out_though_slower_moves_win_too(engine):
    record = complete(record_of("kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1", "Ra6", "single_move"), engine)
    assert (len(record.puzzle.moves), record.puzzle.san[-1]) == (3, "#")
    assert record.warnings == ("line_extended",)


def test_a_long_line_is_cut_and_keeps_its_own_defence(engine):
    record = complete(record_of(FORK, "Nc7+ Kf8 Nxa8 Ke7 Be3 Kd6 Nb6", "long_line"), engine)
    assert (record.puzzle.uci, record.warnings) == ("d5c7 e8f8 c7a8", ("line_cut",))


@pytest.mark.parametrize(
    ("fen", "moves", "code"),
    [
        (LEGAL_FEN, "Kxd1", "solution_wrong"),
        (FORK, "Nc7+ Kd7 Nb5", "solution_wrong"),
        ("4k3/8/8/8/8/8/8/QQ2K3 w - - 0 1", "Qb7 Kf8 Qh8#", "solution_not_unique"),
        ("rnb1kbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1", "e4 e5 Nf3", "solution_not_unique"),
        (chess.STARTING_FEN, "e4 e5 Nf3", "unverified"),
    ],
)
def test_a_doubtful_line_is_flagged_and_kept(engine, fen, moves, code):
    given = record_of(fen, moves, "several_best_moves")
    record = complete(given, engine)
    assert (record.puzzle, record.warnings) == (given.puzzle, ("several_best_moves", code))
    assert code in MESSAGES


def test_a_given_line_keeps_the_capture_that_it_was_played_for(engine):
    given = record_of(SKEWER, "Bf3+ Kd4 Bxb7")
    assert complete(given, engine).puzzle == given.puzzle
    assert complete(record_of(SKEWER, "Bf3+"), engine).puzzle.uci.endswith("f3b7")


def test_a_given_save_is_verified(engine):
    warnings = complete(record_of(PERPETUAL, "Qe8+ Kh7 Qh5+"), engine).warnings
    assert "save" in warnings
    assert "unverified" not in warnings


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.pgn", '[Termination "mate in 2"]\n[FEN "{fen}"]\n\n*\n'),
        ("a.csv", "FEN,Goal\n{fen},mate in 2\n"),
        ("a.epd", "{epd} dm 2;\n"),
    ],
)
def test_a_stated_goal_is_followed(engine, tmp_path, name, text):
    warnings = []
    for fen in MORPHY, FORK:
        (tmp_path / name).write_text(text.format(fen=fen, epd=chess.Board(fen).epd()))
        [entry] = read_entries(tmp_path / name)
        warnings.append(complete(check_entry(entry), engine).warnings)
    assert warnings == [("solved",), ("solved", "goal_not_met")]


@pytest.mark.parametrize("moves", ["", "Nc7+"])
def test_a_new_line_keeps_the_rows_columns(engine, moves):
    entry = Record("book.csv", 7, "p", FORK, moves, {"Chapter": "3"})
    puzzle = complete(check_entry(entry), engine).puzzle
    assert (len(puzzle.moves), puzzle.columns) == (3, {"Chapter": "3"})


def test_an_engine_that_keeps_crashing_fails_one_record(tmp_path):
    infos = ["multipv 1 score mate 2 pv c4f7", "multipv 2 score cp 0 pv e1d1"]
    given = record_of(LEGAL_FEN, LEGAL_MOVES)
    with Stockfish(StandIn(tmp_path, faults="crash crash", infos=infos).path) as engine:
        first, second = complete(given, engine), complete(given, engine)
    assert first.puzzle is None
    assert first.error.startswith("line 7: Stockfish crashed")
    assert second == given.amended(confirmed=True)
