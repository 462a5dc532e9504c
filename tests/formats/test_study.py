"""Our PGN under the rules by which Lichess imports a study."""

import re

import chess
import pytest
from typer.testing import CliRunner

from chessdiff.cli.main import app
from chessdiff.formats.reading import read_records
from chessdiff.formats.writing.pgn import write_pgn
from chessdiff.formats.writing.tables import write_csv, write_jsonl
from chessdiff.rating.stream import rate_records
from tests.formats.test_writing import GAME, games_of, read_back, rewritten, written
from tests.rating.test_stream import Counter
from tests.results import LEGAL, rated, rating_of
from tests.support import LEGAL_FEN, shared

BEFORE = "rn1qkbnr/ppp2p1p/3p2p1/4N3/2B1P1b1/2N5/PPPP1PPP/R1BQK2R b KQkq - 0 5"
HEAD = f'[Event "x"]\n[FEN "{LEGAL_FEN}"]\n'
FIRST_RELEASE = f"""[Event "opponent first"]
[FEN "{BEFORE}"]
[Tactic_line "6. Bxf7+"]
[ChessdiffRating "900"]

5... Bxd1 6. Bxf7+ *

[Event "extended"]
[Result "*"]
[SetUp "1"]
[FEN "{LEGAL_FEN}"]
[ChessdiffRating "900"]

% {{ Look at f7.
% [%csl Gf7] }} 6. Bxf7+! 1-0
6. Bxf7+ Ke7 7. Nd5# *
"""


def chapters(text):
    """The games, once it is sure that Lichess would parse each and show its rating."""
    assert not re.search("^%", text, re.MULTILINE)
    games = games_of(text)
    for game, part in zip(games, re.split(r"\n\n(?=\[)", text), strict=True):
        tags, movetext = part.strip().split("\n\n")
        assert all(re.fullmatch(r'\[[A-Za-z]+ "([^"\\]|\\["\\])*"\]', tag) for tag in tags.split("\n"))
        words = re.sub(r"\{[^}]*\}|[()]|\d+\.+|\$\d+", " ", movetext).split()
        moves = r"([KQRBN][a-h]?[1-8]?x?|[a-h]x)?[a-h][1-8](=?[QRBN])?|[O0](-[O0]){1,2}"
        assert all(re.fullmatch(rf"({moves})[+#!?]*|1-0|0-1|1/2-1/2|\*", word) for word in words), words
        assert not game.errors
        assert not re.search(r"\)\s*[{$]|\(\s*\{", re.sub(r"\{[^}]*\}", "{", movetext)), "a note is lost"
        assert list(game.headers)[:7] == [tag[1:].split()[0] for tag in tags.split("\n")[:7]]
        assert ("FEN" in game.headers) == (game.headers.get("SetUp") == "1")
        assert movetext.endswith(game.headers["Result"])
        assert movetext.startswith(f"{{ Rated {game.headers['ChessdiffRating']} ")
    return games


def side_shown(game):
    """Whose side an interactive lesson is seen from."""
    return chess.WHITE if game.headers["Result"] != "*" else not game.end().turn()


