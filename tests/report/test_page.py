import io
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from chessdiff.puzzle import Puzzle
from chessdiff.rating.result import Mined
from chessdiff.report.page import histogram, write_page
from tests.results import BLACK_TO_MOVE, failed, rated
from tests.support import random_puzzles


def page_of(*results):
    file = io.StringIO()
    write_page(results, file)
    return file.getvalue()


def tags_of(page):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    return tags


def articles_of(page):
    return re.findall("<article>.*?</article>", page, re.DOTALL)


def test_the_easiest_comes_first_and_bad_records_are_listed():
    page = page_of(rated("hard", 2000), failed("broken"), rated("easy", 900))
    assert [re.search('"name">(\\w+)', article)[1] for article in articles_of(page)] == ["easy", "hard"]
    assert "<b>broken</b> in in.csv, line 3: no moves" in page
    assert "runs well above game ratings" in page


def test_the_solver_sits_at_the_bottom():
    white, black = articles_of(page_of(rated(points=1), rated(points=2, puzzle=BLACK_TO_MOVE)))
    assert '<use href="#K" x="180" y="315"/>' in white  # e1
    assert '<use href="#k" x="45" y="315"/>' in black  # g8
    assert (white.count("marked"), black.count("marked")) == (0, 2)


def test_solutions_are_folded_on_screen_and_at_the_back_on_paper():
    page = page_of(rated())
    folded = re.search('<details class="screen">.*?</details>', page, re.DOTALL)[0]
    back = re.search('<section id="solutions" class="paper">.*</section>', page, re.DOTALL)[0]
    for spoiler in ("Bxf7+", "Nd5#", "hardest move", "mate in 2"):
        assert spoiler in folded
        assert spoiler in back
        assert spoiler not in page.replace(folded, "").replace(back, "")


def test_an_en_passant_right_is_told():
    puzzle = Puzzle.parse("4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 2", "exd6")
    assert "Black played d7-d5." in page_of(rated(puzzle=puzzle))
    assert "Black played" not in page_of(rated())


def test_the_page_stands_alone_and_users_text_stays_text():
    name = '"><script>alert(1)</script><img src=x>{{ 7 * 7 }}\x1b'
    page = page_of(rated(name), rated(), failed(name, name))
    tags = tags_of(page)
    assert not {tag for tag, _ in tags} & {"script", "img", "link", "iframe"}
    ids = {f"#{attributes['id']}" for _, attributes in tags if "id" in attributes}
    assert {attributes["href"] for _, attributes in tags if "href" in attributes} <= ids
    assert "&lt;script&gt;" in page
    assert "{{ 7 * 7 }}\\x1b" in page


def test_pieces_are_drawn_once_so_the_page_stays_small():
    page = page_of(*(rated(puzzle=puzzle) for puzzle in random_puzzles(100)))
    assert page.count('id="white-king"') == 1
    assert len(page) < 300_000


def test_a_page_may_have_nothing_to_show():
    assert articles_of(page_of()) == []
    assert "Not rated" in page_of(failed())


@pytest.mark.parametrize("ratings", [[1500], [999, 1000], [-40, 0, 399, 3300], list(range(400, 3000, 7))])
def test_the_histogram_counts_every_rating_once(ratings):
    bars = histogram(ratings)
    assert len(bars) <= 12
    assert [bar.count for bar in bars] == [sum(bar.start <= r < bar.end for r in ratings) for bar in bars]
    assert sum(bar.count for bar in bars) == len(ratings)


def test_a_mined_lone_move_has_its_reason_its_follow_up_and_a_link_to_its_game():
    fork = Puzzle.parse("r3k3/8/8/3N4/8/8/P7/4K3 w - - 0 1", "Nc7+")
    mined = Mined(kind="missed", follow_up="e8d7 c7a8", link="https://lichess.org/abcdefgh#9")
    page = page_of(replace(rated(puzzle=fork), mined=mined))
    for text in "forks the king and the rook", "It could go on: 1... Kd7 2. Nxa8", f'href="{mined.link}"':
        assert text in page
