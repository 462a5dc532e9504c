"""/v1/rate, /v1/explain and /v1/mine give what the commands give."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from chessdiff.cli.main import app
from tests.server.running import (
    GAMES,
    LEGAL,
    NODES,
    OPERA_GAME,
    PATIENCE,
    HeldRater,
    begun,
    lite,
    require_the_extra,
    running,
    stockfish,
    until,
)
from tests.support import random_puzzles


@pytest.fixture(scope="module")
def client():
    with running() as client:
        yield client


@pytest.fixture(scope="module")
def miner():
    with running(stockfish=stockfish()) as client:
        yield client


def rows_of(client, puzzles, **more):
    response = client.post("/v1/rate", content=json.dumps({"puzzles": puzzles, **more}))
    assert response.status_code == 200, response.text
    return response.json()["results"]


def printed(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments))).stdout


def test_the_rows_are_those_of_rate_on_the_same_json(client, tmp_path, monkeypatch):
    # Lines that start with the opponent's move, as Lichess's do, in more than one batch.
    puzzles = [{"fen": one.setup.fen, "moves": f"{one.setup.move} {one.uci}"} for one in random_puzzles(70)]
    puzzles += [{"PuzzleId": "007", "FEN": LEGAL["fen"], "Moves": ["c4f7", "e8e7", "c3d5"]}, {"fen": "8/8"}]
    lines = "".join(f"{json.dumps(puzzle)}\n" for puzzle in puzzles)
    (tmp_path / "request").write_text(lines)
    monkeypatch.chdir(tmp_path)
    expected = list(map(json.loads, printed("rate", "request", "--format=jsonl").splitlines()))
    rows = rows_of(client, puzzles)
    assert [row["error"] is None for row in rows] == [True] * 71 + [False]
    for row, other in zip(rows, expected, strict=True):
        for name in "rating", "low", "high", "chances", "temptations":  # a batch may move the last digit
            one, two = row.pop(name), other.pop(name)
            assert len(one) == len(two) if isinstance(one, list) else one == pytest.approx(two, abs=1)
        assert row == other


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({**LEGAL, "moves": "Bxf7+ Ke6"}, "Ke6"),
        ({**LEGAL, "moves": float("nan")}, "no moves"),
        ({**LEGAL, "fen": 5}, "FEN"),
        ({**LEGAL, "first_move": "white"}, "first_move"),
        ({**LEGAL, "moves": "e4 " * 400_000}, "past a limit"),
        ({"fen": LEGAL["fen"]}, "no moves"),
        ([LEGAL, LEGAL], "not one puzzle"),
        ({"puzzles": []}, "not one puzzle"),
        ({"input": "1. e4", "target": "e5"}, "a benchmark's layout"),
        ({}, "no puzzle"),
        (None, "no puzzle"),
        ("\ud83d", "no puzzle"),
    ],
)
def test_a_bad_puzzle_fails_alone(client, bad, cause):
    before, failed, after = rows_of(client, [LEGAL, bad, LEGAL])
    assert before["rating"] == after["rating"] is not None
    assert failed["rating"] is None
    assert failed["error"].startswith("line 2: ")
    assert cause in failed["error"]


def test_a_request_or_a_puzzle_may_say_who_moves_first(client):
    two = {**LEGAL, "moves": "Bxf7+ Ke7"}
    solver, opponent = rows_of(client, [two, {**two, "first_move": "opponent"}], first_move="solver")
    assert (solver["moves"], opponent["moves"]) == ("c4f7", "e8e7")


def test_a_doubt_about_the_solution_s_key_names_the_field_that_settles_it(client):
    puzzle = {"fen": LEGAL["fen"], "solution": LEGAL["moves"], "best_move": "Nxd1"}
    [doubted, clear] = rows_of(client, [puzzle, LEGAL])
    assert clear["rating"]
    choices = map(json.loads, doubted["error"].partition('give "columns": ')[2].split(" or "))
    settled = {rows_of(client, [puzzle], columns=columns)[0]["moves"] for columns in choices}
    assert settled == {"c4f7 e8e7 c3d5", "c3d1"}
    assert client.post("/v1/rate", json={"puzzles": [], "columns": {"move": "a"}}).status_code == 422


@pytest.mark.parametrize("moves", ["Bxf7+ Ke7 Nd5#", "c4f7 e8e7", "Bxf7+ Ke7", "Lxf7+", "", "what"])
@pytest.mark.parametrize("more", [{}, {"id": " 7 "}])
def test_the_quick_reading_of_a_plain_puzzle_is_the_usual_one(moves, more, monkeypatch):
    require_the_extra()
    from chessdiff.server import messages

    puzzle = {**more, **LEGAL, "moves": moves}
    assert messages._is_plain(puzzle)
    quick = messages._entry(1, puzzle, None, None)
    monkeypatch.setattr(messages, "_is_plain", lambda _: False)
    assert quick == messages._entry(1, puzzle, None, None)


def test_piece_letters_of_other_languages(client):
    german = {**LEGAL, "moves": "Lxf7+ Ke7 Sd5#"}
    assert rows_of(client, [german])[0]["moves"] == "c4f7 e8e7 c3d5"
    assert rows_of(client, [german], language="es")[0]["error"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_id_comes_back_as_it_was_sent(client, encoding):
    body = json.dumps({"puzzles": [{**LEGAL, "id": "<b>Réti ♞"}]}, ensure_ascii=False).encode(encoding)
    assert client.post("/v1/rate", content=body).json()["results"][0]["id"] == "<b>Réti ♞"


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/rate", "{", 400, "not JSON"),
        pytest.param("/v1/rate", "[" * 10**5, 400, "not JSON", id="deep"),
        ("/v1/rate", "{}", 422, "puzzles"),
        ("/v1/rate", '{"puzzles": [], "\\ud83d": 1}', 422, "shape"),
        ("/v1/rate", '{"puzzles": [], "language": "xx"}', 422, "language"),
        ("/v1/rate", json.dumps({"puzzles": [LEGAL], "solve": True}), 503, "Stockfish"),
        ("/v1/explain", json.dumps({**LEGAL, "moves": "Ra8"}), 422, "Ra8"),
        ("/v1/explain", json.dumps({**LEGAL, "player": float("inf")}), 422, "rating"),
        ("/v1/explain", json.dumps({**LEGAL, "tried": "Nxd1"}), 503, "Stockfish"),
        ("/v1/mine", '{"pgn": ""}', 422, "games"),
        ("/v1/mine", '{"pgn": "1. e4 *", "theme": "frok"}', 422, "fork"),
        ("/v1/mine", '{"pgn": "1. e4 *", "kind": "lost"}', 422, "missed"),
        pytest.param("/v1/mine", json.dumps({"pgn": OPERA_GAME}), 503, "Stockfish", id="no engine"),
        ("/v2/rate", "{}", 404, "/docs"),
    ],
)
def test_a_bad_request_gets_its_reason(client, path, body, status, cause):
    response = client.post(path, content=body)
    assert response.status_code == status
    assert cause in response.json()["error"]


@pytest.mark.parametrize(("path", "methods"), [("/v1/rate", "POST"), ("/v1/players/a", "GET, HEAD, DELETE")])
def test_a_wrong_method_is_told_all_the_right_ones(client, path, methods):
    response = client.put(path)
    assert (response.status_code, response.headers["Allow"]) == (405, methods)


def test_simultaneous_requests_share_a_batch_and_get_their_own_rows():
    rater, puzzles = HeldRater(), random_puzzles(9)
    with running(rater) as client, ThreadPoolExecutor(9) as pool:
        answers = [pool.submit(rows_of, client, [{"fen": one.fen, "moves": one.uci}]) for one in puzzles]
        until(lambda: client.get("/health").json()["queued_puzzles"] == 9)
        rater.release.set()
        rows = [answer.result()[0] for answer in answers]
    assert len(rater.sizes) <= 2
    assert [row["fen"] for row in rows] == [one.fen for one in puzzles]
    expected = [one.rating for one in lite().rate(puzzles)]
    assert [row["rating"] for row in rows] == pytest.approx(expected, abs=0.51)


def test_a_short_request_does_not_wait_for_the_end_of_a_long_one():
    rater = HeldRater()
    with running(rater) as client, ThreadPoolExecutor() as pool:
        pool.submit(rows_of, client, [LEGAL] * 256)
        assert rater.entered.wait(PATIENCE)
        pool.submit(rows_of, client, [LEGAL])
        until(lambda: client.get("/health").json()["queued_puzzles"] == 257)
        rater.release.set()
    assert rater.sizes[1] == 1


def test_explain_is_the_commands_json(miner):
    asked = {**LEGAL, "id": "1", "player": 1400, "tried": "Nxd1"}
    flags = [f"--{name}={value}" for name, value in asked.items() if name != "id"]
    expected = json.loads(printed("explain", *flags, "--format=json"))
    given = miner.post("/v1/explain", json=asked).json()
    assert given.keys() == expected.keys()
    for name in "headline", "solve_chance", "hardest":
        assert given[name] == expected[name]
    assert given["tried"]["uci"] == "c3d1"


@pytest.mark.parametrize("more", [{"moves": "Fxf7+ Re7 Cd5#"}, {"language": "fr"}])
def test_the_move_tried_is_in_the_solution_s_language(miner, more):
    assert miner.post("/v1/explain", json={**LEGAL, **more, "tried": "Rxd1"}).json()["tried"]["uci"] == "e1d1"


def test_explain_needs_no_stockfish(client):
    steps = client.post("/v1/explain", json=LEGAL).json()["steps"]
    assert steps[0]["reason"] == "Bxf7+ takes the pawn on f7 and forces Ke7."
    assert [step["move"] for step in steps] == ["6. Bxf7+", "7. Nd5#"]


def test_solve_finds_a_missing_solution(miner):
    position = {"fen": LEGAL["fen"]}
    assert rows_of(miner, [position], solve=True)[0]["moves"] == "c4f7 e8e7 c3d5"
    assert len(miner.post("/v1/explain", json={**position, "solve": True}).json()["steps"]) == 2


def test_mine_gives_the_commands_tactics_and_a_bad_game_fails_alone(miner, tmp_path):
    (tmp_path / "request.pgn").write_text(games := f'[White "Morphy"]\n\n1. Ke4 *\n\n{OPERA_GAME}')
    flags = ["--player=morphy", f"--nodes={NODES}", "--workers=1", "--format=jsonl"]
    expected = list(map(json.loads, printed("mine", tmp_path / "request.pgn", *flags).splitlines()))
    *rows, bad = miner.post("/v1/mine", json={"pgn": games, "player": "morphy"}).json()["results"]
    assert "Ke4" in bad["error"]
    assert rows
    assert rows == [row | {"file": "request"} for row in expected[1:]]


def test_mine_chooses_and_says_if_there_are_too_few(miner):
    asked = {"pgn": OPERA_GAME, "player": "morphy", "kind": ["found"], "theme": "mate in 2", "count": 3}
    given = miner.post("/v1/mine", json=asked).json()
    assert [row["moves"] for row in given["results"]] == ["b3b8 d7b8 d1d8"]
    assert "only 1 of 3" in given["shortfall"]
    assert given["summary"]["by_theme"]["mateIn2"]["found"] == 1
    assert miner.post("/v1/mine", json={"pgn": OPERA_GAME, "player": "Tal"}).status_code == 422


def test_mine_names_a_spelling_that_it_leaves_out_and_takes_several(miner):
    games = "".join(f'[White "{name}"]\n[Black "Ben"]\n\n1. e4 *\n\n' for name in ("Muller", "Mueller"))
    [note] = miner.post("/v1/mine", json={"pgn": games, "player": "Muller"}).json()["notes"]
    assert "'Mueller' are left out" in note
    assert miner.post("/v1/mine", json={"pgn": games, "player": ["Muller", "Mueller"]}).json()["notes"] == []


def test_only_a_streamed_answer_asks_a_proxy_not_to_buffer_it(miner):
    for accept, buffering in ("application/x-ndjson", "no"), ("*/*", None):
        response = miner.post("/v1/mine", json={"pgn": "1. e4 *"}, headers={"Accept": accept})
        assert response.headers.get("X-Accel-Buffering") == buffering


def test_mining_blocks_neither_rating_nor_explaining_and_stops_when_its_client_goes():
    rater = HeldRater("stockfish")
    body = json.dumps({"pgn": OPERA_GAME * 50, "player": "morphy"}).encode()
    with running(rater, stockfish=stockfish(), engine_requests=1) as client:
        with begun(client.base_url.port, "/v1/mine", len(body), body):
            assert rater.entered.wait(PATIENCE)
            assert rows_of(client, [LEGAL])[0]["rating"]
            assert client.post("/v1/explain", json={**LEGAL, "tried": "Nxd1"}).json()["tried"]
            assert client.post("/v1/mine", json={"pgn": GAMES.read_text()}).status_code == 429
        client.get("/health")
        rater.release.set()
        until(lambda: client.get("/health").json()["engine_requests"] == 0)
    assert len(rater.sizes) < 10


def parts_of(value):
    """Every object in a JSON value."""
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from parts_of(inner)


def test_the_openapi_document_types_every_array_and_answer(client):
    document = client.get("/openapi.json").json()
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    names = [operation["operationId"] for operation in operations]
    assert {"rate", "explain", "mine", "health"} <= set(names)
    assert len(set(names)) == len(names)
    for operation in operations:
        for status, response in operation["responses"].items():
            assert status == "204" or "$ref" in response["content"]["application/json"]["schema"]
    assert document["paths"]["/v1/attempts"]["post"]["security"] == [{"key": []}, {}]
    assert all(part["items"] for part in parts_of(document) if part.get("type") == "array")


def test_the_examples_work_and_their_answers_are_as_the_document_says(miner):
    from chessdiff.server import models

    schemas = miner.get("/openapi.json").json()["components"]["schemas"]

    def answer_to(route, **more):
        [example] = schemas[f"{route.title()}Request"]["examples"]
        return miner.post(f"/v1/{route}", json=example | more).json()

    answers = {
        models.Results: answer_to("rate"),
        models.Explanation: answer_to("explain", tried="Rb1"),
        models.Tactics: answer_to("mine", player="Legal"),
        models.Health: miner.get("/health").json(),
    }
    for model, given in answers.items():
        assert model.model_validate(given).model_dump(mode="json", exclude_unset=True) == given
    assert answers[models.Tactics]["results"][0].keys() < schemas["ResultRow"]["properties"].keys()
    assert answers[models.Results]["results"][0]["rating"]
    assert answers[models.Tactics]["results"][0]["kind"] == "found"
