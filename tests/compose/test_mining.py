import csv
import gzip
import io
import json
from dataclasses import replace

import chess
import chess.pgn
import pytest
import typer
from typer.testing import CliRunner

from chessdiff import Rater, read_puzzles
from chessdiff.cli.mine import mine as mine_command
from chessdiff.cli.rate import rate as rate_command
from chessdiff.compose import mine
from chessdiff.compose.mining.games import play_through, title_of
from chessdiff.compose.mining.reading import read_games
from chessdiff.compose.mining.tactics import find_tactics
from chessdiff.compose.solving.completion import complete
from chessdiff.engines.stockfish import Stockfish
from chessdiff.errors import EngineError, FormatError, SettingError
from chessdiff.formats.reading import check_entry, entry_of
from chessdiff.rating.stream import rate_records
from tests.stockfishes import StandIn, real_stockfish
from tests.support import LEGAL_FEN, ROOT

NODES = 4_000
TRAP = "1. e4 e5 2. Nf3 d6 3. Bc4 Bg4 4. Nc3 g6 5. Nxe5 Bxd1"


def pgn(moves, white="Kermur de Légal", black="Saint Brie", **tags):
    header = "".join(
        f'[{name} "{value}"]\n' for name, value in {"White": white, "Black": black, **tags}.items()
    )
    return f"{header}\n{moves} *\n\n"


FOUND, MISSED, RESIGNED = pgn(f"{TRAP} 6. Bxf7+ Ke7 7. Nd5#"), pgn(f"{TRAP} 6. Kxd1"), pgn(TRAP)
FOOL = pgn("1. f3 e5 2. g4 Qh4#", "Fool", "Wise")
HUNG = pgn("1. e4 e5 2. Nf3 Qh4 3. Nxh4")
RETI = "e4 c6 d4 d5 Nc3 dxe4 Nxe4 Nf6 Qd3 e5 dxe5 Qa5+ Bd2 Qxe5 O-O-O Nxe4 Qd8+ Kxd8 Bg5+"
LONE, LONE_MOVE = pgn("1... Qe5", FEN="7k/6pp/5p2/q7/8/8/PP6/1K2Q3 b - - 0 1"), "e1e5"
BEFORE_THE_SAVE = "q5k1/6p1/2p5/7Q/8/1r6/6PP/7K b - - 0 1"


@pytest.fixture(scope="module")
def engine():
    with real_stockfish(nodes=NODES) as engine:
        yield engine


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CHESSDIFF_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "mined-1.sqlite"


@pytest.fixture
def searches(engine, monkeypatch):
    boards, search = [], engine.search
    monkeypatch.setattr(engine, "search", lambda board, **how: boards.append(board) or search(board, **how))
    return boards


@pytest.fixture
def save(tmp_path):
    def save(*games):
        (tmp_path / "week.pgn").write_text("".join(games), encoding="utf-8")
        return tmp_path / "week.pgn"

    return save


def tactics_in(text, engine, sides=chess.COLORS):
    return list(find_tactics(chess.pgn.read_game(io.StringIO(text)), engine, sides))


