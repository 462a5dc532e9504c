"""A file's bytes and text, whatever its compression, encoding and line ends, in bounded memory."""

import codecs
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeVar

from chessdiff.errors import ColumnError, FormatError, SettingError
from chessdiff.formats.records import MOST_CHARACTERS
from chessdiff.notation import PLACEMENT

if TYPE_CHECKING:
    from zipfile import ZipFile

Source = str | Path | IO[bytes]
"""A path, ``-`` for standard input, or a file that is open for reading bytes."""

FREE_BYTES = 256 << 20
MOST_TIMES = 100
"""How far any compressed file may expand. Real puzzles and nets stay under ten times."""
FREE_LINES, FREE_TEXT = 250_000, 32 << 20
"""Text is slower to read than to unpack. Past these sizes, a packed byte may give a line and 100 bytes."""

on_progress: ContextVar[Callable[[int], object]] = ContextVar("on_progress")
"""If set, it is given a file's unpacked size so far, as it is read. A server stops the reading by raising."""

_CHUNK = 1 << 16
_LONGEST_LINE = 64 * MOST_CHARACTERS
_LARGEST_COPY = 4 << 30
ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # a frame, or parallel zstd's skippable one
_WORD = re.compile(r"(?<![A-Za-z\udcc0-\udcff])[A-Za-z\udcc0-\udcff]{3,}+(?!(?<=[a-h])[1-8])")  # not a move
_BY_START = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel or Word file: save it as xlsx or CSV",
    rb"\xfd7zXZ": "an xz archive: unpack it first",
    rb"7z\xbc\xaf": "a 7z archive: unpack it first",
    rb"Rar!": "a RAR archive: unpack it first",
    rb"%PDF": "a PDF document, not a puzzle file: copy its positions and solutions into a CSV or PGN file",
    rb"\{\\rtf": "a rich text (RTF) document: save it as plain text",
    rb"SQLite format 3\0": "an SQLite database: export its table as CSV, as with "
    "sqlite3 -header -csv FILE 'select * from TABLE'",
    rb"Scid\.s[in]": "a Scid database: export it from Scid as PGN",
    rb"ARROW1\0": "an Arrow or Feather file: save it as Parquet or CSV",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|(?s:RIFF....WEBP)": "a picture: give its position as a FEN",
}


def _as_cp1252(error: Any) -> tuple[str, int]:
    """Read what is not UTF-8 as Windows-1252: a file is judged by its start, and may be several joined."""
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("as-cp1252", _as_cp1252)


class _HasLine(Protocol):
    @property
    def line(self) -> int: ...


_Item = TypeVar("_Item", bound=_HasLine)


