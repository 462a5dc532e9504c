"""Files as people and programs really write them, and files that are something else."""

import csv
import io
import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from chessdiff.errors import FormatError, SettingError
from chessdiff.formats.reading import check_entry, entry_of, read_entries, read_records
from tests.formats.samples import BEFORE, FEN, LEGAL, SAN, UCI, game, outcomes, read

BOARD = "6k1/P4ppp/8/8/8/8/8/1R4K1"
CLEAN = f"{BOARD} w - - 0 1"
AFTER_KEY = "rn1q1bnr/ppp1kB1p/3p2p1/4N3/4P3/2N5/PPPP1PPP/R1BbK2R w KQ - 1 7"


@pytest.mark.parametrize(
    "rest", [" w  - 0 1", " w - - -", " w -", " w", " w 0 1", "/ w - -", " w -- - - 0 1"]
)
@pytest.mark.parametrize("layout", ["{} bm Rb8#;\n", "{}|a|1. Rb8#\n", "{},Rb8#\n", '[FEN "{}"]\n1. Rb8# *'])
def test_a_fen_with_a_harmless_quirk(tmp_path, rest, layout):
    name = "a.epd" if "bm" in layout else "a"
    [record] = read(tmp_path, name, layout.format(BOARD + rest))
    assert (outcomes([record]), record.warnings) == ([(CLEAN, "b1b8")], ())


@pytest.mark.parametrize("rest", ["w kqKQ - 0 6", "w KQkq 0 6", "w_KQkq_-_0_6"])
def test_castling_rights_survive_a_quirk(rest):
    assert check_entry(entry_of(f"{FEN.split()[0]} {rest}", SAN)).puzzle.fen == FEN


@pytest.mark.parametrize("end", ["\0\n", "\0\r\n", "\0", "\n\0"])
def test_records_that_end_in_a_nul(tmp_path, end):
    assert outcomes(read(tmp_path, "a.epd", f"{CLEAN} bm Rb8#{end}" * 3)) == [(CLEAN, "b1b8")] * 3


@pytest.mark.parametrize("moves", ["a8 = R#", "a8 =R", "a8= R#", "a8=R#*", "a8=R*", "a8=R#1-0", "1.a8=R#!*"])
def test_spaced_promotions_and_glued_results(tmp_path, moves):
    assert outcomes(read(tmp_path, "a.pgn", game(moves, CLEAN) * 2)) == [(CLEAN, "a7a8r")] * 2


@pytest.mark.parametrize(
    "note", ["a\nb", f"see\n{BEFORE}\n{BEFORE}\nthere", f'"x",\n{BEFORE},b', "\n", "a,b\n,,,\n"]
)
@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_cell_of_several_lines_may_hold_anything_and_stand_anywhere(tmp_path, note, place, quoting):
    header, row, file = ["fen", "moves", "before"], [FEN, UCI, BEFORE], io.StringIO()
    header.insert(place, "note")
    row.insert(place, note)
    csv.writer(file, quoting=quoting).writerows([header, row, row])
    records = read(tmp_path, "a.csv", file.getvalue())
    assert outcomes(records) == [LEGAL] * 2
    assert (records[1].columns["note"], records[1].line) == (note, 3 + note.count("\n"))


def test_two_stray_quotes_do_not_swallow_a_row(tmp_path):
    rows = f'{FEN},{UCI},"\n' * 2 + f'{FEN},{UCI},"a\nb" \n'
    *strays, good = outcomes(read(tmp_path, "a.csv", f"fen,moves,note\n{rows}"))
    assert strays == [f"line {line}: cut off: a quote is never closed" for line in (2, 3)]
    assert good == LEGAL


@pytest.mark.parametrize(
    "layout",
    [
        "{title}\n{fen}\n6. Bxf7+ Ke7 7. Nd5#\n\n",
        "{title}\n{fen}\nc4f7 e8e7 c3d5\n",
        "{fen}\n{title}\n6. Bxf7+ Ke7\n{{and now}}\n7. Nd5#\n\n",
        "{title}\nFEN: {fen}\n\nSolution: Bxf7+ Ke7 Nd5#\n\n",
    ],
)
def test_plain_lists(tmp_path, layout):
    titles = ["Légal vs Saint Brie, Paris, 1750", "2. The same; again"]
    records = read(tmp_path, "a.txt", "".join(layout.format(title=title, fen=FEN) for title in titles))
    assert (outcomes(records), [record.id for record in records]) == ([LEGAL] * 2, titles)


def test_a_list_s_bad_records_cost_only_themselves(tmp_path):
    parts = [(FEN, "6. Bxf7+ Ke7 7. Zd5"), (FEN, ""), (FEN, SAN), ("lost", SAN), (FEN, "6. Bxf7+ Ke7")]
    records = read(tmp_path, "a.txt", "".join(f"White to play\n{fen}\n{moves}\n\n" for fen, moves in parts))
    slip, bare, good, lost, even = outcomes(records)
    assert (slip[:18], bare[:16], lost) == ("line 2: not a move", "line 6: no moves", "line 15: no FEN")
    assert (good, even) == (LEGAL, (FEN, "c4f7"))


def steps(*pairs):
    return json.dumps([{"id": "a", "steps": [{"fen": fen, "expected": move} for fen, move in pairs]}])


