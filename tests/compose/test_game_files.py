import gzip
import io
import json
import zipfile

import chess.pgn
import pytest
from chess.engine import Cp, Mate

from chessdiff.compose.mining.games import link_of, play_through
from chessdiff.compose.mining.reading import read_games
from chessdiff.errors import FormatError, SettingError

MOVES = "f3 e5 g4 Qh4#"
PGN = '[White "Zoë"]\n[Black "Wise"]\n\n1. f3 e5 2. g4 Qh4# 0-1\n\n'
LICHESS = {
    "id": "abcd1234",
    "variant": "standard",
    "createdAt": 1714564800000,
    "players": {"white": {"user": {"name": "Zoë"}}, "black": {"aiLevel": 3}},
    "moves": MOVES,
}
CHESS_COM = {"url": "https://example.org/7", "pgn": PGN, "rules": "chess", "fen": "the final position"}


def lines(*values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return io.BytesIO(packed.getvalue())


def played(entry):
    game = play_through(entry).game
    return entry.columns["White"], " ".join(node.san() for node in game.mainline())


@pytest.mark.parametrize(
    "games",
    [
        PGN * 2,
        [PGN, PGN],
        io.StringIO(PGN * 2),
        io.BytesIO(gzip.compress((PGN * 2).encode())),
        io.TextIOWrapper(io.BytesIO((PGN * 2).encode("utf-16")), "utf-16"),
        (chess.pgn.read_game(io.StringIO(PGN)) for _ in range(2)),
        lines(LICHESS, LICHESS),
        lines(LICHESS | {"pgn": PGN}, {"id": "x", "pgn": PGN}),
        json.dumps({"games": [CHESS_COM] * 2}),
        json.dumps({"games": [CHESS_COM] * 2}, indent=2),
        zipped(**{"a.pgn": PGN, "__MACOSX/._a.pgn": "\0\5", "cover.jpg": "1. e4", "b.json": lines(LICHESS)}),
        PGN.replace("Qh4", "Dh4") * 2,
    ],
    ids=lambda games: type(games).__name__,
)
def test_every_source_gives_the_same_games(games):
    entries = list(read_games(games))
    assert [entry.id for entry in entries] == ["games-1", "games-2"]
    assert list(map(played, entries)) == [("Zoë", MOVES)] * 2


def test_the_sites_facts_become_tags():
    lichess, chess_com = read_games([lines(LICHESS), json.dumps({"games": [CHESS_COM]})])
    assert (lichess.columns["Black"], lichess.columns["Date"]) == ("Stockfish level 3", "2024.05.01")
    assert link_of(lichess.columns) == "https://lichess.org/abcd1234"
    assert link_of(chess_com.columns) == "https://example.org/7"


def test_lichesss_analysis_and_start_position_are_kept():
    fen = "6k1/5ppp/8/8/8/8/5PPP/R5K1 b - - 0 1"
    game = LICHESS | {"initialFen": fen, "moves": "h6 Ra7 Kh7", "analysis": [{"eval": 520}, {"mate": 9}]}
    [entry] = read_games(lines(game | {"variant": "fromPosition"}))
    game = play_through(entry).game
    assert game.board().fen() == fen
    assert [node.eval() and node.eval().white() for node in game.mainline()] == [Cp(520), Mate(9), None]


def test_a_bad_line_costs_only_itself():
    text = lines(LICHESS | {"variant": "atomic"}, {"fen": "x"}) + "{broken}\n" + lines(LICHESS)
    entries = list(read_games(text))
    causes = [(entry.line, entry.error and entry.error[:9]) for entry in entries]
    assert causes == [(1, "a variant"), (2, "not a gam"), (3, "bad JSON:"), (4, None)]


@pytest.mark.parametrize(
    ("games", "cause"),
    [
        ('{"games": []}', "no PGN games"),
        (zipped(**{"cover.jpg": "x"}), "no PGN games"),
        (io.BytesIO(zipped(**{"a.pgn": PGN}).read()[:-30]), "damaged"),
        (io.StringIO("README.md"), "no PGN games"),  # text from outside is never a path
        ("absent.pgn", "absent.pgn: No such file"),
    ],
)
def test_a_source_without_games(games, cause):
    with pytest.raises(FormatError, match=cause):
        list(read_games(games))


def test_files_of_one_name_have_distinct_ids(tmp_path):
    paths = [tmp_path / "week.pgn", tmp_path / "week.ndjson"]
    for path, text in zip(paths, (PGN, lines(LICHESS)), strict=True):
        path.write_text(text, encoding="utf-8")
    assert [entry.id for entry in read_games(paths)] == ["week-1", "week-2"]


def test_an_unknown_encoding_is_named():
    with pytest.raises(SettingError, match="unknown text encoding 'klingon'"):
        list(read_games(io.BytesIO(PGN.encode()), encoding="klingon"))
