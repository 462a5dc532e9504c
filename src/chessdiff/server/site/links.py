"""A pupil's link: their own homework and progress behind a secret address, and who can reach it."""

import asyncio
import ipaddress
import json
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal, NamedTuple

import ifaddr
from cachetools import LRUCache
from fastapi import APIRouter, Depends, Request, Response
from pydantic import AwareDatetime, BaseModel, Field, StrictBool, TypeAdapter, ValidationError
from starlette.types import ASGIApp

from chessdiff.attempts.store import Classroom
from chessdiff.attempts.store.classroom import Homework, Pupil
from chessdiff.errors import NotFoundError, SettingError
from chessdiff.rating.result import Rating
from chessdiff.report.play import Link, play_page, turns
from chessdiff.server.keys import may_come_from_elsewhere
from chessdiff.server.limits import Refusal
from chessdiff.server.listening import Server, listen
from chessdiff.server.messages import read_body
from chessdiff.server.service import Service
from chessdiff.server.site.pages import Fields, html, page, page_router
from chessdiff.server.site.plots import progress_plots

_LISTED = 5
_KEPT_CHARACTERS = 30_000_000  # of Stockfish's answers, which a class with one set shares


class _Attempt(BaseModel):
    homework: int
    puzzle: str
    solved: StrictBool
    time: AwareDatetime


class _List(Fields):
    start: int = Field(0, ge=0, lt=2**31)


_ATTEMPTS = TypeAdapter(list[_Attempt])


def link_routes(service: Service, room: Classroom) -> APIRouter:
    """The routes under /pupil/TOKEN/. They need no key, and each reads and writes for that pupil alone."""
    router, store = page_router(prefix="/pupil/{token}"), room.store
    refuted = LRUCache[tuple[str, str], str](_KEPT_CHARACTERS, len)

    def pupil_of(token: str) -> Pupil:
        try:
            return room.pupil_with_token(token)
        except NotFoundError:
            raise Refusal(404, "this link does not work any more. Ask your coach for a new one") from None

    def homework_of(key: int, pupil: Pupil) -> Homework:
        """Another pupil's homework is refused in the same words as one that does not exist."""
        if found := room.homework(key=key, pupil=pupil.name):
            return found[0]
        raise NotFoundError("there is no such homework")

    def outcomes_of(key: int, pupil: Pupil) -> dict[str, bool | None]:
        return room.homework_grid(homework_of(key, pupil).key, pupil=pupil.name)[pupil.name]

    @router.get("")
    def home(
        request: Request,
        pupil: Annotated[Pupil, Depends(pupil_of)],
        asked: Annotated[_List, Depends(_List.read)],
    ) -> Response:
        return page(
            request,
            "link",
            pupil=pupil,
            homework=room.homework(pupil=pupil.name, start=asked.start, count=_LISTED + 1),
            plots=progress_plots(store.progress(pupil.name)),
            outbox=_outbox_of(pupil),
            start=asked.start,
            page_size=_LISTED,
        )

    @router.get("/{key}")
    def play(key: int, pupil: Annotated[Pupil, Depends(pupil_of)]) -> Response:
        outcomes = outcomes_of(key, pupil)
        link = Link(
            home=f"../{pupil.token}",
            url="attempts",
            outbox=_outbox_of(pupil),
            homework=key,
            results={id: solved for id, solved in outcomes.items() if solved is not None},
            refutations=f"{key}/" if service.has_stockfish else None,
        )
        title = homework_of(key, pupil).title
        return html(
            play_page(seen_by(room, pupil.name, store.puzzles(outcomes)), title, pupil=pupil.name, link=link)
        )

    @router.get("/{key}/{place}")
    async def refutations(key: int, place: int, pupil: Annotated[Pupil, Depends(pupil_of)]) -> Response:
        ids = list(await asyncio.to_thread(outcomes_of, key, pupil))
        if not 0 <= place < len(ids):
            raise NotFoundError("there is no such puzzle")
        [result] = await asyncio.to_thread(store.puzzles, [ids[place]])
        line = result.puzzle.fen, result.puzzle.uci
        if (text := refuted.get(line)) is None:
            text = refuted[line] = json.dumps(
                await service.consult(lambda engine: turns(result.puzzle, engine))
            )
        return Response(text, media_type="application/json")

    @router.post("/attempts")
    async def attempts(request: Request, pupil: Annotated[Pupil, Depends(pupil_of)]) -> Response:
        try:
            sent = _ATTEMPTS.validate_json(await read_body(request, service.limits))
        except ValidationError:
            raise Refusal(422, "this is no list of attempts") from None
        for attempt in sent:
            await asyncio.to_thread(record, pupil, attempt)
        return Response(status_code=204)

    def record(pupil: Pupil, attempt: _Attempt) -> None:
        with suppress(NotFoundError):  # the homework was deleted meanwhile, and its attempts can go nowhere
            when = _within(attempt.time, homework_of(attempt.homework, pupil).given, time.time())
            room.tick(
                attempt.homework, pupil.name, {attempt.puzzle: attempt.solved}, correct=False, when=when
            )

    return router


