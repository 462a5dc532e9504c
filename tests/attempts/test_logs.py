"""Logs as people keep them."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from chessdiff import Puzzle
from chessdiff.attempts import read_log, worksheet_code
from chessdiff.cli.output import write_results
from chessdiff.errors import FormatError
from tests.attempts.weeks import HEADER, PUZZLES, result, rows, run, text
from tests.support import shared

pytestmark = pytest.mark.usefixtures("folder")
RATED = [result(index) for index in range(3)]


def read(log, **settings):
    Path("log.txt").write_text(log if isinstance(log, str) else json.dumps(log), encoding="utf-8")
    return list(read_log("log.txt", puzzles=RATED, **settings))


def outcomes(log, **settings):
    return [row.error or "{} {} {:d}".format(*row.attempt) for row in read(log, **settings)]


@pytest.mark.parametrize(
    ("name", "puzzles", "players"),
    [
        ("name-and-surname.csv", "09dlB 1/2 0AfyJ 2/3", "Osric Fenn 1/1 Tilda Marrow 2/2 Tilda Quenby 0/2"),
        ("rating-with-dot.csv", "09dlB 0/2 0AfyJ 1/2", "Osric 0/2 Tilda 1/2"),
        ("solved-after-tries.csv", "09dlB 0/2 0AfyJ 1/2", "Osric 1/2 Tilda 0/2"),
        ("seconds-beside-timestamp.csv", "09dlB 0/1 0AfyJ 0/1", "Tilda 0/2"),
        ("day-first-dates.csv", "09dlB 0/1 0AfyJ 1/2", "Osric 1/2 Tilda 0/1"),
        ("outcome-words.csv", "09dlB 0/5 0AfyJ 5/5", "Jorin 1/2 Osric 1/2 Tilda 1/2 Wenna 1/2 Ysolt 1/2"),
        ("ticks-and-crosses.csv", "09dlB 0/4 0AfyJ 4/4", "Jorin 1/2 Osric 1/2 Tilda 1/2 Wenna 1/2"),
        ("name-once.csv", "09dlB 0/2 0AfyJ 1/2 0GwWe 1/2", "Osric 1/3 Tilda 1/3"),
        ("grid.csv", "09dlB 0/3 0AfyJ 2/3 0GwWe 1/2", "Osric 1/2 Tilda 2/3 Wenna 0/3"),
        ("one-player.csv", "09dlB 0/1 0AfyJ 1/1 0GwWe 0/1", "Ann 1/3"),
        ("lichess-activity.ndjson", "09dlB 0/1 0AfyJ 1/1 0GwWe 0/1", "Ann 1/3"),
        ("puzzle-links.csv", "09dlB 0/1 0AfyJ 1/2", "Osric 0/1 Tilda 1/2"),
        ("keyed-by-puzzle.json", "09dlB 0/1 0AfyJ 1/1", "Tilda 1/2"),
    ],
)
def test_the_hard_logs(folder, name, puzzles, players):
    rated, log = shared("hard-inputs/0.2.0/rated.csv"), shared(f"hard-inputs/0.2.0/log-{name}")
    after = run("--player Ann --players players.csv --format csv", str(rated), "--attempts", str(log)).stdout
    for table, expected in (
        (rows(after), puzzles),
        (rows((folder / "players.csv").read_text(), "player"), players),
    ):
        tried = (
            f"{key} {row['solved']}/{row['attempts']}" for key, row in table.items() if row["attempts"] != "0"
        )
        assert " ".join(tried) == expected


@pytest.mark.parametrize(
    ("log", "settings"),
    [
        ("player,puzzle,result\nAnn,p0,Passed\nAnn,p1,not solved\n", {}),
        ("player,puzzle,solved\nAnn,p0,✔️\nAnn,p1,X\n", {}),
        ("player,puzzle,solved\nAnn,p0,+\nAnn,p1,-\n", {}),
        ("player,puzzle,solved\nAnn,p0,1\n,p1,0\n", {}),
        ("player,puzzle,solved,hints\nAnn,p0,1,0\nAnn,p1,1,1\n", {}),
        ("player,puzzle,solved,tries\nAnn,p0,1,1\nAnn,p1,1,2\n", {}),
        ("username,surname,puzzle,solved\nAnn,Li,p0,1\nAnn,Li,p1,0\n", {}),
        ('player,puzzle,solved,note\nAnn,p0,1,"quick,\nand sure"\nAnn,p1,0,\n', {}),
        ("Pupil,p0,p1,p2,Total\nAnn,1,0,-,1\nTotal,1,0,0,1\n", {}),
        (",p0,p1,p2\nAnn,yes,no,\n", {}),
        (f"Pupil,p0,p1\nAnn,{PUZZLES[0].uci},Ka1a8\n".replace("Ka1a8", "a1a1"), {}),
        ("model,id,outcome\nm,p0,correct\nm,p1,incorrect\n", {"player": "Ann"}),
        (
            "Wer;Was;Gut;name\nAnn;p0;ja;x\nAnn;p1;nein;y\n",
            {"columns": {"player": "wer", "puzzle": "Was", "solved": "3"}},
        ),
        (f"model,id,correct,move\nAnn,p0,0,{PUZZLES[0].uci}\nAnn,p1,1,\n", {"columns": {"answer": "move"}}),
        (
            [
                {"user": {"name": "Ann"}, "win": win, "puzzle": {"id": name}}
                for name, win in (("p0", 1), ("p1", 0))
            ],
            {},
        ),
        ({"p0": {"player": "Ann", "solved": True}, "p1": {"player": "Ann", "solved": False}}, {}),
        ({"Ann": {"p0": {"solved": True}, "p1": {"solved": False}}}, {}),
        ({"Ann": {"p0": True, "p1": False}}, {}),
        ({"p0": True, "p1": False}, {"player": "Ann"}),
        ({"attempts": [{"id": "p0", "solved": 1}, {"id": "p1", "solved": 0}]}, {"player": "Ann"}),
        ({"player": "Ann", "puzzles": {"p0": {"solved": 1}, "p1": {"solved": 0}}}, {}),
    ],
)
def test_a_layout_gives_the_plain_logs_attempts(log, settings):
    assert outcomes(log, **settings) == ["Ann p0 1", "Ann p1 0"]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (HEADER + '"Ann,p0,1\nBo,p0,0\nCy",p1,0\n', "a stray quote joins this line and the next 2"),
        ('player,puzzle,solved,note\nAnn,p0,1,"so\nBo,p0,0,so"\n', "a stray quote joins"),
        (HEADER + '"Ann\nBo",p0,1\n', "a name runs over several lines"),
        (HEADER + "Ann,p0,1\nAnn,p1,1\n,p2,0\n", "names no player"),
        (HEADER + "Ann,p0,1\n,p0,0\n", "names no player"),
        ("Pupil,p0,p1\nAnn,x,\n", "may mean solved or missed"),
        ("Pupil,p0,p1\nAnn,1,ill\n", "solved is 'ill'"),
        (HEADER + "Ann,p0,1\nAnn,p1,-\n", "solved is '-'"),
        ("player,puzzle,answer\nAnn,p9,e4\n", "unknown puzzle 'p9'"),
    ],
)
def test_a_doubtful_row_gets_an_error(log, cause):
    assert cause in outcomes(log)[-1]


def test_a_name_is_the_same_however_it_is_spaced():
    assert outcomes(HEADER + "Bo\xa0Li,p0,1\n Bo  Li\u200b,p1,0\n") == ["Bo Li p0 1", "Bo Li p1 0"]


def test_a_log_with_no_player_asks_for_one():
    with pytest.raises(FormatError, match="--player NAME"):
        read("puzzle,solved\np0,1\n")


def test_a_guess_is_told():
    assert "'Total'" in read("Pupil,p0,p1,Total\nAnn,1,0,1\n")[0].warning
    assert "'tries'" in read("player,puzzle,solved,tries\nAnn,p0,1,3\n")[0].warning
    assert "--player is not used" in read("name,id,win\nFork,p0,1\n", player="Ann")[0].warning
    assert "above it" in read(HEADER + "Ann,p0,1\n,p1,0\n")[1].warning


@pytest.mark.parametrize(
    "rating", ["1150", "1.150", "1,150", "1 150", "1150,0", "1,150.0", "1150?", "1.150E+03"]
)
def test_a_rating_is_read_however_it_is_spelt(rating):
    assert read(f"player;puzzle;solved;player_rating\nAnn;p0;1;{rating}\n")[0].attempt.player_rating == 1150


@pytest.mark.parametrize(
    ("columns", "times"),
    [
        ("date", ["07/03/2026 17:02", "21/03/2026"]),
        ("date", ["3/7/26 5:02 PM", "3/21/26"]),
        ("date", ["07.03.2026 17:02"]),
        ("date", ["7 March 2026 17:02"]),
        ("date", ["2026/03/07 17:02"]),
        ("date", ["Sat 7 Mar 2026 18:02:00 +0100"]),
        ("date", ["46088,709722"]),
        ("date;time", ["2026-03-07;17:02"]),
        ("time;timestamp", ["95;2026-03-07 17:02"]),
    ],
)
def test_a_time_is_read_by_the_habit_of_its_log(columns, times):
    row = read(f"player;puzzle;solved;{columns}\n" + "".join(f"Ann;p0;1;{time}\n" for time in times))[0]
    assert (row.attempt.time, row.warning) == (datetime(2026, 3, 7, 17, 2, tzinfo=UTC).timestamp(), None)


@pytest.mark.parametrize(
    "times",
    [
        ["07/03/2026"],
        ["07/03/2026", "21/03/2026", "03/21/2026"],
        ["17:02"],
        ["7 March"],
        ["95"],
        ["46088", "950"],
    ],
)
def test_a_doubtful_time_is_none(times):
    row = read("player,puzzle,solved,time\n" + "".join(f"Ann,p0,1,{time}\n" for time in times))[0]
    assert row.attempt.time is None and "the rows' order is used" in row.warning


def test_answers_are_marked(folder):
    mate = Puzzle.parse("6k1/5ppp/8/8/8/8/5PPP/2RR2K1 w - -", "Rd7 Kh8 Rd8#")
    write_results([result(0, puzzle=mate)], output=folder / "mate.csv")
    log = "player,puzzle,answer\nA,p0,Rc8#\nB,p0,d1d7\nC,p0,Rd7 Kh8 Rd6\nD,p0,I resign\n"
    done = run("mate.csv --attempts - --format csv", stdin=log)
    assert rows(done.stdout)["p0"]["history"].endswith(" A:1 B:1 C:0 D:0 end")
    assert (
        "line 3: the answer is right as far as" in done.stderr
        and "line 5: the answer starts with no" in done.stderr
    )


def test_a_link_or_a_worksheets_code_names_a_puzzle():
    code = worksheet_code(PUZZLES[2])
    log = f"Ann,https://lichess.org/training/p1?x,1\nAnn,{code},0\nBo,{code.lower().replace('-', '')},1\n"
    plain = text("rated.csv --attempts -", stdin=HEADER + "Ann,p1,1\nAnn,p2,0\nBo,p2,1\n")
    assert text("rated.csv --attempts -", stdin=HEADER + log) == plain
    assert worksheet_code(Puzzle.parse("kbK5/pp6/1P6/8/8/8/8/R7 w - - 3 40", "Ra6")) == "GCQ-FFB"


def test_a_code_that_fits_two_puzzles_is_refused(folder):
    fen = "kbK5/pp6/1P6/8/8/8/8/R7 w - -"
    twins = [
        result(index, puzzle=Puzzle.parse(fen, line)) for index, line in enumerate(["Ra6", "Ra6 bxa6 b7#"])
    ]
    write_results(twins, output=folder / "twins.csv")
    log = f"{HEADER}Ann,{worksheet_code(twins[0].puzzle)},1\n"
    assert "may be 'p0' or 'p1'" in run("twins.csv --attempts -", stdin=log, code=2).stderr
    write_results([one.named("p0") for one in twins], output=folder / "twins.csv")
    assert rows(text("twins.csv --attempts -", stdin=log))["p0"]["solved"] == "1"


def test_results_are_typed_in_by_what_the_worksheet_prints(folder):
    write_results([result(2, "1"), result(0, "2"), result(1, "3")], output=folder / "numbered.csv")
    sheet = run("numbered.csv --format worksheet").stdout.partition('id="key"')[0]
    first, _, last = re.findall(r"<h2.*?>(.*?)</h2>", sheet)
    after = rows(text("numbered.csv --attempts -", stdin=f"Pupil,{first},{last}\nAnn,1,0\n"))
    assert [(row["attempts"], row["solved"]) for row in after.values()] == [
        ("1", "0"),
        ("1", "1"),
        ("0", "0"),
    ]
