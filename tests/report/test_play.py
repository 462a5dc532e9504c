"""The play page and the worksheet in a real browser. The page's clock is ours, so nothing waits."""

import csv
import io
import json
import re
from contextlib import contextmanager
from dataclasses import replace

import pytest

from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import Mined
from chessdiff.report.play import write_play
from chessdiff.report.worksheet import write_worksheet
from tests.browser import SIZES, Pupil, chromium, firefox, new_page
from tests.cli.test_rate import run
from tests.rating.test_refuting import BACK_RANK, LADDER
from tests.results import BLACK_TO_MOVE, LEGAL, rated
from tests.stockfishes import real_stockfish
from tests.support import ROOT, random_puzzles

LASKER = Puzzle.parse("rnbqk1nr/ppp2ppp/8/4P3/1BP5/8/PP2KpPP/RN1Q1BNR b kq - 1 7", "fxg1=N+ Rxg1 Bg4+")
NO_STORAGE = "Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied'); }});"
MARKUP = '=1+1, "</script><img src=x>" é'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def pupil_at(browser, path, size="desktop", script=""):
    with new_page(browser, size, offline=True, permissions=["clipboard-read", "clipboard-write"]) as page:
        requests = set()
        page.on("request", lambda request: requests.add(request.url))
        page.add_init_script(script)
        page.clock.install(time=0)
        page.clock.pause_at(3600)
        page.goto(path.as_uri())
        yield Pupil(page, size)
        assert requests == {path.as_uri()}


def homework(folder, *puzzles, write=write_play, **options):
    path = folder / "homework.html"
    with path.open("w", encoding="utf-8") as file:
        write([rated(f"p{n}", n, puzzle) for n, puzzle in enumerate(puzzles)], file, **options)
    return path


@pytest.mark.parametrize("size", SIZES)
def test_solve_fail_promote_reload_and_update(browser, size, tmp_path):
    source, ratings, page = (tmp_path / name for name in ("week.csv", "rated.csv", "week.html"))
    puzzles = {MARKUP: LEGAL, "lasker": LASKER, "back": BACK_RANK, "skipped": LADDER}
    with source.open("w", encoding="utf-8", newline="") as file:
        rows = [(name, puzzle.fen, puzzle.uci) for name, puzzle in puzzles.items()]
        csv.writer(file).writerows([("id", "fen", "moves"), *rows])
    run("rate", source, "--sort", "-o", ratings)
    run("rate", source, "--format", "play", "--title", MARKUP, "-o", page)
    order = [row["fen"] for row in csv.DictReader(io.StringIO(ratings.read_text(encoding="utf-8")))]

    with pupil_at(browser, page, size) as pupil:
        assert pupil.page.inner_text("h1") == pupil.page.title() == MARKUP
        width, height = SIZES[size]["viewport"].values()
        assert pupil.page.evaluate("document.documentElement.scrollWidth") == width
        assert all(
            pupil.page.locator(part).bounding_box()["y"] + 44 <= height for part in ("#hint", "#message")
        )

        pupil.press(f"Puzzle {order.index(LEGAL.fen) + 1}")
        pupil.tap("c4", "f7")
        pupil.wait()
        assert pupil.piece("e7") == "black king"
        pupil.page.reload()
        assert (pupil.piece("f7"), pupil.marked("last")) == ("white bishop", {"e8", "e7"})
        pupil.drag("c3", "d5")
        pupil.sees("Solved at the first try.")
        assert pupil.page.inner_text("#about").startswith(MARKUP)

        pupil.press(f"Puzzle {order.index(LASKER.fen) + 1}")
        pupil.drag("f2", "g1")
        pupil.press("Knight")
        assert pupil.piece("g1") == "black knight"
        pupil.wait()
        pupil.tap("c8", "g4")
        pupil.sees("Solved at the first try.")

        pupil.press(f"Puzzle {order.index(BACK_RANK.fen) + 1}")
        pupil.tap("d1", "d7")
        pupil.sees("1. Rd7 is not the move.")
        pupil.wait()
        assert pupil.piece("d1") == "white rook"
        pupil.page.reload()  # which does not wipe the slate
        pupil.tap("d1", "d8")
        pupil.sees("That is the whole solution.")

        pupil.press("Results")
        pupil.sees("2 of 4 solved at the first try")
        pupil.page.fill("#player", MARKUP)
        with pupil.page.expect_download() as download:
            pupil.press("Save results")
        download.value.save_as(log := tmp_path / "log.csv")
        pupil.press("Copy results")
        pupil.sees("Copied.")
        assert pupil.page.evaluate("navigator.clipboard.readText()") == log.read_text(encoding="utf-8-sig")
        assert pupil.page.locator("img").count() == 0

    assert [row[0] for row in csv.reader(io.StringIO(log.read_text(encoding="utf-8")))][1:] == [
        f"'{MARKUP}"
    ] * 3
    updated = run("update", ratings, "--attempts", log, "--format", "jsonl").stdout.splitlines()
    rows = {row["fen"]: row for row in map(json.loads, updated)}
    assert [rows[puzzle.fen]["attempts"] for puzzle in puzzles.values()] == [1, 1, 1, 0]
    solved, promoted, failed, _ = (
        rows[puzzle.fen]["rating"] - rows[puzzle.fen]["predicted_rating"] for puzzle in puzzles.values()
    )
    assert max(solved, promoted) <= 0 <= failed
    assert min(solved, promoted) < failed