def seen_by(room: Classroom, pupil: str | None, results: Sequence[Rating]) -> list[Rating]:
    """The puzzles for a pupil's page, which says whose game one came from only if it was their own."""
    mined, own = [result.id for result in results if result.mined], set[str]()
    for collection in room.collections() if pupil and mined else []:
        if collection.pupil == pupil:
            own |= {member.id for member in room.members(collection.key, ids=mined)}
    return [
        replace(result, mined=replace(result.mined, title="From a game", story=None))
        if result.mined and result.id not in own
        else result
        for result in results
    ]


def _outbox_of(pupil: Pupil) -> str:
    """It has nothing of the link, so that attempts which wait are still sent through a new one."""
    return f"chessdiff-link-1-{pupil.key}"


def _within(claimed: datetime, earliest: float, latest: float) -> float:
    """A device's clock may be years out."""
    return min(max(claimed.timestamp(), earliest), latest)


class Reach(NamedTuple):
    """Who can open a pupil's link."""

    who: Literal["computer", "network", "address", "elsewhere"]
    """This computer alone; the local network too; whoever can reach the address that the coach uses; or
    whoever can reach some other address, which the server does not know."""
    root: str = ""
    """What a link starts with, if not as the coach's own page does."""
    addresses: tuple[str, ...] = ()
    """This computer's own on local networks, if the coach can open the links to one."""
    can_close: bool = False


class LocalNetwork:
    """Serves the pupils' links, and nothing else, on this computer's address in a local network."""

    def __init__(self, new_app: Callable[[], ASGIApp], *, public: bool, exposed: bool) -> None:
        """A `public` server can be reached there already, and an `exposed` one there or through a proxy."""
        self._new_app, self._public, self._exposed = new_app, public, exposed
        self._open: tuple[str, Server, asyncio.Task[None]] | None = None

    def reach(self, request: Request) -> Reach:
        """Who can open the links on the page that a coach asks for."""
        if may_come_from_elsewhere(request):
            return Reach("address")
        if self._open:
            return Reach("network", self._open[0], can_close=True)
        addresses = local_addresses()
        if self._public and addresses:
            port, prefix = request.scope["server"][1], request.scope.get("root_path", "")
            return Reach("network", f"http://{addresses[0]}:{port}{prefix}/")
        return Reach("elsewhere") if self._exposed else Reach("computer", addresses=addresses)

    def open(self, address: str, port: int) -> None:
        """Start serving at one of the `local_addresses`. Raises `SettingError`."""
        if address not in local_addresses():
            raise SettingError("this computer has left that network: reload the page")
        try:
            listener = listen(address, port)
        except SettingError:
            raise SettingError(f"another program on this computer uses port {port} on that network") from None
        server = _SecondServer(self._new_app())
        self._open = f"http://{address}:{port}/", server, asyncio.create_task(server.serve([listener]))

    async def close(self) -> None:
        """Stop serving, once the requests in hand have their answers."""
        if self._open:
            (_, server, serving), self._open = self._open, None
            server.should_exit = True
            await serving


class _SecondServer(Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # they are the first server's


def local_addresses() -> tuple[str, ...]:
    """This computer's private IPv4 addresses. Those at 192.168, where most Wi-Fi is, come first."""
    found = {ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if isinstance(ip.ip, str)}
    private = [one for one in map(ipaddress.IPv4Address, found) if one.is_private]
    usable = [str(one) for one in sorted(private) if not (one.is_loopback or one.is_link_local)]
    return tuple(sorted(usable, key=lambda address: not address.startswith("192.168.")))
