"""The routes for programs: /v1/rate, /v1/explain, /v1/mine and /health."""

from contextlib import aclosing
from dataclasses import asdict
from functools import partial
from importlib.metadata import version

from fastapi import APIRouter, Request, Response

from chessdiff.compose.choosing import Selection
from chessdiff.compose.mining.kinds import KINDS, is_wanted, parse_kinds
from chessdiff.compose.mining.reading import read_games
from chessdiff.compose.mining.summary import summarize
from chessdiff.formats.reading import entry_of
from chessdiff.rating.result import Rating
from chessdiff.server import models
from chessdiff.server.messages import SOURCE, answer, new_router, read_file, read_given, while_connected
from chessdiff.server.service import Service, Steps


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
        """Find and rate the tactics in games. A bad game has a row with an `error`. Needs Stockfish."""
        selection = Selection(asked.rating, asked.theme, asked.count, own_themes)
        kinds, read = parse_kinds(asked.kind), partial(read_games, encoding="utf-8", language=asked.language)
        notes: list[str] = []
        async with while_connected(request):
            games = await read_file(asked.pgn.encode(errors="replace"), SOURCE, read, "games", limits)
            steps = service.mine(
                games, asked.player, KINDS if asked.player else kinds, notes.append, cache=False
            )
            found = await _all_of(steps)
        chosen = list(
            selection.select(one for one in found if one.mined and is_wanted(one.mined.kind, kinds))
        )
        bad_games = [result for result in found if result.error]
        return answer(
            {
                "results": [result.to_dict() for result in chosen + bad_games],
                "shortfall": selection.shortfall(len(chosen)),
                "summary": summarize(found).to_dict() if asked.player else None,
                "notes": notes,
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
    async with while_connected(request):
        entries = await read_given(request, asked.puzzles, asked.first_move, asked.language, asked.columns)
        return await _all_of(service.rate(entries, solve=asked.solve))


async def _all_of(steps: Steps) -> list[Rating]:
    async with aclosing(steps):
        return [result async for _, results in steps for result in results]