@pytest.mark.parametrize("size", SIZES)
def test_the_keyboard_alone_will_do(browser, size, tmp_path):
    with pupil_at(browser, homework(tmp_path, BLACK_TO_MOVE, LASKER, LEGAL), size) as pupil:
        pupil.sees("White played 1. Ra7.")
        assert pupil.marked("last") == {"a2", "a7"}
        pupil.keys("Tab " * 5 + "ArrowRight " * 4 + "Enter")  # past the row of puzzles, then from h8 to d8
        assert pupil.marked("selected") == {"d8"}
        pupil.keys("ArrowUp " * 7 + "Enter")
        pupil.sees("Checkmate!")
        pupil.keys("Enter")  # next puzzle

        pupil.type("fxg1")
        pupil.keys("Escape")
        assert pupil.piece("f2") == "black pawn"
        pupil.type("f2g1")
        pupil.keys("Tab Tab Tab Enter")
        pupil.wait()
        pupil.type("bg4")
        pupil.keys("Enter")

        pupil.type("Qh5")
        pupil.sees("Qh5 is not a legal move here.")
        pupil.type("6. Bxf7+!")
        pupil.wait()
        pupil.type("Nc3-d5")
        assert pupil.firsts() == ["solved"] * 3


def test_typed_moves_are_told_apart(browser, tmp_path):
    puzzle = Puzzle.parse("4k3/8/8/8/8/2n5/1P1B4/R3K2R w KQ - 0 1", "O-O Kd7 Rfb1 Ke6 Bxc3")
    with pupil_at(browser, homework(tmp_path, puzzle)) as pupil:
        pupil.type("0-0")
        assert (pupil.piece("g1"), pupil.piece("f1"), pupil.piece("h1")) == ("white king", "white rook", "")
        pupil.wait()
        pupil.type("Rb1")
        pupil.sees("More than one piece can play Rb1.")
        pupil.type("Rfb1")
        pupil.wait()
        pupil.type("bxc3")
        pupil.sees("3. bxc3 is not the move.")


def test_any_mate_counts_and_a_hint_does_not(browser, tmp_path):
    slow = Puzzle.parse("7k/R7/8/8/8/8/8/1RR3K1 w - - 0 1", "Rb2 Kg8 Rb8#")
    with pupil_at(browser, homework(tmp_path, slow, LEGAL)) as pupil:
        pupil.tap("c1", "c8")
        pupil.sees("Checkmate!")
        pupil.press("Play it again")
        pupil.tap("g1", "g2")
        pupil.press("Puzzle 2")
        pupil.wait()  # the move that was to be taken back belongs to the other puzzle
        pupil.sees("Find the best move.")
        pupil.press("Hint")
        pupil.press("Take the hint")
        assert pupil.marked("hinted") == {"c4"}
        pupil.press("Show the move")
        pupil.wait()
        pupil.tap("c3", "d5")
        pupil.sees("That is the whole solution.")
        assert pupil.firsts() == ["solved", "failed"]

        pupil.press("Results")
        pupil.page.once("dialog", lambda dialog: dialog.accept())
        pupil.press("Delete these results")
        assert pupil.firsts() == ["", ""]


