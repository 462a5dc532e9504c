"""The coach's pages, a pupil's link and the OpenAPI page, in Chromium."""

import csv
import io
import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.browser import SIZES, Pupil, chromium, new_page
from tests.rating.test_refuting import BACK_RANK
from tests.results import BLACK_TO_MOVE, rated
from tests.results import LEGAL as LEGAL_PUZZLE
from tests.server.coaching import MARKUP, Coach, generated
from tests.server.running import LEGAL, OPERA_GAME, PATIENCE, HeldRater, running, stockfish, until
from tests.server.test_proxy import behind_nginx


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def coach():
    with running(megabytes=1) as client:
        yield Coach(client)


@contextmanager
def visit(browser, coach, path="", size="desktop", **options):
    """A page of the server's. The test fails if one asks another host for anything, or is too wide."""
    home, asked = f"{str(coach.client.base_url).rstrip('/')}/", []
    with new_page(browser, size, **options) as page:
        page.set_default_timeout(1000 * PATIENCE)
        page.on("request", lambda request: asked.append(request.url))
        page.goto(home + path)
        yield page
        assert fits(page)
    assert [url for url in asked if not url.startswith((home, "data:", "blob:"))] == []


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def press(page, name, role="button"):
    assert fits(page)
    page.get_by_role(role, name=name, exact=True).first.click()


def follow(page, name, role="link"):
    """Press something that leads to another page, and wait until that page's script has run."""
    with page.expect_navigation():
        press(page, name, role)


def shown(page, text):
    page.get_by_text(text).first.wait_for()


def drop(page, name, text):
    script = (
        "([name, text]) => { const t = new DataTransfer(); t.items.add(new File([text], name)); return t }"
    )
    page.dispatch_event("h1", "drop", {"dataTransfer": page.evaluate_handle(script, [name, text])})


def ratings(page):
    return list(map(int, page.locator("#cards .facts b").all_inner_texts()))


def saved(page, press_it):
    with page.expect_download() as download:
        press_it()
    return Path(download.value.path()).read_text(encoding="utf-8")


def classics(coach, *names):
    """Give these pupils three known puzzles, and return the pupils and the homework's key."""
    puzzles = {"rank": BACK_RANK, "black": BLACK_TO_MOVE, "legal": LEGAL_PUZZLE}
    coach.room.store.add_puzzles(rated(name, puzzle=puzzle) for name, puzzle in puzzles.items())
    pupils = coach.add_pupils(*names)
    return pupils, coach.give(pupils, puzzle=list(puzzles))


def pupil_on(page, size="phone"):
    page.clock.install()
    return Pupil(page, size)


@pytest.mark.parametrize("size", SIZES)
def test_a_coach_s_week_behind_a_path_prefix(browser, size, tmp_path):
    with behind_nginx(tmp_path, key="secret") as client:
        coach = Coach(client)
        with visit(browser, coach, size=size) as page:
            page.get_by_label("Key").fill("secret")
            follow(page, "Open", "button")
            page.get_by_label("New pupils").fill(f"Ann\n{MARKUP}")
            press(page, "Add pupils")
            page.get_by_role("link", name=MARKUP).wait_for()

            follow(page, "Add puzzles")
            drop(page, "week_3.csv", generated(30))
            follow(page, "Rate the puzzles", "button")
            shown(page, "30 puzzles")
            assert page.inner_text("h1") == "Week 3"
            press(page, "Pick")
            shown(page, "1 picked")
            page.get_by_label("How many").fill("3")
            follow(page, "Show", "button")
            follow(page, "Give as homework")
            page.get_by_label("Title").fill(MARKUP)
            follow(page, "Give it", "button")

            cells = page.locator("#grid td button")
            assert cells.count() == 6
            for place in 0, 1, 1:
                cells.nth(place).click()
            press(page, "Save the ticks")
            shown(page, "Saved 2 changes.")
            [ids] = {tuple(own) for own in coach.room.homework_grid(1).values()}
            page.get_by_label("Results as text").fill(f"player,puzzle,solved\nAnn,{ids[2]},1\n")
            press(page, "Take them in")
            shown(page, "Took in 1 result.")
            assert [list(own.values()) for own in coach.room.homework_grid(1).values()] == [
                [True, False, None],
                [None, None, True],
            ]

            follow(page, "Pupils")
            shown(page, "1 of 2 solved, 1 to do")
            follow(page, "Give homework")
            page.get_by_label("How many").fill("4")
            follow(page, "Give it", "button")
            assert page.locator("#grid td button").count() == 8
            follow(page, MARKUP)
            assert page.inner_text("h1") == MARKUP
            assert page.locator("img").count() == 0
            link = page.inner_text("[data-address]")
            assert link == f"{str(client.base_url).rstrip('/')}/pupil/{coach.room.pupil(MARKUP).token}"

            page.once("dialog", lambda dialog: dialog.dismiss())
            press(page, "Delete this pupil")
            page.get_by_label("Name", exact=True).fill("Ben")
            press(page, "Save")
            page.get_by_role("heading", name="Ben").wait_for()
            page.once("dialog", lambda dialog: dialog.accept())
            follow(page, "Delete this pupil", "button")
            assert page.locator("#class tr th a[href*=pupils]").all_inner_texts() == ["Ann"]


