"""`chessdiff rate` and `chessdiff explain`, with the shipped model. No test pins a rating."""

import csv
import io
import json
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from chessdiff import Puzzle, Rater, read_puzzles
from chessdiff.cli.main import app
from chessdiff.engines.stockfish import find_stockfish
from chessdiff.errors import EngineError
from chessdiff.rating.rescaler import Rescaler, Side
from tests.support import LEGAL_FEN, LEGAL_MOVES, ROOT, require, shared

EXAMPLES = ROOT / "examples" / "puzzles.pgn"
LEGAL = ("--fen", LEGAL_FEN, "--moves", LEGAL_MOVES)


def run(*arguments, code=0, stdin=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def rows_of(*arguments, **settings):
    return [
        json.loads(row)
        for row in run("rate", *arguments, "--format", "jsonl", **settings).stdout.splitlines()
    ]


def ratings_of(rows):
    return [(row["moves"], row["rating"], row["low"], row["high"]) for row in rows]


@pytest.fixture
def stockfish():
    try:
        find_stockfish()
    except EngineError:
        require(False, "needs Stockfish")


def test_the_examples_make_a_table_with_no_warning():
    result = run("rate", EXAMPLES)
    assert all(puzzle.san in result.stdout for puzzle in read_puzzles(EXAMPLES))
    assert not result.stderr


def test_the_command_agrees_with_python():
    [rating] = Rater.load().rate([Puzzle.parse(LEGAL_FEN, LEGAL_MOVES)])
    [row] = rows_of(*LEGAL)
    assert row["low"] < row["rating"] == round(rating.rating) < row["high"]
    assert (row["model"], row["rule"]) == (rating.model, "mate")
    assert run("rate", *LEGAL, "--format", "ints").stdout == f"{row['rating']}\n"


@pytest.mark.parametrize("extension", ["csv", "jsonl", "pgn"])
def test_every_way_of_saving_gets_the_same_twelve_ratings_and_reads_back(tmp_path, extension):
    expected = ratings_of(rows_of(shared("inputs/expected.csv")))
    files = sorted(shared("inputs").glob("*.*"))
    assert len(expected) == len(files) == 12
    run("rate", *files, "-o", output := tmp_path / f"out.{extension}")
    assert ratings_of(rows_of(output)) == expected * 12


@pytest.mark.parametrize("name", ["lichess.csv", "spreadsheet.csv", "lichess-api.jsonl", "study.pgn"])
def test_kept_columns_read_back_too(tmp_path, name):
    source = shared(f"inputs/{name}")
    run("rate", source, "--keep-columns", "-o", output := tmp_path / "out.csv")
    assert ratings_of(rows_of(output)) == ratings_of(rows_of(source))


@pytest.mark.parametrize(
    ("name", "moves", "rule"),
    [
        ("lichess-api-game-only.json", "c4f7 e8e7 c3d5", "format"),
        ("pgn-inside.json", "c4f7 e8e7 c3d5", "mate"),
        ("ends-on-the-reply.pgn", "c4f7", "result"),
    ],
)
def test_odd_shapes_give_one_puzzle(name, moves, rule):
    [row] = rows_of(shared(f"inputs/other/{name}"))
    assert (row["fen"].split()[:4], row["moves"], row["rule"]) == (LEGAL_FEN.split()[:4], moves, rule)


def test_bad_records_get_rows_among_the_good():
    source = shared("inputs/other/mixed-good-and-bad.csv")
    result = run("rate", source, "--format", "csv", code=1)
    first, *bad, formula, bold = csv.DictReader(io.StringIO(result.stdout))
    assert first["rating"] == formula["rating"] == bold["rating"] != ""
    assert (formula["id"], bold["id"]) == ("'=1+1", "<b>good-3</b>")
    causes = ["illegal move", "null move", "no moves", "bad FEN", "impossible position"]
    for line, (row, cause) in enumerate(zip(bad, causes, strict=True), 3):
        assert (row["rating"], row["error"].startswith(f"line {line}: {cause}")) == ("", True)
    assert result.stderr.endswith("3 rated, 5 failed\n")
    assert "&lt;b&gt;good-3" in run("rate", source, "--format", "html", code=1).stdout


def test_standard_input_with_its_own_columns_sorted():
    text = f"Note,FEN,Moves\nbad,{LEGAL_FEN},Ke8\ngood,{LEGAL_FEN},{LEGAL_MOVES}\n"
    result = run("rate", "-", "--keep-columns", "--sort", stdin=text, code=1)
    assert [row["Note"] for row in csv.DictReader(io.StringIO(result.stdout))] == ["good", "bad"]


def test_an_unreadable_file_among_several_is_one_bad_record(tmp_path):
    (empty := tmp_path / "empty.csv").touch()
    assert run("rate", empty, "--format", "csv", code=2).stdout == ""
    bad, *good = rows_of(empty, EXAMPLES, code=1)
    assert (bad["file"], bad["rating"], good) == (str(empty), None, rows_of(EXAMPLES))


def test_the_flag_settles_an_ambiguous_line():
    puzzle = ("--fen", LEGAL_FEN, "--moves", "Bxf7+ Ke7")
    assert "--first-move" in run("rate", *puzzle, code=2).stderr
    [row] = rows_of(*puzzle, "--first-move", "solver")
    assert (row["moves"], row["rule"], row["warnings"]) == ("c4f7", "flag", ["reply_dropped", "single_move"])


def test_models_are_averaged_then_rescaled(tmp_path):
    rescaler = Rescaler(1500, 100, Side(0.1, 500), Side(0.1, 500))
    rescaler.save(path := tmp_path / "scale.json")
    [plain], [row] = rows_of(*LEGAL), rows_of(*LEGAL, "--model", "lite", "--model", "lite", "--rescale", path)
    assert row["model"] == f"{plain['model']}+{plain['model']}"
    assert row["high"] == pytest.approx(rescaler(plain["high"]), abs=1)
    assert "not on Lichess's puzzle scale" in run("rate", *LEGAL, "--rescale", path).stdout


def test_a_rescaler_of_another_model_is_used_with_a_warning(tmp_path, caplog):
    [plain], path = rows_of(*LEGAL), tmp_path / "scale.json"
    for model, warnings in (plain["model"], 0), ("lite@7196d836", 1):
        Rescaler(1500, 100, Side(0.1, 500), Side(0.1, 500), model).save(path)
        [row] = rows_of(*LEGAL, "--rescale", path)
        assert row["rescaled"]
        assert caplog.text.count(f"was fitted for {model}, not {plain['model']}") == warnings


def test_solve_finishes_or_finds_the_line(stockfish):
    [whole] = ratings_of(rows_of(*LEGAL))
    rows = rows_of("-", "--solve", stdin=f"fen,moves\n{LEGAL_FEN},Bxf7+\n{LEGAL_FEN},\n")
    assert ratings_of(rows) == [whole, whole]
    assert [row["warnings"] for row in rows] == [["line_extended"], ["solved"]]
    assert "7. Nd5#" in run("explain", "--fen", LEGAL_FEN, "--solve").stdout


def test_explain_shows_the_moves_and_a_player_s_chance():
    [rating] = Rater.load().rate([Puzzle.parse(LEGAL_FEN, LEGAL_MOVES)])
    explanation = rating.explain(1400)
    text = run("explain", *LEGAL, "--player", 1400).stdout
    assert all(line in text for line in (explanation.headline, *explanation.findings, *explanation.notes))
    assert f"The hardest move is {explanation.hardest.move}" in text
    assert "--solve" in run("explain", "--fen", LEGAL_FEN, "--moves", "Bxf7+").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rate"], "nothing to rate"),
        (["rate", EXAMPLES, "absent.csv"], "absent.csv: there is no such file"),
        (["rate", ROOT / "examples"], "examples"),
        (["rate", EXAMPLES, *LEGAL], "not both"),
        (["rate", "--fen", LEGAL_FEN], "--moves"),
        (["rate", "--fen", LEGAL_FEN, "--moves", "Ke8"], "illegal move"),
        (["rate", *LEGAL, "--model", "absent", "--format", "csv"], "absent"),
        (["rate", *LEGAL, "--rescale", "absent.json"], "absent.json"),
        (["rate", *LEGAL, "--solve", "--stockfish", "absent"], "Install it"),
        (["rate", *LEGAL, "--format", "csv", "-o", ROOT / "examples"], "directory"),
        (["explain"], "--fen"),
        (["explain", "--fen", LEGAL_FEN, "--moves", "Ke8"], "error: illegal move"),
        (["explain", *LEGAL, "--player", "inf"], "inf"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output(arguments, cause):
    result = run(*arguments, code=2)
    [line] = result.stderr.splitlines()
    assert (result.stdout, line.startswith("error: "), cause in line) == ("", True, True)


def test_the_version():
    assert run("--version").stdout == f"chessdiff {version('chessdiff')}\n"


def test_a_dash_is_standard_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("rate", *LEGAL, "-o", "-").stdout == run("rate", *LEGAL).stdout != ""
    assert "--resume needs" in run("rate", *LEGAL, "-o", "-", "--resume", code=2).stderr
    assert not list(tmp_path.iterdir())
