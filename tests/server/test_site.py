"""The coach's pages and the pupils' links, without a browser."""

import csv
import gzip
import io
import json
import re
import time
import zipfile
from dataclasses import replace
from urllib.parse import quote

import pytest

from chessdiff.cautions import MESSAGES
from chessdiff.rating.result import Mined
from chessdiff.report.cards import without_flags
from chessdiff.report.formats import Format
from tests.results import failed, rated
from tests.server.coaching import MARKUP, Coach, generated, key_of
from tests.server.running import LEGAL, OPERA_GAME, HeldRater, require_the_extra, running, stockfish
from tests.sites import both_sites, chesscom_game
from tests.support import ROOT, random_puzzles

PUZZLES = (ROOT / "examples/puzzles.pgn").read_bytes()


@pytest.fixture
def coach():
    with running() as client:
        yield Coach(client)


def made_up(coach, count, **changes):
    """The address of a collection of p0, p1 and so on, rated 1000, 1050 and so on. `changes` are by id."""
    results = [rated(f"p{n}", 1000 + 50 * n, puzzle) for n, puzzle in enumerate(random_puzzles(count))]
    key = coach.room.add_collection("Made up")
    coach.room.extend_collection(key, [replace(one, **changes.get(one.id, {})) for one in results])
    coach.room.finish_collection(key)
    return f"coach/collections/{key}"


def attempt(homework, puzzle, solved, when="2000-01-01T00:00:00Z"):
    return {"homework": homework, "puzzle": puzzle, "solved": solved, "time": when}


def test_a_download_has_what_the_page_shows_in_its_order(coach):
    address = coach.collect(files=[("week_3.pgn.gz", gzip.compress(PUZZLES))])
    choice = {"order": "hardest", "count": 3}
    ids = coach.shown(address, **choice)
    results = coach.room.store.puzzles(ids)
    assert len(ids) == 3
    assert results[0].rating > results[1].rating > results[2].rating
    page = coach.page(address, **choice)
    assert "Download 3 puzzles" in page
    assert coach.client.get(f"/{address}/download?format=ints").status_code == 422
    for format in set(Format) - {Format.INTS}:
        assert f'<option value="{format}"' in page
        file = coach.client.get(f"/{address}/download", params={"format": format.value, **choice})
        assert re.fullmatch(rf".*''week-3-\w+\{format.suffix}", file.headers["Content-Disposition"])
        names = [one.title if format is Format.TABLE else one.puzzle.fen.split()[0] for one in results]
        if format is Format.PLAY:
            assert re.findall(r'"id":"(.*?)"', file.text) == [
                json.dumps(id)[1:-1].replace("'", "\\u0027") for id in ids
            ]
        else:
            places = list(map(file.text.index, names))
            assert places == sorted(places), format


def test_a_title_stays_text_in_a_download_s_name(coach):
    file = coach.client.get(
        f"/{made_up(coach, 1)}/download", params={"format": "play", "title": '../Réti";\r\nSet-Cookie: a'}
    )
    assert (
        file.headers["Content-Disposition"] == "attachment; filename*=UTF-8''r%C3%A9ti-set-cookie-a-play.html"
    )


def test_filters_picks_and_drops_choose_the_puzzles(coach):
    address = made_up(coach, 30, p1={"themes": ("fork",)}, p29={"warnings": ("line_doubtful",)})
    marks = f"{address.removeprefix('coach/')}/marks"
    assert coach.shown(address, low=1100, high=1200, theme="") == ["p2", "p3", "p4"]
    assert coach.shown(address, theme="fork") == ["p1"]
    assert coach.shown(address, start=24, order="hardest") == ["p5", "p4", "p3", "p2", "p1", "p0"]
    assert coach.shown(address, count=3) == ["p0", "p14", "p28"]
    assert "Left out: 1 puzzle whose line may be no solution" in coach.page(address, count=3)
    coach.add_pupils("Ben")
    assert "Left out: 1 puzzle" in coach.page("coach/homework/new")
    assert "Only 2 of 5 were found" in coach.page(address, count=5, high=1050)
    assert "runs backwards" in coach.page(address, low=2, high=1)

    coach.do(marks, puzzle="p0", mark="dropped")
    coach.do(marks, puzzle="p29", mark="picked")
    assert coach.shown(address, count=3) == ["p1", "p28", "p29"]
    assert [coach.shown(address, show=show) for show in ("picked", "dropped")] == [["p29"], ["p0"]]

    coach.give(coach.add_pupils("Ann"), collection=key_of(address), puzzle=["p1", "p28", "p29"])
    assert coach.shown(address, count=2) == ["p2", "p27"]  # next week's are new, and nothing is picked
    assert coach.shown(address, count=3, high=1150) == ["p1", "p2", "p3"]