def test_a_pupil_s_attempts_arrive_by_themselves_and_once(browser, coach):
    [ann], key = classics(coach, "Ann")

    def outcomes():
        return list(coach.room.homework_grid(key)["Ann"].values())

    with visit(browser, coach, f"pupil/{ann.token}", "phone") as page:
        pupil = pupil_on(page)
        follow(page, "Start : Week 1")
        pupil.tap("d1", "d8")
        until(lambda: page.title() and outcomes() == [True, None, None])

        page.context.set_offline(True)
        pupil.press("Next puzzle")
        pupil.tap("d8", "d7")
        pupil.sees("No connection. 1 result will be sent when it is back.")
        assert outcomes() == [True, None, None]
        page.context.set_offline(False)
        page.locator("#waiting").wait_for(state="hidden")
        assert outcomes() == [True, False, None]

        # The server takes the next one, but its answer is lost, and the pupil leaves the page.
        page.route("**/attempts", lambda route: (route.fetch(), route.abort()))
        pupil.press("Puzzle 3")
        pupil.press("Hint")
        pupil.press("Take the hint")
        pupil.sees("No connection.")
        page.unroute("**/attempts")
        with page.expect_response("**/attempts"):
            follow(page, "All my homework")
        shown(page, "1 of 3 solved")
        page.wait_for_function(f"() => localStorage['chessdiff-link-1-{ann.key}'] === '[]'")
    assert [one.solved for one in coach.room.store.attempts("Ann")] == [True, False, False]

    with visit(browser, coach, f"pupil/{ann.token}/{key}") as elsewhere:
        assert Pupil(elsewhere, "desktop").firsts() == ["solved", "failed", "failed"]


def test_attempts_wait_for_a_link_s_replacement(browser, coach):
    [ann], key = classics(coach, "Ann")
    with visit(browser, coach, f"pupil/{ann.token}/{key}") as page:
        token = coach.room.replace_token("Ann")
        Pupil(page, "desktop").tap("d1", "d8")
        shown(page, "This link has stopped working.")
        page.goto(page.url.replace(f"{ann.token}/{key}", token))
        shown(page, "1 of 1 solved, 2 to do")


def test_an_offline_page_knows_its_pupil_and_its_log_is_dropped_on_the_homework(browser, coach, tmp_path):
    _, key = classics(coach, "Ann")
    with visit(browser, coach, f"coach/homework/{key}") as page:
        text = saved(page, lambda: press(page, "Offline page", "link"))
        (path := tmp_path / "ann.html").write_text(text, encoding="utf-8")
        with new_page(browser) as own:
            pupil = pupil_on(own, "desktop")
            own.goto(path.as_uri())
            pupil.tap("d1", "d8")
            pupil.press("Results")
            log = saved(own, lambda: pupil.press("Save results"))

        page.locator("#grid td button").first.focus()
        for key_name in ["ArrowRight", "0", "1", "ArrowLeft", "Delete"]:
            page.keyboard.press(key_name)
        drop(page, "ann.csv", log)
        press(page, "Take them in")
        shown(page, "Took in 1 result.")
        press(page, "Save the ticks")  # which were kept, and leave the first puzzle alone
        shown(page, "Saved 1 change.")
    assert coach.room.homework_grid(key) == {"Ann": {"rank": True, "black": None, "legal": True}}


def test_only_what_the_form_shows_is_sent(browser, coach, tmp_path):
    (path := tmp_path / "first.csv").write_text(generated(3), encoding="utf-8")
    with visit(browser, coach, "coach/collections/new") as page:
        press(page, "Rate the puzzles")
        shown(page, "choose a file first")
        drop(page, "big.csv", "x" * 1_000_001)
        press(page, "Rate the puzzles")
        shown(page, "more than 1 MB")
        press(page, "Remove big.csv")

        def choose():
            with page.expect_file_chooser() as chooser:
                press(page, "Choose files")
            chooser.value.set_files(path)
            shown(page, "first.csv")

        choose()
        path.write_text(generated(4), encoding="utf-8")
        os.utime(path, (1, 1))
        press(page, "Rate the puzzles")
        shown(page, "first.csv has changed or moved since you chose it.")
        press(page, "Remove first.csv")
        choose()
        follow(page, "Rate the puzzles", "button")
        shown(page, "4 puzzles")

        page.go_back()
        page.get_by_label("as text").fill(typed := "8/8/8/8/8/5K1k/8/R7 w - - 0 1,Rh1#")
        press(page, "Use an example")
        assert page.get_by_label("as text").input_value() == typed
        assert page.locator(".files li").all_text_contents() == ["Classic mates.csv×"]
        follow(page, "Rate the puzzles", "button")
        shown(page, "7 puzzles")


