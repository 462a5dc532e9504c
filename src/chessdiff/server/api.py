"""The routes for programs: /v1/rate, /v1/explain, /v1/mine and /health."""

import asyncio
from contextlib import aclosing
from dataclasses import asdict
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from starlette.requests import ClientDisconnect

from chessdiff.compose.choosing import Selection
from chessdiff.compose.mining.kinds import KINDS, is_wanted, parse_kinds
from chessdiff.compose.mining.reading import read_games
from chessdiff.compose.mining.summary import summarize
from chessdiff.formats.given import entry_of
from chessdiff.rating.stream import Result
from chessdiff.server.messages import answer, decode, read_body
from chessdiff.server.openapi import Routes
from chessdiff.server.reading import SOURCE, as_file, at_most, entries_of
from chessdiff.server.service import Service
from chessdiff.server.shapes import ExplainRequest, MineRequest, RateRequest, Results, Tactics

_SMALL_BODY = 4000  # bytes: reading it takes less than handing it to a thread would


def add_api(app: FastAPI, service: Service) -> None:
    """Add the routes, and their shapes to the OpenAPI document."""
    limits, release = service.limits, version("chessdiff")
    own_themes = [theme for one in service.rater.bundles for theme in one.manifest.model.get("themes", ())]

    async def rate(request: Request) -> Response:
        """Rate puzzles. A bad one has an `error` in its row, and the others are rated all the same."""
        body = await read_body(request, limits)
        asked = decode(body, RateRequest)
        given = asked.puzzles, asked.first_move, asked.language, limits
        entries = (
            entries_of(*given) if len(body) < _SMALL_BODY else await asyncio.to_thread(entries_of, *given)
        )
        rows = []
        async with aclosing(service.rate(entries, solve=asked.solve)) as steps:
            async for done, results in steps:
                rows += [result.to_dict() for result in results]
                if 0 < done < len(entries):
                    await _check_waiting(request)
        return answer({"results": rows})

    async def explain(request: Request) -> Response:
        """Say why one puzzle is hard. The answer is that of `chessdiff explain --format json`."""
        asked = decode(await read_body(request, limits), ExplainRequest)
        puzzle = {"id": asked.id, "fen": asked.fen, "moves": asked.moves}
        [entry] = await asyncio.to_thread(entries_of, [puzzle], asked.first_move, asked.language, limits)
        tried = (
            asked.tried and entry_of(entry.fen, asked.tried, language=asked.language or entry.language).moves
        )
        result, explanation = await service.explain(entry, asked.player, tried, solve=asked.solve)
        return answer(explanation.to_dict() | {"rating": result.to_dict()})

    async def mine(request: Request) -> Response:
        """Find and rate the tactics in games. A bad game has a row with an `error`. Needs Stockfish."""
        asked = decode(await read_body(request, limits), MineRequest)
        selection, kinds = (
            Selection(asked.rating, asked.theme, asked.count, own_themes),
            parse_kinds(asked.kind),
        )
        file = as_file(asked.pgn.encode(errors="replace"), SOURCE)
        unread = read_games(file, encoding="utf-8", language=asked.language)
        games = await asyncio.to_thread(at_most, limits.games, "games", unread, limits)
        found: list[Result] = []
        async with aclosing(service.mine(games, asked.player, KINDS if asked.player else kinds)) as steps:
            async for _, results in steps:
                found += results
                await _check_waiting(request)
        chosen = list(
            selection.select(one for one in found if one.rating and is_wanted(one.extra["kind"], kinds))
        )
        bad_games = [result for result in found if result.rating is None]
        return answer(
            {
                "results": [result.to_dict() for result in chosen + bad_games],
                "shortfall": selection.shortfall(len(chosen)),
                "summary": summarize(found).to_dict() if asked.player else None,
            }
        )

    async def health(_: Request) -> Response:
        """The model, the limits and the work so far. It answers even when the queues are full."""
        return answer(
            {
                "status": "ok",
                "version": release,
                "model": service.rater.name,
                "stockfish": service.has_stockfish,
                "limits": asdict(limits),
                "queued_puzzles": service.queued_puzzles.used,
                "engine_requests": service.engine_requests.used,
                "batches": service.batcher.batches,
                "batched_puzzles": service.batcher.items,
            }
        )

    routes = Routes(app)
    routes.add("/v1/rate", rate, RateRequest, Results)
    routes.add("/v1/explain", explain, ExplainRequest, dict)
    routes.add("/v1/mine", mine, MineRequest, Tactics)
    routes.add("/health", health, None, dict)


async def _check_waiting(request: Request) -> None:
    """Give up long work whose client has gone."""
    if await request.is_disconnected():
        raise ClientDisconnect
