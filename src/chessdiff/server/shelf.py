"""The results of the page's latest uploads, kept in memory so that they can be filtered and downloaded."""

import secrets
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from chessdiff.formats.records import size_of
from chessdiff.rating.stream import Result
from chessdiff.server.limits import Refusal

_BYTES_A_RESULT = 3000  # beside its text


@dataclass
class _Upload:
    results: list[Result] = field(default_factory=list)
    size: int = _BYTES_A_RESULT


class Shelf:
    """When it is full, the upload that was used longest ago goes. For the event loop's thread only."""

    def __init__(self, megabytes: float) -> None:
        self._room = megabytes * 10**6
        self._uploads: OrderedDict[str, _Upload] = OrderedDict()

    def new(self) -> str:
        """The key of a new, empty upload. Nobody can guess it."""
        key = secrets.token_urlsafe(12)
        self._uploads[key] = _Upload()
        self._room -= self._uploads[key].size
        self._make_room()
        return key

    def add(self, key: str, results: Sequence[Result]) -> None:
        """Add to an upload. Raises a `Refusal` if it is gone."""
        upload = self._use(key)
        size = sum(_BYTES_A_RESULT + size_of(result.record.entry) for result in results)
        upload.results += results
        upload.size += size
        self._room -= size
        self._make_room()

    def results(self, keys: Iterable[str]) -> list[Result]:
        """The results so far of these uploads, each once. Raises a `Refusal` if one is gone."""
        return [result for key in dict.fromkeys(keys) for result in self._use(key).results]

    def _use(self, key: str) -> _Upload:
        if key not in self._uploads:
            raise Refusal(404, "the server no longer holds these results: send the puzzles or games again")
        self._uploads.move_to_end(key)
        return self._uploads[key]

    def _make_room(self) -> None:
        while self._room < 0 and len(self._uploads) > 1:
            self._room += self._uploads.popitem(last=False)[1].size
