"""A file's bytes and text, whatever its compression, encoding and line ends, in bounded memory."""

import codecs
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from chessdiff.errors import FormatError
from chessdiff.formats.expansion import check_expansion
from chessdiff.formats.records import MOST_CHARACTERS

_CHUNK = 1 << 16
_LONGEST_SKIP = 64 * MOST_CHARACTERS
_LARGEST_COPY = 4 << 30
_ZSTD = re.compile(
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"
)  # parallel zstd starts with a skippable frame
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Bytes:
    """A source's unpacked bytes, to be read once. If they end early, `damage` says why."""

    def __init__(self, file: IO[bytes], path: Path | None) -> None:
        self.damage: str | None = None
        start = file.read(4)
        packed = _Rejoined(start, file)
        unpacked = _unpacked(start, io.BufferedReader(packed))
        unpacked = unpacked and _limited(unpacked, packed)
        self._file = file if path and path.is_file() and not unpacked else None
        self._chunks = self._guarded(unpacked or chain([start], iter(lambda: file.read(_CHUNK), b"")))
        head = bytearray()
        while len(head) < _CHUNK and (chunk := next(self._chunks, None)) is not None:
            head += chunk
        self.head = bytes(head)

    def __iter__(self) -> Iterator[bytes]:
        return chain([self.head], self._chunks)

    def _guarded(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from chunks
        except EOFError:
            self.damage = "cut off: the compressed file ends early"
        except FormatError as error:
            self.damage = str(error)
        except (OSError, zlib.error) as error:
            self.damage = f"damaged file: {error}"

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The file itself if it is on disk as it is, else a temporary copy. Raises `FormatError`."""
        if self._file:
            self._file.seek(0)
            yield self._file
            return
        with TemporaryFile() as copy:
            for chunk in self:
                copy.write(chunk)
                if copy.tell() > _LARGEST_COPY:
                    raise FormatError(
                        f"past a limit: more than {_LARGEST_COPY >> 30} GiB, piped or compressed"
                    )
            if self.damage:
                raise FormatError(self.damage)
            copy.seek(0)
            yield copy


class Text:
    """A source's text, to be read once, with ``\\n`` for every kind of line end."""

    def __init__(self, data: Bytes) -> None:
        self._data = data
        self._encoding = _encoding_of(data.head)
        self.head = self._decoder().decode(data.head).lstrip("\ufeff")
        self.line = 1
        """The line that reading has reached."""

    def _decoder(self) -> io.IncrementalNewlineDecoder:
        errors = "chessdiff-windows" if self._encoding == "utf-8" else "replace"
        return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)(errors), True)

    def chunks(self) -> Iterator[str]:
        """The text in pieces. Files that were joined keep no byte order or end-of-file marks between them."""
        decoder = self._decoder()
        for chunk in self._data:
            text = decoder.decode(chunk).replace("\ufeff", "").replace("\x1a", "")
            self.line += text.count("\n")
            yield text
        yield decoder.decode(b"", final=True)

    def lines(self) -> Iterator[str]:
        """The lines with their ends, which only the last may lack. A damaged file's last piece is left out.

        A line past the limit is cut short, though still past it.
        """
        rest, skipped = "", 0
        for chunk in self.chunks():
            *whole, tail = chunk.split("\n")
            for line in whole:
                yield f"{rest}{line}\n"
                rest, skipped = "", 0
            if len(rest) <= MOST_CHARACTERS:
                rest += tail
            elif (skipped := skipped + len(tail)) > _LONGEST_SKIP:
                self._data.damage = f"past a limit: a line has more than {_LONGEST_SKIP:,} characters"
                return
        if rest and not self._data.damage:
            yield rest


@contextmanager
def open_bytes(source: str | Path) -> Iterator[Bytes]:
    """Open a file, or standard input for ``-``. Raises `OSError`."""
    if str(source) == "-":
        yield Bytes(sys.stdin.buffer, None)
    else:
        with Path(source).open("rb") as file:
            yield Bytes(file, Path(source))


class _Rejoined(io.RawIOBase):
    """A stream with the bytes put back that were read to tell its kind."""

    def __init__(self, start: bytes, file: IO[bytes]) -> None:
        self._start, self._file = start, file
        self.bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._start = self._start or self._file.read(len(buffer)), b""
        buffer[: len(data)] = data
        self.bytes_read += len(data)
        return len(data)


def _limited(chunks: Iterator[bytes], packed: _Rejoined) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        check_expansion(size, packed.bytes_read)
        yield chunk


def _unpacked(start: bytes, file: IO[bytes]) -> Iterator[bytes] | None:
    """The bytes inside a compressed stream, or `None` if it is not one."""
    if start.startswith(b"\x1f\x8b"):
        import gzip

        return _drained(gzip.GzipFile(fileobj=file))
    if re.fullmatch(rb"BZh[1-9]", start):
        import bz2

        return _drained(bz2.BZ2File(file))
    return _unpacked_zstd(file) if _ZSTD.fullmatch(start) else None


def _drained(file: io.BufferedIOBase) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read1(_CHUNK), b"")


def _unpacked_zstd(file: IO[bytes]) -> Iterator[bytes]:
    """The library's own stream takes a cut-off file for a whole one, so this goes frame by frame."""
    import zstandard

    context, frame = zstandard.ZstdDecompressor(max_window_size=1 << 31), None
    while data := file.read(512):  # so little, as it may unpack to 32,000 times its size
        while data:
            frame = frame or context.decompressobj()
            try:
                unpacked = frame.decompress(data)
            except zstandard.ZstdError as error:
                raise OSError(str(error)) from None
            yield from (unpacked[start : start + _CHUNK] for start in range(0, len(unpacked), _CHUNK))
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError


def _encoding_of(head: bytes) -> str:
    for mark, encoding in _BOMS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    # Western words have an accent here and there; Cyrillic ones are made of such bytes throughout.
    strays = [len(run) for run in re.findall("[\udcc0-\udcff]+", head.decode("utf-8", "surrogateescape"))]
    return "cp1251" if strays and sum(strays) >= 3 * len(strays) else "utf-8"


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    """Read the bytes that are not UTF-8 as Windows-1252, even where one file has both."""
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


codecs.register_error("chessdiff-windows", _as_windows)
