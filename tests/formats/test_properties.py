"""Any puzzle survives any format, and no damage to a file does worse than an error."""

import csv
import gzip
import io
import json
import random
import re

import chess
import chess.pgn
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from chessdiff.cautions import MESSAGES
from chessdiff.errors import FormatError
from chessdiff.formats.reading import check_entry, entries_of_rows, entry_of, read_records
from chessdiff.formats.tables import read_rows
from chessdiff.puzzle import Puzzle
from tests.formats.samples import FEN, game, outcomes, read
from tests.support import random_puzzles

SPECIAL = [
    Puzzle.parse("r3k2r/8/8/8/8/8/8/R3K2R b KQkq - 3 9", "O-O-O O-O Rd2 Rf7", first_move="opponent"),
    Puzzle.parse("4k3/1P1p4/8/4P3/8/8/6p1/4K3 b - - 0 1", "d5 exd6 g1=N b8=R+", first_move="opponent"),
]
PUZZLES = SPECIAL + random_puzzles(200, seed=5)
FIGURINES = str.maketrans("KQRBNO", "♔♕♖♗♘0")


def rows(puzzles):
    return [["FEN", "Moves", "NbPlays"], *([p.setup.fen, f"{p.setup.move} {p.uci}", 1500] for p in puzzles)]


def as_csv(puzzles):
    file = io.StringIO()
    csv.writer(file).writerows(rows(puzzles))
    return file.getvalue().encode()


def as_spreadsheet(puzzles):
    return "".join(f'"{p.san.translate(FIGURINES)}";{p.fen}\r\n' for p in puzzles).encode("utf-16")


def as_parquet(puzzles):
    names, *body = rows(puzzles)
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(list(map(list, zip(*body, strict=True))), names), file)
    return file.getvalue()


def as_xlsx(puzzles):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows(puzzles):
        workbook.active.append(row)
    workbook.save(file)
    return file.getvalue()


def as_pgn(puzzles):
    games = []
    for puzzle in puzzles:
        tree = chess.pgn.Game.from_board(chess.Board(puzzle.setup.fen))
        tree.headers["Result"] = "1-0" if puzzle.board().turn else "0-1"
        tree.add_line([puzzle.setup.move, *puzzle.moves], comment="a (long) comment; 1. e4", nags=[1])
        tree.add_variation(next(iter(tree.board().legal_moves)))
        games.append(tree.accept(chess.pgn.StringExporter(columns=30)))
    return "\n\n".join(games).encode()


def as_epd(puzzles):
    lines = []
    for puzzle in puzzles:
        *position, halfmoves, number = puzzle.fen.split()
        pv = re.sub(r"\d+\.+ ?", "", puzzle.san)
        lines.append(f"{' '.join(position)} hmvc {halfmoves}; fmvn {number}; pv {pv};")
    return "\n".join(lines).encode()


def api(puzzles):
    return [{"puzzle": {"fen": puzzle.fen, "solution": puzzle.uci.split()}} for puzzle in puzzles]


