"""The page at / and the OpenAPI page, in Chromium."""

import csv
import io
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.browser import SIZES, chromium, new_page
from tests.server.running import LEGAL, OPERA_GAME, PATIENCE, HeldRater, running, stockfish, until
from tests.support import ROOT

MARKUP = "<img src=x onerror=alert(1)>"
GENERATED = (ROOT / "examples/generated.csv").read_text(encoding="utf-8").splitlines(keepends=True)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def client():
    with running(megabytes=1) as client:
        yield client


@contextmanager
def visit(browser, client, size="desktop", path="/"):
    """The server's page. The test fails if it asks another host for anything, or is wider than its window."""
    home, elsewhere = str(client.base_url).rstrip("/"), []
    with new_page(browser, size) as page:
        page.set_default_timeout(1000 * PATIENCE)
        page.route(
            lambda url: not url.startswith(home), lambda route: (elsewhere.append(route), route.abort())
        )
        page.goto(home + path)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= SIZES[size]["viewport"]["width"]
    assert not elsewhere


def drop(page, name, text):
    script = (
        "([name, text]) => { const t = new DataTransfer(); t.items.add(new File([text], name)); return t }"
    )
    page.dispatch_event("#text", "drop", {"dataTransfer": page.evaluate_handle(script, [name, text])})


def send(page):
    page.locator("#start button:visible").click()
    page.locator("#start").wait_for()


def open_tools(page):
    for _ in range(page.locator("#tools details:not([open])").count()):
        page.locator("#tools details:not([open]) summary").first.click()


def shown(page, text):
    page.get_by_text(text, exact=False).first.wait_for()


def ratings(page):
    return list(map(int, page.locator("#cards .facts b").all_inner_texts()))


def saved(page, format):
    page.select_option("#format", format)
    with page.expect_download() as download:
        page.click("#download")
    return download.value.suggested_filename, Path(download.value.path()).read_text(encoding="utf-8")


@pytest.mark.parametrize("size", SIZES)
def test_drop_a_file_then_filter_download_and_reload(browser, client, size):
    with visit(browser, client, size) as page:
        drop(page, "week_3.csv", "".join(GENERATED[:31]))
        send(page)
        assert page.locator("#cards article svg").count() == 24
        page.click("#more")
        page.locator("#more").wait_for(state="hidden")
        every = ratings(page)
        assert len(every) == 30
        assert every == sorted(every)

        open_tools(page)
        page.get_by_label("Rating from").fill(str(every[10]))
        page.get_by_label("How many").fill("3")
        shown(page, "Download 3 puzzles")
        chosen = ratings(page)
        assert chosen[0] == every[10]
        name, text = saved(page, "csv")
        assert name == "week-3-rated.csv"
        assert [int(row["rating"]) for row in csv.DictReader(io.StringIO(text))] == chosen

        page.get_by_label("Rating to").fill("1")
        shown(page, "runs backwards")
        page.reload()
        page.locator("#cards article").first.wait_for()
        assert page.locator(".count").inner_text().endswith("30 puzzles")


@pytest.mark.parametrize("size", SIZES)
def test_users_text_stays_text(browser, client, size):
    with visit(browser, client, size) as page:
        page.fill(
            "#text", f"id,fen,moves\n{MARKUP * 4},{LEGAL['fen']},{LEGAL['moves']}\n{MARKUP},{MARKUP},e4\n"
        )
        drop(page, f"{MARKUP}.pgn", "")
        send(page)
        page.click("#failures summary")
        for place in "#cards .name", "#failures", "#files", "#problems":
            assert MARKUP in page.locator(place).inner_text()
        assert page.locator("img").count() == 0
        open_tools(page)
        page.get_by_label("Title").fill(MARKUP)
        assert "<title>&lt;img" in saved(page, "worksheet")[1]


def test_the_example_and_a_theme(browser, client):
    with visit(browser, client) as page:
        page.click("#example")
        shown(page, "Download 6 puzzles")
        page.select_option("[name=theme]", "mateIn1")
        shown(page, "2 of 6 puzzles")
        assert set(page.locator("#cards .name").all_inner_texts()) == {"Back rank", "Blackburne's trap"}
        page.get_by_label("How many").fill("5")
        shown(page, "only 2 of 5")


def test_an_option_is_sent(browser, client):
    with visit(browser, client) as page:
        page.fill("#text", f"{LEGAL['fen']},Bxf7+ Ke7")
        page.click("#options summary")
        page.select_option("[name=first_move]", "solver")
        send(page)
        shown(page, "White to move")


def test_what_cannot_be_sent_says_why(browser, client):
    with visit(browser, client) as page:
        send(page)
        shown(page, "choose a file first")
        page.set_input_files(
            "#picker", {"name": "big.csv", "mimeType": "text/csv", "buffer": b"x" * 1_000_001}
        )
        send(page)
        shown(page, "big.csv: it is larger than 1 MB")
        page.get_by_label("Remove big.csv").click()
        page.get_by_label("Games", exact=True).check()
        page.click("#example")
        page.locator("#problems", has_text="Stockfish").wait_for()


def test_progress_is_shown_and_the_work_can_be_stopped(browser):
    rater = HeldRater()
    with running(rater) as client, visit(browser, client, "phone") as page:
        drop(page, "many.csv", "".join(GENERATED))
        page.locator("#start button:visible").click()
        shown(page, f"many.csv: 0 of {len(GENERATED) - 1} puzzles")
        page.click("#stop")
        page.locator("#start").wait_for()
        until(lambda: client.get("/health").json()["queued_puzzles"] == 0)
        rater.release.set()
        assert page.locator("#problems").is_hidden()


def test_games_become_a_page_to_play(browser):
    with running(stockfish=stockfish()) as client, visit(browser, client, "phone") as page:
        page.get_by_label("Games", exact=True).check()
        page.fill("#text", OPERA_GAME.replace("Paul", MARKUP))
        page.get_by_label("Player").fill("morphy")
        send(page)
        assert f"{MARKUP} found it" in page.locator("#cards").inner_text()
        assert page.locator("img").count() == 0
        assert "morphy: " in page.locator("#summary").inner_text()
        open_tools(page)
        assert "b3b8" in saved(page, "play")[1]
        page.select_option("[name=kind]", "missed")
        page.locator("#cards article", has_text="found it").first.wait_for(state="detached")


def test_the_openapi_page_works_with_no_other_host(browser, client):
    with visit(browser, client, path="/docs") as page:
        page.locator(".opblock-summary", has_text="/v1/rate").click()
        page.get_by_role("button", name="Execute").click()
        page.locator(".live-responses-table", has_text="c4f7 e8e7 c3d5").wait_for()
