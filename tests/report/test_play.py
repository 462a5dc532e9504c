"""The play page and the worksheet in a real browser. The page's clock is ours, so nothing waits."""

import csv
import io
import json
import re
from contextlib import contextmanager

import pytest

from chessdiff.puzzle import Puzzle
from chessdiff.report.play import write_play
from chessdiff.report.worksheet import write_worksheet
from tests.browser import SIZES, chromium, new_page
from tests.cli.test_rate import run
from tests.rating.test_refuting import BACK_RANK, LADDER
from tests.results import BLACK_TO_MOVE, LEGAL, rated
from tests.stockfishes import real_stockfish
from tests.support import random_puzzles

LASKER = Puzzle.parse("rnbqk1nr/ppp2ppp/8/4P3/1BP5/8/PP2KpPP/RN1Q1BNR b kq - 1 7", "fxg1=N+ Rxg1 Bg4+")
MARKUP = '=1+1, "</script><img src=x>" é'


class Pupil:
    """Someone at the page, with a finger on a phone and a mouse otherwise."""

    def __init__(self, page, size):
        self.page, self.touch = page, size == "phone"

    def square(self, name):
        return self.page.locator(f"[data-square={name}]")

    def centre(self, name):
        box = self.square(name).bounding_box()
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def tap(self, *names):
        for name in names:
            (self.page.touchscreen.tap if self.touch else self.page.mouse.click)(**self.centre(name))

    def drag(self, origin, target):
        start, end = self.centre(origin), self.centre(target)
        if self.touch:
            session = self.page.context.new_cdp_session(self.page)
            for kind, points in [("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])]:
                session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        else:
            self.page.mouse.move(**start)
            self.page.mouse.down()
            self.page.mouse.move(**end, steps=2)
            self.page.mouse.up()

    def keys(self, keys):
        for key in keys.split():
            self.page.keyboard.press(key)

    def type(self, move):
        self.page.fill("#typed", move)
        self.keys("Enter")

    def press(self, label):
        button = self.page.get_by_role("button", name=re.compile(f"^{label}"))
        button.tap() if self.touch else button.click()

    def wait(self):
        self.page.clock.run_for(10_000)

    def sees(self, text):
        self.page.get_by_text(text).wait_for()

    def piece(self, name):
        return self.square(name).get_attribute("aria-label").partition(", ")[2]

    def marked(self, style):
        return set(self.page.eval_on_selector_all(f".{style}", "all => all.map(one => one.dataset.square)"))

    def firsts(self):
        """Each puzzle's first attempt: solved, failed or empty."""
        return self.page.eval_on_selector_all("nav button", "all => all.map(one => one.className)")[:-1]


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
        assert pupil.marked("hinted") == {"c4"}
        pupil.press("Show the move")
        pupil.wait()
        pupil.tap("c3", "d5")
        pupil.sees("That is the whole solution.")
        assert pupil.firsts() == ["solved", "failed"]

        pupil.press("Results")
        pupil.page.once("dialog", lambda dialog: dialog.accept())
        with pupil.page.expect_navigation():
            pupil.press("Clear everything")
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
    script = (
        "Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied'); }});"
        "delete Navigator.prototype.clipboard;"
    )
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


def test_a_worksheet_prints_six_puzzles_a_sheet_and_then_the_key(browser, tmp_path):
    title = "Saturday juniors, week 3: forks and pins"
    with new_page(browser) as page:
        for count, paper, sheets in [(12, "Letter", 3), (12, "A4", 3), (1, "A4", 2)]:
            page.goto(homework(tmp_path, *random_puzzles(count), write=write_worksheet, title=title).as_uri())
            assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == sheets