WRITERS = {
    "csv": as_csv,
    "csv.gz": lambda puzzles: gzip.compress(as_csv(puzzles), mtime=0),
    "txt": as_spreadsheet,
    "parquet": as_parquet,
    "parquet.gz": lambda puzzles: gzip.compress(as_parquet(puzzles), mtime=0),
    "xlsx": as_xlsx,
    "pgn": as_pgn,
    "pgn.zst": lambda puzzles: zstandard.compress(as_pgn(puzzles)),
    "epd": as_epd,
    "fns": lambda puzzles: "".join(f"{p.fen}|label|{p.san} *\n" for p in puzzles).encode(),
    "json": lambda puzzles: json.dumps({"puzzles": api(puzzles)}, indent=1).encode(),
    "jsonl": lambda puzzles: "\n".join(map(json.dumps, api(puzzles))).encode(),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@pytest.mark.parametrize("kind", WRITERS)
@settings(max_examples=15)
@given(puzzles=st.lists(st.sampled_from(PUZZLES), min_size=1, max_size=6), named=st.booleans())
def test_any_puzzle_in_any_format_reads_back(folder, kind, puzzles, named):
    records = read(folder, f"a.{kind}" if named else "a", WRITERS[kind](puzzles))
    assert outcomes(records) == [(puzzle.fen, puzzle.uci) for puzzle in puzzles]
    assert all(record.puzzle.setup in (None, p.setup) for record, p in zip(records, puzzles, strict=True))
    assert not any(record.warnings for record in records)


@settings(max_examples=30)
@given(
    data=st.data(),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_order_case_and_separator_give_the_same_puzzles(data, separator, quoting):
    puzzles = data.draw(st.lists(st.sampled_from(PUZZLES), min_size=1, max_size=4))
    columns = {
        "id": [f"p{number}" for number in range(len(puzzles))],
        data.draw(st.sampled_from(["fen", "position", "start_fen"])): [p.fen for p in puzzles],
        data.draw(st.sampled_from(["solution", "best_line", "correct_moves_san"])): [p.san for p in puzzles],
        "best_move_uci": [p.moves[0].uci() for p in puzzles],
        data.draw(st.sampled_from(["move", "answer", "uci"])): [
            min(map(str, p.board().legal_moves)) for p in puzzles
        ],
        "note": ['one, two; "three" | four'] * len(puzzles),
    }
    order = data.draw(st.permutations(list(columns)))
    header = [
        data.draw(st.sampled_from([name, name.upper(), name.title().replace("_", " ")])) for name in order
    ]
    body = list(zip(*(columns[name] for name in order), strict=True))
    csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting).writerows([header, *body])
    objects = [dict(zip(header, cells, strict=True)) for cells in body]
    for records in (
        read_records(io.BytesIO(file.getvalue().encode())),
        read_records(io.BytesIO(json.dumps(objects).encode())),
        map(check_entry, entries_of_rows(objects)),
    ):
        assert [(r.id, r.puzzle, r.warnings) for r in records] == [
            (name, Puzzle(p.board(), p.moves), ()) for name, p in zip(columns["id"], puzzles, strict=True)
        ]


@pytest.mark.parametrize("kind", ["csv", "txt", "pgn", "epd", "fns", "jsonl", "csv.gz", "pgn.zst", "xlsx"])
def test_bytes_that_no_notation_has_never_give_another_puzzle_in_silence(kind):
    """A typo that happens to be a legal move cannot be told from the truth, but these bytes can."""
    data, rng, faults = WRITERS[kind](PUZZLES[:3]), random.Random(kind), 0
    known = {(puzzle.board().board_fen(), puzzle.moves) for puzzle in PUZZLES[:3]}
    for at in rng.sample(range(len(data)), 20 if kind == "xlsx" else 60):
        damaged = data[:at] + bytes([rng.choice(b"\0\x07\x1a\x81\xff@~")]) + data[at + 1 :]
        try:
            records = list(read_records(io.BytesIO(damaged)))
        except FormatError:
            continue
        faults += any(record.error for record in records)
        for puzzle in (record.puzzle for record in records if record.puzzle and not record.warnings):
            assert (puzzle.board().board_fen(), puzzle.moves) in known, damaged
    assert faults or kind == "xlsx"


def mangled(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at, start = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        pieces = [
            b"",
            rng.randbytes(2),
            data[start : start + 40],
            bytes([rng.choice(b'"[]{}(),;|\n\r\0\\.')]),
        ]
        data[at : at + rng.choice([0, 1, 1, 20, 10_000])] = rng.choice(pieces)
    return bytes(data)


@pytest.mark.parametrize("kind", WRITERS)
def test_mangled_bytes_give_errors_and_never_a_crash(folder, kind):
    data, rng, faults = WRITERS[kind](PUZZLES[:3]), random.Random(kind), 0
    for _ in range(80):
        try:
            records = read(folder, f"a.{kind}", mangled(data, rng))
        except FormatError:
            faults += 1
            continue
        for record in records:
            assert (record.puzzle is None) != (record.error is None)
            assert set(record.warnings) <= set(MESSAGES)
            faults += record.error is not None
    assert faults


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.pgn", game("[" * 200_000)), ("a.epd", f"{FEN} c0 " + '"\\' * 100_001)],
    ids=["brackets", "quotes"],
)
def test_a_long_run_of_openings_is_an_error_and_no_hang(folder, name, text):
    [record] = read(folder, name, text)
    assert record.error


@pytest.mark.parametrize("kind", ["csv", "csv.gz", "pgn", "pgn.zst", "epd", "fns", "json", "jsonl"])
def test_a_cut_never_changes_a_solution_in_silence(folder, kind):
    data = WRITERS[kind](SPECIAL)
    for end in range(len(data) * 2 // 3, len(data)):
        try:
            records = read(folder, f"a.{kind}", data[:end])
        except FormatError:
            continue
        for record, puzzle in zip(records, SPECIAL, strict=False):
            assert record.error or record.warnings or record.puzzle.moves == puzzle.moves, data[:end]


@given(st.text('abcdefgh12345678NBKO0x-+#=.()[]{}$ *"♘', max_size=30), st.text(max_size=5))
def test_checking_never_raises(moves, noise):
    for entry in (entry_of(FEN, moves + noise), entry_of(FEN + noise, moves)):
        record = check_entry(entry)
        assert (record.puzzle is None) != (record.error is None)


LOOSE_FILES = {
    "a list": "".join(f"White to play\n{p.fen}\n{p.san}\n\n" for p in PUZZLES[:3]),
    "a mark": game('6. Lxf7+ Ke7 {[%tqu "En","?","","","c3d5","",10]} 7. Sd5# *', Solver="White") * 2,
    "steps": json.dumps(
        [
            {"steps": [{"fen": p.setup.fen, "uci": str(p.setup.move)}, {"fen": p.fen, "uci": p.uci}]}
            for p in SPECIAL
        ]
    ),
    "sides": "id,fen,side,solution\n" + f'a,{FEN},white,"6. С:f7+ Крe7"\n' * 3,
}


@pytest.mark.parametrize("kind", LOOSE_FILES)
def test_mangled_statements_and_letters_never_crash(kind):
    data, rng, faults = LOOSE_FILES[kind].encode(), random.Random(kind), 0
    assert all(record.puzzle for record in read_records(io.BytesIO(data)))
    for _ in range(80):
        damaged = mangled(data, rng)
        try:
            list(read_rows(io.BytesIO(damaged), ["fen"]))
            faults += any(record.error for record in read_records(io.BytesIO(damaged)))
        except FormatError:
            faults += 1
    assert faults
