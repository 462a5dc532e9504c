"""Puzzles, attempts and players, on both kinds of database."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from chessdiff import NotFoundError, Puzzle, SettingError
from chessdiff.attempts import Attempt, Tracker, practice
from chessdiff.attempts.store import Answer, Store, ratings
from chessdiff.attempts.store import store as store_module
from tests.server.running import until
from tests.store.made_up import DAY, MARCH, dump, gap, played, rated
from tests.support import LEGAL_FEN, LEGAL_MOVES


def statuses(store, *attempts):
    return [receipt.status for receipt in store.add_attempts(attempts)]


def ids(results):
    return [result.id for result in results]


@pytest.fixture
def large(monkeypatch):
    """Any store counts as large: reads do not wait for the fit, which is saved in several transactions."""
    for module in ratings, store_module:
        monkeypatch.setattr(module, "SMALL", 0)
    monkeypatch.setattr(ratings, "_ROWS_AT_ONCE", 15)


def test_a_puzzle_comes_back_whole_and_its_id_is_never_given_to_another(store):
    first, second = rated(2)
    [stored] = store.add_puzzles([first])
    assert replace(stored, updated=None) == first
    assert (stored.updated.attempts, stored.updated.predicted_low) == (0, 700)
    again, other, rescaled = store.add_puzzles([first, second.named("p0"), replace(second, rescaled=True)])
    assert again == stored == store.puzzles(["p0"])[0]
    assert "another puzzle with the id 'p0'" in other.error and "one scale" in rescaled.error
    with pytest.raises(NotFoundError, match="unknown puzzle 'p1'"):
        store.puzzles(["p0", "p1"])


def test_another_models_prediction_replaces_the_old_and_the_attempts_stay(store):
    store.add_puzzles(rated(3))
    store.add_attempts(attempts := [Attempt("Ann", "p0", True), Attempt("Ann", "p1", False)])
    store.refit()
    renewed = rated(3, model="other@1", rating=2000, low=1900, high=2100, themes=("mate",))
    store.add_puzzles(renewed)
    assert gap(store, renewed, attempts) < 0.1
    assert ids(store.next_set("Ann", themes=["mate"])) == ["p2"] and not store.next_set(
        "Bo", themes=["skewer"]
    )


def test_a_longer_line_is_the_same_puzzle(store):
    short, long = (Puzzle.parse(LEGAL_FEN, moves) for moves in ("Bxf7+", LEGAL_MOVES))
    store.add_puzzles(rated(1, puzzle=short))
    store.add_attempts([Attempt("Ann", "p0", True)])
    [stored] = store.add_puzzles(rated(1, puzzle=long, rating=1000))
    assert (stored.puzzle.uci, stored.updated.predicted_rating, stored.updated.attempts) == (
        long.uci,
        1000,
        1,
    )


def test_ratings_are_those_of_the_joint_fit_in_whatever_order_attempts_come(store):
    store.add_puzzles(results := rated())
    attempts = played(results)
    for one in attempts[:10]:
        store.add_attempts([one])
    assert gap(store, results, attempts[:10]) < 0.1
    assert {"first", "repeat"} == set(statuses(store, *attempts[10:]))
    assert gap(store, results, attempts) < 0.1


def test_sending_attempts_again_changes_nothing_with_or_without_a_time(store):
    store.add_puzzles(results := rated())
    store.add_attempts(attempts := played(results))
    before = dump(store)
    assert set(statuses(store, *attempts, *reversed(attempts))) == {"duplicate"}
    assert dump(store) == before


def test_repeats_corrections_and_an_earlier_attempt_that_comes_late(store):
    store.add_puzzles(results := rated(2))
    missed = Attempt("Ann", "p0", False, None, MARCH)
    assert statuses(store, missed, missed._replace(solved=True, time=MARCH + DAY)) == ["first", "repeat"]
    assert gap(store, results, [missed]) < 0.1
    assert statuses(store, mended := missed._replace(solved=True)) == ["corrected"]
    assert gap(store, results, [mended]) < 0.1
    assert statuses(store, earlier := missed._replace(time=MARCH - DAY)) == ["first"]
    assert gap(store, results, [earlier]) < 0.1
    same_day = [Attempt("Bo", "p1", solved, None, MARCH) for solved in (False, True)]
    assert store.add_attempts(same_day) == [("first", False, None), ("duplicate", False, None)]
    assert [one.time - MARCH for one in store.attempts("Ann")] == [-DAY, 0, DAY]


def test_a_bad_attempt_fails_alone_with_its_cause(store):
    store.add_puzzles(rated(1))
    good = Attempt("Ann", "p0", True)
    causes = {
        "unknown puzzle 'p\\x00'": good._replace(player="Bo", puzzle="p\0"),
        "1 to 300 characters, not 0": good._replace(player=" "),
        "1 to 300 characters, not 301": good._replace(player="x" * 301),
        "player_rating is": good._replace(player="Bo", player_rating=float("nan")),
        "time is": good._replace(player="Bo", time=float("inf")),
    }
    *refused, accepted = store.add_attempts([*causes.values(), good])
    for cause, receipt in zip(causes, refused, strict=True):
        assert receipt.status == "refused" and cause in receipt.error
    assert accepted == ("first", True, None) and len(dump(store)["players"]) == 1


def test_an_answer_is_marked_against_the_solution(store):
    mate = Puzzle.parse("6k1/5ppp/8/8/8/8/5PPP/R2R2K1 w - -", "Rd8#")
    store.add_puzzles(rated(1, puzzle=mate))
    answers = [Answer(name, "p0", move) for name, move in [("A", "d1d8"), ("B", "Ra8#"), ("C", "Rd7")]]
    assert [receipt.solved for receipt in store.add_attempts(answers)] == [True, True, False]


def test_names_stay_text_and_can_be_changed(store):
    store.add_puzzles(rated(1))
    names = ["Robert'); DROP TABLE players;--", "100%", "a\0b\ud800", "Zoe\u0308", "ann", "Ann"]
    assert set(statuses(store, *(Attempt(name, "p0", True) for name in names))) == {"first"}
    assert all(store.player(name).attempts == 1 for name in [*names, "Zoë"])
    store.rename_player("ann", "Anna")
    assert store.attempts("Anna") == [Attempt("Anna", "p0", True)]
    with pytest.raises(SettingError, match="'Ann' already"):
        store.rename_player("Anna", "Ann")


def test_deleting_a_player_leaves_no_trace_in_ratings_or_in_the_file(store):
    store.add_puzzles(results := rated())
    others = played(results[:30])
    store.add_attempts([*others, *(Attempt("Zebedee", one.id, False) for one in results)])
    store.refit()
    store.delete_player("Zebedee")
    after = dump(store)
    assert gap(store, results, others) < 0.1 and dump(store) == after
    assert len(after["attempts"]) == len(others) and "Zebedee" not in str(after)
    if file := store.database.file:
        assert not any(b"Zebedee" in one.read_bytes() for one in file.parent.iterdir())
    with pytest.raises(NotFoundError, match="no player 'Zebedee'"):
        store.delete_player("Zebedee")


def test_a_large_store_steps_at_once_and_is_exact_after_the_next_fit(store, large, monkeypatch):
    store.add_puzzles(results := rated())
    store.add_attempts(attempts := played(results[:39], each=60))
    monkeypatch.setattr(ratings, "_LARGE", 0)  # so the fit has a process of its own
    store.refit()
    store.add_attempts([late := Attempt("player 1", "p39", False, None, MARCH + 59 * DAY)])
    attempts.append(late)
    assert store.puzzles(["p39"])[0].rating > results[39].rating and 0.1 < gap(store, results, attempts) < 5
    store.refit()
    assert gap(store, results, attempts) < 0.1


def test_after_a_large_batch_even_a_large_store_waits_for_the_fit(store, large, monkeypatch):
    monkeypatch.setattr(store_module, "AT_ONCE", 50)
    store.add_puzzles(results := rated())
    store.add_attempts(attempts := played(results))
    assert gap(store, results, attempts) < 0.1


def test_attempts_that_come_during_a_fit_are_kept(store, large, monkeypatch):
    store.add_puzzles(results := rated())
    store.add_attempts(attempts := played(results[:39]))
    waiting = [Attempt("new", "p39", True), Attempt("player 1", "p39", False), Attempt("new", "p0", False)]
    attempts += waiting
    monkeypatch.setattr(ratings.time, "sleep", lambda _: waiting and store.add_attempts([waiting.pop(0)]))
    ratings.refit(store.database)
    assert not waiting and 0.1 < gap(store, results, attempts) < 100
    assert store.player("new").attempts == 2


def test_a_fit_that_began_before_a_deletion_is_not_saved(store, monkeypatch):
    store.add_puzzles(results := rated(3))
    store.add_attempts(
        [kept := Attempt("Ann", "p0", True), Attempt("Bo", "p0", False), Attempt("Bo", "p1", False)]
    )
    solve = ratings._Refit.solve

    def overtaken(fit):
        monkeypatch.setattr(ratings._Refit, "solve", solve)
        monkeypatch.setattr(store, "refit", lambda **_: None)
        store.delete_player("Bo")
        solve(fit)

    monkeypatch.setattr(ratings._Refit, "solve", overtaken)
    ratings.refit(store.database)
    assert store.puzzles(["p1"])[0].updated.attempts == 0
    ratings.refit(store.database)
    assert gap(store, results, [kept]) < 0.1


def test_the_fit_is_made_in_the_background(database, large, monkeypatch):
    monkeypatch.setattr(ratings, "_POLL", 0.02)
    with Store(database) as store:
        store.add_puzzles(results := rated(10))
        store.add_attempts(
            attempts := [Attempt(name, one.id, name < "C") for name in "ABC" for one in results]
        )
        until(lambda: gap(store, results, attempts) < 0.1)


def test_threads_of_two_stores_count_each_attempt_once(store, database):
    store.add_puzzles(results := rated())
    attempts = list({one[:2]: one for one in played(results, each=5)}.values())
    with Store(database) as other, ThreadPoolExecutor(4) as pool:
        told = pool.map(lambda own: [statuses(own, one)[0] for one in attempts], [store, other] * 2)
        assert all(sorted(four) == ["duplicate"] * 3 + ["first"] for four in zip(*told, strict=True))
    assert gap(store, results, attempts) < 0.1


def test_a_next_set_is_the_one_chosen_from_all_puzzles(store):
    store.add_puzzles(results := rated(120))
    store.add_attempts(attempts := played(results))
    tracker = Tracker({one.id: one for one in results}, attempts)
    everything = {
        one.id: practice.Candidate(one.id, fitted.rating, fitted.deviation, one.themes)
        for one in results
        for fitted in [tracker._puzzle(one.id)]
    }
    for name in "player 1", "player 2", "a newcomer":
        own = sorted((one for one in attempts if one.player == name), key=lambda one: one.time)
        tried, now = {one.puzzle: everything[one.puzzle] for one in own}, MARCH + 70 * DAY
        wanted = practice.next_set(tracker._player(name), own, tried, everything.values(), count=6, now=now)
        assert ids(store.next_set(name, count=6, now=now)) == wanted


def test_a_search_by_theme_goes_by_the_ratings_that_attempts_have_moved(store):
    store.add_puzzles(rated(30, themes=("fork",), rating=1500, low=1000, high=2000))
    store.add_attempts(Attempt(f"player {n}", "p17", n > 0, 1200) for n in range(3))
    store.add_attempts([Attempt("Ann", "p0", False, 1200)])
    assert ids(store.next_set("Ann", count=1, themes=["fork"])) == ["p17"]


def test_a_next_set_keeps_to_its_themes_and_gives_all_that_are_left(store):
    results = rated(12)
    store.add_puzzles([*results[:11], replace(results[11], warnings=("line_doubtful",))])
    store.add_puzzles(results[1].named(f"twin {n}") for n in range(9))
    assert sorted(ids(store.next_set("Ann", themes=["skewer"]))) == ["p2", "p5", "p8"]
    store.add_attempts([Attempt("Ann", "p1", True)])
    assert len(store.next_set("Ann", count=3, chance=0.95)) == 3
    assert ids(store.next_set("Ann", count=50)) == [f"p{n}" for n in range(11) if n != 1]
    assert store.count_doubtful() == 1


def test_a_miss_comes_again_when_it_is_due_even_without_a_time(store, monkeypatch):
    store.add_puzzles(rated(2))
    monkeypatch.setattr("time.time", lambda: MARCH)
    store.add_attempts([Attempt("Ann", "p0", False, None, MARCH), Attempt("Ann", "p1", False)])
    assert store.next_set("Ann") == []
    assert sorted(ids(store.next_set("Ann", now=MARCH + 2 * DAY))) == ["p0", "p1"]
    assert ids(store.next_set("Ann", now=MARCH + 2 * DAY, themes=["pin"])) == ["p1"]


def test_progress_has_themes_and_weeks(store):
    store.add_puzzles(results := rated(30))
    store.add_attempts(
        Attempt("Ann", one.id, "pin" not in one.themes, None, MARCH + n // 10 * 7 * DAY)
        for n, one in enumerate(results)
    )
    progress = store.progress("Ann")
    assert progress.overall == store.player("Ann") and (
        progress.overall.attempts,
        progress.overall.solved,
    ) == (
        30,
        20,
    )
    assert next(iter(progress.themes)) == "pin"
    assert list(progress.weeks) == [MARCH, MARCH + 7 * DAY, MARCH + 14 * DAY]
