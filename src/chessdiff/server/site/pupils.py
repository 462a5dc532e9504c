"""A coach's pupils: the class at a glance, each one's progress, and their links."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from chessdiff.attempts.store import Classroom, export_store
from chessdiff.compose.mining.sites import LATEST, Account
from chessdiff.errors import SettingError
from chessdiff.server.site.links import LocalNetwork
from chessdiff.server.site.pages import Fields, done, download, page, page_router
from chessdiff.server.site.plots import progress_plots

_WEEKS = 4
"""How many of the latest homeworks the class's grid has."""
_LISTED = 5


class _Names(Fields):
    names: str


class _Details(Fields):
    name: str = Field(max_length=100)
    site: Literal["lichess", "chesscom"] = "lichess"
    account: str | None = None


class _Network(Fields):
    address: str | None = None
    """With none, the links are closed to the network."""


def class_page(request: Request, room: Classroom) -> Response:
    """Every pupil's rating, and how much they did of the latest homework."""
    pupils, homework = room.pupils(), room.homework(count=_WEEKS)
    has_puzzles = bool(homework or room.collections())
    return page(request, "class", pupils=pupils, homework=homework, has_puzzles=has_puzzles)


def pupil_routes(room: Classroom, network: LocalNetwork) -> APIRouter:
    """Adding, changing and deleting pupils, their pages, and the download of everything."""
    router, store = page_router(), room.store

    @router.post("/pupils")
    def add(form: Annotated[_Names, Depends(_Names.read)]) -> Response:
        known, notes = {pupil.name.casefold() for pupil in room.pupils()}, []
        for name in filter(None, (" ".join(line.split()) for line in form.names.splitlines())):
            try:
                if name.casefold() in known:
                    raise SettingError(
                        f"there is a pupil called {name} already: add a surname to tell them apart"
                    )
                known.add(room.add_pupil(name).name.casefold())
            except SettingError as error:
                notes.append(str(error))
        return done(notes=notes)

    @router.get("/pupils/{key}")
    def pupil(request: Request, key: int) -> Response:
        one = room.pupil(key)
        return page(
            request,
            "pupil",
            pupil=one,
            plots=progress_plots(store.progress(one.name)),
            homework=room.homework(pupil=one.name, count=_LISTED),
            collections=[each for each in room.collections() if each.pupil == one.name],
            reach=network.reach(request),
            latest=LATEST,
        )

    @router.post("/pupils/{key}")
    def change(key: int, form: Annotated[_Details, Depends(_Details.read)]) -> Response:
        account = Account(form.site, form.account.removeprefix("@")) if form.account else None
        store.rename_player(room.pupil(key).name, form.name)
        room.set_account(room.pupil(key).name, form.site, account.name if account else None)
        return done(notes=["saved"])

    @router.post("/pupils/{key}/link")
    def replace_link(key: int) -> Response:
        room.replace_token(room.pupil(key).name)
        return done(notes=["the old link has stopped working. Send the new one"])

    @router.post("/pupils/{key}/delete")
    def delete(key: int) -> Response:
        store.delete_player(room.pupil(key).name)
        return done("./")

    @router.get("/links")
    def links(request: Request) -> Response:
        return page(request, "links", pupils=room.pupils(), reach=network.reach(request))

    @router.post("/links")
    async def open_links(request: Request, form: Annotated[_Network, Depends(_Network.read)]) -> Response:
        await network.close()
        if form.address:
            network.open(form.address, request.scope["server"][1])
        return done()

    @router.get("/everything")
    def everything() -> Response:
        with TemporaryDirectory() as scratch:
            export_store(store, folder := Path(scratch, "chessdiff"))
            return download(
                Path(shutil.make_archive(str(folder), "zip", folder)).read_bytes(), "chessdiff", ".zip"
            )

    return router