def test_a_refutation_is_played_out_and_an_equal_move_is_spared(browser, tmp_path):
    with real_stockfish(nodes=2_000) as engine:
        path = homework(tmp_path, BACK_RANK, LADDER, engine=engine)
    with pupil_at(browser, path, "phone") as pupil:
        pupil.tap("d1", "d7")
        pupil.sees("1. Rd7 allows mate in 2: 1... Ra1+ 2. Rd1 Rxd1#.")
        pupil.wait()
        assert (pupil.piece("d1"), pupil.marked("check")) == ("black rook", {"g1"})
        pupil.press("Try again")
        assert pupil.piece("d1") == "white rook"
        pupil.press("Puzzle 2")
        pupil.tap("b1", "b7")
        pupil.sees("does not count against you")
        assert pupil.firsts() == ["failed", ""]


def test_a_second_tab_does_not_undo_a_first_attempt(browser, tmp_path):
    with pupil_at(browser, homework(tmp_path, BACK_RANK)) as pupil:
        other = Pupil(pupil.page.context.new_page(), "desktop")
        other.page.goto(pupil.page.url)
        other.tap("d1", "d7")
        pupil.page.wait_for_selector("nav .failed")
        pupil.tap("d1", "d8")
        pupil.sees("That is the whole solution.")


def test_the_page_works_with_no_storage_and_no_clipboard(browser, tmp_path):
    script = NO_STORAGE + "delete Navigator.prototype.clipboard;"
    with pupil_at(browser, homework(tmp_path, BACK_RANK), script=script) as pupil:
        pupil.sees("This browser keeps no progress")
        pupil.tap("d1", "d8")
        pupil.press("See results")
        pupil.page.fill("#player", "Ann")
        pupil.press("Copy results")
        pupil.sees("is selected for you")
        assert (
            pupil.page.input_value("#log") == "player,puzzle,solved,time\nAnn,p0,1,1970-01-01T01:00:00.000Z\n"
        )


def test_no_stray_tap_costs_an_attempt(browser, tmp_path):
    promotion = Puzzle.parse("8/4P1k1/3q4/8/8/8/P7/K7 w - - 0 1", "e8=N+ Kf7 Nxd6+")
    with pupil_at(browser, homework(tmp_path, BACK_RANK, LEGAL, promotion), "phone") as pupil:
        pupil.tap("d1", "d8")
        pupil.tap_twice(pupil.button("Next puzzle"))
        assert pupil.page.inner_text("#place") == "2 of 3"
        assert not pupil.button("Take the hint").is_visible()

        pupil.wait()
        pupil.tap_twice(pupil.button("Hint"))  # too slow a second tap would do the same
        pupil.keys("Enter")
        assert (pupil.firsts(), pupil.marked("hinted")) == (["solved", "", ""], set())

        pupil.press("Puzzle 3")
        pupil.page.add_style_tag(content="#promotion { margin-top: 6rem }")  # under the finger
        pupil.tap("e7")
        pupil.tap_twice(pupil.square("e8"))
        assert pupil.page.evaluate(
            "({x, y}) => !!document.elementFromPoint(x, y).closest('dialog button')", pupil.centre("e8")
        )
        assert pupil.firsts() == ["solved", "", ""]
        pupil.keys("ArrowRight ArrowLeft ArrowLeft Enter")
        assert pupil.piece("e8") == "white knight"


@pytest.mark.parametrize(("move", "rook", "lands"), [("O-O", "h1", "f1"), ("O-O-O", "a1", "d1")])
def test_the_king_castles_onto_its_rook(browser, tmp_path, move, rook, lands):
    with pupil_at(browser, homework(tmp_path, Puzzle.parse("4k3/8/8/8/8/8/8/R3K2R w KQ -", move))) as pupil:
        pupil.tap("e1", rook) if move == "O-O" else pupil.drag("e1", rook)
        assert (pupil.piece(lands), pupil.firsts()) == ("white rook", ["solved"])


