"""No attempt is lost, counted twice, or shown to another pupil."""

import errno
import json
import os

import pytest

from chessdiff.attempts import Attempt, Update, history, read_rated, updating
from chessdiff.cli.output import write_results
from chessdiff.errors import SettingError
from tests.attempts.weeks import HEADER, result, rows, run, text
from tests.support import ROOT

pytestmark = pytest.mark.usefixtures("folder")
STORED = ROOT / "tests/fixtures/history"
TIMED = "player,puzzle,solved,time\nAnn,p0,{},2026-03-01 17:02\n"


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("version", range(1, int(history.VERSION[1:]) + 1))
def test_a_stored_history_opens_whole(version):
    update = Update(read_rated(STORED / f"{version}/updated.csv"))
    recorded = json.loads((STORED / f"{version}/recorded.json").read_text())
    assert [round(one.rating) for one in update.results()] == recorded["ratings"]
    assert list(update.tracker.attempts) == [
        Attempt("Ann", "morphy", False, None, 1772470920),
        Attempt("Bo Li", "morphy", True, 1250, 1772471111.25),
        Attempt("Zoë:2%", "back rank", True),
    ]
    assert update.tracker.repeats == [Attempt("Ann", "morphy", True, None, 1773075600)][: version - 1]


def test_a_shared_id_in_the_first_rows_costs_no_other_row_its_history(folder):
    write_results([result(5, "a"), result(6, "a"), *map(result, range(3))], output=folder / "twice.csv")
    run("twice.csv --attempts week1.csv -o once.csv")
    once = (folder / "once.csv").read_text()
    assert "Ann:1" in rows(once)["p0"]["history"] and text("once.csv --attempts week1.csv") == once


def test_a_history_too_long_for_a_row_is_refused_with_the_ways_out(folder, monkeypatch):
    monkeypatch.setattr(updating, "LONGEST", 25)
    refusal = run("rated.csv --attempts week1.csv -o once.csv", code=2).stderr
    assert "chessdiff serve" in refusal and "--no-history" in refusal and not (folder / "once.csv").exists()
    run("rated.csv --attempts week1.csv --no-history -o once.csv")
    once = (folder / "once.csv").read_text()
    assert rows(once)["p0"]["attempts"] == "2" and "Ann" not in once
    assert "lacks its earlier attempts" in run("once.csv --attempts week2.csv").stderr
    assert text("once.csv --attempts both.csv --no-history") == text(
        "rated.csv --attempts both.csv --no-history"
    )


def test_the_longest_history_reads_back(folder):
    names = [f"{index:0995}" for index in range(history.LONGEST // 1000)]
    run("rated.csv --attempts - -o once.jsonl", stdin=HEADER + "".join(f"{name},p0,1\n" for name in names))
    assert rows(text("once.jsonl"))["p0"]["attempts"] == str(len(names))


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        ("v2 lite@1234 Ann:1 Bo%20Li:1", "cut off"),
        ("v1 lite@1234 Ann:1", "cut off"),
        ("v1 lite@1234 Ann:1 Bo%2", "damaged at 'Bo%2'"),
        ("v3 lite@1234 ???", "reads v1 and v2"),
    ],
)
def test_a_damaged_history_fails_its_own_row_only(folder, damaged, cause):
    once = text("rated.csv --attempts week1.csv")
    (folder / "bad.csv").write_text(once.replace(rows(once)["p0"]["history"], damaged))
    done = run("bad.csv --attempts week2.csv --format csv", code=1)
    assert cause in done.stderr and "line 5: the row of puzzle 'p0' is damaged" in done.stderr
    after = rows(done.stdout)
    assert after["p0"] == rows(once)["p0"] | {"history": damaged} and after["p2"]["attempts"] == "2"
    assert text("bad.csv --restart --attempts both.csv") == text("rated.csv --attempts both.csv")


@pytest.mark.parametrize("format", ["csv", "jsonl", "pgn", "html", "play", "worksheet", "table"])
def test_a_pupils_set_holds_nothing_of_the_others(folder, format):
    old = {"input_history": "v1 lite@1234 Bo%20Li:0"}
    write_results([result(index, extra=old) for index in range(6)], output=folder / "pool.csv")
    log = "player,puzzle,solved,time\nAnn,p0,1,\nBo Li,p1,1,1772384531\n"
    written = run(f"pool.csv --attempts - --next Ann --format {format}", stdin=log).stdout
    assert "p1" in written and not any(word in written for word in ("20Li", "Bo Li", "1772384531"))
    assert format not in ("csv", "jsonl") or "solved" not in written


