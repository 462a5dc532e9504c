import json
import os
import subprocess
import sys
from itertools import count as numbers
from types import SimpleNamespace

import chess
import pytest
from typer.testing import CliRunner

from chessdiff import Rater, read_puzzles
from chessdiff.cli.main import app
from chessdiff.compose import generate, solve, solve_fully
from chessdiff.compose.generator import generating
from chessdiff.compose.generator.sampling import Sampler
from chessdiff.compose.generator.yields import Step, Yield, is_possible, puzzle_in
from chessdiff.encoding.position_code import decode_position
from chessdiff.engines.stockfish import Stockfish
from chessdiff.errors import SettingError
from tests.generators import scripted_generator
from tests.stockfishes import StandIn, real_stockfish

NODES = 4_000
FORK = "q3k3/5ppp/8/3N4/8/8/5PPP/2B3K1 w - -"
BACK_RANK = "6k1/r4ppp/8/8/8/8/5PPP/3R2K1 w - -"
SMOTHERED = "r5rk/6pp/8/6N1/8/8/5PPP/6K1 w - -"
PUZZLES = [FORK, BACK_RANK, SMOTHERED]
NO_KING = "8/8/8/8/8/8/8/K7 w - -"
HANGING_QUEEN = "6k1/5pp1/7p/3q4/8/7P/5PP1/3R2K1 w - -"
MATE_BUT_AHEAD = "6k1/5ppp/8/8/8/8/5PPP/3R2K1 w - -"
MATE_OR_A_QUEEN = "6k1/5ppp/8/q7/8/1N6/5PPP/3R2K1 w - -"


@pytest.fixture(scope="module")
def engine():
    with real_stockfish(nodes=NODES) as engine:
        yield engine


@pytest.fixture(scope="module")
def rater():
    return Rater.load()


@pytest.fixture(scope="module")
def generator(tmp_path_factory):
    return scripted_generator(
        tmp_path_factory.mktemp("mixed") / "bundle", [*PUZZLES, NO_KING, chess.STARTING_FEN]
    )