def test_a_new_game_shows_its_rating_in_its_name_and_a_comment():
    [game] = chapters(text := written(write_pgn, rated("Légal", extra={"move_2": 1})))
    assert game.headers["ChapterName"] == "Légal (rated 1200)"
    assert "{ Rated 1200 by chessdiff (80% range 1000 to 1400). }" in text
    assert (tuple(game.mainline_moves()), game.headers["ChessdiffMoveTwo"]) == (LEGAL.moves, "1")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (f'{HEAD}[Source_2 "book"]\n\n6. Bxf7+ Ke7 7. Nd5# *', '[SourceTwo "book"]'),
        (f'{HEAD}[ChapterName "Mine"]\n\n6. Bxf7+ Ke7 7. Nd5# *', '[ChapterName "Mine"]'),
        (f"{HEAD}[Annotator Zoë]\n\n6. Bxf7+ Ke7 7. Nd5# *", '[Annotator "Zoë"]'),
        (
            f"{HEAD}\n% one\n% two\n6. Bxf7+ (6. O-O) Ke7 ; why }}\n7. Nd5# *",
            "{ one two } 6. Bxf7+ ( 6. O-O )",
        ),
        (f"{HEAD}\n{{ a\n\n[%csl Gf7]\n% b }} 6. Bxf7+ Ke7 7. Nd5# *", "[%csl Gf7]\n % b }"),
        (f"{HEAD}\n6. Bxf7+ Ke7 7. Nd5# 1-0\n\nNext week", "Nd5# { Next week } 1-0"),
        (f"{HEAD}\nc4f7 e8e7 c3d5 *", "{ c4f7 e8e7 c3d5 * }"),
        (f"{HEAD}\n6. Lxf7+ Ke7 7. Sd5# *", "{ 6. Lxf7+"),
        (f"{HEAD}\n6. ♗xf7+ ♚e7 7. ♘d5# +- *", "{ 6. ♗xf7+"),
    ],
)
def test_a_game_in_any_dialect_imports_with_its_moves_and_loses_no_word(tmp_path, text, kept):
    [game] = chapters(ours := rewritten(tmp_path, text))
    assert tuple(game.mainline_moves()) == LEGAL.moves
    assert kept in ours
    assert [record.puzzle for record in read_back(tmp_path, ours)] == [LEGAL]
    assert rewritten(tmp_path, ours).split() == ours.replace('[ChessdiffWarnings "bad_tag"]', "").split()


@pytest.mark.parametrize(
    ("given", "standard"),
    [
        ("6. Bxf7+ (6. Kxd1) $3 Ke7 7. Nd5#", "6. Bxf7+ $3 ( 6. Kxd1 ) 6... Ke7 7. Nd5#"),
        (
            "6. Bxf7+ (6. Kxd1) {Bait} (6. 0-0) Ke7 7. Nd5#",
            "6. Bxf7+ { Bait } ( 6. Kxd1 ) ( 6. O-O ) 6... Ke7",
        ),
        (
            "6. Bxf7+ ({Not} 6. Kxd1 dxe5 (6... a6) {!}) Ke7 7. Nd5#",
            "( 6. Kxd1 { Not } 6... dxe5 { ! } ( 6... a6 ) )",
        ),
        ("6. Bxf7+ () ({Empty}) Ke7 7. Nd5#", "{ Empty }"),
        ("1. Bf7! Ke7 2. Ncd5", "6. Bxf7+ $1 Ke7 7. Nd5#"),
        ("6. Bxf7+ (6. Kd8) Ke7 7. Nd5#", "{ 6. Bxf7+ (6. Kd8) Ke7 7. Nd5# * } 6. Bxf7+ Ke7 7. Nd5#"),
    ],
)
def test_notes_follow_their_move_and_every_move_is_standard(tmp_path, given, standard):
    [game] = chapters(ours := rewritten(tmp_path, f"{HEAD}\n{given} *"))
    assert standard in " ".join(ours.split())
    assert tuple(game.mainline_moves()) == LEGAL.moves


@pytest.mark.parametrize(
    ("moves", "kept"),
    [
        ("5... Bxd1 0-1", '[GameResult "0-1"]'),
        ("5... Bxd1 6. Bxf7+ {Oh} 0-1", "5... Bxd1 { 6. Bxf7+ ( Oh ) } *"),
    ],
)
def test_black_s_puzzle_is_seen_from_black_s_side(tmp_path, moves, kept):
    text = f'[FEN "{BEFORE}"]\n[Result "0-1"]\n[Solver "Black"]\n\n{moves}'
    [game] = chapters(ours := rewritten(tmp_path, text))
    assert (side_shown(game), kept in ours) == (chess.BLACK, True)
    assert [record.puzzle.uci for record in read_back(tmp_path, ours)] == ["g4d1"]


@pytest.mark.parametrize("bad", [f"{HEAD}\n6. Bxf7+ Kd7 *", '[FEN "8/8 w"]\n\n1. e4 *'])
def test_a_bad_record_does_not_fail_the_import_and_stays_bad(tmp_path, bad):
    [game] = games_of(ours := rewritten(tmp_path, bad))
    assert (game.errors, game.board().is_valid(), bad.split("\n")[-1] in ours) == ([], True, True)
    assert [record.puzzle for record in read_back(tmp_path, ours)] == [None]


