import bz2
import csv
import gzip
import io
import re
import sys
from itertools import islice

import pytest
import zstandard

from chessdiff.cautions import MESSAGES
from chessdiff.errors import FormatError, PuzzleError
from chessdiff.formats.reading import read_entries, read_puzzles, read_records
from tests.formats.samples import FEN, LEGAL, SAN, UCI, game, outcomes, read
from tests.support import ROOT, shared

TABLE = f"id,fen,moves\na,{FEN},{UCI}\n"
SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x04\0\0\0abcd"
PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "zstd": zstandard.compress,
    "parallel zstd": lambda data: SKIPPABLE_FRAME + zstandard.compress(data),
}


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *[(f"utf-{kind}", "Légal ♞") for kind in ("8", "8-sig", "16", "16-le", "16-be", "32")],
        ("cp1252", "Übung – café"),
        ("cp1251", "Мат Легаля"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, name, end):
    for text in (TABLE.replace("\na,", f"\n{name},"), game(Event=name)):
        [record] = read(tmp_path, "a", text.replace("\n", end).encode(encoding))
        assert (outcomes([record]), record.id) == ([LEGAL], name)


def test_joined_files_may_differ_in_encoding(tmp_path):
    data = game(Event="é").encode("utf-8-sig") + game(Event="ü").encode("cp1252") + b"\x1a"
    assert [record.id for record in read(tmp_path, "a.pgn", data)] == ["é", "ü"]


@pytest.mark.parametrize("packer", PACKERS)
def test_compressed_standard_input_in_several_parts(monkeypatch, packer):
    data = PACKERS[packer](TABLE.encode()) * 2
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert outcomes(read_records("-")) == [LEGAL, LEGAL]


@pytest.mark.parametrize("packer", PACKERS)
def test_a_cut_off_archive_keeps_its_whole_rows_and_says_so(tmp_path, packer):
    pack = PACKERS[packer]
    data = pack(f"{TABLE}b,{FEN},c4f7".encode()) + pack(b" e8e7 c3d5\n")[:-16]
    assert outcomes(read(tmp_path, "a.csv.z", data)) == [
        LEGAL,
        "line 3: cut off: the compressed file ends early",
    ]


def test_reading_streams(monkeypatch):
    data = io.BytesIO(f"{FEN},c4f7 e8e7\n".encode() * 50_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(data))
    assert next(read_entries("-")).id == "stdin-1"
    assert data.tell() < len(data.getvalue()) / 10


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no puzzles"),
        (b"id,fen,moves\n", "no puzzles"),
        (b"name,score\nAnn,3\n", "no column has FEN"),
        (b"\x01\0\0\0\0\x02" * 50, "a binary file"),
        (b"\xd0\xcf\x11\xe0", "save it as xlsx"),
        (b"PK\x03\x04 and no more", "damaged workbook"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"\x1f\x8b\x08", "cut off"),
        (b"\x28\xb5\x2f\xfd" + b"\xff" * 40, "damaged file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_with_nothing_to_read(tmp_path, content, cause):
    with pytest.raises(FormatError, match=rf"a\.csv: .*{cause}"):
        read(tmp_path, "a.csv", content)


def test_an_endless_line_is_given_up(tmp_path):
    data = zstandard.compress(TABLE.encode()) + zstandard.compress(b"a" * 1_000_000) * 1000
    good, bad = outcomes(read(tmp_path, "a.csv.zst", data))
    assert good == LEGAL
    assert bad.startswith("line 3: past a limit")


@pytest.mark.parametrize("name", ["missing.csv", "."])
def test_a_path_that_is_no_file(tmp_path, name):
    with pytest.raises(FormatError, match=re.escape(str(tmp_path / name))):
        list(read_entries(tmp_path / name))


def test_read_puzzles_raises_at_a_bad_record_or_hands_it_over(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(f"{TABLE}b,{FEN},e1e3\nc,{FEN},{SAN}\n")
    with pytest.raises(PuzzleError, match=r"a\.csv: line 3: illegal move 'e1e3'"):
        list(read_puzzles(path))
    bad = []
    assert [puzzle.uci for puzzle in read_puzzles(path, on_error=bad.append)] == [UCI, UCI]
    assert [record.id for record in bad] == ["b"]


def test_the_fingerprint_has_what_decides_the_puzzle_and_no_more(tmp_path):
    def fingerprint(name, text, **options):
        return read(tmp_path, name, text, **options)[-1].fingerprint

    assert fingerprint("a.csv", TABLE) == f"{FEN}|{UCI}"  # training caches depend on this form
    assert fingerprint("b.tsv", f"\nmoves\trating\tfen\n{UCI}\t900\t{FEN}\n") == f"{FEN}|{UCI}"
    even = f"b,{FEN},c4f7 e8e7\n"
    different = [
        fingerprint("a.csv", even),
        fingerprint("a.csv", even, first_move="solver"),
        fingerprint("a.csv", TABLE + even),
        fingerprint("a.pgn", game("c4f7 e8e7")),
        fingerprint("a.pgn", game("c4f7 e8e7", Result="1-0")),
        fingerprint("a.fns", f"{FEN}||c4f7 e8e7"),
    ]
    assert len(set(different)) == len(different)


def test_the_manual_lists_every_warning():
    manual = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
    assert [code for code in MESSAGES if f"`{code}`" not in manual] == []


def test_the_real_inputs_all_read_as_expected():
    folder = shared("inputs")
    with (folder / "expected.csv").open() as file:
        expected = [(row["id"], row["position"], row["solution"], ()) for row in csv.DictReader(file)]
    paths = list(folder.glob("*.*"))
    assert len(paths) >= 12
    for path in paths:
        records = read_records(path)
        assert [(r.id, r.puzzle.board().epd(), r.puzzle.uci, r.warnings) for r in records] == expected, path


def test_the_other_real_inputs():
    folder = shared("inputs/other")
    for name in ("lichess-api-game-only.json", "pgn-inside.json"):
        assert outcomes(read_records(folder / name)) == [LEGAL]
    assert outcomes(read_records(folder / "ends-on-the-reply.pgn")) == [(FEN, "c4f7")]
    records = list(read_records(folder / "mixed-good-and-bad.csv"))
    assert [record.puzzle.uci for record in records if record.puzzle] == [UCI] * 3
    causes = ["3: illegal move", "4: null move", "5: no moves", "6: bad FEN", "7: impossible position"]
    assert all(r.error.startswith(f"line {cause}") for r, cause in zip(records[1:6], causes, strict=True))


@pytest.mark.parametrize(("name", "setup"), [("official-format-2023.csv.zst", 1), ("validation.parquet", 0)])
def test_the_real_databases(name, setup):
    for record in islice(read_records(shared(f"data/{name}")), 500):
        assert record.puzzle.uci.split() == record.moves.split()[setup:]
        assert int(record.column("Rating")) > 0
