"""Small files that unpack to far more than any real one does."""

import bz2
import gzip
import io
import random
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import zstandard

from chessdiff.engines.lc0.nets import find_net
from chessdiff.errors import FormatError, NetError
from chessdiff.formats import streams
from chessdiff.formats.reading import read_entries
from chessdiff.formats.streams import open_bytes
from chessdiff.formats.tables import read_rows
from tests.formats.samples import FEN, LEGAL, UCI, outcomes, read
from tests.support import shared

TABLE = f"fen,moves\n{FEN},{UCI}\n".encode()
LIMIT = "past a limit: it unpacks to more than"


@pytest.fixture
def strict(monkeypatch):
    """Judge a file by its ratio from the first MiB on."""
    monkeypatch.setattr(streams, "FREE_BYTES", 1 << 20)


def parquet(**columns):
    rows = len(next(iter(columns.values())))
    table = pyarrow.table({"fen": [FEN] * rows, "moves": [UCI] * rows, **columns})
    pyarrow.parquet.write_table(table, file := io.BytesIO(), compression="zstd", store_schema=False)
    return file.getvalue()


def repeated(text, times):
    return pyarrow.DictionaryArray.from_arrays([0] * times, [text])


def workbook(change, compression=zipfile.ZIP_DEFLATED):
    book = openpyxl.Workbook()
    book.active.append([FEN, UCI])
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(file := io.BytesIO(), "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))
    return file.getvalue()


def test_a_terabyte_is_given_up_after_256_mib(tmp_path):
    (tmp_path / "a.zst").write_bytes(zstandard.compress(bytes(1 << 26)) * (1 << 14))
    with open_bytes(tmp_path / "a.zst") as data:
        assert sum(map(len, data)) == 256 << 20
    assert data.damage == f"{LIMIT} 256 MiB and 100 times its size"


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, zstandard.compress])
def test_endless_empty_lines_end_with_an_error_and_what_came_before_is_kept(tmp_path, strict, pack):
    good, bad = outcomes(read(tmp_path, "a.csv", pack(TABLE) + pack(b" " * 100_000 + b"\n") * 10_000))
    assert good == LEGAL
    assert LIMIT in bad


@pytest.mark.parametrize(
    "start", [TABLE, f'{{"fen": "{FEN}", "moves": "{UCI}"}}\n'.encode()], ids=["csv", "json"]
)
def test_250_mib_of_blank_lines_are_given_up_near_their_start(tmp_path, start):
    packed = gzip.compress(start) + gzip.compress(b"\n" * (1 << 20)) * 250
    good, bad = read(tmp_path, "a.gz", packed)
    assert outcomes([good]) == [LEGAL]
    assert bad.cause.startswith("past a limit: it unpacks to over 250,000 lines")
    assert bad.line < 2_000_000


def test_long_blank_lines_are_given_up_too(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "FREE_TEXT", 1 << 20)
    packed = gzip.compress(TABLE) + gzip.compress((b" " * 1023 + b"\n") * 1024) * 250
    good, bad = read(tmp_path, "a.gz", packed)
    assert (outcomes([good]), bad.cause) == (
        [LEGAL],
        "past a limit: its text is over 1 MiB and 100 times its size",
    )


def test_a_compressed_file_may_have_any_number_of_lines_that_differ(monkeypatch):
    monkeypatch.setattr(streams, "FREE_LINES", 100)
    log = "".join(f"{number},1\n" for number in range(40_000))
    rows = list(read_rows(io.BytesIO(gzip.compress(f"puzzle,solved\n{log}".encode())), ["puzzle"]))
    assert (len(rows), rows[-1].error) == (40_000, None)


def test_a_file_that_shrank_as_real_ones_do_may_be_of_any_size(tmp_path, strict):
    content = random.Random(0).randbytes(2 << 20).hex().encode()
    (tmp_path / "a.zst").write_bytes(zstandard.compress(content))
    with open_bytes(tmp_path / "a.zst") as data:
        assert (b"".join(data), data.damage) == (content, None)


