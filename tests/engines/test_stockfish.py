import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import chess
import pytest
from chess.engine import Cp, Mate

from chessdiff.engines.stockfish import Stockfish, find_stockfish, winning_chance
from chessdiff.engines.stockfish import engine as stockfish
from chessdiff.errors import EngineError, SearchError, SettingError
from tests.stockfishes import StandIn, inflated, real_stockfish
from tests.support import LEGAL_FEN

START = chess.Board()


@pytest.fixture
def nowhere(monkeypatch, tmp_path):
    monkeypatch.delenv("CHESSDIFF_STOCKFISH", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    monkeypatch.setattr(stockfish, "USUAL_FOLDERS", ())


def test_a_missing_engine_says_how_to_install_it(nowhere):
    with pytest.raises(EngineError, match="apt install stockfish"):
        Stockfish()


def test_the_order_of_places(nowhere, monkeypatch, tmp_path):
    paths = {}
    for place in "usual", "path", "variable", "argument":
        (tmp_path / place).mkdir()
        paths[place] = StandIn(tmp_path / place).path
    monkeypatch.setattr(stockfish, "USUAL_FOLDERS", (str(tmp_path / "usual"),))
    assert find_stockfish() == paths["usual"]
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    assert find_stockfish() == paths["path"]
    monkeypatch.setenv("CHESSDIFF_STOCKFISH", str(paths["variable"]))
    assert find_stockfish() == paths["variable"]
    assert find_stockfish(paths["argument"]) == paths["argument"]
    monkeypatch.chdir(tmp_path / "argument")
    assert find_stockfish(paths["argument"].relative_to(tmp_path / "argument")) == paths["argument"]
    with pytest.raises(EngineError, match="misspelt"):
        find_stockfish(tmp_path / "misspelt")


@pytest.mark.parametrize(
    "place",
    [
        "stockfish-ubuntu-x86-64-avx2",
        "stockfish/stockfish-macos-m1-apple-silicon",
        "stockfish-windows-x86-64-universal/stockfish/stockfish-windows-x86-64-universal.exe",
    ],
)
def test_an_official_download_is_found_in_a_usual_or_named_folder(nowhere, monkeypatch, tmp_path, place):
    program = tmp_path / "Downloads" / place
    program.parent.mkdir(parents=True)
    for decoy in "stockfish-linux.tar", "stockfish-tool":
        (tmp_path / "Downloads" / decoy).touch(0o755)
    with pytest.raises(EngineError, match="holds no Stockfish"):
        find_stockfish(tmp_path / "Downloads")
    StandIn(tmp_path).path.rename(program)
    assert find_stockfish(tmp_path / "Downloads") == find_stockfish(program.parent) == program
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(stockfish, "USUAL_FOLDERS", ("~/Downloads",))
    assert find_stockfish() == program


@pytest.mark.parametrize("script", ["#!/bin/sh\nexit 0\n", "#!/bin/sh\nexec sleep 60\n", "not a program"])
def test_a_program_that_is_no_engine(tmp_path, script):
    path = StandIn(tmp_path).path
    path.write_text(script)
    with pytest.raises(EngineError, match="did not start as a chess engine"):
        Stockfish(path, timeout=0.3)


def test_nodes_must_be_positive():
    with pytest.raises(SettingError, match="nodes"):
        Stockfish(nodes=0)


@pytest.mark.parametrize(
    ("version", "centipawns"),
    [
        ("11 64 POPCNT", 100),
        ("14.1", 100),
        ("15", 100),
        ("15.1", 174),
    ],
)
def test_scores_are_classic_centipawns_in_the_old_versions(tmp_path, version, centipawns):
    with Stockfish(StandIn(tmp_path, name=f"Stockfish {version}").path) as engine:
        assert engine.search(START)[0].score == Cp(centipawns)


@pytest.mark.parametrize("version", ["19", "dev-20260101-1a"])
def test_a_later_versions_pawn_is_measured(tmp_path, version):
    board = chess.Board("rnb1kbnr/pppp1ppp/8/4p3/4P2q/5N2/PPPP1PPP/RNBQKB1R w KQkq - 2 3")
    with real_stockfish(nodes=2_000) as real:
        with Stockfish(inflated(tmp_path, real.path, f"Stockfish {version}", 1.4), nodes=2_000) as later:
            [ours], [theirs] = real.search(board), later.search(board)
        assert theirs.score.score() == pytest.approx(ours.score.score(), rel=0.03)
        shown = [float(engine.describe(one.score)) for engine, one in ((real, ours), (later, theirs))]
    assert shown[1] == pytest.approx(1.4 * shown[0], abs=0.15)


def test_winning_chances():
    assert [winning_chance(score) for score in (Mate(-3), Cp(0), Mate(3))] == [-1, 0, 1]
    assert winning_chance(Cp(200)) == pytest.approx(0.3524, abs=1e-4)


def test_an_unfinished_last_iteration_is_passed_over(tmp_path):
    infos = [
        "string NNUE evaluation enabled",
        "multipv 1 score cp 30 pv e2e4",
        "multipv 2 score cp 20 pv d2d4",
        "multipv 1 score cp 900 lowerbound pv a2a3",
        "multipv 2 score cp 30 pv e2e4",
    ]
    with Stockfish(StandIn(tmp_path, infos=infos).path) as engine:
        assert [choice.move.uci() for choice in engine.search(START, count=2)] == ["e2e4", "d2d4"]


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_one_failure_costs_nothing(tmp_path, fault):
    stand_in = StandIn(tmp_path, faults=fault)
    with Stockfish(stand_in.path, nodes=1) as engine:
        engine.timeout = 2
        assert engine.search(START)[0].move.uci() == "e2e4"
        assert stand_in.running() == stand_in.started()[1:] != []
    assert stand_in.running() == []


def test_two_failures_cost_one_search(tmp_path):
    with Stockfish(StandIn(tmp_path, faults="crash crash").path) as engine:
        with pytest.raises(SearchError, match="crashed or hung twice in rnbqkbnr"):
            engine.search(START)
        assert engine.search(START)[0].score == Cp(100)


def test_an_engine_that_cannot_search_at_all_has_stopped_working(tmp_path):
    with Stockfish(StandIn(tmp_path, faults="crash " * 3).path) as engine:
        with pytest.raises(EngineError, match="has stopped working") as raised:
            engine.search(START)
        assert not isinstance(raised.value, SearchError)


@pytest.mark.parametrize("line", ["e2e5", "e2e4 e2e4", "0000", "banana", ""])
def test_an_illegal_line_is_a_clear_error(tmp_path, line):
    path = StandIn(tmp_path, infos=[f"score cp 1 pv {line}"]).path
    with Stockfish(path) as engine, pytest.raises(EngineError, match="is illegal in rnbqkbnr"):
        engine.search(START)


@pytest.mark.parametrize("flood", ["exec cat /dev/zero", "exec yes"])
def test_endless_output_is_a_clear_error(tmp_path, flood):
    path = StandIn(tmp_path).path
    path.write_text(f"#!/bin/sh\n{flood}\n")
    with pytest.raises(EngineError, match="its output has no end"):
        Stockfish(path)


def test_a_review_knows_what_came_of_a_position_and_repeats():
    game = chess.Board("r1b1kb1r/pppp1ppp/5q2/4n3/3KP3/2N3PN/PPP4P/R1BQ1B1R b kq - 0 1")
    boards = []
    for move in "Bc5+", "Kxc5", "Qb6+", "Kd5", "Qd6#":
        boards.append(game.copy(stack=False))
        game.push_san(move)
    with real_stockfish(nodes=100) as engine:
        choices = engine.review(boards, effort=1)
        assert [choice.score for choice in choices[-2:]] == [Mate(-1), Mate(1)]
        engine.search(START)
        assert engine.review(boards, effort=1) == choices
        assert choices[0].score == Mate(3) != engine.search(boards[0])[0].score


def test_a_pickled_copy_has_its_own_process(tmp_path):
    stand_in = StandIn(tmp_path)
    with Stockfish(stand_in.path) as engine, pickle.loads(pickle.dumps(engine)) as copy:
        assert copy.search(START) == engine.search(START)
        assert len(stand_in.running()) == 2
    assert stand_in.running() == []


def test_an_engine_that_nobody_closes_ends_with_python(tmp_path):
    stand_in = StandIn(tmp_path)
    script = "import sys; from chessdiff.engines.stockfish import Stockfish; engine = Stockfish(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, stand_in.path], check=True, timeout=60)
    assert len(stand_in.started()) == 1
    assert stand_in.running() == []


def test_a_search_does_not_depend_on_earlier_ones():
    with real_stockfish(nodes=5_000) as engine:
        first = engine.search(START, count=3)
        assert engine.search(chess.Board(LEGAL_FEN))[0].score == Mate(2)
        assert engine.search(START, count=3) == first
        assert len({choice.move for choice in first}) == 3


def test_threads_that_share_an_engine_get_their_own_answers():
    boards = [START, chess.Board(LEGAL_FEN), chess.Board(LEGAL_FEN).mirror()] * 6
    with real_stockfish(nodes=1_000) as engine, ThreadPoolExecutor(6) as threads:
        assert list(threads.map(engine.search, boards)) == list(map(engine.search, boards))


def test_one_move_is_scored_with_its_line():
    board = chess.Board(LEGAL_FEN)
    with real_stockfish(nodes=5_000) as engine:
        mate, blunder = (engine.score_move(board, board.parse_san(san)) for san in ("Bxf7+", "a3"))
    assert (mate.score, board.variation_san(mate.line)) == (Mate(2), "6. Bxf7+ Ke7 7. Nd5#")
    assert blunder.line[0].uci() == "a2a3"
    assert blunder.score < Cp(0)


def test_scores_are_described_as_the_engine_shows_them(tmp_path):
    with Stockfish(StandIn(tmp_path, name="Stockfish 15.1", infos=["score cp 140 pv e2e4"]).path) as engine:
        scores = engine.search(START)[0].score, Mate(2), Mate(-3)
        assert list(map(engine.describe, scores)) == ["+1.4", "mate in 2", "mated in 3"]


def test_a_search_ends_where_it_has_seen_enough_and_leaves_no_trace():
    seen = []

    def until(choices, effort):
        seen.append((choices, effort))
        return effort >= 2

    with real_stockfish(nodes=2_000) as engine:
        plain = engine.search(START, count=2)
        stopped = engine.search(START, count=2, effort=10_000, until=until)
        assert stopped == seen[-1][0]
        assert seen[-2][1] < 2 <= seen[-1][1] < 10
        assert engine.search(START, count=2, effort=10_000, until=until) == stopped
        assert engine.search(START, count=2) == plain


def test_only_finished_depths_can_end_a_search(tmp_path):
    infos = [
        f"depth {depth} multipv {rank} score cp {score} nodes 50000 pv {move}"
        for depth, rank, score, move in [
            (9, 1, "30", "e2e4"),
            (8, 2, "20", "d2d4"),
            (9, 1, "30", "e2e4"),
            (9, 2, "25 upperbound", "d2d4"),
            (9, 1, "30", "e2e4"),
            (9, 2, "10", "c2c4"),
            (10, 1, "40", "g1f3"),
            (10, 2, "30", "e2e4"),
        ]
    ]
    with Stockfish(StandIn(tmp_path, infos=infos).path) as engine:
        choices = engine.search(START, count=2, until=lambda choices, effort: True)
    assert [choice.move.uci() for choice in choices] == ["e2e4", "c2c4"]