def test_steps_are_joined_into_one_puzzle(tmp_path):
    [record] = read(tmp_path, "a.json", steps((FEN, "c4f7"), (AFTER_KEY, "Nd5#")))
    assert (outcomes([record]), record.id, record.warnings) == ([LEGAL], "a", ())
    [broken] = read(tmp_path, "a.json", steps((BEFORE, "g4d1"), (FEN, "c4f7"), (CLEAN, "Rb8#")))
    assert "in step 3, the position does not follow" in broken.error


def test_steps_that_are_unrelated_are_puzzles_of_their_own(tmp_path):
    assert outcomes(read(tmp_path, "a.json", steps((CLEAN, "Rb8#"), (FEN, SAN)))) == [(CLEAN, "b1b8"), LEGAL]


def test_a_comma_after_the_last_item(tmp_path):
    row = f'{{"id": "a,}}", "fen": "{FEN}", "moves": ["c4f7", "e8e7", "c3d5",], }}\n'
    records = read(tmp_path, "a.jsonl", row * 2)
    assert (outcomes(records), records[0].id) == ([LEGAL] * 2, "a,}")


def test_json_as_python_and_people_write_it(tmp_path):
    row = f'{{"fen": "{FEN}", "moves": "{UCI}", "rating": NaN}}'
    assert outcomes(read(tmp_path, "a.json", f"```json\n[\n{row}, // one\n{row},\n]\n```")) == [LEGAL] * 2


def test_a_side_to_move_is_no_id(tmp_path):
    records = read(tmp_path, "book.pgn", game(White="White to move") + game(White="Black to move"))
    assert [record.title for record in records] == ["book-1", "book-2"]


def test_a_stated_encoding_and_an_open_file():
    file = io.BytesIO(f"id,fen,moves\nŁódź,{FEN},{UCI}\n,{FEN},{SAN}\n".encode("cp1250"))
    file.name = "week.csv"
    assert [record.title or record.id for record in read_records(file, encoding="cp1250")] == [
        "Łódź",
        "week-2",
    ]
    for name in ("klingon", "hex"):
        with pytest.raises(SettingError, match="unknown text encoding"):
            read_entries("a.csv", encoding=name)
    with pytest.raises(FormatError, match="input: it is not in utf-16"):
        list(read_entries(io.BytesIO(b"fen,moves\n"), encoding="utf-16"))


@pytest.mark.parametrize("others", [0, 200])
@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *[("cp1251", name) for name in ("Ход белых", "Мат", "Таль", "Задача1")],
        *[("cp1252", name) for name in ("Échec à Noël", "Böök", "Lékó", "à", "1–0", "“Mate”", "©2020")],
    ],
)
def test_one_name_anywhere_in_a_file_shows_its_encoding(tmp_path, encoding, name, others):
    rows = f"a,{FEN},{UCI}\n" * others
    text = f"id,fen,moves\n{rows}{name},{FEN},{UCI}\n{rows}"
    assert read(tmp_path, "a.csv", text.encode(encoding))[others].id == name


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, game())
    return file.getvalue()


def anki(html, line_end):
    note = game().strip().replace("\n", line_end).replace('"', '""')
    return f'#separator:tab\n#html:{html}\n"{note}"\t\ttactics\n'


LICHESS_GAME = {"id": "a", "players": {"white": {}, "black": {}}, "moves": "e4 e5"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{json.dumps(LICHESS_GAME)}\n" * 2, "games from Lichess.*chessdiff mine"),
        (
            json.dumps({"games": [{"pgn": game(), "rules": "chess", "white": {}}]}),
            "chess.com.*chessdiff mine",
        ),
        (json.dumps({"examples": [{"input": "1. e4 e5 2.", "target": "Nf3"}]}), "a benchmark's layout"),
        (zipped("games/a.PGN"), "zip archive of PGN.*chessdiff mine"),
        (zipped("a.csv"), "unpack it"),
        (zipped("content.xml"), "OpenDocument.*xlsx"),
        (zipped("word/document.xml"), "Word document"),
        (anki("true", "<br>"), "Anki.*'Include HTML' turned off"),
        (b"\x89PNG\r\n", "a picture"),
        ("<!DOCTYPE html>\n<title>Not found</title>", "a web page"),
    ],
    ids=lambda value: "",
)
def test_a_file_that_is_not_read_is_named(tmp_path, content, message):
    with pytest.raises(FormatError, match=message):
        read(tmp_path, "a", content)


def test_a_database_is_named(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("create table puzzles as select ? as fen, ? as moves", LEGAL)
    with pytest.raises(FormatError, match=r"SQLite.*CSV"):
        list(read_records(tmp_path / "a.db"))


@pytest.mark.parametrize("line_end", [" ", "\n"])
def test_the_export_that_the_anki_message_asks_for_reads(tmp_path, line_end):
    assert outcomes(read(tmp_path, "a.txt", anki("false", line_end))) == [LEGAL]


def test_a_game_among_puzzles_costs_only_itself(tmp_path):
    lines = [json.dumps(LICHESS_GAME), json.dumps({"fen": FEN, "moves": UCI})]
    bad, good = outcomes(read(tmp_path, "a.jsonl", "\n".join(lines)))
    assert ("chessdiff mine" in bad, good) == (True, LEGAL)


def test_chess960_is_told_by_its_castling():
    fen = "6k1/5ppp/8/8/8/8/8/1K5R w K - 0 1"
    assert "Chess960" in check_entry(entry_of(fen, "O-O")).error
    assert "illegal move" in check_entry(entry_of(fen, "Ra8")).error
    assert check_entry(entry_of(fen, ["Rg1"])).warnings == ("rights_dropped",)
