import pytest

from tests.formats.samples import BEFORE, FEN, LEGAL, SAN, game, outcomes, read

TAG = f'[FEN "{FEN}"]'
SPELLINGS = {
    "no gap, no result": f"{TAG}\n{SAN}\n",
    "one line": f'[Event "a"]{TAG} 6.Bxf7+ Ke7 7.Nd5# 1-0',
    "loose tags": f'  [ event  "a \\"b\\" [c]" ]\n\n[fen"{FEN}"]\n\n{SAN} *\n',
    "move number 0": game(f"0. {SAN} *"),
    "comments": game(
        "{Find it;\n\n[%csl Gf7]\n1. e4 (} 6. Bxf7+ ; or {this\n% 6... Kd7\nKe7{!}7. Nd5# 1-0 {end}"
    ),
    "a tag in a comment": game(f'{{from\n[Event "b"]\n}} {SAN} *'),
    "variations": game("6. Bxf7+ $1 (6. Nxd1 dxe5 (6... -- 7. Nf3) 0-1\n) Ke7\n[%clk 0:01:00] 7. Nd5# *"),
    "a variation in square brackets": game("6. Bxf7+\n[Nxd1 dxe5]\nKe7 7. Nd5# *"),
    "text around the games": f"My best puzzles\n\n{game()}* * *\nNext one\n",
    "a variant that is chess": game(Variant="From Position"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(tmp_path, spelling):
    records = read(tmp_path, "games", SPELLINGS[spelling] * 2)
    assert outcomes(records) == [LEGAL, LEGAL]
    assert [record.warnings for record in records] == [(), ()]


@pytest.mark.parametrize(
    "tags",
    [
        f'[Site "Paris]\n{TAG}',
        f'{TAG}\n[Site "Paris"',
        f'{TAG}\nSite "Paris"]',
        f'[Site "The "Régence" café"] {TAG}',
        f'[Site "Paris,\n1. e4 club"]\n{TAG}',
        f"[Site]\n{TAG}",
        f"{TAG}\n[]\n[Round 1]",
        f"[FEN {FEN}]",
        f"[FEN “{FEN}”]",
        f'[FEN "{FEN}"',
        f'FEN "{FEN}"]',
    ],
)
def test_a_broken_tag_neither_splits_a_game_nor_loses_its_position(tmp_path, tags):
    records = read(tmp_path, "a.pgn", f'{game()}[Event "b"]\n{tags}\n\n{SAN} *\n\n{game()}')
    assert outcomes(records) == [LEGAL] * 3
    assert [record.warnings for record in records] == [(), ("bad_tag",), ()]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[Event "b"]\n\n1. e4 e5 2. Nf3 *\n\n', "no FEN tag"),
        (f'[Event "b"]\n[FE N "{FEN}"]\n\n1. a3 *\n\n', "no FEN tag"),
        ("1. e4 e5 2. Nf3 *\n\n", "no FEN tag"),
        (game("1. a3 *", fen=""), "no FEN tag"),
        (game("1. a3 *", fen=FEN[:30]), "a FEN has four to six fields"),
        (game(Variant="Chess960"), "a variant"),
        (game(Variant="Duck soup"), "a variant"),
        (game("*"), "no moves"),
        (game(""), "no moves"),
        (game("6. Bxf7+ -- 7. Nd5 *"), "null move"),
        (game("6. Bxf7+ Ke7 7. Sd5# *"), "not a move"),
        (game("6. Bxf7+ {so Ke7 7. Nd5# *"), "cut off: a comment"),
        (game("6. Bxf7+ (6. Nxd1 Ke7 7. Nd5# *"), "cut off: a variation"),
        pytest.param(game("{" + "long\n" * 210_000 + f"}} {SAN} *"), "past a limit", id="many lines"),
        pytest.param(game("a" * 1_100_000), "past a limit", id="long line"),
    ],
)
def test_a_bad_game_costs_only_itself(tmp_path, text, cause):
    first, bad, last = read(tmp_path, "a.pgn", game() + text + game())
    assert outcomes([first, last]) == [LEGAL, LEGAL]
    assert bad.error.startswith(f"line 6: {cause}")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (game("6. Bxf7+ (6. Qh5) Ke7 7. Nd5# *"), "bad_variation"),
        (game("6. Bxf7+\n[Diagram]\nKe7 7. Nd5# *"), "bad_variation"),
        (game("6. Bxf7+ {good Ke7 7. Nd5# {mate} *"), "maybe_cut"),
        (game("6. Bxf7+", Result="1-0"), "maybe_cut"),
        (game("6. Bxf7+ 1/2-1/2"), "drawing_goal"),
        (game("{White to play and draw.} 6. Bxf7+ *"), "drawing_goal"),
        (game("6. Bxf7+ *", Stipulation="="), "drawing_goal"),
        (game("{Try to draw the king out.} 6. Bxf7+ *"), None),
    ],
)
def test_warnings(tmp_path, text, warning):
    [record] = read(tmp_path, "a.pgn", text)
    assert record.puzzle.uci.startswith("c4f7")
    assert record.warnings == ((warning,) if warning else ())


def test_a_file_that_stops_in_a_game(tmp_path):
    whole, cut = read(tmp_path, "a.pgn", game() + game("6. Bxf7+"))
    assert outcomes([whole, cut]) == [LEGAL, "line 6: cut off: the file ends before the game's result"]


def test_a_tactic_line_tag_means_that_the_opponent_starts(tmp_path):
    [record] = read(tmp_path, "a.pgn", game("5... Bxd1 6. Bxf7+ Ke7 *", BEFORE, Tactic_line="Bxf7+ Ke7"))
    assert (outcomes([record]), record.rule) == ([(FEN, "c4f7")], "format")


@pytest.mark.parametrize(
    ("one", "other", "ids"),
    [
        ({"Event": "x", "PuzzleId": "a"}, {"Event": "y", "PuzzleId": "b"}, ["a", "b"]),
        ({"Event": "x", "White": "a"}, {"Event": "x", "White": "b", "Black": "c"}, ["a", "b - c"]),
        ({"Event": "a", "White": "x"}, {"Event": "b", "White": "x"}, ["a", "b"]),
        ({"Event": "x"}, {"Event": "x"}, ["r4kqkz4kgq"] * 2),
    ],
)
def test_the_id_tells_games_apart(tmp_path, one, other, ids):
    assert [record.id for record in read(tmp_path, "book.pgn", game(**one) + game(**other))] == ids


def test_a_game_keeps_its_text_and_tags(tmp_path):
    text = game("{Look.} 6. Bxf7+ (6. Nxd1) Ke7\n7. Nd5# *", Rating="900")
    _, record = read(tmp_path, "a.pgn", text * 2)
    assert record.pgn == text.strip()
    assert record.columns == {"Event": "?", "Rating": "900", "FEN": FEN}
