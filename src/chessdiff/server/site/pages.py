"""What the pages' routes share: reading a form, drawing a page, and the answers to a form and to an error."""

import re
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, get_origin
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, InstanceOf, ValidationError
from starlette.types import Message

from chessdiff.errors import ChessdiffError, ColumnError
from chessdiff.report.cards import script_of, template, without_flags
from chessdiff.report.formats import Format
from chessdiff.server.limits import Refusal
from chessdiff.server.messages import answer, failure, read_body

PACKAGE = "chessdiff.server"
NO_STOCKFISH = "this needs Stockfish. Install it from stockfishchess.org, and start the server again"

# No page is kept, so that Back never shows an old one. A link's secret goes to no other site.
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin", "X-Frame-Options": "DENY"}
_POLICY = (
    "default-src 'none'; script-src {}; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; "
    "base-uri 'self'; form-action 'self'"
)


@dataclass(frozen=True)
class Upload:
    """A file from a form, or pasted text."""

    name: str
    data: bytes


class Fields(BaseModel):
    """A form's fields, or an address's. One that is left empty takes its default."""

    model_config = ConfigDict(str_strip_whitespace=True, allow_inf_nan=False)

    @classmethod
    async def read(cls, request: Request) -> Self:
        """The dependency that gives a route these fields. Raises a `Refusal` that names a wrong one."""
        pairs: list[tuple[str, Any]] = list(request.query_params.multi_items())
        if request.method == "POST":
            pairs = await _posted(request)
        values: dict[str, Any] = {}
        for name, field in cls.model_fields.items():
            if given := [value for key, value in pairs if key == name and value != ""]:
                values[name] = given if get_origin(field.annotation) is list else given[-1]
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            raise Refusal(422, f"{str(first['loc'][0]).replace('_', ' ')}: {first['msg'].lower()}") from None


class Files(Fields):
    """A form that takes pasted text and files."""

    pasted: InstanceOf[Upload] | None = None
    files: list[InstanceOf[Upload]] = []
    encoding: str | None = None
    column: list[str] = []
    """The answers to doubts about a table's columns, each as ``ROLE=NAME``."""

    def uploads(self, what: str) -> list[tuple[Upload, str | None]]:
        """Each with its encoding, if that is known. Raises a `Refusal` if there is none."""
        pasted = [(self.pasted, "utf-8")] if self.pasted else []
        if not (pasted or self.files):
            raise Refusal(422, f"paste {what} or choose a file first")
        return [*pasted, *((file, self.encoding) for file in self.files)]

    @property
    def columns(self) -> dict[str, str]:
        """The column chosen for each role."""
        return dict(choice.partition("=")[::2] for choice in self.column)


async def _posted(request: Request) -> list[tuple[str, Any]]:
    body = await read_body(request, request.app.state.limits)

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    async with Request(request.scope, receive).form(max_fields=10_000) as form:
        return [
            (name, value if isinstance(value, str) else Upload(value.filename or "", await value.read()))
            for name, value in form.multi_items()
        ]


def page_router(**options: Any) -> APIRouter:
    """A router that the OpenAPI document leaves out, and whose errors are for people."""
    return APIRouter(route_class=_PageRoute, include_in_schema=False, **options)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def for_people(request: Request) -> Response:
            try:
                response = await handle(request)
            except RequestValidationError:
                response = _refused(request, Refusal(404, "there is no such page"))
            except (Refusal, ChessdiffError) as error:
                response = _refused(request, error)
            response.headers.update(_HEADERS)
            return response

        return for_people


def _refused(request: Request, error: Refusal | ChessdiffError) -> Response:
    """A page if a browser asked for one, and otherwise what the script shows under the form."""
    status = failure(error).status_code
    if isinstance(error, ColumnError):
        doubt = {"error": sentence(error.doubt), "role": error.role, "candidates": error.candidates}
        return answer(doubt, status)
    if "text/html" not in request.headers.get("accept", ""):
        return failure(Refusal(status, sentence(str(error))))
    return page(request, "key" if status == 401 else "error", status=status, error=str(error), is_wrong=False)


def sentence(message: str) -> str:
    """An error's message as a page shows it."""
    text = without_flags(message)
    is_word = text.partition(" ")[0].isalpha()  # and not a file's name
    return (text[0].upper() + text[1:] if is_word else text) + ("" if text.endswith((".", "?")) else ".")


def day(seconds: float) -> str:
    """A date as in ``3 Mar 2026``."""
    date = datetime.fromtimestamp(seconds)
    return f"{date.day} {date:%b %Y}"


def page(request: Request, name: str, /, *, status: int = 200, **values: Any) -> Response:
    """The template `name` as a page. Its links start from the server's root, wherever that is."""
    path = request.url.path.removeprefix(request.scope.get("root_path", ""))
    script = script_of("storage.js", "outbox.js", "site.js", package=PACKAGE)
    shared = {"root": "../" * (path.count("/") - 1) or "./", "path": path, "script": script}
    text = template(f"{name}.html", PACKAGE).render(**shared, day=day, sentence=sentence, **values)
    return html(text, status, {"Content-Security-Policy": _POLICY.format(script.source)})


def html(text: str, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """A page's text, in which a user's half of a surrogate pair cannot fail."""
    return HTMLResponse(text.encode(errors="replace"), status, headers)


def done(go_to: str | None = None, notes: Iterable[str] = ()) -> Response:
    """A form's work is done. The script goes to another page or draws this one again, and shows `notes`."""
    return answer({"location": go_to, "notes": [sentence(note) for note in notes]})


def download(content: str | bytes, title: str, suffix: str) -> Response:
    """A file to save, named as in ``week-3-play.html``, which is safe on any system."""
    words = "-".join(re.findall(r"\w+", title)).lower()[:60]
    name = quote(f"{words or 'puzzles'}{suffix}", safe="")
    data = content.encode(errors="replace") if isinstance(content, str) else content
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(data, headers=headers, media_type="application/octet-stream")


def suffix_of(format: Format) -> str:
    """The end of a download's name. It keeps the file from taking the place of the input."""
    return f"-{'rated' if format.suffix == f'.{format}' else format}{format.suffix}"
