"""`chessdiff explain` with Stockfish and as JSON. A stand-in model names known tempting moves."""

import json

import pytest

from chessdiff import Rater
from tests.cli.test_rate import LEGAL, run
from tests.results import TEMPTATIONS, rating_of
from tests.stockfishes import real_stockfish
from tests.support import LEGAL_FEN


@pytest.fixture
def tempted(monkeypatch):
    rating = rating_of(temptations=TEMPTATIONS)
    monkeypatch.setattr(Rater, "rate", lambda *_: [rating])
    return rating


def test_json_is_python_s_dict_with_the_record_s_row(tempted):
    with real_stockfish() as engine:
        expected = tempted.explain(1400, engine=engine, tried="Kxd1").to_dict()
    answer = json.loads(
        run("explain", *LEGAL, "--player", 1400, "--tried", "Kxd1", "--format", "json").stdout
    )
    row = json.loads(run("rate", *LEGAL, "--format", "jsonl").stdout)
    assert answer == expected | {"rating": row}
    assert [step["refutation"]["move"] for step in answer["steps"]] == ["6. Nxf7", "7. Kxd1"]
    assert answer["tried"]["move"] == "6. Kxd1"


def test_text_has_the_refutations(tempted):
    real_stockfish().close()
    text = run("explain", *LEGAL, "--tried", "Bxf7+").stdout
    assert "\nBxf7+ takes the pawn on f7 and forces Ke7.\n" in text
    assert "Tempting: 6. Nxf7 " in text
    assert "Tried: 6. Bxf7+ is the solution's move." in text
    assert "illegal move 'Qh5'" in run("explain", *LEGAL, "--tried", "Qh5", code=2).stderr


def test_without_stockfish_the_rest_works(tempted, monkeypatch):
    monkeypatch.setenv("CHESSDIFF_STOCKFISH", "absent")
    result = run("explain", *LEGAL)
    assert "The most tempting wrong move is 6. Nxf7" in result.stdout
    assert "Tempting: " not in result.stdout
    assert "not refuted: this needs Stockfish" in result.stderr
    assert "Install it" in run("explain", *LEGAL, "--tried", "Kxd1", code=2).stderr


def test_the_move_tried_is_in_the_solution_s_language(tempted):
    real_stockfish().close()
    german = ("--fen", LEGAL_FEN, "--moves", "Lxf7+ Ke7 Sd5#")
    assert "Tried: 7. Bxg8 " in run("explain", *german, "--tried", "7. Lxg8").stdout
    assert (
        "Tried: 6. Nxd1 " in run("explain", "--fen", LEGAL_FEN, "--moves", "c4f7", "--tried", "Sxd1").stdout
    )