def test_a_doubt_about_columns_becomes_a_choice(browser, coach):
    with visit(browser, coach, "coach/collections/new", "phone") as page:
        page.get_by_label("as text").fill(f"fen,one,other\n{LEGAL['fen']},Nxf7,{LEGAL['moves']}\n")
        press(page, "Rate the puzzles")
        page.get_by_label("The column with the solutions").select_option(label="other")
        assert "--" not in page.inner_text(".said")
        follow(page, "Rate the puzzles", "button")
        page.locator("#cards", has_text="mate in 2").wait_for()


def test_the_address_holds_the_filters_and_the_download_follows_the_screen(browser, coach):
    one, other = (coach.collect(pasted=generated(count)) for count in (10, 2))
    with visit(browser, coach, one) as page:
        every = ratings(page)
        page.get_by_label("Rating from").fill(str(every[4]))
        page.get_by_label("Order").select_option("hardest")
        follow(page, "Show", "button")
        page.reload()
        assert (page.get_by_label("Rating from").input_value(), ratings(page)) == (
            str(every[4]),
            every[:3:-1],
        )

        page.get_by_label("How many").fill("2")
        follow(page, "Show", "button")
        page.go_back()
        assert page.get_by_label("How many").input_value() == ""
        page.get_by_text("Download 6 puzzles").click()
        page.get_by_label("Format").select_option("csv")
        rows = csv.DictReader(io.StringIO(saved(page, lambda: press(page, "Download"))))
        assert [int(row["rating"]) for row in rows] == ratings(page) == every[:3:-1]

        page.get_by_role("button", name="Drop").first.focus()
        page.keyboard.press("Enter")
        shown(page, "5 of 10 puzzles")
        assert page.evaluate("document.activeElement.textContent") == "Drop"
        page.goto(page.url.partition(one)[0] + other)
        assert len(ratings(page)) == 2


def test_work_goes_on_through_a_reload_and_can_be_stopped(browser):
    rater = HeldRater()
    with running(rater) as client:
        coach = Coach(client)
        stopped, finished = (coach.do("collections", pasted=generated(70))["location"] for _ in range(2))
        with visit(browser, coach, stopped, "phone") as page:
            press(page, "Stop")
            shown(page, "This collection is partial.")
            page.goto(page.url.replace(stopped, finished))
            page.reload()
            shown(page, "0 of 70 done")
            rater.release.set()
            shown(page, "70 puzzles")
            assert "partial" not in page.inner_text("main")
        assert client.get("/health").json()["queued_puzzles"] == 0


def test_games_become_puzzles_to_step_through_and_stockfish_answers_on_a_link(browser):
    game = re.sub(r"\[Site .*", '[Site "https://lichess.org/abcdefgh"]', OPERA_GAME)
    with running(stockfish=stockfish()) as client:
        coach = Coach(client)
        [paul], key = classics(coach, "Morphy")
        with visit(browser, coach, f"coach/pupils/{paul.key}", "phone") as page:
            follow(page, "Use a file of games")
            page.get_by_label("as text").fill(game)
            follow(page, "Find the tactics", "button")
            page.locator("#filters").wait_for()
            card = page.locator("#cards article", has_text="found it").last
            assert (
                card.get_by_role("link", name="See the game")
                .get_attribute("href")
                .startswith("https://lichess.org/abcdefgh")
            )
            assert card.locator("h3").evaluate("title => title.scrollWidth <= title.clientWidth")
            with page.expect_navigation():
                card.locator("h3").click()

            def position():
                return page.get_attribute("#diagram svg", "aria-label")

            start = position()
            press(page, "Forward ›")
            assert position() != start
            page.keyboard.press("ArrowLeft")
            assert position() == start
            page.locator("#refutations .move").first.click()
            assert position() != start

            with page.expect_response("**/1"):  # the second puzzle's answers, which follow the first's
                page.goto(page.url.partition("coach")[0] + f"pupil/{paul.token}/{key}")
            page.wait_for_function("() => performance.getEntriesByType('resource').length > 1")
            Pupil(page, "phone").tap("d1", "d7")
            shown(page, "1. Rd7 allows mate in 2")


def test_the_openapi_page_works_with_no_other_host(browser, coach):
    with visit(browser, coach, "docs") as page:
        page.locator(".opblock-summary", has_text="/v1/rate").click()
        page.get_by_role("button", name="Execute").click()
        page.locator(".live-responses-table", has_text="a1a6 b7a6 b6b7").wait_for()
