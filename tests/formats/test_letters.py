import pytest

from chessdiff.errors import SettingError
from chessdiff.formats.reading import check_entry, entry_of, read_entries
from tests.formats.samples import FEN, LEGAL, SAN, UCI, game, outcomes, read
from tests.support import random_puzzles

LETTERS = {"de": "KDTLS", "fr": "RDTFC", "es": "RDTAC", "it": "RDTAC", "nl": "KDTLP", "ru": ["Кр", *"ФЛСК"]}
PUZZLES = random_puzzles(40, seed=3)
EITHER = "7k/8/8/8/8/8/8/R3K3 w - - 0 1"  # both the rook and the king can go to d1
PROMOTION = "7k/P7/8/8/8/8/8/4K3 w - - 0 1"


def spelled(san, language):
    return san.translate(str.maketrans(dict(zip("KQRBN", LETTERS[language], strict=True))))


LAYOUTS = {
    "pgn": lambda fen, moves: game(f"{moves} *", fen),
    "csv": lambda fen, moves: f"{fen};{moves}\n",
    "fns": lambda fen, moves: f"{fen}||{moves}\n",
    "epd": lambda fen, moves: f'{fen} pv "{moves}";\n',
    "txt": lambda fen, moves: f"A title\n{fen}\n{moves}\n\n",
}


@pytest.mark.parametrize("language", LETTERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_in_any_language_gives_the_english_file_s_puzzles(tmp_path, language, layout):
    text = "".join(LAYOUTS[layout](puzzle.fen, spelled(puzzle.san, language)) for puzzle in PUZZLES)
    for stated in (None, language):
        records = read(tmp_path, f"a.{layout}", text, language=stated)
        assert outcomes(records) == [(puzzle.fen, puzzle.uci) for puzzle in PUZZLES]


@pytest.mark.parametrize("moves", ["С:f7+ Кре7 Кd5#", "Cxf7+ Kpe7 Kd5#", "Схf7+ Крe7 Ксd5#"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1251"])
def test_russian_as_it_is_typed(tmp_path, moves, encoding):
    assert outcomes(read(tmp_path, "a.pgn", game(f"6. {moves} *").encode(encoding))) == [LEGAL]


@pytest.mark.parametrize(("move", "uci"), [("a8=D+", "a7a8q"), ("a8T+", "a7a8r"), ("a8 = S", "a7a8n")])
def test_promotions(move, uci):
    assert check_entry(entry_of(PROMOTION, move)).puzzle.uci == uci


@pytest.mark.parametrize(
    ("other", "move"), [(game(), "a1d1"), (game("6. Fxf7+ Re7 7. Cd5# *"), "e1d1"), ("", None)]
)
def test_the_rest_of_the_file_says_whether_r_is_a_rook_or_a_king(tmp_path, other, move):
    record = read(tmp_path, "a.pgn", game("1. Rd1 *", EITHER) + other)[0]
    if move:
        assert (record.puzzle.uci, record.warnings) == (move, ())
    else:
        assert "has a1d1 in English but e1d1 in French; give --language" in record.error


def test_a_check_sign_or_legality_settles_it(tmp_path):
    assert read(tmp_path, "a.pgn", game("1. Rd1+ *", EITHER.replace("7k", "3k4")))[0].puzzle.uci == "a1d1"
    assert read(tmp_path, "a.pgn", game("1. Ra8+ *", EITHER))[0].puzzle.uci == "a1a8"
    assert read(tmp_path, "a.pgn", game("1. Re2 *", EITHER))[0].puzzle.uci == "e1e2"


def test_a_latin_k_alone_is_a_king(tmp_path):
    [record] = read(tmp_path, "a.pgn", game("1. Kd2 *", "7k/8/8/8/8/8/P7/1N2K3 w - - 0 1"))
    assert (record.puzzle.uci, record.warnings) == ("e1d2", ())


def test_english_is_presumed_in_epd_and_in_moves_given_directly(tmp_path):
    for record in (check_entry(entry_of(EITHER, "Rd1")), *read(tmp_path, "a.epd", f"{EITHER} bm Rd1;\n")):
        assert (record.puzzle.uci, record.warnings) == ("a1d1", ("letters_doubtful",))
    assert "illegal move 'Re2'" in check_entry(entry_of(EITHER, "Re2")).error
    assert check_entry(entry_of(EITHER, "Rd1", language="French")).puzzle.uci == "e1d1"
    assert check_entry(entry_of(EITHER, "Rd1", language="en")).warnings == ()


def test_figurines_comments_and_english_records_in_a_french_file(tmp_path):
    french = game("{Bravo, Qf3!} 6. Fxf7+ Re7 7. Cd5# *")
    records = read(tmp_path, "a.pgn", french * 3 + game("1. ♖d1 *", EITHER) + game(f"{SAN} *"))
    assert [record.puzzle.uci for record in records] == [UCI] * 3 + ["a1d1", UCI]


def test_an_error_says_which_letters_were_read(tmp_path):
    [record] = read(tmp_path, "a.csv", f"fen,moves\n{FEN},Lxf7+ Ke7 Sd6\n")
    assert "illegal move" in record.error
    assert "--language de" in record.error


def test_an_unknown_language_is_refused():
    with pytest.raises(SettingError, match="en, de, fr"):
        read_entries("a.pgn", language="xx")