@pytest.mark.parametrize(
    ("count", "format", "told"), [(64, "pgn", False), (65, "pgn", True), (65, "csv", False)]
)
def test_more_games_than_a_study_takes_are_told_of(count, format, told):
    text = "fen,moves\n" + f"{LEGAL_FEN},{LEGAL.uci}\n" * count
    done = CliRunner().invoke(app, ["rate", "-", f"--format={format}"], input=text)
    assert ("65 games, and a Lichess study" in done.stderr, done.exit_code) == (told, 0)


def test_the_first_releases_pgn_reads_back_and_is_mended_by_rating_it_again(tmp_path):
    before = read_back(tmp_path, FIRST_RELEASE)
    assert [record.puzzle.uci for record in before] == ["c4f7", LEGAL.uci]
    assert len(chapters(ours := rewritten(tmp_path, FIRST_RELEASE))) == 2
    assert [record.puzzle for record in read_back(tmp_path, ours)] == [record.puzzle for record in before]


@pytest.mark.parametrize("first_move", ["solver", "opponent"])
def test_who_solves_travels_with_the_game(tmp_path, first_move):
    [record] = read_back(tmp_path, GAME.replace(" 7. Nd5# 1-0", " *"), first_move=first_move)
    chapters(ours := written(write_pgn, rating_of(puzzle=record.puzzle).of_record(record)))
    assert [again.puzzle for again in read_back(tmp_path, ours)] == [record.puzzle]


@pytest.mark.parametrize(
    "name",
    [
        "inputs/study.pgn",
        "inputs/other/ends-on-the-reply.pgn",
        "hard-inputs/0.2.0/note-after-variation.pgn",
        "inputs/blunder-first.pgn",
        "inputs/windows-database.pgn",
        "hard-inputs/chesstempo-no-mate.pgn",
        "hard-inputs/letters-french.pgn",
        "hard-inputs/tqu-whole-game.pgn",
    ],
)
def test_real_files_import_and_read_back(tmp_path, name):
    records = list(read_records(shared(name)))
    ours = written(write_pgn, *(rating_of(puzzle=record.puzzle).of_record(record) for record in records))
    assert list(map(side_shown, chapters(ours))) == [record.puzzle.board().turn for record in records]
    assert [(one.id, one.puzzle.fen, one.puzzle.moves) for one in read_back(tmp_path, ours)] == [
        (one.id, one.puzzle.fen, one.puzzle.moves) for one in records
    ]


@pytest.mark.parametrize("write", [write_csv, write_jsonl, write_pgn])
def test_a_mined_puzzle_keeps_its_game_and_kind_when_rated_again(tmp_path, write):
    game = {
        "kind": "missed",
        "title": "Légal - Brie, move 6",
        "white": "Légal",
        "black": "Brie",
        "date": "1750",
    }
    [again] = rate_records(Counter(), read_back(tmp_path, written(write, rated("g-11", extra=game))))
    assert game.items() <= again.added_fields().items()
    [chapter] = games_of(written(write_pgn, again))
    assert (chapter.headers["White"], chapter.headers["ChessdiffKind"]) == ("Légal", "missed")
    assert chapter.headers["ChapterName"] == "Légal - Brie, move 6 (rated 3)"


@pytest.mark.parametrize(
    ("title", "name"),
    [
        (f"{'a' * 55}, move 16", f"{'a' * 55}, move 16"),
        (f"{'a' * 56}, move 16", f"{'a' * 56}..."),
        (f"{'a' * 52}, move 16, a link", f"{'a' * 52}, move..."),
        (f"{'a' * 51}, move 16, a link", f"{'a' * 51}, move 16..."),
        ("a" * 70, f"{'a' * 61}..."),
    ],
)
def test_a_long_chapter_name_ends_after_a_whole_word(tmp_path, title, name):
    text = written(write_pgn, rated("g-31", 1200, extra={"title": title}))
    assert games_of(text)[0].headers["ChapterName"] == f"{name} (rated 1200)"
    [again] = rate_records(Counter(), read_back(tmp_path, text))
    assert games_of(written(write_pgn, again))[0].headers["ChapterName"] == f"{name} (rated 3)"
