"""Fetch a player's latest games from Lichess or chess.com. No other host is ever contacted."""

from __future__ import annotations

import json
import logging
import math
import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from http import HTTPStatus
from io import StringIO
from itertools import islice
from typing import Any

from chessdiff._runtime.download import PAUSES, USER_AGENT
from chessdiff.compose.mining.reading import Games, read_games
from chessdiff.errors import SettingError, SiteError
from chessdiff.formats.records import Record

log = logging.getLogger(__name__)

LATEST = 50
"""How many of an account's games are fetched by default."""

ADDRESSES = {"lichess": "https://lichess.org/api", "chesscom": "https://api.chess.com/pub"}

_TITLES = {"lichess": "Lichess", "chesscom": "chess.com"}
_NAME = re.compile(r"[A-Za-z0-9_-]{2,40}")
_STANDARD_SPEEDS = "ultraBullet,bullet,blitz,rapid,classical,correspondence"  # Lichess's, without variants
_PAGE = 500  # games in one request to Lichess
_LARGEST_REPLY = 100 << 20
_SILENCE = 30.0  # seconds after which a connection counts as cut
_REST = {"lichess": 60.0, "chesscom": 5.0}  # the fewest seconds to wait after a 429
_LONGEST_REST = 300.0

_one_at_a_time = threading.Lock()
_resting_until: dict[str, float] = defaultdict(float)

Json = dict[str, Any]


@dataclass(frozen=True)
class Account:
    """A player's username on ``lichess`` or ``chesscom``. Raises `SettingError` if either cannot be."""

    site: str
    name: str

    def __post_init__(self) -> None:
        if self.site not in _TITLES:
            raise SettingError(f"games can be fetched from lichess and chesscom, not from {self.site!r}")
        if not _NAME.fullmatch(self.name):
            raise SettingError(
                f"{self.name!r} is no username on {_TITLES[self.site]}: one has only letters, digits, _ and -"
            )

    def __str__(self) -> str:
        return f"{self.site}:{self.name}"


def parse_account(source: object) -> Account | None:
    """The account in a text such as ``lichess:NAME``, or `None` for any other source of games.

    Raises `SettingError` if the name cannot be a username.
    """
    found = isinstance(source, str) and re.fullmatch(r"(?i)(lichess|chess\.?com):@?(.*)", source)
    return Account(found[1].lower().replace(".", ""), found[2]) if found else None


def fetch_games(account: Account, games: int = LATEST, since: date | str | None = None) -> Iterator[Record]:
    """An account's latest `games` of standard chess, newest first, as `read_games` gives them.

    `since` is the earliest day, in UTC. All are fetched before the first is given, so slow mining keeps no
    connection open. Raises `SettingError`, and `SiteError` after the games that did arrive.
    """
    if games < 1:
        raise SettingError(f"the number of games to fetch is at least 1, not {games}")
    start, fetched, failure = _start_of(since), list[Json](), None
    newest = _lichess(account, games, start) if account.site == "lichess" else _chesscom(account, start)
    with _one_at_a_time:
        try:
            for game in islice(newest, games):
                fetched.append(game)
        except SiteError as error:
            failure = f"{error}. Only its latest {len(fetched):,} games arrived" if fetched else str(error)
    if fetched:
        file = StringIO("".join(f"{json.dumps(game)}\n" for game in fetched))
        file.name = str(account)
        yield from read_games(file)
    if failure or not fetched:
        none = f"there are no games of standard chess{f' since {since}' if since else ''}"
        raise SiteError(f"{account}: {failure or none}")
    if since and len(fetched) == games:
        log.warning(
            "%s: there may be more than these %d games since %s: raise --games", account, games, since
        )


def gather_games(
    sources: Games | Iterable[Games],
    *,
    latest: int = LATEST,
    since: date | str | None = None,
    encoding: str | None = None,
    language: str | None = None,
) -> Iterator[Record]:
    """`read_games`, where a source may also be an account such as ``lichess:NAME``. Those come last.

    An account that fails is a bad game. Raises `SiteError` if that leaves no game at all, and `SettingError`.
    """
    accounts = accounts_in(sources)
    if not accounts:
        if since or latest != LATEST:
            raise SettingError("--games and --since choose among the games of lichess:NAME or chesscom:NAME")
        yield from read_games(sources, encoding=encoding, language=language)
        return
    files = [source for source in _listed(sources) if not parse_account(source)]
    yield from read_games(files, encoding=encoding, language=language)
    games, failures = list[Record](), list[Record]()
    for account in accounts:
        name, before = str(account), len(games)
        try:
            for game in fetch_games(account, latest, since):
                games.append(game)
        except SiteError as error:
            cause = str(error).removeprefix(f"{name}: ")
            failures.append(Record(name, len(games) - before + 1, name, error=cause))
    if not (games or files):
        raise SiteError("; ".join(f"{failure.source}: {failure.error}" for failure in failures))
    yield from games + failures


def accounts_in(sources: Games | Iterable[Games]) -> list[Account]:
    """The accounts among these sources, each once. Raises `SettingError` for a name that cannot be one."""
    return list({str(one).lower(): one for one in map(parse_account, _listed(sources)) if one}.values())


def _listed(sources: object) -> Sequence[Any]:
    return sources if isinstance(sources, list | tuple) else [sources]


def _start_of(day: date | str | None) -> int:
    """The day's first second, counted from 1970."""
    try:
        day = date.fromisoformat(day.replace(".", "-")) if isinstance(day, str) else day or date.min
    except ValueError:
        raise SettingError(f"--since takes a date such as 2025-09-30, not {day!r}") from None
    return max(0, int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()))


