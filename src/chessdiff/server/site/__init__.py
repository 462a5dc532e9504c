"""The pages for people: a coach's under /coach, which need the key, and each pupil's under their link.

The server draws every page, and its address says all that it shows. One small script sends the forms.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from starlette.types import ASGIApp

from chessdiff.attempts.store import Classroom, Store
from chessdiff.server.keys import Keys
from chessdiff.server.limits import Refusal
from chessdiff.server.service import Service
from chessdiff.server.site.homework import homework_routes
from chessdiff.server.site.links import LocalNetwork, link_routes
from chessdiff.server.site.pages import page, page_router
from chessdiff.server.site.pupils import class_page, pupil_routes
from chessdiff.server.site.puzzles import puzzle_routes
from chessdiff.server.site.uploads import Jobs, upload_routes

_QUICK_FIT = 1000
"""First attempts. A fit of more would hold up the next page after every result."""


def site_routes(
    service: Service, store: Store, keys: Keys, *, public: bool, app_of: Callable[[APIRouter], ASGIApp]
) -> APIRouter:
    """All the pages. `public` says whether other machines can reach the server's own address.

    `app_of` makes an application of some routes alone, to be served on the local network.
    """
    room = Classroom(store.waiting_up_to(_QUICK_FIT))
    links = link_routes(service, room)
    jobs, network = Jobs(room), LocalNetwork(lambda: app_of(links), public=public, exposed=keys.exposed)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await network.close()
        await jobs.stop(*jobs.running)

    router = page_router(lifespan=lifespan)

    async def is_coach(request: Request) -> bool:
        try:
            await keys.require(request)
        except Refusal as refusal:
            if refusal.status != 401:
                raise
            return False
        return True

    @router.get("/")
    def home(request: Request, allowed: bool = Depends(is_coach)) -> Response:
        if allowed:
            return class_page(request, room)
        is_wrong = "key" in request.query_params
        return page(request, "key", status=401 if is_wrong else 200, is_wrong=is_wrong)

    for routes in (
        pupil_routes(room, network),
        upload_routes(service, room, jobs),
        puzzle_routes(service, room, jobs),
        homework_routes(service, room),
    ):
        router.include_router(routes, prefix="/coach", dependencies=[Depends(keys.require)])
    router.include_router(links)
    return router
