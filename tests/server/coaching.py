"""A coach's forms, sent as the pages' script sends them."""

import re
from html import unescape

from tests.server.running import until
from tests.support import ROOT

MARKUP = "<img src=x onerror=alert(1)>\"'&"
GENERATED = (ROOT / "examples/generated.csv").read_text(encoding="utf-8").splitlines(keepends=True)


def generated(count):
    """The first of the example puzzles, as a CSV file's text."""
    return "".join(GENERATED[: count + 1])


class Coach:
    """Wraps the client that `running` gives. `room` looks into the store behind it."""

    def __init__(self, client):
        from chessdiff.attempts.store import Classroom

        self.client, self.room = client, Classroom(client.store)

    def send(self, path, files=(), pasted=None, **fields):
        """The response to a form. `files` are pairs of a name and its contents."""
        parts = [("files", file) for file in files] + ([("pasted", ("pasted", pasted))] if pasted else [])
        return self.client.post(f"/coach/{path}", data=fields, files=parts or None)

    def do(self, path, **form):
        """Where a form that works leads, and its notes."""
        response = self.send(path, **form)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, path, **form):
        return self.send(path, **form).json()["error"]

    def page(self, path, **query):
        response = self.client.get(f"/{path}", params=query, headers={"Accept": "text/html"})
        assert response.status_code == 200, response.text
        return response.text

    def add_pupils(self, *names):
        self.do("pupils", names="\n".join(names))
        return [self.room.pupil(name) for name in names]

    def collect(self, path="collections", **form):
        """The address of a new collection, once its work has ended."""
        address = self.do(path, **form)["location"]
        until(lambda: '<form class="panel row"' not in self.page(address))
        return address

    def shown(self, address, **query):
        """The ids on a collection's page, in order."""
        return list(map(unescape, re.findall(r'name="puzzle" value="(.*?)"', self.page(address, **query))))

    def give(self, pupils, title="Week 1", **form):
        """The key of a new homework."""
        return key_of(self.do("homework", title=title, pupil=[one.key for one in pupils], **form)["location"])


def key_of(address):
    return int(address.rpartition("/")[2])
