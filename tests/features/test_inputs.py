import json
import zlib
from dataclasses import asdict
from itertools import islice

import chess
import numpy as np
import pytest

from chessdiff import read_puzzles
from chessdiff._runtime.settings import checked
from chessdiff.encoding.facts import FACT_NAMES
from chessdiff.encoding.pieces import QUEENSIDE
from chessdiff.engines.lc0.runtime import EngineNet
from chessdiff.errors import PuzzleError, SettingError
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import BOARDS, PLIES, Featurizer, Recipe, View, is_per_board
from chessdiff.features.readout import OPINION, SQUARES
from chessdiff.puzzle import Puzzle
from tests.fake_nets import write_random_net
from tests.support import LEGAL_FEN, LEGAL_MOVES, colour_mirror, random_puzzles, shared

PLAIN = ["planes/1", "move_facts/1", "pieces/1", "relations/1"]
KINDS = ["trunk_flat/1", "trunk_squares/1", "opinion/1", "top_moves/1", "success/1"]
GOLDEN_EXACT = {
    "planes/1": 2444811879,
    "move_facts/1": 2601212429,
    "pieces/1": 296532067,
    "relations/1": 2796508697,
}
GOLDEN_ROUNDED = {
    "trunk_flat/1": 174.54,
    "trunk_squares/1": 205.11,
    "opinion/1": 3.503,
    "top_moves/1": 23.335,
    "success/1": 0.065298,
}
TWO_MATES = Puzzle.parse("6k1/5ppp/8/8/8/8/8/RR4K1 w - -", "Ra8#")
PINNED = [
    Puzzle.parse(LEGAL_FEN, LEGAL_MOVES),
    Puzzle.parse("r3k2r/1P4p1/8/8/3pP3/8/5PPP/R3K2R b KQkq e3 0 30", "dxe3 O-O-O O-O bxa8=N exf2"),
    TWO_MATES,
]


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return str(write_random_net(tmp_path_factory.mktemp("nets") / "random.pb.gz"))


@pytest.fixture(scope="module")
def recipe(net):
    return make_recipe([*PLAIN, *(f"{kind}:{net}" for kind in KINDS)], int8=False)


def viewed(recipe, **view):
    return Recipe(inputs=recipe.inputs, nets=recipe.nets, view=View(**view))


def test_released_inputs_never_change(recipe, net):
    """If this fails, restore the old meaning, and give the new one the next version's name."""
    [inputs] = Featurizer(viewed(recipe, final_position=True))(PINNED)
    assert {name: zlib.crc32(inputs[name].tobytes()) for name in PLAIN} == GOLDEN_EXACT
    weighted = {}
    for kind in KINDS:
        values = inputs[f"{kind}:{net}"].astype(float).ravel()
        weighted[kind] = float(np.mean(np.abs(values) * (np.arange(values.size) % 7 + 1)))
    assert weighted == pytest.approx(GOLDEN_ROUNDED, rel=2e-3)


def test_routes_and_position_codes_never_change():
    [inputs] = Featurizer(make_recipe(["routes/1", "position_code/1"], view=View(final_position=True)))(
        PINNED
    )
    assert zlib.crc32(inputs["position_code/1"].tobytes()) == 3293620824
    shares = inputs["routes/1"].astype(float).ravel()
    assert np.mean(shares * (np.arange(shares.size) % 7 + 1)) == pytest.approx(0.99161, rel=1e-4)


def test_every_expert_gets_a_tenth_of_real_boards():
    puzzles = list(islice(read_puzzles(shared("data/validation.parquet")), 1500))
    shares = Featurizer(make_recipe(["routes/1"]))(puzzles)[0]["routes/1"]
    assert np.bincount(shares.argmax(1), minlength=4).min() > len(shares) / 10