def test_what_cannot_be_read_is_refused_before_there_is_a_collection(coach):
    assert "choose a file first" in coach.refusal("collections")
    assert "choose Games" in coach.refusal("collections", pasted=OPERA_GAME)
    assert "needs Stockfish" in coach.refusal("collections", pasted=OPERA_GAME, mode="games")
    for option in ("language", "encoding"):
        assert option in coach.refusal("collections", files=[("a.pgn", PUZZLES)], **{option: "xx"}).lower()
    assert coach.refusal("collections", pasted=PUZZLES, first_move="xx").startswith("First move: ")
    assert coach.room.collections() == []


def test_the_limit_on_puzzles_holds_for_all_the_files_together():
    with running(puzzles=3) as client:
        files = [("a.csv", generated(2)), ("b.csv", generated(2))]
        assert Coach(client).send("collections", files=files).status_code == 413


def test_no_message_advises_a_flag(coach):
    assert [text for text in map(without_flags, MESSAGES.values()) if "--" in text] == []
    assert without_flags("give --language de or --language nl") == "choose de or nl as “Language”"
    assert without_flags("1. e4 -- and a--b") == "1. e4 -- and a--b"
    address = coach.collect(pasted=f"id,fen,moves\nbare,{LEGAL['fen']},\nlone,{LEGAL['fen']},Bxf7+\n")
    for page in coach.page(address), coach.page("coach/puzzle", id="lone"):
        text = re.sub(r"<.*?>", "", re.search(r"(?s)<main>.*</main>", page)[0])
        assert "the option “Solve”" in text
        assert "--" not in text


def test_everything_is_there_after_a_restart_and_stopped_work_is_partial(tmp_path):
    rater = HeldRater()
    rater.release.set()
    with running(rater, database=tmp_path / "store.sqlite") as client:
        coach = Coach(client)
        [ann], whole = coach.add_pupils("Ann"), coach.collect(pasted=generated(5))
        key = coach.give([ann], count=2)
        rater.release.clear()
        stopped = coach.do("collections", pasted=generated(100))["location"]
        assert "0 of 100 done" in coach.page(stopped)
    rater.release.set()
    with running(database=tmp_path / "store.sqlite") as client:
        coach = Coach(client)
        assert "The work stopped after 0 of 100." in coach.page(stopped)
        assert "partial" not in coach.page(whole)
        assert len(coach.shown(whole)) == 5
        assert f'href="pupil/{ann.token}/{key}"' in coach.page(f"pupil/{ann.token}")


def test_a_pupil_s_games_are_fetched_and_a_site_that_fails_leaves_them_partial():
    with running(stockfish=stockfish()) as client, both_sites() as sites:
        sites.chesscom["morphy"] = [chesscom_game(number, "Morphy") for number in (0, 4)]
        sites.faults += [None, None, (410, {}, "{}")]  # the list of months, the latest, and the one before
        coach = Coach(client)
        path = f"pupils/{coach.add_pupils('Paul')[0].key}"
        assert "name on Lichess or chess.com first" in coach.refusal(f"{path}/games")
        assert "no username" in coach.refusal(path, name="Paul", account="a/b")
        coach.do(path, name="Paul", site="chesscom", account="@Morphy")
        page = coach.page(coach.collect(f"{path}/games", games=2))
        assert all(text in page for text in ("partial", "chess.com", "found it", "<b>Paul:</b>"))
        coach.do(f"{path}/delete")
        assert coach.room.collections() == []


