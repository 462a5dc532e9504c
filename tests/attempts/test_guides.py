"""The coaching guide's own commands, the Python in the page on attempts, and the benchmarks, all run."""

import csv
import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from chessdiff.cli.main import app
from chessdiff.engines.stockfish import find_stockfish
from chessdiff.errors import EngineError
from tests.support import ROOT, require


def blocks(page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL
    )


def run(block):
    for line in block.splitlines():
        program, *arguments = shlex.split(line)
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert (program, done.exit_code) == ("chessdiff", 0), done.stderr
    return done


def ids_on(page):
    data = re.search(r'<script id="homework".*?>(.*?)</script>', Path(page).read_text(encoding="utf-8"))
    return [puzzle["id"] for puzzle in json.loads(data[1])["puzzles"]]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_guide_finds_anns_weak_theme(clone):
    try:
        find_stockfish()
    except EngineError:
        require(False, "needs Stockfish")
    done = run(blocks("coaching.md", "sh")[0])
    assert "missed" in done.stdout and "allowed" in done.stdout
    assert re.search(r"Weakest themes:\s+fork", done.stderr)


def test_the_guide_leads_from_one_homework_to_the_next(clone):
    _, first_homework, results, next_homework = blocks("coaching.md", "sh")
    run(first_homework)
    first, levels = ids_on("week1.html"), []
    for solved in (4, 11):
        rows = "".join(f"Ann,{puzzle},{place < solved:d}\n" for place, puzzle in enumerate(first))
        (clone / "ann.csv").write_text(f"player,puzzle,solved\n{rows}")
        run(results)
        run(next_homework)
        [ann] = csv.DictReader((clone / "players.csv").read_text().splitlines())
        assert (ann["player"], ann["attempts"], ann["solved"]) == ("Ann", "12", str(solved))
        pool = {row["id"]: row for row in map(json.loads, (clone / "after1.jsonl").read_text().splitlines())}
        second = ids_on("week2.html")
        assert len(first) == len(second) == 12
        assert set(first) & set(second) <= set(first[solved:]) and len({*first, *second}) == 24 - min(
            4, 12 - solved
        )
        assert all("fork" in pool[puzzle]["themes"] for puzzle in first + second)
        levels.append(sum(pool[puzzle]["rating"] for puzzle in second))
    assert levels[0] < levels[1]


def test_the_python_on_the_page_runs():
    tracking, simulating = ({}, {})
    for code, names in zip(blocks("attempts.md", "python"), (tracking, simulating), strict=True):
        exec(code, names)
    assert tracking["tracker"].puzzle("morphy").rating > tracking["predictions"]["morphy"].rating
    assert list(simulating["thin"].rating) == sorted(simulating["thin"].rating)


def test_the_guide_rates_a_random_player_below_one_that_knows_the_solutions(clone):
    (choose, update), [ask] = blocks("rating-a-model.md", "sh"), blocks("rating-a-model.md", "python")
    run(choose.replace("100", "30"))
    ratings = []
    for code in (
        ask.replace("random.choice", "random.Random(0).choice"),
        ask.replace("else ask(board)", "else move.uci()"),
    ):
        exec(code, {})
        run(update)
        [player] = csv.DictReader((clone / "players.csv").read_text().splitlines())
        ratings.append((int(player["solved"]), int(player["rating"])))
    assert ratings[0][0] < 5 and ratings[1][0] == 30 and ratings[0][1] < 900 < 2000 < ratings[1][1]


def benchmark(script, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
    runpy.run_path(str(ROOT / "benchmarks" / script), run_name="__main__")


def test_ten_simulated_attempts_halve_the_error_and_the_range_holds(tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(0)
    ratings = rng.normal(1550, 430, 3000)
    rows = (f"{one},{one - 270},{one + 270},{rng.normal(one, 210)},500\n" for one in ratings)
    (tmp_path / "rated.csv").write_text("rating,low,high,input_Rating,NbPlays\n" + "".join(rows))
    benchmark(
        "attempts.py",
        monkeypatch,
        tmp_path / "rated.csv",
        "--most",
        10,
        "--seasons",
        1,
        "--plot",
        tmp_path / "plot.png",
    )
    scores = re.findall(r"^\| \d.* ([\d,]+) \(([\d.]+)%\) \|$", capsys.readouterr().out, re.MULTILINE)
    errors = [int(error.replace(",", "")) for error, _ in scores]
    assert len(errors) == 7 and errors[-1] < errors[0] / 2
    assert all(76 < float(covered) < 84 for _, covered in scores)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_speed_benchmark_counts_every_attempt_once(monkeypatch, capfd):
    benchmark("attempts_speed.py", monkeypatch, "--attempts", 300, "--puzzles", 20, "--players", 30)
    assert re.findall(r"First attempts: 300 \((\d+) new\)", capfd.readouterr().err) == ["300", "0"]
