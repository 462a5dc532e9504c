"""What the three pages hold. `test_play.py` uses them in a browser."""

import io
import json
import re
from dataclasses import replace
from functools import partial

import chess
import pytest

from chessdiff.puzzle import Puzzle
from chessdiff.rating.explanation.turns import turns_of
from chessdiff.report.formats import Format, write_as
from chessdiff.report.page import write_page
from chessdiff.report.play import write_play
from chessdiff.report.worksheet import write_worksheet
from tests.report.test_page import tags_of
from tests.results import TEMPTATIONS, failed, rated, rating_of
from tests.stockfishes import real_stockfish
from tests.support import random_puzzles

WRITERS = [write_page, write_play, write_worksheet]
SPECIAL_MOVES = Puzzle.parse("r3k3/1P6/8/3pP3/8/8/8/R3K2R w KQq d6 0 2", "exd6")


def written(write, *results, **options):
    file = io.StringIO()
    write(results, file, **options)
    return file.getvalue()


def homework_of(*results, **options):
    return json.loads(re.search('json">(.*?)</script>', written(write_play, *results, **options))[1])


@pytest.mark.parametrize("write", WRITERS)
def test_a_page_takes_a_title_and_users_text_stays_text(write):
    text = '"></title></script><img src=x>{{ 7 * 7 }}<!--'
    page = written(
        write, rated(text), rated(extra={"kind": "missed", "title": text, "story": text}), title=text
    )
    tags = [tag for tag, _ in tags_of(page)]
    assert "img" not in tags
    assert tags.count("script") == (2 if write is write_play else 0)
    assert "<title>&#34;&gt;&lt;/title&gt;&lt;/script&gt;&lt;img src=x&gt;{{ 7 * 7 }}" in page
    assert "<title>In</title>" in written(write, rated())


@pytest.mark.parametrize("write", [write_play, write_worksheet])
def test_a_pupil_sees_no_error_advice_rating_or_other_pupil(write):
    result = rated(
        points=1777,
        warnings=("single_move",),
        extra={
            "attempts": 1,
            "history": "Bobby",
            **dict.fromkeys(["predicted_rating", "predicted_low", "predicted_high"], 1),
        },
    )
    page = written(write, result, failed("broken", "illegal move 'e8e6'"))
    assert not any(text in page for text in ("broken", "e8e6'", "--solve", "1777", "Bobby"))
    assert "no puzzles" in written(write, failed())


def test_only_the_worksheet_s_key_gives_anything_away():
    result = rated(extra={"kind": "missed", "title": "Legal's mate", "story": "Ann missed it"})
    sheets, key = written(write_worksheet, result).split('id="key"')
    for spoiler in ("Bxf7+", "Legal", "Ann missed it", "mate in 2"):
        assert spoiler in key
        assert spoiler not in sheets


@pytest.mark.parametrize("write", WRITERS)
def test_refutations_are_shown_when_asked_for(write):
    result = replace(rated(), temptations=TEMPTATIONS)
    assert "misses the mate" not in written(write, result)
    with real_stockfish(nodes=2_000) as engine:
        assert "misses the mate" in written(write, result, engine=engine)


@pytest.mark.parametrize("puzzle", [SPECIAL_MOVES, *random_puzzles(8)])
def test_the_play_page_lists_every_legal_move_with_its_changes(puzzle):
    [listed] = homework_of(rated(puzzle=puzzle))["puzzles"]
    pieces = listed["pieces"]
    for turn, offered in zip(turns_of(puzzle), listed["turns"], strict=True):
        moves = {chess.Move.from_uci(move["uci"]): move for move in offered["moves"]}
        assert set(moves) == set(turn.board.legal_moves)
        for move, described in moves.items():
            shown = {name: letter for name, letter in (pieces | described["changes"]).items() if letter}
            real = turn.after(move).piece_map()
            assert shown == {chess.square_name(square): str(piece) for square, piece in real.items()}
        pieces |= moves[turn.rest[0]]["changes"] | (offered["reply"] or {"changes": {}})["changes"]


def test_an_en_passant_square_tells_the_last_move():
    assert homework_of(rated(puzzle=SPECIAL_MOVES))["puzzles"][0]["last"]["uci"] == "d7d5"
    assert "After <span>d7-d5" in written(write_worksheet, rated(puzzle=SPECIAL_MOVES))


@pytest.mark.parametrize(
    "fields",
    [
        {"extra": {"last_move": "g4d1"}},
        *[{"columns": {name: "g4d1"}} for name in ("last_move", "ChessdiffLastMove", "lastMove")],
    ],
)
def test_a_field_tells_the_last_move_if_it_fits_the_board(fields):
    assert homework_of(rated(**fields))["puzzles"][0]["last"] == {"uci": "g4d1", "san": "g4-d1"}
    assert homework_of(rated(puzzle=SPECIAL_MOVES, **fields))["puzzles"][0]["last"]["uci"] == "d7d5"


@pytest.mark.parametrize("format", Format)
def test_bare_ratings_are_written_in_any_format(format):
    assert written(partial(write_as, format=format), rating_of(), rating_of(900, SPECIAL_MOVES))


def test_a_bare_rating_has_one_id_in_any_selection():
    def ids(*ratings):
        rows = written(partial(write_as, format="jsonl"), *ratings).splitlines()
        return [json.loads(row)["id"] for row in rows]

    keyed = Puzzle.parse(SPECIAL_MOVES.fen, "exd6", columns={"PuzzleId": "007"})
    first, second, third = ids(rating_of(puzzle=SPECIAL_MOVES), rating_of(), rating_of(puzzle=keyed))
    assert first != second
    assert ([second], third) == (ids(rating_of()), "007")


def test_progress_belongs_to_the_puzzles_and_the_title_but_not_the_ratings():
    key = homework_of(rated("a", 900), rated("b", 1500))["key"]
    assert key == homework_of(rated("a", 1600), rated("b", 800))["key"]
    assert key != homework_of(rated("a"), rated("b"), title="Again")["key"]
    assert key != homework_of(rated("a"), rated("b", puzzle=SPECIAL_MOVES))["key"]