def test_the_real_files_are_well_within_the_ratio(monkeypatch):
    monkeypatch.setattr(streams, "FREE_BYTES", 0)
    monkeypatch.setattr(streams, "MOST_TIMES", streams.MOST_TIMES // 10)
    for name in ("official-format-2023.csv.zst", "validation.parquet"):
        entries = list(read_entries(shared(f"data/{name}")))
        assert len(entries) > 20_000
        assert not any(entry.error for entry in entries)
    assert find_net("maia-1500", folder=shared("nets")).read()


def test_a_net(tmp_path, strict):
    (tmp_path / "net.pb.gz").write_bytes(gzip.compress(bytes(1 << 20)) * 100)
    with pytest.raises(NetError, match=f"net.pb.gz: {LIMIT}"):
        find_net("net", folder=tmp_path)


def test_parquet_with_a_huge_cell_is_refused_unread(tmp_path, strict):
    with pytest.raises(FormatError, match=f"a.parquet: {LIMIT}"):
        read(tmp_path, "a.parquet", parquet(note=["x" * (2 << 20)]))


def test_parquet_with_endless_empty_cells_is_refused_unread(tmp_path, strict):
    cells = pyarrow.ListArray.from_arrays([0, 2 << 20], pyarrow.nulls(2 << 20))
    with pytest.raises(FormatError, match=f"a.parquet: {LIMIT}"):
        read(tmp_path, "a.parquet", parquet(note=cells))


@pytest.mark.parametrize("in_lists", [False, True])
def test_parquet_that_repeats_a_long_cell_is_never_unpacked_at_once(tmp_path, in_lists):
    cells = repeated("x" * 500_000, 3000)  # 1.5 GB
    if in_lists:
        cells = pyarrow.ListArray.from_arrays([0, *range(3001)], cells)
    (tmp_path / "a.parquet").write_bytes(parquet(note=cells))
    before, most = pyarrow.total_allocated_bytes(), 0
    for entry in read_entries(tmp_path / "a.parquet"):
        most = max(most, pyarrow.total_allocated_bytes() - before)
        error = entry.error
    assert LIMIT in error
    assert 1 << 20 < most < 150 << 20


def test_a_workbook(tmp_path, strict):
    assert outcomes(read(tmp_path, "a.xlsx", workbook(lambda sheet: sheet + b" " * 1000))) == [LEGAL]
    with pytest.raises(FormatError, match=f"a.xlsx: {LIMIT}"):
        read(tmp_path, "a.xlsx", workbook(lambda sheet: sheet + b" " * (2 << 20)))
    with pytest.raises(FormatError, match="not compressed as xlsx is"):
        read(tmp_path, "a.xlsx", workbook(lambda sheet: sheet, zipfile.ZIP_BZIP2))


def test_a_workbook_whose_xml_entities_multiply(tmp_path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    start = f'<!DOCTYPE worksheet [<!ENTITY e0 "{"x" * 100}">{entities}]>'.encode()
    content = workbook(lambda sheet: start + sheet.replace(b"<sheetData>", b"<sheetData>&e9;"))
    with pytest.raises(FormatError, match=r"a\.xlsx: "):
        read(tmp_path, "a.xlsx", content)


@pytest.mark.parametrize("over", [0, 1])
def test_a_workbook_may_unpack_to_1_gib_and_no_more(tmp_path, over):
    with zipfile.ZipFile(file := io.BytesIO(workbook(lambda sheet: sheet)), "a") as book:
        book.writestr("xl/media/photo", bytes(11 << 20))  # stored as it is, to keep within the ratio
        *others, photo = book.infolist()
        photo.file_size = (1 << 30) + over - sum(member.file_size for member in others)
    if over:
        with pytest.raises(FormatError, match="the workbook unpacks to more than 1 GiB"):
            read(tmp_path, "a.xlsx", file.getvalue())
    else:
        assert outcomes(read(tmp_path, "a.xlsx", file.getvalue())) == [LEGAL]


class Pipe(io.RawIOBase):
    """Reads as 5 GiB that start as Parquet does, and only counts what is written to it."""

    size = 0
    block = b"PAR1".ljust(1 << 16)

    def read(self, size):
        self.size += len(self.block)
        return self.block if self.size <= 5 << 30 else b""

    def write(self, data):
        self.size += len(data)

    def tell(self):
        return self.size


def test_piped_parquet_is_copied_to_disk_up_to_4_gib(monkeypatch):
    monkeypatch.setattr(streams, "TemporaryFile", lambda: disk)
    disk = Pipe()
    with pytest.raises(FormatError, match="past a limit: more than 4 GiB, piped or compressed"):
        next(read_entries(Pipe()))
    assert disk.size == (4 << 30) + len(Pipe.block)
