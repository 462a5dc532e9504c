"""Pupils, collections and homework, and the files that carry a whole store."""

import csv
import json
import shutil
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from chessdiff import FormatError, NotFoundError, SettingError
from chessdiff.attempts import Attempt
from chessdiff.attempts.store import Classroom, Store, export_store, import_store
from chessdiff.cli.main import app
from chessdiff.rating.result import Mined
from tests.store.made_up import BAD, DAY, MARCH, collected, dump, fill_class, gap, rated, shown
from tests.support import ROOT


@pytest.fixture
def room(store):
    return Classroom(store)


def ids(rows):
    return [row.id for row in rows]


def run(*words):
    return CliRunner().invoke(app, [str(word) for word in words])


def test_a_pupil_has_an_account_and_a_link_that_can_be_replaced(room):
    bo, ann = room.add_pupil("Bo"), room.add_pupil(" ann ", site="lichess", account="ann99")
    assert room.pupils() == [ann, bo] and ann[1:4] == ("ann", "lichess", "ann99")
    assert room.pupil(bo.key) == room.pupil_with_token(bo.token) == bo and len(bo.token) >= 22
    room.set_account("Bo", "chesscom", "bo7")
    assert room.pupil_with_token(room.replace_token("Bo")).account == "bo7"
    for token in bo.token, "", "%", "\0":
        with pytest.raises(NotFoundError):
            room.pupil_with_token(token)
    with pytest.raises(SettingError, match="already"):
        room.add_pupil("Bo")


def test_a_collection_is_partial_until_finished_and_keeps_its_order_and_failures(room):
    results, key = rated(9), room.add_collection("Book")
    room.extend_collection(key, [*results[5:], BAD], done=5, total=10)
    assert room.collection(key)[5:] == (5, 10, True, None, 4)
    room.extend_collection(key, results[:6], done=10)
    room.finish_collection(key, note="all read")
    room.rename_collection(key, "Forks")
    [collection] = room.collections()
    assert (collection.title, *collection[5:]) == ("Forks", 10, 10, False, "all read", 9)
    assert ids(room.members(key, start=3, count=3)) == ["p8", "p0", "p1"]
    assert ids(room.members(key, order="hardest", low=910, high=960, themes=["fork", "pin"])) == [
        "p6",
        "p4",
        "p3",
        "p1",
    ]
    assert room.count_members(key, low=950) == 4 and room.theme_counts(key) == {
        "fork": 3,
        "pin": 3,
        "skewer": 3,
    }
    assert room.failures(key) == [("book.pgn", "line 7: no FEN")]
    for missing in 0, key + 1, 10**30:
        with pytest.raises(NotFoundError):
            room.members(missing)


def test_two_files_that_number_their_puzzles_alike_are_told_apart(room):
    first, second = rated(2)
    collected(room, [first])
    [member] = room.members(collected(room, [second.named("p0")]))
    [stored] = room.store.puzzles([member.id])
    assert (stored.id, stored.title, stored.puzzle.uci) == (second.puzzle.id, "p0", second.puzzle.uci)


def test_next_sets_keep_to_collections_and_leave_out_the_dropped_the_doubtful_and_the_set(room):
    results, store = rated(6), room.store
    key = collected(room, [*results[:3], replace(results[3], warnings=("line_doubtful",))])
    collected(room, results[4:])
    room.mark(key, ["p1"], "dropped")
    assert ids(store.next_set("Ann", collections=[key])) == ["p0", "p2"]
    room.mark(key, ["p3"], "picked")
    assert ids(room.members(key, marks=[None, "picked"])) == ["p0", "p2", "p3"]
    room.add_pupil("Ann")
    room.give_homework("Week 1", {"Ann": ["p0", "p5"]})
    assert ids(store.next_set("Ann")) == ["p2", "p3", "p4"]
    room.delete_collection(key)
    assert ids(store.next_set("Bo")) == ["p4", "p5"] and len(dump(store)["puzzles"]) == 3


def test_homework_is_done_by_the_next_attempt_however_it_arrives(room):
    store = room.store
    store.add_puzzles(results := rated(4))
    store.add_attempts([old := Attempt("Ann", "p0", False, None, MARCH)])
    room.add_pupil("Bo")
    key = room.give_homework("Week 1", {"Ann": ["p1", "p0", "p2"], "Bo": ["p3"]})
    store.add_attempts(
        [old, Attempt("Ann", "p1", False, None, MARCH), Attempt("Ann", "p1", True, None, MARCH + 9)]
    )
    assert list(room.homework_grid(key)["Ann"].items()) == [("p1", False), ("p0", None), ("p2", None)]
    room.tick(key, "Ann", {"p0": True, "p1": True}, correct=False)
    later = room.give_homework("Week 2", {"Bo": ["p0"]})
    assert [one.key for one in room.homework()] == [later, key]
    assert room.homework(start=1)[0].pupils == {"Ann": (3, 2, 1), "Bo": (1, 0, 0)}
    assert [one.pupils for one in room.homework(pupil="Ann")] == [{"Ann": (3, 2, 1)}]
    assert room.homework_grid(key, pupil="Bo") == {"Bo": {"p3": None}}
    with pytest.raises(NotFoundError, match="not in this homework"):
        room.tick(key, "Bo", {"p1": True})
    room.delete_homework(key)
    assert len(room.homework()) == 1 and gap(store, results, [old, old._replace(puzzle="p1")]) < 0.1