def test_next_sets_differ_and_say_when_puzzles_run_out(coach):
    made_up(coach, 30)
    ann, ben = pupils = coach.add_pupils("Ann", "Ben")
    first = coach.give(pupils, count=8)
    cells = coach.room.homework_grid(first)
    ticks = [f"{ann.key} solved {id}" for id in cells["Ann"]] + [
        f"{ben.key} missed {id}" for id in cells["Ben"]
    ]
    coach.do(f"homework/{first}/ticks", tick=ticks)
    second = coach.room.homework_grid(key := coach.give(pupils, count=4))
    assert min(int(id[1:]) for id in second["Ann"]) > max(int(id[1:]) for id in second["Ben"])
    assert coach.client.get(f"/coach/homework/{key}/play").status_code == 404  # there is no one page for all
    sheets = coach.page(f"coach/homework/{key}/worksheet")
    assert re.findall(r"Key for (\w+)", sheets) == ["Ann", "Ben"]
    [note] = coach.do("homework", title="More", pupil=ann.key, count=50)["notes"]
    assert "Ann got 18" in note
    assert "no such puzzles" in coach.refusal("homework", title="More", pupil=ann.key, theme="pin")
    assert "at least one pupil" in coach.refusal("homework", title="More")


def test_a_log_is_credited_only_to_a_pupil_and_puzzle_of_its_homework(coach):
    made_up(coach, 3)
    ann, ben = pupils = coach.add_pupils("Ann", "Ben")
    key = coach.give(pupils, puzzle=["p0", "p1"])
    logs = f"homework/{key}/logs"
    rows = "player,puzzle,solved\nann,p0,1\nAnn,p1,maybe\nAnn,p2,1\nBenny,p0,0\n"
    summary, *faults = coach.do(logs, files=[("log.csv", rows)])["notes"]
    assert summary == "Took in 1 result."
    for fault, cause in zip(faults, ["log.csv, line 3", "not in this homework", "called Benny"], strict=True):
        assert cause in fault
    assert "1 had been taken in before" in coach.do(logs, pasted=rows)["notes"][0]
    assert "several pupils" in coach.refusal(logs, pasted=rows, pupil=ben.key)
    own = "player,puzzle,solved\nBenny,p0,0\n"
    assert "Nothing was taken in" in coach.refusal(logs, pasted=own)
    coach.do(logs, pasted=own, pupil=ben.key)
    assert coach.room.homework_grid(key) == {
        "Ann": {"p0": True, "p1": None},
        "Ben": {"p0": False, "p1": None},
    }
    assert [pupil.name for pupil in coach.room.pupils()] == ["Ann", "Ben"]

    code = re.search(r"<b>2</b> ([A-Z-]+)", coach.page(f"coach/homework/{key}/worksheet"))[1]
    coach.do(logs, pasted=f"puzzle,solved\n{code},no\n", pupil=ann.key)
    assert coach.room.homework_grid(key)["Ann"] == {"p0": True, "p1": False}


def test_one_pupil_s_link_gives_nothing_of_another_s():
    with running(public=True, key="secret") as client:
        coach = Coach(client)
        client.headers["Authorization"] = "Bearer secret"
        made_up(coach, 4)
        ann, ben = pupils = coach.add_pupils("Ann", "Benedikt")
        both = coach.room.give_homework("For both", {"Ann": ["p0"], "Benedikt": ["p0", "p1"]})
        his = coach.give([ben], "Only his", puzzle=["p2"])
        coach.room.tick(both, "Benedikt", {"p0": True})
        before = coach.room.homework_grid(both), coach.room.homework_grid(his)
        del client.headers["Authorization"]

        link = f"/pupil/{ann.token}"
        assert len(ann.token) >= 22
        home, play = coach.page(link[1:]), coach.page(f"{link[1:]}/{both}")
        assert "For both" in home
        assert '"results":{}' in play
        for secret in "Benedikt", ben.token, "Only his", '"p1"', "secret</", "coach/":
            assert secret not in re.sub(r'(?s)<script type="module">.*', "", home + "\n") + play
        others, missing = client.get(f"{link}/{his}"), client.get(f"{link}/{his + 1}")
        assert (others.status_code, others.text) == (404, missing.text)
        assert client.get(f"{link}/{his}/0").status_code == client.get(f"{link}/{both}/1").status_code == 404
        sent = client.post(f"{link}/attempts", json=[attempt(his, "p2", False), attempt(both, "p1", False)])
        assert sent.status_code == 204
        assert (coach.room.homework_grid(both), coach.room.homework_grid(his)) == before
        assert client.store.attempts("Ann") == []

        assert "Benedikt" not in coach.page("")
        routes = (
            "links collections collections/1 collections/new homework homework/1 homework/1/play everything"
        )
        for path in *routes.split(), "puzzle?id=p0", *(f"pupils/{one.key}" for one in pupils):
            assert client.get(f"/coach/{path}").status_code == 401
        for path in "pupils", f"pupils/{ben.key}/delete", "collections", "homework", "links":
            assert coach.send(path).status_code == 401


