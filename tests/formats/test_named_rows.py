import gzip
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from chessdiff.errors import FormatError
from chessdiff.formats.tables import read_rows

WANTED = ("player", "puzzle", "solved")
ROWS = [{"Player": "Zoë, 3b", "puzzle": "007", "solved": 1}, {"Player": "#2", "puzzle": "a", "solved": None}]
CELLS = [{"Player": "Zoë, 3b", "puzzle": "007", "solved": "1"}, {"Player": "#2", "puzzle": "a", "solved": ""}]
CSV = 'Player,puzzle,solved\n"Zoë, 3b",007,1\n#2,a\n'


def parquet():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), file := io.BytesIO())
    return file.getvalue()


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Read me", "first"])
    sheet = book.create_sheet("Log")
    for row in (["Week 3"], list(ROWS[0]), *(list(row.values()) for row in ROWS)):
        sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


FILES = {
    "csv": (CSV.encode(), [2, 3]),
    "gzip": (gzip.compress(CSV.encode()), [2, 3]),
    "joined": (CSV.replace("#2", "Player,puzzle,solved\n#2").encode(), [2, 4]),
    "excel": ("a, b, c, d\r\n;;\r\nPlayer;puzzle;solved\r\nZoë, 3b;007;1\r\n#2;a;".encode("cp1252"), [4, 5]),
    "tabs": ("Player\tpuzzle\tsolved\nZoë, 3b\t007\t1\n\n#2\ta\t\n".encode("utf-16"), [2, 4]),
    "parquet": (parquet(), [1, 2]),
    "xlsx": (workbook(), [3, 4]),
    "jsonl": ("\n".join(map(json.dumps, ROWS)).encode(), [1, 2]),
    "json": (json.dumps(ROWS, indent=1).encode(), [2, 7]),
    "commented": ("\n".join(["// exported today", *map(json.dumps, ROWS)]).encode(), [2, 3]),
    "wrapped": (json.dumps({"class": "3b", "log": ROWS}).encode(), [1, 1]),
    "a data frame": (json.dumps({n: {"0": ROWS[0][n], "1": ROWS[1][n]} for n in ROWS[0]}).encode(), [1, 1]),
    "columns": (json.dumps({name: [row[name] for row in ROWS] for name in ROWS[0]}).encode(), [1, 1]),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_table_gives_the_same_rows(kind):
    content, lines = FILES[kind]
    rows = list(read_rows(io.BytesIO(content), WANTED))
    assert [(row.line, row.cells, row.error) for row in rows] == list(
        zip(lines, CELLS, [None] * 2, strict=True)
    )


def test_a_json_row_keeps_its_object():
    value = {"id": "23", "rating": 23, "solved": True, "themes": ["a", "b"], "tried": [{"move": None}]}
    [row] = read_rows(io.BytesIO(json.dumps(value).encode()), ["id"])
    assert (row.value, row.cells["solved"], row.cells["themes"]) == (value, "true", "a b")


def test_a_stray_quote_or_a_cut_costs_only_its_row():
    data = gzip.compress(b'player,puzzle\n"Ann,1\nBo,2\n"Cy",3\nDi,4') + b"\x1f\x8b"
    rows = [(row.line, row.error or row.cells["player"]) for row in read_rows(io.BytesIO(data), WANTED)]
    assert rows == [
        (2, "cut off: a quote is never closed"),
        (3, "Bo"),
        (4, "Cy"),
        (5, "cut off: the compressed file ends early"),
    ]


def test_a_file_that_cannot_be_read(tmp_path):
    with pytest.raises(FormatError, match=r"log\.csv: No such file"):
        list(read_rows(tmp_path / "log.csv"))
    with pytest.raises(FormatError, match="SQLite"):
        list(read_rows(io.BytesIO(b"SQLite format 3\0")))
