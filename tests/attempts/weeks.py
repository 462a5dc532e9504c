"""Made-up rated rows, two weeks' logs, and `chessdiff update` run on them. No model runs."""

import csv
import io
from dataclasses import replace

from typer.testing import CliRunner

from chessdiff.attempts.rated import with_columns
from chessdiff.cli.main import app
from chessdiff.formats.records import Record
from chessdiff.rating.result import Rating
from tests.support import random_puzzles

PUZZLES = random_puzzles(20)
HEADER = "player,puzzle,solved\n"
WEEK_1 = "Ann,p0,1\nAnn,p1,1\nAnn,p2,0\nBo Li,p0,1\nBo Li,p1,0\n"
WEEK_2 = "Ann,p3,1\nBo Li,p1,1\nBo Li,p2,0\nZoë:2%,p0,0\n"


def result(index, name=None, extra=None, **changes):
    puzzle, rating = PUZZLES[index], 800 + 50 * index
    themes = ("fork", "pin") if index % 2 else ("skewer",)
    predicted = Rating(rating, rating - 240, rating + 290, puzzle, "lite@1234", themes=themes)
    record = Record("book.pgn", index + 1, name or f"p{index}", puzzle=puzzle, rule="format")
    return with_columns(replace(predicted, **changes).of_record(record), extra or {})


def run(line, *more, code=0, stdin=None):
    done = CliRunner().invoke(app, ["update", *line.split(), *more], input=stdin, catch_exceptions=False)
    assert done.exit_code == code, done.stderr
    return done


def text(line, **settings):
    return run(f"{line} --format csv", **settings).stdout


def rows(csv_text, key="id"):
    return {row[key]: row for row in csv.DictReader(io.StringIO(csv_text))}