@pytest.mark.parametrize("name", ["pieces/1", "relations/1"])
@pytest.mark.parametrize("view", [View(), View(use_setup_move=True, final_position=True)])
def test_the_solvers_tokens_are_every_boards_without_the_defenders(name, view):
    after_setup = Puzzle.parse("r5k1/5ppp/8/8/8/8/4R3/4R1K1 b - -", "Rb8 Re8+ Rxe8 Rxe8#")
    puzzles = [*PINNED, after_setup] if not view.use_setup_move else [after_setup]
    [inputs] = Featurizer(make_recipe([name, f"solver_{name}", "move_facts/1"], view=view))(puzzles)
    solver = inputs["move_facts/1"][:, FACT_NAMES.index("solver")] > 0
    assert inputs[name][~solver].any()
    np.testing.assert_array_equal(inputs[f"solver_{name}"], inputs[name] * solver[:, None, None])


def test_a_left_right_mirror_has_the_same_tokens_but_for_one_flag():
    """So the project's own trunk learns from a puzzle all that its mirror would teach."""
    featurizer = Featurizer(make_recipe(["pieces/1"]))
    puzzle = Puzzle.parse("4r2k/1p4pp/7N/3Q4/8/8/P4PPP/6K1 w - -", "Qg8+ Rxg8 Nf7#")
    moves = [chess.Move(move.from_square ^ 7, move.to_square ^ 7) for move in puzzle.moves]
    mirror = Puzzle(puzzle.board().transform(chess.flip_horizontal), moves)
    ours, theirs = (featurizer([one])[0]["pieces/1"] for one in (puzzle, mirror))
    assert (ours[:, 0, QUEENSIDE] != theirs[:, 0, QUEENSIDE]).all()
    for board, mirrored in zip(
        *(np.delete(one, QUEENSIDE, 2).tolist() for one in (ours, theirs)), strict=True
    ):
        assert sorted(board) == sorted(mirrored)


def test_a_puzzles_inputs_do_not_depend_on_its_batch_colour_or_clocks(recipe):
    featurizer, puzzles = Featurizer(recipe), random_puzzles(12)
    [together] = featurizer(puzzles)
    alone = [featurizer([colour_mirror(puzzle)])[0] for puzzle in puzzles]
    for name, array in together.items():
        np.testing.assert_array_equal(array, np.concatenate([one[name] for one in alone]), err_msg=name)
    assert together["planes/1"][0, 108:110].sum() == 0


def test_views(recipe):
    puzzle = Puzzle.parse(
        "rn1qkbnr/ppp2p1p/3p2p1/4N3/2B1P1b1/2N5/PPPP1PPP/R1BQK2R b KQkq -", f"Bxd1 {LEGAL_MOVES}"
    )
    views = [
        {},
        {"final_position": True},
        {"use_setup_move": True, "final_position": True},
        {"max_boards": 2},
    ]
    results = Featurizer(*(viewed(recipe, **view) for view in views))([puzzle])
    assert [(inputs[BOARDS].item(), inputs[PLIES].item()) for inputs in results] == [
        (3, 3),
        (4, 3),
        (5, 3),
        (2, 3),
    ]
    for inputs in results:
        assert {len(array) for name, array in inputs.items() if is_per_board(name)} == {inputs[BOARDS].item()}
    np.testing.assert_equal(results[0], Featurizer(recipe)([puzzle])[0])
    with pytest.raises(PuzzleError, match="set-up move"):
        Featurizer(viewed(recipe, use_setup_move=True))([TWO_MATES])


def test_a_shared_net_sees_each_real_board_once(recipe, net, monkeypatch):
    seen, run = [], EngineNet.run
    monkeypatch.setattr(EngineNet, "run", lambda self, planes: seen.append(len(planes)) or run(self, planes))
    Featurizer(recipe, recipe.with_inputs([f"success/1:{net}"]))(PINNED)
    assert seen == [3 + 5 + 1]


