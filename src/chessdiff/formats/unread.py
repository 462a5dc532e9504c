"""Files that hold no puzzles that we can read: what each is, and what to do."""

import re
from typing import Any

from chessdiff.errors import FormatError
from chessdiff.formats.columns import PLACEMENT, is_fen, is_moves

_MINE = "chessdiff mine finds puzzles in whole games"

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
_CHESSBASE = re.compile(r"\.2?cb[a-z]{1,2}")
_ANKI = re.compile(r"(?:#\w[\w ]*:.*\n)*?#html:true\n")
_WEB_PAGE = re.compile(r"\s*<(?:!doctype html|html|\?xml)\b", re.IGNORECASE)
_ZIP_MEMBERS = {
    r"word/document\.xml": "a Word document: save it as plain text",
    r"content\.xml": "an OpenDocument file: save it as xlsx or CSV",
    r"Index/Document\.iwa": "a Numbers or Pages file: export it as xlsx or CSV",
    r"collection\.anki2.*": "an Anki deck: export it as Notes in Plain Text, without HTML",
    r"(?i).*\.pgn": f"a zip archive of PGN: unpack it if it holds puzzles; {_MINE}, zipped or not",
}


def refuse_bytes(head: bytes, suffix: str) -> None:
    """Raise `FormatError` if a file's first bytes show a kind that is not read."""
    for start, kind in _BY_START.items():
        if re.match(start, head):
            raise FormatError(kind)
    if _CHESSBASE.fullmatch(suffix) and b"\0" in head:
        raise FormatError("a ChessBase database: export it from ChessBase as PGN")


def refuse_text(head: str) -> None:
    """Raise `FormatError` if a file's first characters show a kind that is not read."""
    has_position = re.search(PLACEMENT, head) is not None
    if head.count("\0") > len(head) / 10 and not has_position:
        raise FormatError("a binary file of an unknown kind: export it as PGN or CSV")
    if _ANKI.match(head) and re.search(rf"{PLACEMENT}[^\t\n]{{0,40}}</?(?:br|div)\b", head):
        raise FormatError("an Anki export with HTML: export the notes again with 'Include HTML' turned off")
    if _WEB_PAGE.match(head) and not re.search(r'^\[FEN "', head, re.MULTILINE):
        raise FormatError("a web page or XML document: download the PGN or CSV file itself")


def describe_object(value: dict[str, Any]) -> str | None:
    """What a JSON object is, if it is of a known kind that is no puzzle."""
    if "solution" in value or "puzzle" in value:
        return None
    if isinstance(value.get("players"), dict) and "white" in value["players"] and "fen" not in value:
        return f"whole games from Lichess, not puzzles: {_MINE}"
    if "pgn" in value and "rules" in value and "white" in value:
        return f"whole games from chess.com, not puzzles: {_MINE}"
    game = value.get("input")
    if ("target" in value or "target_scores" in value) and isinstance(game, str) and not is_fen(game):
        layout = "a benchmark's layout, with a game as 'input' and a move as 'target', and no FEN"
        advice = "give each puzzle a 'fen' and 'moves', or save the games as PGN for chessdiff mine"
        return f"{layout}: {advice}" if is_moves(f"{game} *") else None
    return None


def describe_zip(names: list[str]) -> str:
    """What a zip archive with these members is, given that it is no workbook."""
    kinds = (
        kind for member, kind in _ZIP_MEMBERS.items() if any(re.fullmatch(member, name) for name in names)
    )
    return next(kinds, "a zip archive, not an xlsx workbook: unpack it first")