def run(*arguments, code=0):
    app = typer.Typer()
    app.command()(mine_command)
    words = map(str, ["--nodes", NODES, "--workers", 1, *arguments])
    result = CliRunner().invoke(app, list(words), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def test_a_tactic_is_found_missed_or_never_played(engine, save):
    found, missed, resigned = mine(save(FOUND, MISSED, RESIGNED), engine)
    assert found.added_fields() == {
        "game": "Kermur de Légal - Saint Brie",
        "ply": 10,
        "player": "Kermur de Légal",
        "last_move": "g4d1",
        "played": "c4f7",
        "found": True,
        "kind": "found",
        "point": "mate",
        "follow_up": None,
        "title": "Kermur de Légal - Saint Brie, move 6",
        "story": "Kermur de Légal found it",
        "white": "Kermur de Légal",
        "black": "Saint Brie",
        "date": None,
        "move_number": 6,
        "link": None,
    }
    assert (missed.mined.played, missed.mined.found) == ("e1d1", False)
    assert (resigned.mined.played, resigned.mined.found) == (None, None)
    assert [result.mined.kind for result in (missed, resigned)] == ["missed", "unplayed"]
    assert (found.record.puzzle.fen, found.record.puzzle.uci) == (LEGAL_FEN, "c4f7 e8e7 c3d5")
    assert [result.id for result in (found, missed)] == [found.puzzle.id] * 2
    assert found.rating == pytest.approx(Rater.load().rate([found.record.puzzle])[0].rating)


def test_a_sacrifice_that_the_engine_overlooks_is_learned_from_the_game(engine):
    reti = play_through(list(read_games(ROOT / "examples" / "games.pgn"))[1]).game
    tactic = list(find_tactics(reti, engine))[-1]
    assert (tactic.puzzle.uci.split()[:3], tactic.found) == (["d3d8", "e8d8", "d2g5"], True)


def test_any_mate_counts_as_found(engine):
    for rook in "ab":
        [tactic] = tactics_in(
            pgn(f"1... Kh8 2. R{rook}8#", FEN="6k1/5ppp/8/8/8/8/5PPP/RR4K1 b - - 0 1"), engine
        )
        assert tactic.found


def test_a_free_piece_is_a_tactic_but_a_recapture_is_not(engine):
    [tactic] = tactics_in(HUNG, engine)
    assert (tactic.puzzle.san, tactic.point, tactic.found) == ("3. Nxh4", "free_piece", True)
    assert tactics_in(pgn("1. e4 e5 2. d3 d6 3. f4 Nc6 4. fxe5 dxe5 5. d4 Qxd4 6. Qxd4 Nxd4"), engine) == []


def test_a_free_piece_has_one_rating_however_it_arrives(engine):
    rater = Rater.load()
    [mined] = mine(HUNG, engine, rater=rater)
    fen, move = mined.puzzle.fen, mined.puzzle.uci
    given = check_entry(entry_of(fen, move))
    saved = given.amended(columns=mined.added_fields())
    solved = [complete(record, engine) for record in (given, check_entry(entry_of(fen, "")))]
    again = rate_records(rater, [given, saved, *solved])
    assert [one.rating for one in again] == pytest.approx([mined.rating] * 4, abs=0.1)
    assert mined.rating < 1050
    assert not any("single_move" in one.warnings for one in (mined, *again))


def test_a_free_piece_counts_in_a_decided_game_and_whichever_piece_takes_it(engine):
    ahead = pgn("1... Qd4 2. Rxd4", FEN="r5k1/p4pp1/1q5p/8/8/5N2/PP2QPPP/R2R2K1 b - - 0 1")
    for game in ahead, ahead.replace("Rxd4", "Nxd4"):
        [tactic] = tactics_in(game, engine, [chess.WHITE])
        assert (tactic.puzzle.moves[0].to_square, tactic.found) == (chess.D4, True)
        assert "solution_not_unique" in tactic.warnings


def test_a_piece_that_hangs_for_two_moves_is_one_row(engine):
    [tactic] = tactics_in(pgn("1. e4 e5 2. Nf3 Qh4 3. d3 d6 4. Nc3"), engine, [chess.WHITE])
    assert (tactic.ply, tactic.found) == (4, False)


@pytest.mark.parametrize("ending", ["Kc7 11. Bd8#", "Ke8 11. Rd8#"])
def test_one_tactic_is_one_row_whatever_the_defence(engine, ending):
    tactics = tactics_in(pgn(f"{RETI} {ending}"), engine)
    assert [tactic.ply for tactic in tactics if tactic.ply >= 16] == [16]


def test_a_save_is_a_tactic(engine):
    [tactic] = tactics_in(pgn("1... Qa2 2. Qe8+ Kh7 3. Qh5+", FEN=BEFORE_THE_SAVE), engine, [chess.WHITE])
    assert (tactic.point, tactic.found, tactic.warnings) == ("save", True, ("save",))


@pytest.mark.parametrize(
    ("fen", "move"),
    [
        ("3q2k1/5ppp/8/8/8/8/5PPP/R5K1 b - - 0 1", "Qd1+"),
        ("3q2k1/5ppp/8/8/8/2N5/5PPP/R5K1 b - - 0 1", "Qd1+"),
    ],
)
def test_a_position_with_nothing_to_choose_is_left_out(engine, searches, fen, move):
    assert tactics_in(pgn(f"1... {move}", FEN=fen), engine, [chess.WHITE]) == searches == []


def test_a_game_is_not_searched_again_with_the_same_settings(engine, searches, cache):
    first = list(mine([FOUND, HUNG, LONE], engine))
    searches.clear()
    assert list(mine([FOUND, HUNG, LONE], engine)) == first
    [renamed] = mine(FOUND.replace("Saint Brie", "Another"), engine)
    assert (renamed.mined.black, searches) == ("Another", [])
    assert b"Brie" not in cache.read_bytes()
    for changed in FOUND.replace("e5 2.", "e5 { [%eval 0.3] } 2."), MISSED:
        assert list(mine(changed, engine))
        assert searches.pop()
        searches.clear()
    assert list(mine(FOUND, engine, cache=False)) == first[:1]
    assert searches


def test_another_engine_or_side_is_another_search(engine, searches, monkeypatch):
    assert list(mine(FOOL, engine, player="Fool")) == []
    assert len(list(mine(FOOL, engine))) == 1
    for name, value in ("nodes", engine.nodes), ("nodes", NODES + 1), ("name", "Stockfish 15.1b"):
        monkeypatch.setattr(engine, name, value)
        searches.clear()
        list(mine(HUNG, engine))
        assert searches


def test_a_damaged_cache_costs_only_the_search(engine, cache, caplog):
    first = list(mine(HUNG, engine))
    cache.write_bytes(cache.read_bytes().replace(b"f3h4", b"f3h5"))
    assert list(mine(HUNG, engine)) == first
    cache.write_text("not a database " * 100)
    assert list(mine(HUNG, engine)) == first
    assert caplog.text.count("every game is searched") == 1


@pytest.mark.parametrize("extension", ["csv", "jsonl", "pgn"])
def test_a_lone_move_carries_its_follow_up_and_no_warning(engine, save, tmp_path, extension):
    [result] = mine(LONE, engine)
    assert (result.puzzle.uci, result.mined.point, result.warnings) == (LONE_MOVE, "save", ())
    assert (len(result.follow_up), result.follow_up[0].uci()) == (4, "f6e5")
    assert replace(result, mined=replace(result.mined, follow_up="a1a1")).follow_up == ()
    run(save(LONE), "-o", tmp_path / f"mined.{extension}")
    app = typer.Typer()
    app.command()(rate_command)
    again = json.loads(
        CliRunner().invoke(app, [str(tmp_path / f"mined.{extension}"), "--format", "jsonl"]).stdout
    )
    assert (again["follow_up"], again["warnings"]) == (result.mined.follow_up, [])


def test_what_a_player_allowed_is_solved_from_the_other_side(engine):
    [result] = mine(HUNG, engine, player="Brie", kinds="allowed")
    assert result.record.puzzle.san == "3. Nxh4"
    assert (result.mined.kind, result.mined.player) == ("allowed", "Saint Brie")
    assert (result.mined.story, result.mined.move_number) == ("Saint Brie allowed it with Qh4", 2)
    assert list(mine(HUNG, engine, player="Légal", kinds=["allowed", "missed"])) == []
    assert [result.mined.kind for result in mine(HUNG, engine, kinds="found,allowed")] == ["found"]


def test_a_players_summary_counts_every_kind_whichever_are_listed(engine, save):
    games = save(FOUND, MISSED, pgn("1. e4 e5 2. Nf3 Qh4 3. Nxh4", "Other", "Kermur de Légal"))
    result = run(games, "--player", "Légal", "--kind", "missed", "--format", "jsonl")
    assert [json.loads(line)["kind"] for line in result.stdout.splitlines()] == ["missed"]
    assert "Légal: 1 found, 1 missed, 1 allowed" in result.stderr
    assert "hangingPiece: 0 found, 0 missed, 1 allowed" in result.stderr.partition("Weakest themes:")[2]


@pytest.mark.parametrize(
    ("word", "errors"), [("Z0", []), ("--", []), ("Ke5", ["line 1: illegal move 'Ke5'"])]
)
def test_a_game_is_mined_up_to_a_null_or_illegal_move(engine, word, errors):
    tactic, *rest = mine(pgn(f"{TRAP} 6. Bxf7+ {word} 7. Nd5#"), engine)
    assert (tactic.mined.ply, tactic.warnings) == (10, ("game_cut",))
    assert [result.error.partition(" in ")[0] for result in rest] == errors


@pytest.mark.parametrize("extension", ["csv", "jsonl", "pgn"])
def test_a_puzzle_keeps_its_game_and_kind_when_it_is_rated_again(engine, save, tmp_path, extension):
    games = save(pgn("1. f3 e5 2. g4 Qh4#", "Fool", "Wise", Date="2024.05.01", Link="https://example.org/7"))
    run(games, "--player", "Fool", "--kind", "allowed", "-o", tmp_path / f"mined.{extension}")
    app = typer.Typer()
    app.command()(rate_command)
    again = CliRunner().invoke(app, [str(tmp_path / f"mined.{extension}"), "--format", "pgn"]).stdout
    tags = chess.pgn.read_headers(io.StringIO(again))
    assert tags["Event"] == "Fool - Wise, 2024.05.01, move 2, https://example.org/7"
    assert [tags[name] for name in ("White", "Black", "Date")] == ["Fool", "Wise", "2024.05.01"]
    assert (tags["Site"], tags["ChessdiffKind"]) == ("https://example.org/7", "allowed")


@pytest.mark.parametrize(("point", "theme"), [("free_piece", "hangingPiece"), ("save", "save")])
def test_a_mined_puzzle_is_chosen_by_the_theme_that_the_summary_counts_it_under(tmp_path, point, theme):
    rows = [{"fen": LEGAL_FEN, "moves": "Bxf7+", "kind": "missed", "point": one} for one in ("win", point)]
    (tmp_path / "mined.json").write_text(json.dumps(rows))
    app = typer.Typer()
    app.command()(rate_command)
    flags = [str(tmp_path / "mined.json"), "--theme", theme, "--format", "jsonl"]
    row = json.loads(CliRunner().invoke(app, flags).stdout)
    assert (row["point"], row["warnings"]) == (point, [])


def test_evals_in_comments_spare_the_engine(engine, save, monkeypatch):
    words = [word for word in TRAP.split() if not word.endswith(".")]
    moves = " ".join(f"{word} {{ [%eval {'#2' if word == 'Bxd1' else 0.2}] }}" for word in words)
    searched, search = [], engine.search
    monkeypatch.setattr(
        engine, "search", lambda board, **how: searched.append(board.ply()) or search(board, **how)
    )
    [result] = mine(save(pgn(moves.replace("d6", "d6 (2... Ke3)"))), engine)
    assert result.record.puzzle.fen == LEGAL_FEN
    assert min(searched) == 10


def test_a_game_is_named_by_its_address_or_its_players():
    assert title_of({"Site": "https://example.org/abc", "White": "A"}) == "https://example.org/abc"
    assert title_of({"Site": "Paris", "White": "A", "Black": "?", "Date": "1858.??.??"}) == "A - Black, 1858"


def test_only_the_players_own_tactics_are_kept(engine, save):
    games = save(FOOL, FOUND)
    assert [result.record.puzzle.uci for result in mine(games, engine, player="wise")] == ["d8h4"]
    assert list(mine(games, engine, player="fool")) == []
    with pytest.raises(SettingError, match=r"no game has the player 'Wize'.*'Wise'"):
        list(mine(games, engine, player="Wize"))


def test_a_bad_game_is_one_error_among_the_rest(engine, save):
    bad = (
        pgn("1. e4 e5 2. Ke3"),
        pgn("1. e4", Variant="Atomic"),
        pgn("1. -- e5"),
        pgn("", FEN="8/8 w - -"),
    )
    *errors, good = mine(save(*bad, FOOL), engine)
    causes = ["line 1: illegal move 'Ke3'", "line 6: a variant", "line 12: null move", "line 17: bad FEN"]
    assert [result.error[: len(cause)] for result, cause in zip(errors, causes, strict=True)] == causes
    assert good.record.puzzle.uci == "d8h4"


def test_a_crashing_engine_fails_one_game(save, tmp_path):
    with Stockfish(StandIn(tmp_path, faults="crash crash", infos=["score cp 0 pv a7a6"]).path) as engine:
        games = []
        [result] = mine(save(pgn("1. e4"), pgn("1. d4")), engine, on_game=games.append)
    assert result.error.startswith("line 1: Stockfish crashed")
    assert games[1].error is None


def test_a_dead_engine_stops_the_run_and_leaves_the_old_output_and_work_to_resume(save, tmp_path):
    dying = StandIn(tmp_path, faults="fine crash crash crash", infos=["score cp 0 pv a7a6"])
    output = tmp_path / "mined.csv"
    output.write_text("last week's")
    command = save(pgn("1. e4"), pgn("1. d4")), "--stockfish", dying.path, "-o", output, "--no-cache"
    with pytest.raises(EngineError, match="has stopped working"):
        run(*command)
    assert output.read_text() == "last week's"
    (tmp_path / "faults").write_text("fine crash")
    assert "0 tactics in 2 games" in run(*command, "--resume").stderr
    assert (tmp_path / "faults").read_text() == "crash"  # only the second game was searched


def test_compressed_cut_off_and_empty_files(tmp_path):
    packed = tmp_path / "old.pgn.gz"
    packed.write_bytes(gzip.compress((FOUND + FOOL).encode("cp1252"))[:-4])
    first, second, damage = read_games(packed)
    assert (first.id, first.columns["White"], second.error) == ("old-1", "Kermur de Légal", None)
    assert damage.error.startswith("cut off")
    (tmp_path / "notes.pgn").write_text("no games today\n")
    with pytest.raises(FormatError, match="no PGN games"):
        list(read_games(tmp_path / "notes.pgn"))


def test_workers_give_the_same_rows(engine, save):
    games = save(FOUND, FOOL, MISSED)
    alone = run(games, "--format", "csv").stdout
    assert run(games, "--format", "csv", "--workers", 2, "--no-cache").stdout == alone
    assert [row["found"] for row in csv.DictReader(io.StringIO(alone))] == ["True", "True", "False"]


def test_the_table_says_who_found_what(engine, save):
    result = run(save(FOOL, MISSED))
    assert "Wise found it" in result.stdout
    assert "Kermur de Légal missed it with Kxd1" in result.stdout
    assert "2 tactics in 2 games" in result.stderr


@pytest.mark.parametrize("extension", ["csv", "jsonl", "pgn"])
def test_what_is_mined_reads_back_as_puzzles(engine, save, tmp_path, extension):
    run(save(FOOL), "-o", tmp_path / f"out.{extension}")
    assert [puzzle.san for puzzle in read_puzzles(tmp_path / f"out.{extension}")] == ["2... Qh4#"]


def test_the_rating_range_includes_its_ends(engine, save):
    games = save(FOOL)
    rating = json.loads(run(games, "--format", "jsonl").stdout)["rating"]
    assert run(games, "--format", "ints", "--rating", f"{rating}-{rating}").stdout == f"{rating}\n"
    for band in f"{rating + 1}-", f"-{rating - 1}":
        assert run(games, "--format", "ints", "--rating", band).stdout == ""


def test_exit_codes(engine, save):
    run(save(pgn("1. e4"), pgn("1. e5")), code=1)
    run(save(pgn("1. e5")), code=2)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (["--rating", "1500"], SettingError, "a range such as"),
        (["--rating", "1600-1200"], SettingError, "backwards"),
        (["--kind", "found,lost"], SettingError, "no kind of tactic 'lost'"),
        (["--player", " "], SettingError, "empty"),
        (["absent.pgn"], FormatError, "no such file"),
        (["--stockfish", "absent"], EngineError, "apt install stockfish"),
    ],
)
def test_bad_settings(engine, save, arguments, error, message):
    with pytest.raises(error, match=message):
        run(save(FOOL), *arguments)


def test_the_games_are_never_overwritten(engine, save):
    games = save(FOOL)
    with pytest.raises(SettingError, match="overwrite"):
        run(games, "-o", games)
    assert games.read_text(encoding="utf-8") == FOOL