def test_readouts_agree_with_each_other(recipe, net):
    [inputs] = Featurizer(recipe)(PINNED)
    flat, squares, opinion, top, success = (inputs[f"{kind}:{net}"] for kind in KINDS)
    for name, square in {"origin": chess.C4, "target": chess.F7, "king": chess.E8}.items():
        np.testing.assert_array_equal(squares[0, SQUARES.index(name)], flat[0, square])
    rival = top[0][top[0, :, 4] == 0][0]
    np.testing.assert_array_equal(squares[0, SQUARES.index("rival_target")], flat[0, int(rival[1])])
    assert opinion[0, OPINION.index("rival_chance")] == rival[3]
    assert opinion[1, OPINION.index("chance")] == 1  # the king's only move
    assert success[0, 0] == pytest.approx(float(opinion[0, 0]) * float(opinion[2, 0]), rel=5e-3)


def test_chances_equal_lc0s_and_are_summed_over_mates():
    reference = json.loads(shared("nets/lc0-reference.json").read_text())
    names = ["opinion/1:maia-1500", "top_moves/1:maia-1500"]
    featurizer = Featurizer(make_recipe(names, int8=False, nets=shared("nets")), nets=shared("nets"))
    cases = [case for case in reference["cases"] if not case["moves"] and " w " in case["fen"]]
    cases = [case for case in cases if case["fen"].split()[4] == "0" and "no_capturer" not in case["name"]]
    assert len(cases) >= 4
    for case in cases:
        policy = case["results"]["maia-1500"]["policy"]
        puzzles = [Puzzle.parse(case["fen"], move) for move in policy]
        quiet = [not puzzle.san.endswith("#") for puzzle in puzzles]
        chances = featurizer(puzzles)[0][names[0]][quiet, 0]
        np.testing.assert_allclose(
            chances, np.array([*policy.values()])[quiet], atol=1e-3, err_msg=case["name"]
        )
    opinion, top = (featurizer([TWO_MATES])[0][name][0] for name in names)
    assert top[:, 4].sum() == 2
    assert opinion[0] == pytest.approx(top[top[:, 4] == 1, 3].sum(), abs=2e-3)


def test_a_recipe_survives_json_and_its_keys_follow_nets_and_settings(recipe, net, tmp_path):
    name = f"opinion/1:{net}"
    assert checked(Recipe, json.loads(json.dumps(asdict(recipe)))).key(name) == recipe.key(name)
    moved, other = (f"opinion/1:{write_random_net(tmp_path / f'{seed}.pb.gz', seed=seed)}" for seed in (0, 1))
    assert make_recipe([moved], int8=False).key(moved) == recipe.key(name)
    keys = [
        recipe.key(name),
        make_recipe([other], int8=False).key(other),
        make_recipe([name]).key(name),
        viewed(recipe, final_position=True).key(name),
    ]
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize("name", ["move_facts/2", "opinion/1", "planes/1:maia-1500"])
def test_an_unknown_input_is_named(name):
    with pytest.raises(SettingError, match=name):
        make_recipe([name])


def test_the_inputs_of_a_key_move_that_is_played_on_never_change():
    key_moves = [
        ("rn1qkbnr/ppp2p1p/3p2p1/4N3/2B1P3/2N5/PPPP1PPP/R1BbK2R w KQkq - 0 6", "Bxf7+"),
        ("kbK5/pp6/1P6/8/8/8/8/R7 w - -", "Ra6"),
        ("r4r1k/6pp/8/6N1/8/1Q6/8/6K1 w - -", "Nf7+"),
        ("r1bqk2r/pppp1ppp/2n2n2/2b1p3/2B1P3/2N2N2/PPPP1PPP/R1BQK2R b KQkq -", "Nxe4"),
    ]
    golden = {
        "key_move/1": 3040137268,
        "move_facts/1": 2183880638,
        "solver_pieces/1": 326929799,
        "solver_relations/1": 2103644241,
        "choices/1": 2553961846,
    }
    featurizer = Featurizer(make_recipe(golden, view=View(play_on=True)))
    [inputs] = featurizer([Puzzle.parse(*one) for one in key_moves])
    assert inputs[PLIES].tolist() == [3, 3, 3, 3]
    assert {name: zlib.crc32(inputs[name].tobytes()) for name in golden} == golden


