"""The routes for programs: /v1/rate, /v1/explain, /v1/mine and /health."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

from chessdiff.compose.choosing import Selection
from chessdiff.compose.mining.kinds import KINDS, is_wanted, parse_kinds
from chessdiff.compose.mining.reading import read_games
from chessdiff.compose.mining.summary import summarize
from chessdiff.errors import ChessdiffError
from chessdiff.formats.reading import entry_of
from chessdiff.rating.result import Rating
from chessdiff.server import models
from chessdiff.server.messages import SOURCE, answer, new_router, read_file, read_given, while_connected
from chessdiff.server.service import Service, Steps

Json = dict[str, Any]

_LINES = "application/x-ndjson"


def api_routes(service: Service) -> APIRouter:
    """The routes that store nothing."""
    router, limits, release = new_router(), service.limits, version("chessdiff")
    own_themes = [theme for one in service.rater.bundles for theme in one.manifest.model.get("themes", ())]

    @router.post("/v1/rate", response_model=models.Results)
    async def rate(asked: models.RateRequest, request: Request) -> Response:
        """Rate puzzles. A bad one has an `error` in its row, and the others are rated all the same."""
        return answer({"results": [result.to_dict() for result in await rated(service, asked, request)]})

    @router.post("/v1/explain", response_model=models.Explanation)
    async def explain(asked: models.ExplainRequest, request: Request) -> Response:
        """Say why one puzzle is hard. The answer is that of `chessdiff explain --format json`."""
        puzzle = {"id": asked.id, "fen": asked.fen, "moves": asked.moves}
        async with while_connected(request):
            [entry] = await read_given(request, [puzzle], asked.first_move, asked.language)
            language = asked.language or entry.language
            tried = asked.tried and entry_of(entry.fen, asked.tried, language=language).moves
            result, explanation = await service.explain(entry, asked.player, tried, solve=asked.solve)
        return answer(explanation.to_dict() | {"rating": result.to_dict()})

    @router.post("/v1/mine", response_model=models.Tactics)
    async def mine(asked: models.MineRequest, request: Request) -> Response:
        """Find and rate the tactics in games. A bad game has a row with an `error`. Needs Stockfish.

        With `Accept: application/x-ndjson`, lines with the games `done` and their `total` come first.
        """
        selection = Selection(asked.rating, asked.theme, asked.count, own_themes)
        kinds, read = parse_kinds(asked.kind), partial(read_games, encoding="utf-8", language=asked.language)
        notes: list[str] = []

        def tactics(found: list[Rating]) -> Json:
            chosen = list(
                selection.select(one for one in found if one.mined and is_wanted(one.mined.kind, kinds))
            )
            bad_games = [result for result in found if result.error]
            return {
                "results": [result.to_dict() for result in chosen + bad_games],
                "shortfall": selection.shortfall(len(chosen)),
                "summary": summarize(found).to_dict() if asked.player else None,
                "notes": notes,
            }

        async with while_connected(request):
            games = await read_file(asked.pgn.encode(errors="replace"), SOURCE, read, "games", limits)
            searched = KINDS if asked.player else kinds  # the summary counts them all
            steps = service.mine(games, asked.player, searched, notes.append, cache=False)
            if _LINES in request.headers.get("accept", ""):
                return await _with_progress(steps, len(games), tactics)
            return answer(tactics(await _all_of(steps)))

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
    async with while_connected(request):
        entries = await read_given(request, asked.puzzles, asked.first_move, asked.language, asked.columns)
        return await _all_of(service.rate(entries, solve=asked.solve))


async def _all_of(steps: Steps) -> list[Rating]:
    async with aclosing(steps):
        return [result async for _, results in steps for result in results]


async def _with_progress(steps: Steps, total: int, finish: Callable[[list[Rating]], Json]) -> Response:
    """Stream a line at each step, and last the answer that `finish` makes of all the results, or an error."""
    await anext(steps)  # a refusal comes now, while it can still have its status

    async def values() -> AsyncIterator[Json]:
        yield {"done": 0, "total": total}
        found: list[Rating] = []
        try:
            async for done, results in steps:
                found += results
                yield {"done": done, "total": total}
            yield finish(found)
        except ChessdiffError as error:
            yield {"error": str(error)}

    async def close() -> None:
        """Free the request's quota, even if its client left before the first line."""
        await steps.aclose()

    lines = (f"{json.dumps(value)}\n" async for value in values())
    return StreamingResponse(lines, media_type=_LINES, background=BackgroundTask(close))