def test_a_pupil_s_page_names_no_game_but_their_own(coach):
    pupils = ann, _ = coach.add_pupils("Ann", "Benedikt")
    for pupil, puzzle in zip(pupils, random_puzzles(2), strict=True):
        mined = Mined(kind="missed", title=f"{pupil.name} v Cy", story=f"{pupil.name} missed it")
        result = replace(rated(f"p{pupil.key}", puzzle=puzzle), mined=mined)
        coach.room.extend_collection(coach.room.add_collection("Games", pupil=pupil.name), [result])
    key = coach.give(pupils, puzzle=[f"p{pupil.key}" for pupil in pupils])
    for path in f"pupil/{ann.token}/{key}", f"coach/homework/{key}/play?pupil={ann.key}":
        text = coach.client.get(f"/{path}").text
        assert ("Ann missed it" in text, "Benedikt" in text) == (True, False)
    assert " v Cy" not in coach.page(f"coach/homework/{key}/play")


def test_users_text_stays_text_on_every_screen(coach):
    [pupil] = coach.add_pupils(MARKUP)
    mined = Mined(kind="missed", title=MARKUP, story=MARKUP, link=f"javascript:{MARKUP}")
    collection = coach.room.add_collection(MARKUP, pupil=MARKUP)
    results = [replace(rated(MARKUP), mined=mined, themes=(MARKUP,)), failed(MARKUP, MARKUP)]
    coach.room.extend_collection(collection, results)
    coach.room.finish_collection(collection, partial=True, note=MARKUP)
    key = coach.give([pupil], MARKUP, puzzle=MARKUP)
    coach.do(f"homework/{key}/ticks", tick=f"{pupil.key} missed {MARKUP}")
    ends = ["", "/1", "/new", "/new?collection=1", "?pupil=1", "/1/pupils/1", "/1/worksheet"]
    paths = [f"coach/homework{end}" for end in ends] + [f"coach/collections{end}" for end in ends[:3]]
    paths += ["", "coach/links", "coach/pupils/1", f"coach/puzzle?collection=1&id={quote(MARKUP)}"]
    for path in *paths, f"pupil/{pupil.token}", f"pupil/{pupil.token}/{key}":
        response = coach.client.get(f"/{path}")
        assert (response.status_code, "&lt;img" in response.text) == (200, True), path
        assert not re.search("<img|javascript:", response.text), path


def test_a_link_counts_an_attempt_once_and_can_be_replaced(coach):
    made_up(coach, 2)
    [ann] = coach.add_pupils("Ann")
    began, key = time.time(), coach.give([ann], puzzle=["p0", "p1"])
    address = f"/pupil/{ann.token}/attempts"
    for solved in False, False, True:
        sent = [attempt(key, "p0", solved), attempt(key, "p1", True, "2999-01-01T00:00:00Z")]
        assert coach.client.post(address, json=sent).status_code == 204
    first, second = coach.room.store.attempts("Ann")
    assert (first.solved, second.solved) == (False, True)
    assert began <= first.time <= second.time <= time.time()  # whatever the phone's clock says
    assert coach.client.post(address, json=[attempt(key, "p0", "yes")]).status_code == 422

    coach.do(f"pupils/{ann.key}/link")
    assert coach.client.post(address, json=[]).status_code == 404
    assert "Ask your coach for a new one" in coach.client.get(f"/pupil/{ann.token}").text
    assert "1 of 2 solved" in coach.page(f"pupil/{coach.room.pupil('Ann').token}")