def run(generator, *arguments, code=0):
    words = ["generate", "--generator", generator, "--nodes", NODES, "--workers", 1, "--minutes", 1]
    result = CliRunner().invoke(app, list(map(str, [*words, *arguments])), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def for_white(puzzle):
    board = puzzle.board()
    return (board if board.turn else board.mirror()).board_fen()


@pytest.mark.parametrize(
    ("fen", "possible"),
    [
        ("k7/8/8/8/8/8/PPPPPPP1/1QQ1K3 w - -", True),
        ("k7/8/8/8/8/8/PPPPPPPP/1QQ1K3 w - -", False),
        ("k7/8/8/8/8/8/PPPPPPPP/2B1KB2 w - -", True),
        ("2b1k1b1/pppppppp/8/8/8/8/8/K7 w - -", False),
        ("QQQQQQnk/Q4Qbr/Q5QQ/Q6Q/Q7/8/8/K7 w - -", False),
    ],
)
def test_a_promoted_piece_needs_a_missing_pawn(fen, possible, monkeypatch):
    monkeypatch.setattr(chess.Board, "is_valid", lambda board: True)  # as python-chess 1 says of these
    assert is_possible(chess.Board(fen)) == possible


@pytest.mark.parametrize("fen", [HANGING_QUEEN, MATE_BUT_AHEAD, MATE_OR_A_QUEEN])
def test_dull_puzzles_are_left_out(engine, fen):
    assert len(solve(fen, engine).moves) == 1
    assert puzzle_in(chess.Board(fen), engine) is None


def test_a_level_position_costs_one_short_search(engine, monkeypatch):
    efforts, search = [], engine.search
    monkeypatch.setattr(
        engine, "search", lambda board, **how: efforts.append(how["effort"]) or search(board, **how)
    )
    assert puzzle_in(chess.Board(), engine) is None
    assert efforts == [1 / 4]


def test_distinct_puzzles_are_kept_for_each_colour_in_turn(engine, rater, generator):
    tally = Yield()
    results = list(generate(9, engine, generator=generator, rater=rater, samples=37, on_sample=tally.add))
    puzzles = [result.record.puzzle for result in results]
    assert sorted(map(for_white, puzzles)) == sorted(fen.split()[0] for fen in PUZZLES)
    assert [puzzle.board().turn for puzzle in puzzles] == [chess.WHITE, chess.BLACK, chess.WHITE]
    assert [solve(puzzle.fen, engine).moves[0] for puzzle in puzzles] == [one.moves[0] for one in puzzles]
    assert [result.rating for result in results] == [rater.rate([puzzle])[0].rating for puzzle in puzzles]

    drawn = [decode_position(code).board_fen() for code in Sampler(generator).sample(37)]
    assert [drawn[result.generated.sample] for result in results] == list(map(for_white, puzzles))
    valid = 37 - drawn.count(NO_KING.split()[0])
    found = valid - drawn.count(chess.STARTING_BOARD_FEN)
    assert 3 < found < valid < 37
    assert tally == Yield(sampled=37, valid=valid, puzzles=found, in_range=found, kept=3)


def test_the_range_includes_its_ends(engine, rater, tmp_path):
    settings = {"generator": scripted_generator(tmp_path / "one", [FORK]), "rater": rater, "samples": 1}
    points = round(rater.rate([solve(FORK, engine)])[0].rating)
    for offset, kept in (-151, 0), (-150, 1), (150, 1), (151, 0):
        assert len(list(generate(1, engine, rating=points + offset, **settings))) == kept


def test_a_puzzle_outside_the_range_is_varied_into_it(engine, rater, tmp_path):
    with_a_pawn = FORK.replace("5PPP", "P4PPP")
    points = round(rater.rate([solve(with_a_pawn, engine)])[0].rating)
    generator = scripted_generator(tmp_path / "near", [FORK] * 3 + [with_a_pawn])
    settings = {"generator": generator, "rater": rater, "rating": points, "within": 0, "samples": 6}
    raw, varied = Yield(), Yield()
    list(generate(9, engine, variations=0, on_sample=raw.add, **settings))
    [result] = generate(9, engine, on_sample=varied.add, **settings)
    assert raw.in_range < varied.in_range == raw.in_range + varied.varied
    assert result.record.puzzle.board().epd() == with_a_pawn
    assert list(generate(9, engine, workers=2, **settings | {"samples": 20})) == [result]


def test_the_generator_is_asked_for_the_rating(engine, rater, tmp_path):
    generator = scripted_generator(tmp_path / "two", [FORK], rated=[BACK_RANK])
    for conditioned, fen in (True, BACK_RANK), (False, FORK):
        settings = {"rating": 1600, "within": 3000, "conditioned": conditioned}
        [result] = generate(1, engine, generator=generator, rater=rater, **settings)
        assert result.record.puzzle.board().epd() == fen


def test_a_crash_loses_only_its_sample(rater, tmp_path):
    stand_in = StandIn(tmp_path, faults="crash crash", infos=["score cp 0 pv g1f1"])
    generator, samples = scripted_generator(tmp_path / "one", [BACK_RANK]), []
    with Stockfish(stand_in.path) as engine:
        settings = {"generator": generator, "rater": rater, "on_sample": samples.append}
        results = list(generate(1, engine, samples=2, **settings))
    assert [sample.reached for sample in samples] == [Step.VALID, Step.KEPT]
    assert samples[0].error.startswith("Stockfish crashed")
    assert [result.record.puzzle.uci for result in results] == ["d1d8"]


def test_lost_samples_are_told_and_the_run_succeeds(tmp_path):
    stand_in = StandIn(tmp_path, faults="crash crash", infos=["score cp 0 pv g1f1"])
    result = run(
        scripted_generator(tmp_path / "one", [BACK_RANK]), "--count", 1, "--stockfish", stand_in.path
    )
    assert "1. Rd8#" in result.stdout
    assert BACK_RANK in result.stdout
    assert "warning: 1 sample lost: Stockfish crashed" in result.stderr
    assert "2 sampled, 2 valid, 1 puzzle, 1 in range, 1 kept" in result.stderr
    assert "predictions on positions unlike real games" in result.stderr
    assert not stand_in.running()


def test_a_seed_gives_the_same_rows_for_any_workers(engine, generator):
    settings = generator, "--count", 3, "--format", "jsonl"
    alone = run(*settings, "--seed", 1).stdout
    assert run(*settings, "--seed", 1, "--workers", 2).stdout == alone
    rows, others = (
        list(map(json.loads, text.splitlines())) for text in (alone, run(*settings, "--seed", 2).stdout)
    )
    assert [row["fen"] for row in rows] != [row["fen"] for row in others]
    assert [(row["seed"], row["generator"]) for row in rows] == [(1, Sampler(generator).label)] * 3


def test_a_run_without_a_seed_says_how_to_repeat_it(engine, generator):
    first = run(generator, "--count", 1)
    seed = first.stderr.split()[1].rstrip(":")
    assert run(generator, "--count", 1, "--seed", seed).stdout == first.stdout


def test_when_time_runs_out_what_was_found_is_written(engine, generator, tmp_path, monkeypatch):
    monkeypatch.setattr(generating, "time", SimpleNamespace(monotonic=numbers().__next__))  # a second a look
    result = run(generator, "--count", 4, "--seed", 0, "--minutes", 0.45, "-o", tmp_path / "out.pgn", code=1)
    assert sorted(map(for_white, read_puzzles(tmp_path / "out.pgn"))) == sorted(f.split()[0] for f in PUZZLES)
    assert "Time ran out with 3 of 4 found" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--rating", 0], "between 0 and 4000"),
        (["--within", 50], "needs a --rating"),
        (["--minutes", 0], "minutes must be above 0"),
        (["--minutes", "nan"], "minutes must be above 0"),
        (["--generator", "lite"], "not a generator"),
        (["--stockfish", "absent"], "apt install stockfish"),
    ],
)
def test_bad_settings(generator, tmp_path, arguments, message):
    stockfish = StandIn(tmp_path).path
    assert message in run(generator, "--stockfish", stockfish, *arguments, code=2).stderr