@pytest.mark.parametrize(
    "line",
    [
        "rated.csv --attempts week2.csv -o state.csv",
        "rated.csv --attempts both.csv --next Ann -o state.csv",
        "rated.csv --attempts both.csv --no-history -o state.csv",
        "rated.csv --attempts both.csv --format pgn -o state.csv",
        "rated.csv --attempts both.csv --players state.csv",
    ],
)
def test_a_later_state_is_not_overwritten(folder, line):
    run("rated.csv --attempts week1.csv -o state.csv")
    before = files(folder)
    assert "state.csv holds attempts that would be lost" in run(line, code=2).stderr
    assert files(folder) == before


@pytest.mark.parametrize("state", ["state.csv", "state.jsonl"])
def test_rating_does_not_overwrite_attempts_that_its_inputs_lack(folder, state):
    run("rated.csv --attempts week1.csv -o earlier.csv")
    run(f"rated.csv --attempts both.csv -o {state}")
    run("rated.csv --attempts both.csv -o same.csv")
    before = files(folder)
    for inputs, keep_columns in (["earlier.csv"], True), (["same.csv"], False), ([], False):
        with pytest.raises(SettingError, match="holds attempts that would be lost"):
            write_results([result(0)], None, folder / state, inputs, keep_columns=keep_columns)
    assert files(folder) == before
    assert write_results([result(0)], None, folder / state, ["same.csv"], keep_columns=True) == 0


def test_a_state_is_overwritten_by_one_that_holds_it_all_or_on_request(folder):
    for log in ("week1", "week1", "both"):
        assert "old state.jsonl" not in run(f"rated.csv --attempts {log}.csv -o state.jsonl").stderr
    assert "lost (4)" in run("rated.csv --attempts week1.csv -o state.jsonl", code=2).stderr
    assert "forgotten: 4" in run("rated.csv --restart --attempts week1.csv -o state.jsonl").stderr
    run("rated.csv --attempts - -o timed.csv", stdin=TIMED.format(0))
    assert (
        "other outcome in the old timed.csv: 1"
        in run("rated.csv --attempts - -o timed.csv", stdin=TIMED.format(1)).stderr
    )
    run("rated.csv --attempts - -o timed.csv", stdin=TIMED.format(1).replace("03-01", "03-08"), code=2)


def test_pgn_says_that_it_carries_no_attempts():
    assert "pgn carries no attempts" in run("rated.csv --attempts week1.csv -o after.pgn").stderr
    assert "carries no" not in run("rated.csv -o after.pgn").stderr


def test_a_corrected_outcome_counts_and_is_told():
    run("rated.csv --attempts - -o once.csv", stdin=TIMED.format(0))
    done = run("once.csv --attempts - --format csv", stdin=TIMED.format(1))
    assert "line 2: this attempt was counted before with the other outcome" in done.stderr
    assert done.stdout == text("rated.csv --attempts -", stdin=TIMED.format(1))
    both = run("once.csv --attempts - --format csv", stdin=TIMED.format(0) + TIMED.format(1))
    assert "line 4: an earlier row gives" in both.stderr and rows(both.stdout)["p0"]["solved"] == "0"


def test_with_no_times_a_correction_is_told_from_a_repeat_by_the_user():
    run("rated.csv --attempts week1.csv -o once.csv")
    done = run("once.csv --attempts - --format csv", stdin=HEADER + "Ann,p2,1\n")
    assert "if it is a correction" in done.stderr and rows(done.stdout)["p2"]["solved"] == "0"
    assert "correction" not in run("once.csv --attempts both.csv").stderr


@pytest.mark.parametrize("full", ["players.csv", "set-Ann.csv", "set-Cy.csv"])
def test_a_full_disk_replaces_no_file(folder, monkeypatch, full):
    line = "rated.csv --attempts {}.csv --players players.csv --next Ann --next Cy -o set.csv"
    run(line.format("week1"))
    before, fsync = files(folder), os.fsync

    def filling(descriptor):
        if any(os.path.samestat(os.fstat(descriptor), part.stat()) for part in folder.glob(f"*{full}*.part")):
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    assert f"{full}: No space left" in run(line.format("both"), code=2).stderr
    assert files(folder) == before
