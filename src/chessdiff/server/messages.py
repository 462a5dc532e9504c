"""A request's body in, and JSON out."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from fastapi import Request, Response

from chessdiff.errors import ChessdiffError, EngineError, FormatError, PuzzleError, SettingError
from chessdiff.server.limits import Limits, Refusal, too_many

Shape = TypeVar("Shape")

_STATUSES = {PuzzleError: 422, FormatError: 422, SettingError: 422, EngineError: 503}


async def read_body(request: Request, limits: Limits) -> bytes:
    """The body. Raises a `Refusal` with 413 as soon as it is known to be too large, or 408 if it stalls."""
    most, body = limits.megabytes * 10**6, bytearray()
    if int(request.headers.get("content-length", 0)) > most:
        raise too_many(limits.megabytes, "MB")
    try:
        async with asyncio.timeout(limits.upload_seconds):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise too_many(limits.megabytes, "MB")
    except TimeoutError:
        raise Refusal(408, f"the request did not arrive within {limits.upload_seconds:g} seconds") from None
    return bytes(body)


def decode(body: bytes, shape: type[Shape]) -> Shape:
    """A body as JSON, whatever its content type. Raises a `Refusal` with 400, or 422 for another shape."""
    try:
        # Unlike msgspec's decoder, this takes the NaN of a data frame's empty cell, and PowerShell's UTF-16.
        value = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"the body is not JSON: {error}") from None
    try:
        return msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Refusal(422, f"the request has the wrong shape (see /docs): {error}") from None


def answer(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """JSON as `--format jsonl` spells it: in ASCII."""
    return Response(json.dumps(value), status, headers, "application/json")


def failure(error: Refusal | ChessdiffError) -> Response:
    """The answer ``{"error": reason}``, with the status that says whose fault it is."""
    statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    status = error.status if isinstance(error, Refusal) else next(statuses, 500)
    return answer({"error": str(error)}, status, {"Retry-After": "1"} if status == 429 else None)