def _lichess(account: Account, wanted: int, start: int) -> Iterator[Json]:
    """Lichess streams a game a line. The next page, or a try after a cut, goes on from the last one."""
    query: Json = {"evals": "true", "perfType": _STANDARD_SPEEDS} | ({"since": start * 1000} if start else {})
    pauses = iter(PAUSES)
    while wanted > 0:
        query["max"], before = min(wanted, _PAGE), query.get("until", math.inf)
        body, is_whole = _get(account, f"/games/user/{account.name}", query, "application/x-ndjson")
        *lines, last = body.split(b"\n")
        if last.startswith(b"{") and _json(last) is None:  # a game was cut short
            last, is_whole = b"", False
        games = [_json(line) for line in [*lines, last] if line.strip()]
        for game in games:
            if not (game and isinstance(game.get("createdAt"), int) and game["createdAt"] <= before):
                raise _not_games(account)
            query["until"], pauses = game["createdAt"] - 1, iter(PAUSES)
            if game.get("moves"):  # an aborted game has none
                wanted -= 1
                yield game
        if not is_whole:
            _pause(pauses, "the connection to Lichess was cut")
        elif len(games) < query["max"]:
            return


def _chesscom(account: Account, start: int) -> Iterator[Json]:
    """chess.com lists a page for each month. Only its year and month are taken from a listed address."""
    listed = (re.search(r"/([0-9]{4}/[0-9]{2})$", str(url)) for url in _list(account, "archives", "archives"))
    first = f"{datetime.fromtimestamp(start, UTC):%Y/%m}"
    for month in sorted({found[1] for found in listed if found and found[1] >= first}, reverse=True):
        games = _list(account, month, "games")
        if not all(isinstance(game, dict) and isinstance(game.get("end_time"), int) for game in games):
            raise _not_games(account)
        for game in sorted(games, key=lambda game: -game["end_time"]):
            has_moves = re.search(r"(?m)^\d+\.", str(game.get("pgn")))
            if game.get("rules") == "chess" and has_moves and game["end_time"] >= start:
                yield game


def _list(account: Account, page: str, key: str) -> list[Any]:
    """The list under `key` in one of chess.com's pages of the account's games."""
    path, pauses = f"/player/{account.name.lower()}/games/{page}", iter(PAUSES)
    while True:
        body, is_whole = _get(account, path, {}, "application/json")
        if is_whole:
            break
        _pause(pauses, "the connection to chess.com was cut")
    values = (_json(body) or {}).get(key) if body.strip() else []
    if not isinstance(values, list):
        raise _not_games(account)
    return values


def _get(account: Account, path: str, query: Mapping[str, Any], kind: str) -> tuple[bytes, bool]:
    """A reply's body, and whether it came to its end. A busy site is asked again. Raises `SiteError`."""
    import requests
    from urllib3 import Retry, exceptions

    site, title, pauses = account.site, _TITLES[account.site], iter(PAUSES)
    contact = " ".join(re.findall("[!-'*-~]+", os.environ.get("CHESSDIFF_CONTACT", "")))
    headers = {"User-Agent": f"{USER_AGENT} (contact: {contact})" if contact else USER_AGENT, "Accept": kind}
    while True:
        _rest(site)
        try:
            response = requests.get(
                ADDRESSES[site] + path,
                query,
                headers=headers,
                stream=True,
                timeout=_SILENCE,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            _pause(pauses, f"{title} cannot be reached ({type(error).__name__}): is this machine online?")
            continue
        with response:
            status = response.status_code
            if status == HTTPStatus.OK:
                body = bytearray()
                with suppress(requests.RequestException):
                    for block in response.iter_content(2**13):
                        body += block
                        if len(body) > _LARGEST_REPLY:
                            raise SiteError(f"{title} sent more than {_LARGEST_REPLY >> 20} MiB in one reply")
                    return bytes(body), True
                return bytes(body), False
        if status != HTTPStatus.TOO_MANY_REQUESTS and status < HTTPStatus.INTERNAL_SERVER_ERROR:
            raise SiteError(_refusal(title, status))
        rest = _REST[site] if status == HTTPStatus.TOO_MANY_REQUESTS else 0
        with suppress(exceptions.InvalidHeader):
            rest = max(rest, Retry().parse_retry_after(response.headers.get("Retry-After", "")))
        _resting_until[site] = time.monotonic() + rest
        _pause(pauses, f"{title} is busy or out of order (status {status}): try again later")


def _refusal(title: str, status: int) -> str:
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return f"{title} has no player of that name, or the account is closed"
    if status == HTTPStatus.FORBIDDEN:
        return f"{title} refused (status 403). To say who asks, set CHESSDIFF_CONTACT to your email"
    return f"{title} answered with status {status}, and no games. Export them there, and mine that file"


def _rest(site: str) -> None:
    """Wait for as long as the site has asked, whichever account it was then."""
    seconds = _resting_until[site] - time.monotonic()
    if seconds > _LONGEST_REST:
        raise SiteError(f"{_TITLES[site]} has had too many requests: try again in {seconds / 60:.0f} minutes")
    if seconds > 0:
        log.warning("%s asks for a pause: waiting %.0f seconds", _TITLES[site], seconds)
        time.sleep(seconds)


def _pause(pauses: Iterator[float], failure: str) -> None:
    """Wait before another try, or raise `SiteError` with `failure` if there is to be none."""
    if (seconds := next(pauses, None)) is None:
        raise SiteError(failure)
    time.sleep(seconds)


def _json(text: bytes) -> Json | None:
    """The object in this text, if it is one."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return None


def _not_games(account: Account) -> SiteError:
    return SiteError(f"{_TITLES[account.site]}'s reply is not games. Export them, and mine that file")