def test_a_model_that_refuses_every_puzzle_stops_the_run(engine, generator):
    fussy = SimpleNamespace(name="fussy", refusal=lambda puzzle: "it needs a set-up move")
    with pytest.raises(SettingError, match="fussy cannot rate a generated puzzle: it needs a set-up move"):
        list(generate(1, engine, generator=generator, rater=fussy))


def test_the_shipped_generator_makes_a_puzzle_without_torch(engine, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")
    words = ["generate", "--count", "1", "--seed", "1", "--nodes", str(NODES), "-o", "out.csv"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "chessdiff", *words], cwd=tmp_path, env=environment, check=True)
    [puzzle] = read_puzzles(tmp_path / "out.csv")
    assert solve(puzzle.fen, engine) == puzzle


def test_only_puzzles_of_a_theme_are_kept(engine, rater, generator):
    results = generate(2, engine, themes="mate in 1", generator=generator, rater=rater, variations=0)
    assert {for_white(result.puzzle) for result in results} == {
        BACK_RANK.split()[0],
        SMOTHERED.split()[0],
    }
    row = json.loads(run(generator, "--count", 1, "--theme", "smotheredMate", "--format", "jsonl").stdout)
    assert row["moves"] == "g5f7"


def test_a_puzzle_with_a_second_answer_is_not_kept(engine):
    board = chess.Board("1r4k1/5ppp/8/2r5/8/8/4RPPP/4R1K1 w - -")
    assert solve(board, engine).ending == "mate"
    assert puzzle_in(board, engine) is not None
    skewer = chess.Board("8/3qkb2/8/8/4K3/5Q2/8/4B3 b - -")
    assert "slower_wins" in solve_fully(skewer, engine).warnings
    assert puzzle_in(skewer, engine) is None
