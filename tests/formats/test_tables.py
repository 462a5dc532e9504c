import csv
import io

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from chessdiff.formats.reading import read_records
from chessdiff.puzzle import SUCCESS_COLUMNS
from tests.formats.samples import BEFORE, FEN, LEGAL, SAN, UCI, WITH_SETUP, game, outcomes, read

LICHESS = f"00001,{BEFORE},{WITH_SETUP},1500,80,95,900,mate short,https://example.org/a"


def table(*rows):
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return file.getvalue()


SPELLINGS = {
    "any order and case": f"MOVES,Id,fEn\n{UCI},a,{FEN}\n",
    "usual names": f"epd;solution\n{FEN};{SAN}\n",
    "tabs, with commas in the moves": f"fen\tmoves\n{FEN}\tc4f7,e8e7,c3d5\n",
    "semicolons in the moves": f"fen,moves\n{FEN},Bxf7+; Ke7; Nd5#\n",
    "markdown": f"```\n| FEN | Moves |\n|:--|---|\n| {FEN} | {SAN} |\n```\n",
    "excel's hint": f"sep=;\nfen;moves\n{FEN};{UCI}\n",
    "titles and gaps": f'"Week 3, pins; forks"\nPosition\n\n,,\nNo,Position,Answer\n,,\n1,{FEN},{SAN}\n,,\n',
    "a title and no header": f"Homework\n\n{FEN},{UCI}\n",
    "comments": f"# made by hand\n#fen,moves\n{FEN},{UCI}\n# the end\n",
    "all quoted": f'"fen", "moves"\n"{FEN}", "{UCI}"',
    "a note of several lines": table(["note", "fen", "moves", "more"], ['a\n"b",\nc', FEN, UCI, "d\ne"]),
    "a quote in a name": f'name,fen,moves\n5" board,{FEN},{UCI}\n',
    "moves first, no header": f"{SAN};{FEN}\n",
    "only spaces": f"{FEN} 6. Bxf7+ Ke7 7. Nd5#\n",
    "a list of moves": table(["fen", "moves"], [FEN, str(UCI.split())]),
    "unquoted commas": f"fen,moves,rating\n{FEN},c4f7,e8e7,c3d5,1500\n",
    "a move a cell": f"{FEN},Bxf7+,Ke7,Nd5#,,\n",
    "numbered move columns": f"fen,move,move 2,move 3\n{FEN},Bxf7+,Ke7,Nd5#\n",
    "the key move and the full solution": f"fen,best_move,full_solution\n{FEN},Bxf7+,{SAN}\n",
    "moves is a count": f"position,fen,moves,solution\n1,{FEN},2,{SAN}\n",
    "moves is the game so far": f"fen,moves,solution\n{FEN},e4 e5 Nf3 d6,{SAN}\n",
    "the key move and the line": f"fen,solution,moves\n{FEN},Bxf7+,{UCI}\n",
    "the move played and the line": f"fen,move,line\n{FEN},Nxd1,{UCI}\n",
    "uci and san, no header": f"{FEN},{UCI},{SAN}\n",
    "a game in a cell": table(["id", "pgn"], ["a", game()]),
    "a variant that is not chess's": f"fen,moves,variant\n{FEN},{UCI},B\n",
    "a row of totals": f"id,fen,moves,plays\nTotal,{FEN},{UCI},7\nTotal,,,7\n",
    "extra cells": f"fen,moves\n{FEN},{UCI},a note,\n",
    "missing cells": f"fen,moves,note\n{FEN},{UCI}",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(tmp_path, spelling):
    records = read(tmp_path, "puzzles.txt", SPELLINGS[spelling])
    assert outcomes(records) == [LEGAL]
    assert records[0].warnings == ()


@pytest.mark.parametrize(
    ("row", "last_name"),
    [
        (f"00001,{BEFORE},{WITH_SETUP}", "Moves"),
        (f"00001,{BEFORE},{WITH_SETUP},1500", "Rating"),
        (f"00001,{BEFORE},{WITH_SETUP},1500,900,mate", "column 6"),
        (LICHESS, "GameUrl"),
        (f"{LICHESS},Philidor_Defense", "OpeningTags"),
        (f"{LICHESS},Philidor_Defense,Philidor_Defense_Other", "OpeningVariation"),
    ],
)
def test_lichess_layouts_without_a_header(tmp_path, row, last_name):
    [record] = read(tmp_path, "puzzles.csv", f"{row}\n")
    assert outcomes([record]) == [LEGAL]
    assert record.id == "00001"
    assert list(record.columns)[-1] == last_name
    assert record.column("NbPlays") == ("900" if row.startswith(LICHESS) else None)


def test_columns_keep_their_names_and_answer_to_lichess_s(tmp_path):
    [record] = read(
        tmp_path, "week.csv", f"Note,fen,,Note,moves,nb_plays,ELO,rd\na,{FEN},b,c,{UCI},7, 900,\n"
    )
    entry = record
    assert list(entry.columns) == ["Note", "fen", "column 3", "Note (2)", "moves", "nb_plays", "ELO", "rd"]
    names = ["NbPlays", "Rating", "RatingDeviation", "Themes"]
    assert [entry.column(name) for name in names] == ["7", "900", None, None]
    assert (entry.id, entry.title) == (entry.puzzle.id, "week-1")


def test_joined_files_repeat_their_header(tmp_path):
    assert outcomes(read(tmp_path, "a.csv", f"\ufefffen,moves\n{FEN},{UCI}\n" * 2)) == [LEGAL, LEGAL]


def test_moves_under_an_unknown_name_are_taken_with_a_warning(tmp_path):
    [record] = read(tmp_path, "a.csv", f"Asema,Ratkaisu\n{FEN},{SAN}\n")
    assert (record.puzzle.uci, record.warnings) == (UCI, ("column_guessed",))


def test_a_flattened_list_of_moves(tmp_path):
    [record] = read(tmp_path, "a.csv", f"fen,solution/0,solution/1,solution/2\n{FEN},c4f7,e8e7,c3d5\n")
    assert outcomes([record]) == [LEGAL]


def test_a_column_may_set_the_task_of_drawing(tmp_path):
    rows = [[FEN, "Bxf7+ Ke7 Bb3", task] for task in ("White to play and draw", "Draw the king out")]
    records = read(tmp_path, "a.csv", table(["fen", "moves", "Task"], *rows))
    assert [record.warnings for record in records] == [("drawing_goal",), ()]


def test_a_stray_tag_does_not_hide_the_rows_above_it(tmp_path):
    good, bad = read(tmp_path, "a.csv", f'fen,moves\n{FEN},{UCI}\n[FEN "{FEN}"],{UCI}\n')
    assert (outcomes([good]), bad.puzzle) == ([LEGAL], None)


@pytest.mark.parametrize("text", [f"fen,played\n{FEN},Nxd1\n", f"{FEN}\n", f"fen,moves\n{FEN},NULL\n"])
def test_a_position_without_moves_is_kept_for_solving(tmp_path, text):
    [record] = read(tmp_path, "a.csv", text)
    assert "no moves" in record.error
    assert record.position == FEN


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f'"b,{FEN},{UCI},', "cut off: a quote is never closed"),
        (f'b,{FEN},"{UCI},', "cut off: a quote is never closed"),
        (f"b,,{UCI},", "no FEN"),
        (f"b,{FEN},{UCI},Atomic", "a variant"),
        (f"b,{FEN.replace('k', 'K', 1)},{UCI},", "impossible position"),
        ("b,1r2k1r1/8/8/8/8/8/8/1R2K1R1 w GBgb - 0 1,e1e2,", "a variant"),
        pytest.param("b" * 1_100_000, "past a limit", id="long"),
        pytest.param("b," * 1001, "past a limit", id="wide"),
    ],
)
def test_a_bad_row_costs_only_itself(tmp_path, row, cause):
    good = f"a,{FEN},{UCI},\n"
    first, bad, last = read(tmp_path, "a.csv", f"id,fen,moves,variant\n{good}{row}\n{good}")
    assert outcomes([first, last]) == [LEGAL, LEGAL]
    assert bad.error.startswith(f"line 3: {cause}")
    assert (bad.position, last.line) == (None, 4)