def test_a_tick_can_be_corrected_and_taken_back(room):
    room.store.add_puzzles(results := rated(2))
    room.add_pupil("Ann")
    key = room.give_homework("Sheet", {"Ann": ["p0", "p1"]})
    room.tick(key, "Ann", {"p0": True, "p1": True}, when=MARCH)
    room.store.add_attempts([repeat := Attempt("Ann", "p1", False, None, MARCH + DAY)])
    room.store.refit()
    room.tick(key, "Ann", {"p0": False})
    mended = Attempt("Ann", "p0", False, None, MARCH)
    assert gap(room.store, results, [mended, Attempt("Ann", "p1", True, None, MARCH)]) < 0.1
    room.tick(key, "Ann", {"p1": None})
    assert room.homework_grid(key) == {"Ann": {"p0": False, "p1": None}}
    assert gap(room.store, results, [mended, repeat]) < 0.1


def test_a_deleted_pupil_takes_their_games_and_homework_along(room):
    room.add_pupil("Zebedee", site="lichess", account="zeb77")
    collected(
        room,
        rated(3, mined=Mined(kind="missed", white="zeb77", title="zeb77 v Bo")),
        "Zebedee's",
        pupil="Zebedee",
    )
    room.give_homework("For Zebedee", {"Zebedee": ["p0"]})
    room.store.add_attempts([Attempt("Bo", "p1", True), Attempt("Zebedee", "p2", True)])
    room.store.delete_player("Zebedee")
    left = dump(room.store)
    assert "zeb" not in str([rows for table, rows in left.items() if table != "players"]).lower()
    assert (
        len(left["puzzles"]) == len(left["players"]) == 1
        and room.store.puzzles(["p1"])[0].updated.solved == 1
    )


def contents(folder):
    return {path.name: sorted(path.read_text(encoding="utf-8").splitlines()) for path in folder.iterdir()}


def test_an_export_comes_back_whole_and_once_only(room, tmp_path):
    fill_class(room)
    export_store(room.store, tmp_path / "out")
    before = dump(room.store)
    again = import_store(room.store, tmp_path / "out")
    assert (again.puzzles, again.attempts, again.errors.lines()) == (0, 0, []) and dump(room.store) == before
    with Store(tmp_path / "other.sqlite") as other:
        assert import_store(other, tmp_path / "out").attempts == len(before["attempts"])
        export_store(other, tmp_path / "back")
        assert Classroom(other).homework() == room.homework()
    assert contents(tmp_path / "back") == contents(tmp_path / "out")
    with pytest.raises(SettingError, match="new or empty"):
        export_store(room.store, tmp_path / "out")
    (tmp_path / "out/classes.json").write_text('{"version": 2}')
    with pytest.raises(FormatError, match="has version 2"):
        import_store(room.store, tmp_path / "out")


def test_update_gives_the_exports_ratings_and_its_output_can_be_imported(room, database, tmp_path):
    fill_class(room)
    out, state, players = tmp_path / "out", tmp_path / "state.csv", tmp_path / "players.csv"
    assert run("store", "export", out, "--database", database).exit_code == 0
    logs = ["--restart", "--attempts", out / "attempts.csv"]
    assert run("update", out / "puzzles.jsonl", *logs, "-o", state, "--players", players).exit_code == 0

    def table(path):
        return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))

    exported = [json.loads(line) for line in (out / "puzzles.jsonl").read_text().splitlines()]
    for ours, theirs in zip(
        exported + table(out / "players.csv"), table(state) + table(players), strict=True
    ):
        assert all(abs(int(ours[name]) - int(theirs[name])) <= 1 for name in ("rating", "low", "high"))
        assert (int(ours["attempts"]), ours.get("history") or "") == (
            int(theirs["attempts"]),
            theirs.get("history", ""),
        )

    (log := tmp_path / "log.csv").write_text(
        "player,puzzle,solved\nDee,p0,yes\nDee,p99,yes\nDee,p1,perhaps\n"
    )
    result = run("store", "import", state, "--attempts", log, "--database", tmp_path / "new.sqlite")
    assert (
        result.exit_code == 1
        and "line 3: unknown puzzle 'p99'" in result.stderr
        and "line 4: solved" in result.stderr
    )
    assert f"20 puzzles and {len(dump(room.store)['attempts']) + 1} attempts" in result.stderr


def recorded(kind):
    return pytest.mark.parametrize(
        "folder", sorted((ROOT / "tests/fixtures" / kind).iterdir()), ids=lambda path: path.name
    )


@recorded("store")
def test_a_database_of_any_release_opens_whole(folder, tmp_path):
    with Store(shutil.copy(folder / "store.sqlite", tmp_path)) as store:
        assert shown(store) == json.loads((folder / "recorded.json").read_text())
        assert store.add_attempts([Attempt("Newcomer", "p0", True)])[0].status == "first"


@recorded("export")
def test_an_export_of_any_release_imports_whole(folder, store):
    assert not import_store(store, folder / "export").errors.lines()
    assert shown(store) == json.loads((folder / "recorded.json").read_text())
