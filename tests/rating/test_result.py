"""A result is the same after being written and read again, and older rated files open whole."""

import json
from dataclasses import fields, replace

import pytest

from chessdiff import Rater, Rating, write_as
from chessdiff.attempts.rated import read_rated
from chessdiff.errors import FormatError
from chessdiff.formats.rated import read_column
from chessdiff.rating import Generated, Mined, Updated
from tests.results import BLACK_TO_MOVE, LEGAL, TEMPTATIONS, failed, rated
from tests.support import shared

MINED = Mined(kind="missed", ply=10, found=False, point="mate", title="Ann - Bo, move 6", move_number=6)
UPDATED = Updated(
    attempts=1, predicted_rating=900, predicted_low=700, predicted_high=1100, history="v1 toy A:1"
)
RESULTS = [
    replace(rated("estimated"), chances_estimated=True, temptations=TEMPTATIONS),
    replace(rated("by Maia", puzzle=BLACK_TO_MOVE, warnings=("pv_cut",)), rescaled=True),
    replace(rated("mined"), mined=MINED),
    replace(rated("rated again"), mined=Mined(kind="found", story="Ann found it")),
    replace(rated("generated"), generated=Generated("generator@1", 7, 31, 0)),
    replace(rated("updated"), updated=UPDATED, kept={"week": "007"}),
    failed(),
]


def read_back(path, results):
    with path.open("w", encoding="utf-8", newline="") as file:
        write_as(results, file, path.suffix[1:])
    return read_rated(path)


def test_json_lines_read_back_equal(tmp_path):
    results = [*RESULTS, *Rater.load().rate([LEGAL, BLACK_TO_MOVE])]
    again = read_back(tmp_path / "rated.jsonl", results)
    assert again == results
    for field in fields(Rating):
        if (name := field.name) in ("rating", "low", "high", "chances", "temptations", "record", "kept"):
            continue  # rounded, or compared as rows above
        assert [getattr(one, name) for one in again] == [getattr(one, name) for one in results], name


@pytest.mark.parametrize("result", RESULTS, ids=lambda result: result.id)
def test_csv_gives_back_the_typed_fields(tmp_path, result):
    [again] = read_back(tmp_path / "rated.csv", [result])
    assert again.fields() == result.fields()
    assert (again.mined, again.generated, again.updated) == (result.mined, result.generated, result.updated)


@pytest.mark.parametrize(
    "change", [{"rating": 1202}, {"chances_estimated": True}, {"mined": MINED}, {"kept": {"week": 1}}]
)
def test_results_with_different_rows_differ(change):
    assert rated() != replace(rated(), **change) != rated()


@pytest.mark.parametrize(
    ("model", "estimated"), [("lite@1", True), ("best@2", False), ("lite@1+best@2", False)]
)
def test_a_row_that_does_not_say_whether_maia_was_run_goes_by_its_model(tmp_path, model, estimated):
    row = replace(rated(), model=model).to_dict()
    del row["chances_estimated"]
    (tmp_path / "old.jsonl").write_text(json.dumps(row))
    assert read_rated(tmp_path / "old.jsonl")[0].chances_estimated is estimated


def test_released_rated_files_open_whole():
    path = shared("hard-inputs/0.2.0/rated-by-best.jsonl")
    rows = [json.loads(line) | {"chances_estimated": False} for line in path.read_text().splitlines()]
    assert [result.to_dict() for result in read_rated(path)] == rows
    clean, saved = (shared(f"hard-inputs/0.2.0/{name}.csv") for name in ("rated", "rated-saved-again"))
    assert read_rated(saved) == read_rated(clean)
    assert read_column(saved, "rating")[1] == [1531, 468, 895, 2403, 1661, 2425]


def test_a_table_of_ids_and_ratings_is_read_as_a_spreadsheet_saves_it(tmp_path):
    (path := tmp_path / "theirs.csv").write_text("\ufeffPuzzleId;Rating\n007;1500,5\n'=a;900\nb;\n", "utf-8")
    assert read_column(path, "rating") == (["007", "=a"], [1500.5, 900])
    for cell in "1,500", "inf", "1e9":
        path.write_text(f"id;rating\na;{cell}\n")
        with pytest.raises(FormatError, match=f"line 2: rating is '{cell}', not a number"):
            read_column(path, "rating")
