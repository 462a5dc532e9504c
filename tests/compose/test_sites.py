"""Games by a player's name, from a loopback server that stands for Lichess and chess.com."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from chess.engine import Mate
from typer.testing import CliRunner

from chessdiff import SettingError, SiteError
from chessdiff.cli.main import app
from chessdiff.compose import mine
from chessdiff.compose.mining import sites
from chessdiff.compose.mining.games import link_of, play_through
from chessdiff.compose.mining.sites import Account, fetch_games, gather_games, parse_account
from tests.sites import LEGAL_GAME, both_sites, chesscom_game, lichess_game
from tests.stockfishes import real_stockfish

on_both = pytest.mark.parametrize("site", ["lichess", "chesscom"])


@pytest.fixture(autouse=True)
def server():
    with both_sites() as server:
        server.lichess["ann"] = [lichess_game(number) for number in range(7)]
        server.chesscom["ann"] = [chesscom_game(number) for number in range(7)]
        yield server


def numbers(games):
    return [int(link_of(game.columns)[-4:]) for game in games]


def fetched(site, *more):
    return numbers(fetch_games(Account(site, "Ann"), *more))


@on_both
def test_the_latest_games_come_newest_first(site, server):
    assert fetched(site) == list(range(7))
    server.asked.clear()
    assert fetched(site, 4) == [0, 1, 2, 3]
    pages = [path.partition("/games/")[2] for path, _, _ in server.asked]
    assert pages == {"lichess": ["user/Ann"], "chesscom": ["archives", "2024/03", "2024/02"]}[site]
    assert not server.waits


@on_both
@pytest.mark.parametrize("since", ["2024-02-24", "2024.02.15", date(2024, 2, 24)])
def test_since_keeps_the_games_of_that_day_and_later(site, since, server, caplog):
    assert fetched(site, 50, since) == [0, 1, 2, 3]
    assert len(server.asked) <= 3
    assert not caplog.text
    assert fetched(site, 2, since) == [0, 1]
    assert "raise --games" in caplog.text


def test_lichess_is_asked_a_page_at_a_time_and_aborted_games_do_not_count(server, monkeypatch):
    monkeypatch.setattr(sites, "_PAGE", 3)
    server.lichess["ann"][1]["moves"] = ""
    assert fetched("lichess", 4) == [0, 2, 3, 4]
    assert [query["max"] for _, query, _ in server.asked] == ["3", "2"]
    assert "blitz" in server.asked[0][1]["perfType"]


def test_variants_and_games_without_moves_on_chesscom_do_not_count(server):
    games = server.chesscom["ann"]
    games[0]["rules"], games[1]["pgn"] = "bughouse", '[White "Ann"]\n[Result "1-0"]\n\n1-0\n'
    del games[2]["pgn"]
    assert fetched("chesscom", 2) == [3, 4]


def test_lichess_s_evaluations_come_with_the_game(server):
    server.lichess["ann"][0]["analysis"] = [{"eval": 20}] * 9 + [{"mate": 2}]
    [game] = fetch_games(Account("lichess", "ann"), 1)
    assert list(play_through(game).game.mainline())[9].eval().white() == Mate(2)


@on_both
def test_a_cut_connection_is_taken_up_again_and_no_game_comes_twice(site, server):
    server.faults = [0.5, 0.0, 0.3, 0.99, 0.5] if site == "lichess" else [0.5, None, 0.0, 0.99]
    assert fetched(site) == list(range(7))
    assert not server.faults


def test_a_game_that_ends_early_is_a_cut_even_if_the_reply_seems_whole(server):
    server.faults = [(200, {}, json.dumps(lichess_game(0)) + '\n{"id": "ga')]
    assert fetched("lichess") == list(range(7))


@on_both
@pytest.mark.parametrize(("fault", "cause"), [(0.01, "was cut"), ((503, {}, ""), "out of order")])
def test_what_arrived_before_a_failure_is_kept(site, fault, cause, server):
    server.faults = ([0.5] if site == "lichess" else [None, None]) + [fault] * 9
    *games, failure = gather_games(f"{site}:ann")
    assert numbers(games) == [0, 1, 2]
    assert cause in failure.error
    assert "latest 3 games arrived" in failure.error
    assert server.faults, "it gave up in the end"


@pytest.mark.parametrize(
    ("site", "headers", "seconds"),
    [
        ("lichess", {}, 60),
        ("lichess", {"Retry-After": "90"}, 90),
        ("lichess", {"Retry-After": "soon"}, 60),
        ("chesscom", {"Retry-After": "20"}, 20),
    ],
)
def test_after_429_it_waits_as_long_as_it_is_told(site, headers, seconds, server, caplog):
    server.faults = [(429, headers, "")]
    assert len(fetched(site)) == 7
    assert sum(server.waits) == seconds
    assert "waiting" in caplog.text


def test_a_long_pause_is_a_message_and_holds_for_the_next_account(server):
    server.faults = [(429, {"Retry-After": "3600"}, "")]
    *others, first, second = gather_games(["lichess:ann", "lichess:ben", "chesscom:ann"])
    assert "again in 60 minutes" in first.error
    assert "again in 60 minutes" in second.error
    assert len(others) == 7
    assert sum(path.startswith("/lichess") for path, _, _ in server.asked) == 1


@on_both
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((404, {}, "<html>"), "no player of that name, or the account is closed"),
        ((410, {}, ""), "the account is closed"),
        ((403, {}, ""), "set CHESSDIFF_CONTACT"),
        ((301, {"Location": "/elsewhere"}, ""), "status 301"),
        ((200, {}, ""), "no games of standard chess"),
        ((200, {}, "<html>Sign in to this network</html>"), "is not games"),
        ((200, {}, '{"error": "no"}\n'), "is not games"),
        ((200, {}, "[" * 10**4), "is not games"),
        ((200, {}, "\n" * 2**17), "sent more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_failure_has_its_message_and_is_not_tried_again(site, fault, cause, server, monkeypatch):
    monkeypatch.setattr(sites, "_LARGEST_REPLY", 2**16)
    server.faults = [fault]
    with pytest.raises(SiteError, match=f"^{site}:ann: .*{cause}"):
        list(gather_games(f"{site}:ann"))
    assert len(server.asked) == 1


def test_a_site_that_repeats_itself_is_not_asked_for_ever(server):
    server.faults = [(200, {}, json.dumps(lichess_game(0, moves="")) + "\n")] * 9
    with pytest.raises(SiteError, match="is not games"):
        fetched("lichess", 1)


def test_a_site_that_cannot_be_reached(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setitem(sites.ADDRESSES, "lichess", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(SiteError, match="Lichess cannot be reached"):
            fetched("lichess")


def test_the_user_agent_is_ours_with_a_contact_if_one_is_set(server, monkeypatch):
    monkeypatch.setenv("CHESSDIFF_CONTACT", "coach@chess.test\r\n")
    fetched("chesscom", 1)
    assert server.asked[0][2]["User-Agent"].endswith(" (contact: coach@chess.test)")


def test_threads_ask_one_at_a_time(server):
    arrived, overlapped = threading.Event(), []

    def first():
        arrived.set()
        threading.Event().wait(0.3)
        overlapped.append(len(server.asked) > 1)

    server.faults = [first]
    with ThreadPoolExecutor() as pool:
        earlier = pool.submit(fetched, "lichess")
        assert arrived.wait(60)
        assert fetched("lichess") == earlier.result()
    assert overlapped == [False]


@on_both
@pytest.mark.parametrize("name", ["", "..", "a/b", "ann?max=1", "ann#", "a%2Fb", "a b", "a@b.test", "Zoë"])
def test_a_name_stays_a_name(site, name, server):
    with pytest.raises(SettingError, match="is no username"):
        list(gather_games(f"{site}:{name}"))
    assert not server.asked


def test_an_account_that_is_named_twice_is_fetched_once():
    assert len(list(gather_games(["lichess:ann", "Lichess:ANN"]))) == 7


def test_only_the_two_sites_are_accounts():
    assert parse_account("Chess.com:@Ann_1") == Account("chesscom", "Ann_1")
    assert [parse_account(one) for one in ("other:ann", "./lichess:ann", "C:games.pgn", None)] == [None] * 4
    with pytest.raises(SettingError, match="lichess and chesscom"):
        Account("other.test", "ann")


@pytest.mark.parametrize(
    ("sources", "options", "cause"),
    [
        ("lichess:ann", {"since": "03/04/2024"}, "such as 2025-09-30"),
        ("lichess:ann", {"latest": 0}, "at least 1"),
        ("games.pgn", {"latest": 5}, "lichess:NAME"),
    ],
)
def test_senseless_options_are_refused_before_any_request(sources, options, cause, server):
    with pytest.raises(SettingError, match=cause):
        list(gather_games(sources, **options))
    assert not server.asked


def test_the_command_takes_each_account_s_name_for_the_player_s(server):
    real_stockfish().close()
    server.chesscom["ben"] = [chesscom_game(0, "Cleo")]  # who loses it
    sources = ["lichess:ann", "chesscom:BEN", "lichess:nobody"]
    flags = ["--games=1", "--since=2024-01-01", "--kind=found,allowed", "--nodes=5000", "--workers=1"]
    run = CliRunner().invoke(app, ["mine", *sources, *flags, "--format=jsonl"])
    *rows, failure = map(json.loads, run.stdout.splitlines())
    assert [(row["file"], row["kind"]) for row in rows] == [
        ("lichess:ann", "found"),
        ("chesscom:BEN", "allowed"),
    ]
    assert "no player of that name" in failure["error"]
    assert "1 found, 0 missed, 1 allowed" in run.stderr
    assert run.exit_code == 1
    alone = CliRunner().invoke(app, ["mine", "lichess:nobody", "chesscom:nobody"])
    assert alone.exit_code == 2
    assert "lichess:nobody: Lichess has no player" in alone.stderr
    assert "chesscom:nobody: chess.com has no player" in alone.stderr


def test_python_mines_an_account_beside_a_file():
    file = f'[White "Lee, Ann"]\n[Black "Ben"]\n\n1. {LEGAL_GAME} 1-0\n'
    with real_stockfish(nodes=5000) as engine:
        rows = [one.to_dict() for one in mine([file, "lichess:ann"], engine, player="Ann Lee", latest=2)]
    assert [(row["white"], row["kind"]) for row in rows] == [("Lee, Ann", "found")] + [("Ann", "found")] * 2