def test_a_bad_first_row_is_not_taken_for_a_title(tmp_path):
    records = read(tmp_path, "a.csv", f"a,oops,{UCI}\nb,{FEN},{UCI}\n")
    assert [record.error is None for record in records] == [False, True]


def test_a_file_that_stops_in_a_row(tmp_path):
    cut = f"00002,{BEFORE},g4d1 c4f7 e8e7"
    assert "line 2: cut off" in read(tmp_path, "a.csv", f"{LICHESS}\n{cut}")[1].error
    assert read(tmp_path, "a.csv", f"00001,{BEFORE},{WITH_SETUP}\n{cut}")[1].warnings == ("maybe_cut",)


def test_rights_that_the_pieces_rule_out_are_dropped(tmp_path):
    [record] = read(tmp_path, "a.csv", "6k1/5ppp/8/8/8/8/8/R5K1 w KQkq e6 0 1,Ra8#\n")
    assert (record.puzzle.fen, record.warnings) == ("6k1/5ppp/8/8/8/8/8/R5K1 w - - 0 1", ("rights_dropped",))


def test_success_probabilities(tmp_path):
    values = [n / 32 for n in range(22)]
    cells = [values, [str(v).replace(".", ",") for v in values], [""] * 22, ["", *values[1:]], ["x"] * 22]
    rows = [[FEN, UCI, *row[::-1]] for row in cells]
    full, commas, none, some, bad = read(
        tmp_path, "a.csv", table(["FEN", "Moves", *SUCCESS_COLUMNS[::-1]], *rows)
    )
    assert full.puzzle.success_probabilities == commas.puzzle.success_probabilities == tuple(values)
    assert (none.puzzle.success_probabilities, none.warnings) == (None, ())
    assert (some.puzzle.success_probabilities, some.warnings) == (None, ("probabilities_ignored",))
    assert "success_prob_rapid_1050 is 'x'" in bad.error
    assert full.fingerprint != none.fingerprint


def test_parquet_with_lists_numbers_and_gaps(tmp_path):
    columns = {"id": [7, None], "fen": [FEN, FEN], "moves": [UCI.split(), None], "rating": [1500.0, None]}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
    good, bad = read_records(tmp_path / "a.parquet")
    assert (outcomes([good]), good.id, good.column("Rating")) == ([LEGAL], "7", "1500")
    assert bad.error.startswith("line 2: no moves")


def test_every_visible_sheet_with_positions_is_read(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    for title in ("Pins", "Old", "Forks"):
        sheet = workbook.create_sheet(title)
        for row in (["Homework"], [], [None, "No", "FEN", "Solution"], [None, 12, FEN, SAN]):
            sheet.append(row)
    workbook["Old"].sheet_state = "hidden"
    workbook.save(tmp_path / "a.xlsx")
    records = list(read_records(tmp_path / "a.xlsx"))
    assert outcomes(records) == [LEGAL, LEGAL]
    assert [(r.source.split(".")[-1], r.line, r.id) for r in records] == [
        ("xlsx[Pins]", 4, "12"),
        ("xlsx[Forks]", 4, "12"),
    ]
