"""The routes for programs: /v1/rate, /v1/explain, /v1/mine and /health."""

import asyncio
from contextlib import aclosing
from dataclasses import asdict
from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect

from chessdiff.compose.choosing import Selection
from chessdiff.compose.mining.kinds import KINDS, is_wanted, parse_kinds
from chessdiff.compose.mining.reading import read_games
from chessdiff.compose.mining.summary import summarize
from chessdiff.formats.reading import entry_of
from chessdiff.rating.result import Rating
from chessdiff.server import models
from chessdiff.server.messages import SOURCE, answer, as_file, at_most, entries_of, new_router
from chessdiff.server.service import Service

_SMALL_BODY = 4000  # bytes: reading it takes less than handing it to a thread would


def api_routes(service: Service) -> APIRouter:
    """The routes that store nothing."""
    router, limits, release = new_router(), service.limits, version("chessdiff")
    own_themes = [theme for one in service.rater.bundles for theme in one.manifest.model.get("themes", ())]

    @router.post("/v1/rate", response_model=models.Results)
    async def rate(asked: models.RateRequest, request: Request) -> Response:
        """Rate puzzles. A bad one has an `error` in its row, and the others are rated all the same."""
        return answer({"results": [result.to_dict() for result in await rated(service, asked, request)]})

    @router.post("/v1/explain", response_model=models.Explanation)
    async def explain(asked: models.ExplainRequest) -> Response:
        """Say why one puzzle is hard. The answer is that of `chessdiff explain --format json`."""
        puzzle = {"id": asked.id, "fen": asked.fen, "moves": asked.moves}
        [entry] = await asyncio.to_thread(entries_of, [puzzle], asked.first_move, asked.language, limits)
        tried = (
            asked.tried and entry_of(entry.fen, asked.tried, language=asked.language or entry.language).moves
        )
        result, explanation = await service.explain(entry, asked.player, tried, solve=asked.solve)
        return answer(explanation.to_dict() | {"rating": result.to_dict()})

    @router.post("/v1/mine", response_model=models.Tactics)
    async def mine(asked: models.MineRequest, request: Request) -> Response:
        """Find and rate the tactics in games. A bad game has a row with an `error`. Needs Stockfish."""
        selection, kinds = (
            Selection(asked.rating, asked.theme, asked.count, own_themes),
            parse_kinds(asked.kind),
        )
        file = as_file(asked.pgn.encode(errors="replace"), SOURCE)
        unread = read_games(file, encoding="utf-8", language=asked.language)
        games = await asyncio.to_thread(at_most, limits.games, "games", unread, limits)
        found: list[Rating] = []
        async with aclosing(service.mine(games, asked.player, KINDS if asked.player else kinds)) as steps:
            async for _, results in steps:
                found += results
                await _check_waiting(request)
        chosen = list(
            selection.select(one for one in found if one.mined and is_wanted(one.mined.kind, kinds))
        )
        bad_games = [result for result in found if result.error]
        return answer(
            {
                "results": [result.to_dict() for result in chosen + bad_games],
                "shortfall": selection.shortfall(len(chosen)),
                "summary": summarize(found).to_dict() if asked.player else None,
            }
        )

    @router.get("/health", response_model=models.Health)
    async def health() -> Response:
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

    return router


async def rated(service: Service, asked: models.RateRequest, request: Request) -> list[Rating]:
    """A result for each puzzle of a request, in order. Raises a `Refusal` or a `ChessdiffError`."""
    given = asked.puzzles, asked.first_move, asked.language, service.limits
    is_small = len(await request.body()) < _SMALL_BODY
    entries = entries_of(*given) if is_small else await asyncio.to_thread(entries_of, *given)
    results: list[Rating] = []
    async with aclosing(service.rate(entries, solve=asked.solve)) as steps:
        async for done, more in steps:
            results += more
            if 0 < done < len(entries):
                await _check_waiting(request)
    return results


async def _check_waiting(request: Request) -> None:
    """Give up long work whose client has gone."""
    if await request.is_disconnected():
        raise ClientDisconnect