def copied_log(pupil):
    pupil.press("Copy results")
    pupil.sees("Copied.")
    return [line.split(",")[:3] for line in pupil.page.input_value("#log").splitlines()[1:]]


def test_two_children_on_one_device_have_a_record_each(browser, tmp_path):
    with pupil_at(browser, homework(tmp_path, BACK_RANK)) as ann:
        ann.tap("d1", "d8")
        ann.press("See results")
        ann.page.fill("#player", "Ann")
        assert copied_log(ann) == [["Ann", "p0", "1"]]
        assert not ann.page.is_editable("#player")

        ben = Pupil(ann.page.context.new_page(), "desktop")
        ben.page.goto(ann.page.url)
        ben.keys("Escape")
        ben.page.get_by_label("Someone else's name").fill("Ben")
        ben.press("Start")
        ben.sees("Ben is playing.")
        assert ben.firsts() == [""]
        ben.tap("d1", "d7")
        ben.press("Results")
        assert copied_log(ben) == [["Ben", "p0", "0"]]
        ben.page.once("dialog", lambda dialog: dialog.accept("ann"))
        ben.press("Correct the name")
        ben.sees("Another ann has results here.")
        ben.page.once("dialog", lambda dialog: dialog.accept())
        ben.press("Delete these results")

        ben.press("Change pupil")
        assert ben.page.locator("#known button").all_inner_texts() == ["Ann: 1 of 1 tried"]
        ben.press("Ann")
        assert copied_log(ben) == [["Ann", "p0", "1"]]


def test_storage_1_opens_whole(browser, tmp_path):
    """The fixture is what 0.2.0's page left in the browser: a miss, a solved puzzle, and half of a third."""
    stored = (ROOT / "tests/fixtures/play/1.json").read_text(encoding="utf-8")
    path = homework(tmp_path, BACK_RANK, BLACK_TO_MOVE, LEGAL, title="Week 3")
    with pupil_at(browser, path) as pupil:
        # Not by a script before the page's own: a busy Chromium may then forget the storage on reloading.
        pupil.page.evaluate("sessionStorage.clear(); localStorage.clear()")
        pupil.page.evaluate(f"Object.assign(localStorage, {stored})")
        pupil.page.reload()
        pupil.press("Ann: 2 of 3 tried")
        assert (pupil.firsts(), pupil.piece("f7")) == (["failed", "solved", ""], "white bishop")
        pupil.tap("c3", "d5")
        pupil.page.reload()
        pupil.press("Results")
        assert copied_log(pupil) == [["Ann", "p0", "0"], ["Ann", "p1", "1"], ["Ann", "p2", "1"]]
        assert "Ann,p0,0,2026-03-01T17:02:11.000Z" in pupil.page.input_value("#log")


def test_a_solved_puzzle_says_why_and_shows_what_follows(browser, tmp_path):
    fork = Puzzle.parse("r3k3/8/8/3N4/8/8/P7/4K3 w - - 0 1", "Nc7+")
    result = replace(rated(puzzle=fork), mined=Mined(kind="missed", follow_up="e8d7 c7a8"))
    with (path := tmp_path / "fork.html").open("w", encoding="utf-8") as file:
        write_play([result], file)
    with pupil_at(browser, path) as pupil:
        assert "fork" not in pupil.page.inner_text("body")
        pupil.tap("d5", "c7")
        pupil.sees("Nc7+ forks the king and the rook on a8.")
        pupil.press("Show what follows")
        pupil.wait()
        pupil.sees("It could go on: 1... Kd7 2. Nxa8")
        assert pupil.piece("a8") == "white knight"


