"""The inputs and columns that the boosting system adds."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import compress

import chess
import numpy as np
import pytest

from chessdiff.encoding.lines import Lines, Packed
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import STOCKFISH, Featurizer, Recipe, View
from chessdiff.features.search import SEARCH, fens
from chessdiff.puzzle import Puzzle
from chessdiff.rating.boosting import HAND_MADE, engine_columns, group_inputs, hand_made_columns, matrix
from chessdiff.themes import MOTIFS
from tests.stockfishes import StandIn, real_stockfish
from tests.support import LEGAL_FEN, LEGAL_MOVES, colour_mirror, random_puzzles

LEGAL = Puzzle.parse(LEGAL_FEN, LEGAL_MOVES)
ODD_MOVES = Puzzle.parse("r3k2r/1P4p1/8/8/3pP3/8/5PPP/R3K2R b KQkq e3", "dxe3 O-O-O O-O bxa8=N exf2")
BY_HAND = Recipe(inputs=tuple(group_inputs(HAND_MADE, [])))
GOLDEN = (
    540,
    {"layout/1": 2456160576, "motifs/1": 2760496984, "stockfish/1": 2960104155, "columns": 252934245},
)


@pytest.fixture(scope="module")
def searcher():
    real_stockfish().close()
    return Featurizer(make_recipe([STOCKFISH]))


def searched(searcher, fen, moves):
    table = searcher([Puzzle.parse(fen, moves)])[0][STOCKFISH][0]
    return [dict(zip(SEARCH, row, strict=True)) for row in table.tolist()]


def test_fens_are_python_chesss_with_the_mover_as_white():
    puzzles, expected = [ODD_MOVES, *random_puzzles(30)], []
    for puzzle in puzzles:
        board = puzzle.board()
        for move in [*puzzle.moves, chess.Move.null()]:
            expected.append(f"{(board if board.turn else board.mirror()).epd()} 0 1")
            board.push(move)
    assert fens(Lines(Packed.from_puzzles(puzzles)).boards) == expected


def test_searches_do_not_depend_on_batch_order_colour_or_thread(searcher):
    puzzles = [ODD_MOVES, *random_puzzles(12)]
    together = searcher(puzzles)[0][STOCKFISH]
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda one: searcher([colour_mirror(one)])[0][STOCKFISH], puzzles[::-1]))
    np.testing.assert_array_equal(together, np.concatenate(alone[::-1]))


def test_any_mate_is_found(searcher):
    for mate in "Ra8#", "Rb8#":
        first, second, *_ = searched(searcher, "6k1/5ppp/8/8/8/8/8/RR4K1 w - -", mate)
        assert (first["found_at"], first["kept_from"], first["mate_in"]) == (1, 1, 1)
        assert np.isnan([first["threat"], *second.values()]).all()


def test_a_wrong_move_is_never_found_and_a_mate_threat_is_seen(searcher):
    wrong, *_ = searched(searcher, "6k1/5ppp/8/8/8/8/8/RR4K1 w - -", "Kf1")
    assert (wrong["found_at"], wrong["kept_from"], wrong["mate_threat"]) == (7, 7, 1)
    assert searched(searcher, chess.STARTING_FEN, "e4")[0]["mate_threat"] == 0


def test_positions_without_a_move_are_not_searched(searcher):
    stalemates, *_ = searched(searcher, "7k/8/6K1/8/8/8/8/5Q2 w - -", "Qf7")
    assert np.isnan([stalemates["score_after"], stalemates["threat"]]).all()
    boxed_in, *_ = searched(searcher, "8/8/3b4/8/p7/8/P4k2/7K w - -", "a3")
    assert np.isfinite(boxed_in["score_after"])
    assert np.isnan(boxed_in["threat"])


def test_the_engines_name_keys_the_cache_and_another_one_warns(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CHESSDIFF_STOCKFISH", str(StandIn(tmp_path, name="Stockfish 17").path))
    recipe = make_recipe([STOCKFISH, "layout/1"])
    older = replace(recipe, engine="Stockfish 15")
    assert recipe.engine == "Stockfish 17"
    assert recipe.key(STOCKFISH) != older.key(STOCKFISH)
    assert recipe.key("layout/1") == older.key("layout/1")
    Featurizer(recipe)
    assert not caplog.text
    Featurizer(older)
    assert "learnt from Stockfish 15" in caplog.text


@pytest.mark.parametrize(
    ("fen", "moves", "themes"),
    [
        ("r3k3/8/8/3N4/8/8/8/4K3 w - -", "Nc7+ Kd7 Nxa8", "fork"),
        ("8/8/8/2k3q1/8/8/8/RK6 w - -", "Ra5+ Kd4 Rxg5", "skewer"),
        ("4k3/4q3/8/8/8/8/8/3K1R2 w - -", "Re1 Kd7 Rxe7+", "pin"),
        ("4k3/q7/8/8/4N3/8/8/4RK2 w - -", "Nf6+", "discoveredAttack doubleCheck"),
        ("6k1/5ppp/8/8/8/8/8/R5K1 w - -", "Ra8#", "mate backRankMate rookEndgame"),
        ("4r2k/6pp/7N/3Q4/8/8/8/6K1 w - -", "Qg8+ Rxg8 Nf7#", "sacrifice mate smotheredMate"),
        ("8/1P6/8/8/8/8/k7/4K3 w - -", "b8=Q", "advancedPawn promotion pawnEndgame"),
        ("4k3/8/8/3n4/8/8/8/3RK3 w - -", "Rxd5", "hangingPiece"),
    ],
)
def test_themes_by_rule(fen, moves, themes):
    [inputs] = Featurizer(BY_HAND)([Puzzle.parse(fen, moves)])
    assert set(compress(MOTIFS, inputs["motifs/1"][0])) == set(themes.split())


def test_hand_made_columns_describe_the_solution():
    columns = hand_made_columns(Featurizer(BY_HAND)([LEGAL, ODD_MOVES])[0], View())
    expected = {
        "moves": [2, 3],
        "square_e1": [chess.KING, chess.KING],
        "square_d1": [6 + chess.BISHOP, 0],
        "piece_move1": [chess.BISHOP, chess.PAWN],
        "piece_move3": [np.nan, chess.PAWN],
        "takes_reply2": [np.nan, chess.ROOK],
        "target_row_move1": [6, 5],
        "target_column_move2": [3, 6],
        "check_total": [2, 0],
    }
    np.testing.assert_equal({name: columns[name].tolist() for name in expected}, expected)


def test_a_set_up_move_does_not_shift_the_columns():
    puzzles, view = random_puzzles(10), View(use_setup_move=True, final_position=True)
    plain, shifted = Featurizer(BY_HAND, replace(BY_HAND, view=view))(puzzles)
    columns, others = hand_made_columns(plain, View()), hand_made_columns(shifted, view)
    same = [name for name in columns if not name.startswith(("first_", "takes_last_mover", "same_piece"))]
    np.testing.assert_array_equal(matrix(columns, same), matrix(others, same))


def test_released_inputs_and_columns_never_change(tmp_path, monkeypatch):
    """If this fails, restore the old meaning, and give the new one a new name."""
    infos = [
        f"depth {n} score cp {90 * n} nodes {n} time 0 pv {move}" for n, move in [(1, "c3d5"), (3, "c4f7")]
    ]
    monkeypatch.setenv("CHESSDIFF_STOCKFISH", str(StandIn(tmp_path, infos=infos).path))
    [inputs] = Featurizer(make_recipe([*BY_HAND.inputs, STOCKFISH]))([LEGAL, ODD_MOVES, *random_puzzles(40)])
    rows = np.arange(inputs["boards"].sum() * 12).reshape(-1, 12)
    inputs |= {f"opinion/1:{net}": rows % net / 16 for net in (13, 17)}
    inputs |= {f"success/1:{net}": np.full((42, 1), 1 / net) for net in (13, 17)}
    columns = hand_made_columns(inputs, View()) | engine_columns(inputs, View(), [13, 17])
    arrays = {name: inputs[name] for name in ("layout/1", "motifs/1", STOCKFISH)}
    arrays["columns"] = matrix(columns, sorted(columns))
    hashes = {
        name: zlib.crc32(np.nan_to_num(64.0 * array, nan=-1).astype("<i8").tobytes())
        for name, array in arrays.items()
    }
    assert (len(columns), hashes) == GOLDEN