def test_the_links_alone_can_be_opened_to_the_network(coach, monkeypatch):
    """Another loopback address stands in for this computer's in a network."""
    monkeypatch.setattr("chessdiff.server.site.links.local_addresses", lambda: ("127.0.0.2",))
    [ann] = coach.add_pupils("Ann")
    there = f"http://127.0.0.2:{coach.client.base_url.port}"
    assert "Links open on this computer only" in coach.page("coach/links")
    assert "left that network" in coach.refusal("links", address="127.0.0.3")
    if "another program" in coach.send("links", address="127.0.0.2").text.lower():
        pytest.skip("this system has only one loopback address")
    assert f'href="{there}/pupil/{ann.token}"' in coach.page("coach/links")
    assert "Ann" in coach.client.get(f"{there}/pupil/{ann.token}").text
    for path in "/", "/coach/links", "/v1/players/Ann", "/docs":
        assert coach.client.get(there + path).status_code == 404
    assert "can reach this server" in coach.client.get("/coach/links", headers=_proxied(coach)).text

    coach.do("links")
    with pytest.raises(Exception, match=r"refused|disconnected|reset"):
        coach.client.get(f"{there}/pupil/{ann.token}")


def _proxied(coach):
    return {"X-Forwarded-For": "127.0.0.1", "Authorization": f"Bearer {coach.room.store.access_key()}"}


def test_pupils_are_told_apart_and_everything_can_be_downloaded(coach):
    made_up(coach, 1)
    [ann] = coach.add_pupils(MARKUP)
    [note] = coach.do("pupils", names=f"  Ben  Roe \n\n{MARKUP.upper()}")["notes"]
    assert "already" in note
    assert "already" in coach.refusal(f"pupils/{ann.key}", name="Ben Roe")
    coach.do(f"homework/{coach.give([ann], puzzle='p0')}/ticks", tick=f"{ann.key} solved p0")
    coach.do(f"pupils/{ann.key}", name="Ann")
    with zipfile.ZipFile(io.BytesIO(coach.client.get("/coach/everything").content)) as archive:
        [row] = csv.DictReader(io.TextIOWrapper(archive.open("attempts.csv"), encoding="utf-8-sig"))
        assert (row["player"], row["puzzle"]) == ("Ann", "p0")
        assert b"Ben Roe" in archive.read("classes.json")


def test_a_plot_places_each_week_and_its_range():
    require_the_extra()
    from chessdiff.attempts.estimate import Estimate
    from chessdiff.attempts.players import Progress
    from chessdiff.server.site.plots import progress_plots

    early, late = Estimate(1100, 1000, 1200, 5, 3), Estimate(1300, 1250, 1390, 9, 6)
    themes = {"fork": early, "pin": replace(late, attempts=2)}
    plots = progress_plots(Progress("Ann", late, themes, {0: early, 10: early, 40: late}))
    assert plots.ticks == {1000: 0, 1100: 25, 1200: 50, 1300: 75, 1400: 100}
    assert [(x, *week[1:]) for x, week in plots.weeks.values()] == [
        (0, 0, 25, 50),
        (25, 0, 25, 50),
        (100, 62.5, 75, 97.5),
    ]
    assert (list(plots.themes), plots.overall.middle) == (["fork"], 75)


@pytest.mark.parametrize(
    "path", ["pupils/9", "pupils/x", "collections/99999999999999999999", "homework/9", "puzzle?id=x"]
)
def test_a_missing_thing_gets_a_page_that_says_so(coach, path):
    response = coach.client.get(f"/coach/{path}", headers={"Accept": "text/html"})
    assert (response.status_code, "That did not work" in response.text) == (404, True)


def test_an_unforeseen_error_is_a_page_for_a_browser_and_keeps_its_details(coach, monkeypatch):
    monkeypatch.setattr("chessdiff.server.site.class_page", lambda *_: {}["secret"])
    for accept, start in ("text/html", "<!doctype html>"), ("*/*", '{"error"'):
        answer = coach.client.get("/", headers={"Accept": accept, "Connection": "close"})
        assert answer.status_code == 500 and answer.text.lower().startswith(start)
        assert "its log says why" in answer.text and "KeyError" not in answer.text