def test_a_small_phone_shows_what_matters(browser, tmp_path):
    def in_sight(locator):
        return 0 <= (box := locator.bounding_box())["y"] <= 454 - box["height"]

    with real_stockfish(nodes=500) as engine:
        path = homework(tmp_path, BACK_RANK, *[BLACK_TO_MOVE] * 11, engine=engine, title="Juniors, week 3")
    with pupil_at(browser, path, "small phone", NO_STORAGE) as pupil:
        pupil.tap("d1", "d7")
        assert pupil.page.inner_text("#place") == "1 of 12"
        parts = ("#retry", "#forgetful", "#place", "#board")
        assert [part for part in parts if not in_sight(pupil.page.locator(part))] == []
        pupil.tap_twice(pupil.button("Try again"))
        assert pupil.marked("hinted") == set()

        pupil.button("Show later puzzles").wait_for()
        assert not pupil.button("Show earlier puzzles").is_visible()
        pupil.press("Show later puzzles")
        pupil.button("Show earlier puzzles").wait_for()


def test_the_page_never_says_that_it_has_saved(browser, tmp_path):
    with pupil_at(browser, homework(tmp_path, BACK_RANK)) as pupil:
        pupil.press("Results")
        pupil.sees("there is nothing to send")
        assert pupil.button("Save results").is_disabled()
        pupil.press("Puzzle 1")
        pupil.tap("d1", "d8")
        pupil.press("See results")
        pupil.page.fill("#player", "Ann")
        pupil.press("Save results")
        pupil.sees("If it is not there, copy the results")
        assert "Saved" not in pupil.page.inner_text("body")


def test_firefox_plays_keeps_and_saves(tmp_path):
    path = homework(tmp_path, BLACK_TO_MOVE, LASKER, LEGAL, title="Week 3")
    with firefox(downloads=tmp_path) as browser:
        from selenium.webdriver import ActionChains, Keys
        from selenium.webdriver.support.wait import WebDriverWait

        def find(selector):
            return browser.find_element("css selector", selector)

        def square(name):
            return find(f"[data-square={name}]")

        def until(condition):
            return WebDriverWait(browser, 120, 0.05).until(lambda _: condition())

        browser.get(path.as_uri())
        ActionChains(browser).drag_and_drop(square("d8"), square("d1")).perform()
        assert find("#turn").text == "Checkmate!"
        find("#next").send_keys(Keys.ENTER)
        square("f2").click()
        square("g1").click()
        ActionChains(browser).send_keys(Keys.LEFT, Keys.ENTER).perform()
        until(lambda: "Keep going" in find("#message").text)
        browser.refresh()
        find("#typed").send_keys("Bg4", Keys.ENTER)
        find("#next").send_keys(Keys.ENTER)
        square("e5").click()
        square("f7").click()
        find("#to-results").click()
        find("#player").send_keys("Zoë", Keys.ENTER)
        log = tmp_path / "Week 3 - Zoë.csv"
        lines = until(lambda: log.exists() and log.read_text(encoding="utf-8-sig").splitlines())
    assert [line[:8] for line in lines[1:]] == ["Zoë,p0,1", "Zoë,p1,1", "Zoë,p2,0"]


def test_a_worksheet_ends_on_its_key_and_has_coordinates_that_can_be_read(browser, tmp_path):
    with new_page(browser) as page:
        page.goto(homework(tmp_path, *random_puzzles(3), write=write_worksheet).as_uri())
        page.emulate_media(media="print")
        key, last = (page.locator(part).last.bounding_box() for part in ("body", "#key ol"))
        assert key["y"] + key["height"] == pytest.approx(last["y"] + last["height"], abs=1)
        pixels = page.eval_on_selector(
            "article svg", "board => parseFloat(getComputedStyle(board).fontSize) * board.getScreenCTM().a"
        )
        assert pixels * 72 / 96 >= 8
        assert page.locator("defs [font-size]").count() == 0


def test_a_worksheet_prints_six_puzzles_a_sheet_and_then_the_key(browser, tmp_path):
    title = "Saturday juniors, week 3: forks and pins"
    with new_page(browser) as page:
        for count, paper, sheets in [(12, "Letter", 3), (12, "A4", 3), (1, "A4", 2)]:
            page.goto(homework(tmp_path, *random_puzzles(count), write=write_worksheet, title=title).as_uri())
            assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == sheets