class Bytes(io.RawIOBase):
    """A stream to be read once, whose `head` can be looked at first. If it ends early, `damage` says why."""

    def __init__(self, file: Any, packed: "Bytes | None" = None, fault: type[Exception] = zlib.error) -> None:
        self._file, self._packed, self._fault = file, packed, fault
        self.size, self.head = 0, b""
        self.damage: str | None = None
        self.line = 0
        """The line that reading has reached, if the stream is read as text."""
        while len(self.head) < _CHUNK and (chunk := self._next(_CHUNK)):
            self.head += chunk
        self._unread = io.BytesIO(self.head)
        self.is_parquet, self.is_zip = self.head.startswith(b"PAR1"), self.head.startswith(b"PK\x03\x04")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._unread.read(len(buffer)) or self._next(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def __iter__(self) -> Iterator[bytes]:
        return iter(lambda: self.read(_CHUNK) or b"", b"")

    def _next(self, size: int) -> bytes:
        try:
            # Of a decompressor, `read` would lose what it had unpacked before a fault.
            chunk = b"" if self.damage else (self._file.read1 if self._packed else self._file.read)(size)
            self.size += len(chunk)
            check_expansion(self.size, (self._packed or self).size)
            return chunk
        except EOFError:
            self.damage = "cut off: the compressed file ends early"
        except FormatError as error:
            self.damage = str(error)
        except (OSError, self._fault) as error:
            self.damage = f"damaged file: {error}"
        return b""

    def add_lines(self, count: int) -> None:
        """Count lines that were read, and end the stream if a compressed file has given too much text."""
        self.line += count
        if not self._packed:
            return
        if self.line > max(FREE_LINES, self._packed.size):
            self.damage = f"past a limit: it unpacks to over {FREE_LINES:,} lines, and more than it has bytes"
        elif self.size > max(FREE_TEXT, MOST_TIMES * self._packed.size):
            self.damage = (
                f"past a limit: its text is over {FREE_TEXT >> 20} MiB and {MOST_TIMES} times its size"
            )

    @contextmanager
    def on_disk(self) -> Iterator[IO[bytes]]:
        """The file itself if it can be read in any order, else a temporary copy. Raises `FormatError`."""
        if not self._packed and self._file.seekable():
            self._file.seek(0)
            yield self._file
            return
        with TemporaryFile() as copy:
            for chunk in self:
                copy.write(chunk)
                if copy.tell() > _LARGEST_COPY:
                    self.damage = f"past a limit: more than {_LARGEST_COPY >> 30} GiB, piped or compressed"
            if self.damage:
                raise FormatError(self.damage)
            copy.seek(0)
            yield copy


def name_of(source: Source) -> str:
    """What messages call a source."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return str(name) if isinstance(name, str | os.PathLike) else "input"


@contextmanager
def open_bytes(source: Source) -> Iterator[Bytes]:
    """Open a file, or standard input for ``-``, and unpack gzip, bzip2 or zstd. Raises `OSError`."""
    source = sys.stdin.buffer if str(source) == "-" else source
    with Path(source).open("rb") if isinstance(source, str | os.PathLike) else nullcontext(source) as file:
        data = Bytes(file)
        if data.head.startswith(b"\x1f\x8b"):
            data = Bytes(import_module("gzip").open(data), data)
        elif re.match(rb"BZh[1-9]", data.head):
            data = Bytes(import_module("bz2").open(data), data)
        elif ZSTD.match(data.head):
            zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
            long_window = {zstd.DecompressionParameter.window_log_max: 31}
            data = Bytes(zstd.open(data, options=long_window), data, zstd.ZstdError)
        yield data


def read_through(
    source: Source, read: Callable[[Bytes], Iterable[_Item]], failed: Callable[[int, str], _Item]
) -> Iterator[_Item]:
    """Stream what `read` makes of a source. Raises `FormatError` for a fault before the first item.

    A fault further on ends the stream with the item that `failed` makes of its line and cause.
    """
    item = None
    try:
        with open_bytes(source) as data:
            try:
                for item in read(data):
                    yield item
            except FormatError:
                if not data.damage:  # which would be the deeper cause
                    raise
            if data.damage:
                raise FormatError(data.damage)
    except (FormatError, OSError) as error:
        cause = str(getattr(error, "strerror", None) or error)
        if item is None and isinstance(error, ColumnError):
            raise ColumnError(f"{name_of(source)}: {error.doubt}", error.role, error.candidates) from None
        if item is None:
            raise FormatError(f"{name_of(source)}: {cause}") from None
        yield failed((data.damage and data.line) or item.line + 1, cause)


class Text:
    """A source's text, to be read once, with ``\\n`` for every kind of line end."""

    def __init__(self, data: Bytes, encoding: str | None = None) -> None:
        given = encoding or _encoding_of(data.head)
        codec = (given, "replace") if given else ("utf-8", "as-cp1252")
        self._data, self._file = data, io.TextIOWrapper(io.BufferedReader(data, _CHUNK), *codec)
        try:
            self.head = io.TextIOWrapper(io.BytesIO(data.head), *codec).read().lstrip("\ufeff")
        except UnicodeError as error:
            raise FormatError(f"it is not in {given}: {error}") from None
        data.line = 1

    @classmethod
    def checked(cls, data: Bytes, encoding: str | None, suffix: str = "") -> "Text":
        """The text. Raises `FormatError`, which says what to do, for a kind of file that is not read."""
        for start, kind in _BY_START.items():
            if re.match(start, data.head):
                raise FormatError(kind)
        if re.fullmatch(r"\.2?cb[a-z]{1,2}", suffix) and b"\0" in data.head:
            raise FormatError("a ChessBase database: export it from ChessBase as PGN")
        head = (text := cls(data, encoding)).head
        if head.count("\0") > len(head) / 10 and not re.search(PLACEMENT, head):
            raise FormatError("a binary file of an unknown kind: export it as PGN or CSV")
        is_anki = re.match(r"(?:#\w[\w ]*:.*\n)*?#html:true\n", head)
        if is_anki and re.search(rf"{PLACEMENT}[^\t\n]{{0,40}}</?(?:br|div)\b", head):
            raise FormatError(
                "an Anki export with HTML: export the notes again with 'Include HTML' turned off"
            )
        if re.match(r"(?i)\s*<(?:!doctype html|html|\?xml)\b", head) and not re.search(r'(?m)^\[FEN "', head):
            raise FormatError("a web page or XML document: download the PGN or CSV file itself")
        return text

    def chunks(self) -> Iterator[str]:
        """The text in pieces."""
        return map(self._cleaned, iter(lambda: self._file.read(_CHUNK), ""))

    def lines(self) -> Iterator[str]:
        """The lines with their ends, which only the last may lack. A damaged file's last piece is left out.

        A line past the limit is cut short, though still past it.
        """
        while chunk := self._file.read(_CHUNK) + (end := self._file.readline(MOST_CHARACTERS + 1)):
            if len(end) > MOST_CHARACTERS and end[-1] != "\n":
                skipped = (self._file.readline(_CHUNK) for _ in range(_LONGEST_LINE // _CHUNK))
                if any(piece[-1:] in ("\n", "") for piece in skipped):
                    chunk += "\n"
                else:
                    self._data.damage = f"past a limit: a line has more than {_LONGEST_LINE:,} characters"
            if self._data.damage and chunk[-1] != "\n":
                yield from io.StringIO(self._cleaned(chunk[: chunk.rfind("\n") + 1]))
                return
            yield from io.StringIO(self._cleaned(chunk))

    def _cleaned(self, chunk: str) -> str:
        """Files that were joined keep no byte order or end-of-file marks between them, nor lines a NUL."""
        self._data.add_lines(chunk.count("\n"))
        return chunk.replace("\ufeff", "").replace("\x1a", "").replace("\0\n", "\n")


def check_encoding(encoding: str | None) -> None:
    """Raise `SettingError` unless `encoding` is a text encoding's name or `None`."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except (LookupError, ValueError):
        raise SettingError(f"unknown text encoding {encoding!r}: name one such as cp1250") from None


def open_zip(file: IO[bytes]) -> "ZipFile":
    """A zip archive that unpacks in bounded steps to a size within the limit. Raises `FormatError`."""
    import zipfile

    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        raise FormatError(f"cut off or damaged workbook or zip archive: {error}") from None
    members = archive.infolist()
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise FormatError(
            "the archive is not compressed as xlsx is, and zip usually: unpack it, or save it again"
        )
    # zipfile gives no more than is stated.
    check_expansion(sum(member.file_size for member in members), file.seek(0, os.SEEK_END))
    return archive


def _encoding_of(head: bytes) -> str | None:
    """The encoding, unless UTF-8 and Windows-1252 do. The library sees the words that are not UTF-8."""
    if head.count(0) > len(head) / 4 or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        sample, usual = head[: len(head) // 4 * 4], ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
    elif words := [w for w in _WORD.findall(head.decode("utf-8", "surrogateescape")) if not w.isascii()]:
        # FENs would drown a lone name, which is too short to judge unless repeated. A doubt goes to the
        # encoding that the sample declares.
        sample = " ".join(["charset=cp1252", *words * 8]).encode(errors="surrogateescape")
        usual = ["cp1252", "cp1251"]
    else:
        return None
    match = import_module("charset_normalizer").from_bytes(sample[:512], cp_isolation=usual).best()
    return match.encoding if match and match.encoding != "cp1252" else None


def check_expansion(unpacked: int, packed: int) -> None:
    """Raise `FormatError` if so many bytes are too many to have come from so few."""
    if report := on_progress.get(None):
        report(unpacked)
    if unpacked > max(FREE_BYTES, MOST_TIMES * packed):
        raise FormatError(
            f"past a limit: it unpacks to more than {FREE_BYTES >> 20} MiB and {MOST_TIMES} times its size"
        )


def is_json(head: str, suffix: str = "") -> bool:
    """Whether a text starts as JSON does or, if its file is named so, has any."""
    starts = re.match(r'\s*+(?:(?://|#|```).*+\s*+)*+(?:\{\s*["}]|\[\s*[\[\]{])', head) is not None
    return starts or (suffix in (".json", ".jsonl", ".ndjson") and "{" in head)
