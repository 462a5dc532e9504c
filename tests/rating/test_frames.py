"""`Rater.rate_table` gives every kind of table back as that kind, with the rows of `chessdiff rate`."""

import csv
import io
import json

import datasets
import numpy as np
import pandas
import polars
import pyarrow
import pytest
from typer.testing import CliRunner

from chessdiff import FormatError, Rater, SettingError, read_puzzles
from chessdiff.cli.main import app
from chessdiff.errors import ColumnError
from chessdiff.evaluation import compare, fit_to_labels, fit_to_target
from chessdiff.formats.frames import rows_of
from chessdiff.formats.writing.tables import COLUMNS
from chessdiff.rating import stream
from tests.results import LEGAL
from tests.support import LEGAL_FEN, random_puzzles

PUZZLES = random_puzzles(24)
ROWS = [
    {"id": f"00{n}", "fen": one.fen, "moves": one.uci, "Rating": 900 + 37 * n}
    for n, one in enumerate(PUZZLES)
]
MIXED = [
    ROWS[0],
    ROWS[1] | {"moves": "a1a1"},
    ROWS[2] | {"fen": None},
    ROWS[3] | {"id": None, "Rating": None},
]
KINDS = {
    "pandas": pandas.DataFrame,
    "pandas with its own empty value": lambda rows: pandas.DataFrame(rows).convert_dtypes(),
    "polars": polars.DataFrame,
    "lazy polars": polars.LazyFrame,
    "Arrow": pyarrow.Table.from_pylist,
    "an Arrow batch": pyarrow.RecordBatch.from_pylist,
    "datasets": datasets.Dataset.from_list,
    "dicts": list,
}
each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


@pytest.fixture(scope="module")
def rater():
    return Rater.load()


@pytest.fixture(scope="module")
def commands_rows():
    writer = csv.DictWriter(text := io.StringIO(), MIXED[0])
    writer.writeheader()
    writer.writerows(MIXED)
    done = CliRunner().invoke(app, ["rate", "-", "--format=jsonl"], input=text.getvalue())
    return list(map(json.loads, done.stdout.splitlines()))


@each_kind
def test_the_same_kind_comes_back_with_the_command_s_rows(rater, commands_rows, kind):
    rated = rater.rate_table(frame := kind(MIXED))
    assert type(rated) is type(frame)
    rows = list(rows_of(rated))
    assert [tuple(row) for row in rows] == [COLUMNS] * 4
    for name in "fen", "moves", "rating", "low", "high", "model", "warnings", "themes", "chances", "rule":
        assert [row[name] for row in rows] == [row[name] for row in commands_rows], name
    assert [row["id"] for row in rows] == ["000", "001", "002", PUZZLES[3].id]
    assert [row["error"] and row["error"][:7] for row in rows] == [None, "line 2:", "line 3:", None]


@each_kind
def test_a_cell_may_be_a_list_of_moves(rater, kind):
    frame = kind([{"fen": LEGAL_FEN, "solution": ["Bxf7+", "Ke7", "Nd5#"]}])
    assert list(read_puzzles(frame)) == [LEGAL]


def test_pandas_keeps_its_index_and_a_named_one_gives_the_ids(rater):
    frame = pandas.DataFrame(ROWS[:3], index=[7, 7, 2])
    assert rater.rate_table(frame).index.equals(frame.index)
    rated = rater.rate_table(frame.set_index("id"))
    assert list(rated.index) == list(rated["id"]) == ["000", "001", "002"]
    assert rated["rating"].dtype == np.int64


def test_pandas_columns_may_have_no_names_or_one_twice_and_hold_arrays(rater):
    cells = [[LEGAL_FEN, np.array(LEGAL.uci.split()), "a", "b"]]
    for names in ["fen", "moves", "note", "note"], None:
        assert list(rater.rate_table(pandas.DataFrame(cells, columns=names))["moves"]) == [LEGAL.uci]


def test_a_dataset_is_rated_in_the_order_that_it_shows(rater):
    chosen = datasets.Dataset.from_list(ROWS).select([5, 2]).with_format("numpy")
    assert list(rater.rate_table(chosen)["id"]) == ["005", "002"]


def test_an_empty_frame_gives_an_empty_one_with_the_columns(rater):
    rated = rater.rate_table(pandas.DataFrame(ROWS).iloc[:0])
    assert (len(rated), tuple(rated.columns), rater.rate_table([])) == (0, COLUMNS, [])


def test_a_doubtful_column_is_named_and_can_be_chosen(rater):
    frame = polars.DataFrame([{"fen": LEGAL_FEN, "solution": LEGAL.uci, "best_move": "e1d1"}])
    with pytest.raises(ColumnError):
        rater.rate_table(frame)
    assert rater.rate_table(frame, columns={"moves": "best_move"})["moves"].to_list() == ["e1d1"]


@pytest.mark.parametrize("given", ["puzzles.csv", {"fen": [LEGAL_FEN]}, [LEGAL_FEN], 3])
def test_what_is_no_table_is_named(rater, given):
    with pytest.raises(FormatError, match=r"is no table|not a dict"):
        rater.rate_table(given)


def test_several_workers_give_the_same_rows(rater, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK", 2)
    assert rater.rate_table(ROWS, workers=2) == rater.rate_table(ROWS)


@pytest.mark.parametrize(
    ("patience", "progress", "shown"), [(0, True, True), (0, False, False), (1e9, True, False)]
)
def test_long_work_shows_its_progress(rater, monkeypatch, capsys, patience, progress, shown):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(stream, "PATIENCE", patience)
    assert len(rater.rate_table(ROWS, progress=progress)) == len(ROWS)
    assert ("Rat" in capsys.readouterr().err) == shown


@each_kind
def test_evaluation_takes_frames_for_their_ratings(rater, kind):
    labels, rated = kind(ROWS), rater.rate_table(kind(ROWS))
    true, ours = (
        np.array([row[name] for row in rows_of(one)]) for one, name in [(labels, "Rating"), (rated, "rating")]
    )
    assert compare(labels, rated, true + 1, resamples=5) == compare(true, ours, true + 1, resamples=5)
    assert fit_to_target(rated, 1500, 300) == fit_to_target(ours, 1500, 300)


def test_a_rescaler_is_fitted_to_columns_by_place_and_refuses_a_gap(rater):
    labels = pandas.DataFrame(ROWS, index=range(len(ROWS), 0, -1))
    rated = rater.rate_table(labels)
    assert fit_to_labels(rated, labels["Rating"]) == fit_to_labels(list(rated["rating"]), labels)
    with pytest.raises(SettingError, match="index 25 lacks"):
        fit_to_target(rater.rate_table(ROWS + MIXED), 1500, 300)
