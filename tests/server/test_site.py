"""The routes behind the page: uploads, their shelf, and downloads."""

import csv
import gzip
import io
import json

import pytest
from typer.testing import CliRunner

from chessdiff.cli.main import app
from chessdiff.report.formats import Format
from tests.server.running import LEGAL, OPERA_GAME, running, stockfish
from tests.support import ROOT

PUZZLES = (ROOT / "examples/puzzles.pgn").read_bytes()


@pytest.fixture(scope="module")
def client():
    with running() as client:
        yield client


def upload(client, data, **query):
    response = client.post("/page/upload", content=data, params=query)
    assert response.status_code == 200, response.text
    *_, last = map(json.loads, response.text.splitlines())
    assert last["done"] == last["total"]
    return last["upload"]


def download(client, key, **query):
    return client.get("/page/download", params={"upload": key, **query})


@pytest.mark.parametrize("format", Format)
def test_every_download_is_the_file_that_rate_writes(client, format, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "week.pgn.gz").write_bytes(data := gzip.compress(PUZZLES))
    CliRunner().invoke(app, ["rate", "week.pgn.gz", "--count=3", f"--format={format}", "-o", "out"])
    given = download(client, upload(client, data, name="week.pgn.gz"), format=format.value, count=3)
    assert given.content == (tmp_path / "out").read_bytes()
    assert given.headers["Content-Disposition"].endswith(format.suffix)
    assert f'<option value="{format}"' in client.get("/").text


def test_a_download_keeps_the_bad_records_and_bare_ratings_keep_their_lines(client):
    key = upload(client, json.dumps([{"fen": "8/8"}, LEGAL]))
    for order, rated in ("easiest", [True, False]), ("given", [False, True]):
        rows = csv.DictReader(io.StringIO(download(client, key, order=order).text))
        assert [not row["error"] for row in rows] == rated
    assert download(client, key, format="ints").status_code == 422
    key = upload(client, PUZZLES)
    ratings = [
        row["rating"] for row in csv.DictReader(io.StringIO(download(client, key, order="given").text))
    ]
    assert download(client, key, format="ints", order="hardest").text.split() == ratings


def test_a_title_stays_text_in_the_files_name(client):
    given = download(client, upload(client, PUZZLES), format="play", title='../Réti";\r\nSet-Cookie: a')
    assert (
        given.headers["Content-Disposition"]
        == "attachment; filename*=UTF-8''r%C3%A9ti-set-cookie-a-play.html"
    )


def test_games_sent_as_puzzles_get_advice(client):
    assert "choose Games" in client.post("/page/upload", content=OPERA_GAME).json()["error"]


@pytest.mark.parametrize("mode", ["puzzles", "games"])
@pytest.mark.parametrize("option", ["language", "encoding"])
def test_an_option_reaches_the_reader(client, mode, option):
    response = client.post("/page/upload", content=PUZZLES, params={"mode": mode, option: "xx"})
    assert option in response.json()["error"]


def test_the_shelf_forgets_what_was_used_longest_ago():
    with running(kept_megabytes=0.015) as client:
        first, second = (upload(client, json.dumps(LEGAL)) for _ in range(2))
        download(client, first)
        third = upload(client, json.dumps(LEGAL))
        assert [download(client, key).status_code for key in (first, second, third)] == [200, 404, 200]


def test_stockfish_answers_the_wrong_moves_of_a_few_puzzles():
    ladder = {"fen": "7k/8/8/8/8/8/1R6/R6K w - - 0 1", "moves": "Rb7 Kg8 Ra8#"}
    with running(stockfish=stockfish(), refuted_puzzles=1) as client:
        key = upload(client, json.dumps([ladder, ladder]))
        assert download(client, key, format="play", refute=True).status_code == 413
        assert '"why":' in download(client, key, format="play", refute=True, count=1).text
        assert '"why":' not in download(client, key, format="play").text