def test_the_inputs_of_many_odd_lines_never_change():
    """Quiet key moves, two whose guessed line needs the whole search, a very long line, and random ones."""
    first_moves = [Puzzle(one.board(), one.moves[:1]) for one in random_puzzles(80, seed=5)]
    puzzles = [
        *(one for one in first_moves if not one.board().is_capture(one.moves[0])),
        Puzzle.parse("r2qkb1r/ppp1nppp/2n5/1N1p4/3pbB2/1P3N2/P1P1PPPP/1R1QKBR1 w kq -", "Bxc7"),
        Puzzle.parse("4kb1r/3np1p1/3pq3/rN1p1b2/6n1/1P2BN2/2P1BP2/1R1Q1RK1 w k -", "Nc7+"),
        Puzzle.parse("k7/8/8/8/8/8/8/KR6 w - -", ("b1b2 a8a7 b2b1 a7a8 " * 4).split()[:15]),
        *(one for one in random_puzzles(60) if len(one.moves) > 1),
    ]
    golden = {
        "move_facts/1": 119457615,
        "pieces/1": 445320406,
        "relations/1": 355997190,
        "choices/1": 3550064129,
    }
    [inputs] = Featurizer(make_recipe(golden, view=View(play_on=True)))(puzzles)
    assert {name: zlib.crc32(inputs[name].tobytes()) for name in golden} == golden


def test_the_branches_never_change(net):
    names = [f"branch_facts/1:{net}", f"branch_squares/1:{net}"]
    [inputs] = Featurizer(make_recipe(names, int8=False))(random_puzzles(20))
    facts, squares = (inputs[name].astype(float) for name in names)
    assert (facts[:, :, 0] > 0).sum(axis=0).tolist() == [45, 45, 38]
    totals = [
        13.58,
        -301.8,
        22,
        -135,
        22,
        18,
        0,
        1802,
        9.703,
        1608,
        50.29,
        230.5,
        3.06,
        20.5,
        5.754,
        0,
        -27.37,
        354,
    ]
    assert facts.sum(axis=(0, 1)) == pytest.approx(totals, rel=5e-3)
    assert squares.mean(axis=(0, 1, 3)) == pytest.approx([25.32, 24.77, 39.76], rel=5e-3)


@pytest.mark.parametrize("whole_first", [False, True])
def test_a_net_can_skip_the_defenders_boards(net, monkeypatch, whole_first):
    whole = [f"{kind}:{net}" for kind in ("trunk_squares/1", "opinion/1", "success/1")]
    own = [f"solver_{whole[0]}", f"solver_{whole[1]}", whole[2]]
    puzzles, boards, run = random_puzzles(20), [], EngineNet.run
    [expected] = Featurizer(make_recipe([*whole, "move_facts/1"], int8=False))(puzzles)
    featurizer = Featurizer(make_recipe(whole * whole_first + own, int8=False))
    monkeypatch.setattr(
        EngineNet, "run", lambda self, planes: boards.append(len(planes)) or run(self, planes)
    )
    [found] = featurizer(puzzles)

    solver = expected["move_facts/1"][:, FACT_NAMES.index("solver")] > 0
    assert boards == [len(solver) if whole_first else solver.sum()]
    assert np.array_equal(found[whole[2]], expected[whole[2]])
    for name in whole[:2]:
        assert np.array_equal(found[f"solver_{name}"][solver], expected[name][solver])
        assert not found[f"solver_{name}"][~solver].any()


def test_the_main_branches_are_the_likely_ones_among_all(net):
    names = [f"{prefix}branch_{kind}/1:{net}" for kind in ("facts", "squares") for prefix in ("", "main_")]
    [inputs] = Featurizer(make_recipe(names, int8=False))(random_puzzles(20))
    kept = inputs[names[0]][:, :, 0] >= [0.04, 0.08, 0.08]
    assert 0 < kept.sum() < (inputs[names[0]][:, :, 0] > 0).sum()
    for every, main in names[:2], names[2:]:
        assert np.array_equal(inputs[main][kept], inputs[every][kept])
        assert not inputs[main][~kept].any()
