"""Find the attempts in a table, as people lay them out: a list, a grid, or an app's nested JSON."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from chessdiff.attempts.names import plain_name
from chessdiff.errors import ColumnError, SettingError
from chessdiff.formats.json.values import scalar_text
from chessdiff.formats.records import folded
from chessdiff.formats.streams import Source, name_of
from chessdiff.formats.tables import TableRow, chosen_column, read_rows
from chessdiff.notation import quoted

_ROLES = {
    "player": "player playerid playername user userid username pupil pupilname student studentid studentname "
    "fullname firstname givenname forename name model engine",
    "puzzle": "puzzle puzzleid problem problemid code puzzlecode id puzzleurl url link",
    "solved": "solved issolved correct iscorrect success win passed result outcome score status",
    "answer": "answer played response",
    "player_rating": "playerrating userrating",
    "time": "timestamp datetime date when attemptedat createdat time",
}
"""The roles that `--column` takes, each with the usual names of its column, likeliest first."""
_FURTHER = {
    "surname": "surname lastname familyname",
    "clock": "time",
    "tries": "tries numtries attempts",
    "help": "revealed solutionshown hint hints hintused hintsused usedhint mistakes wrongmoves",
}
_SPELLINGS = {role: names.split() for role, names in (_ROLES | _FURTHER).items()}
_IDENTIFIERS = ("playerid", "userid", "username", "studentid", "fullname")
_MAYBE_NO_PLAYER = ("model", "engine")
_WRAPPERS = ("puzzles", "problems", "attempts", "results", "progress", "history", "data", "players", "users")
_SUMS = ("total", "totals", "sum", "average", "mean")
_NAMELESS = re.compile(r"column \d+")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?( ?[AaPp][Mm])?")
_NONE = frozenset({"", "-", "0", "0.0", "no", "n", "false", "none", "null", "falsch", "faux", "falso"})


class Cells(NamedTuple):
    """One attempt as the log has it, in text; or the reason why a row cannot be read."""

    line: int
    player: str = ""
    puzzle: str = ""
    solved: str | None = None
    answer: str | None = None
    """`None`, as `solved` is, if there is no such column. A grid's cell may be either, and is both."""
    player_rating: str = ""
    time: str = ""
    helped: str | None = None
    """The column which says that it took several tries, or help."""
    warning: str | None = None
    error: str | None = None


class _Layout(NamedTuple):
    columns: dict[str, str]
    """The table's name for each role that it has."""
    grid: list[str]
    """In a grid, the columns that are puzzles."""
    warning: str | None


def read_cells(
    source: Source,
    encoding: str | None,
    player: str | None,
    columns: Mapping[str, str],
    puzzles: Container[str],
) -> Iterator[Cells]:
    """Each attempt in a log. Raises `FormatError` if the table, or its first row, is no log."""
    if unknown := [role for role in columns if role not in _ROLES]:
        raise SettingError(f"a log's columns have the roles {', '.join(_ROLES)}, not {quoted(unknown[0])}")
    wanted = [*chain(*(_SPELLINGS[role] for role in _ROLES)), *columns.values()]
    outcomes = {*_SPELLINGS["solved"], *_SPELLINGS["answer"]}
    outcomes.update(folded(columns[role]) for role in ("solved", "answer") if role in columns)
    layouts: dict[tuple[str, ...], _Layout] = {}
    for row in read_rows(source, wanted, encoding=encoding):
        if error := row.error or _joined_lines(row):
            yield Cells(row.line, error=error)
            continue
        for cells in [row.cells] if row.value is None else _unnested(row.value, outcomes):
            names = tuple(cells)
            try:
                layout = layouts.get(names) or layouts.setdefault(
                    names, _layout(names, player, columns, puzzles)
                )
            except ColumnError as doubt:
                if not layouts:
                    raise ColumnError(
                        f"{name_of(source)}: {doubt.doubt}", doubt.role, doubt.candidates
                    ) from None
                yield Cells(row.line, error=f"the row has no {doubt.role}")
            else:
                yield from _attempts(row.line, cells, layout, player or "")


def _layout(
    names: tuple[str, ...], player: str | None, chosen: Mapping[str, str], puzzles: Container[str]
) -> _Layout:
    """Which column has which role. Raises `ColumnError` if one that is needed is lacking."""
    found = {role: name for role in chosen if (name := chosen_column(names, role, chosen))}
    free = {folded(name): name for name in reversed(names) if name not in found.values()}
    for role, spellings in _SPELLINGS.items():
        passed_over = _MAYBE_NO_PLAYER if role == "player" and player else ()
        usual = [spelling for spelling in spellings if spelling in free and spelling not in passed_over]
        if usual and role not in found:
            found[role] = free.pop(usual[0])
    if "answer" in chosen and "solved" not in chosen:
        found.pop("solved", None)
    if folded(found.get("player", "")) in _IDENTIFIERS:
        found.pop("surname", None)
    has_outcomes = "solved" in found or "answer" in found
    grid = [name for name in names if plain_name(name) in puzzles and name not in found.values()]
    if grid and not (has_outcomes and "puzzle" in found):
        if not (player or found.keys() & {"player", "surname"} or names[0] in grid):
            found["player"] = names[0]
        unused = [
            quoted(name)
            for name in names
            if name not in (*grid, *found.values()) and not _NAMELESS.fullmatch(name)
        ]
        warning = f"no puzzle has the name of the column {' or '.join(unused[:5])}" if unused else None
    else:
        grid = []
        for role, is_there in ("puzzle", "puzzle" in found), ("solved", has_outcomes):
            if not is_there:
                needs = "a log has the columns player, puzzle and solved or answer"
                raise ColumnError(
                    f"no column is named {role}: {needs}, and this has {quoted(', '.join(names))}",
                    role,
                    free.values(),
                )
        unclear = "player_rating" not in found and (free.get("rating") or free.get("elo"))
        advice = "if it holds the players' puzzle ratings, name it player_rating"
        warning = f"the column {quoted(unclear)} is not used: {advice}" if unclear else None
    if not (player or found.keys() & {"player", "surname"}):
        doubt = "no column is named player (if the log is one person's, name them with --player NAME)"
        raise ColumnError(doubt, "player", ())
    if player and "player" in found:
        warning = (
            warning or f"--player is not used, as the column {quoted(found['player'])} names the players"
        )
    return _Layout(found, grid, warning)


def _attempts(line: int, cells: Mapping[str, str], layout: _Layout, player: str) -> Iterable[Cells]:
    """The attempt in a list's row, or those in a grid's."""
    own = {role: cells[name].strip() for role, name in layout.columns.items()}
    if "player" in own or "surname" in own:
        player = f"{own.get('player', '')} {own.get('surname', '')}".strip()
    time = own.get("time", "")
    if time and ":" not in time and not time.isdecimal() and _CLOCK.fullmatch(own.get("clock", "")):
        time = f"{time} {own['clock']}"
    helped = None
    if own.get("help", "").lower() not in _NONE:
        helped = layout.columns["help"]
    if (tries := own.get("tries", "")).isdecimal() and tries not in ("0", "1"):
        helped = layout.columns["tries"]
    puzzle, solved, answer = own.get("puzzle", ""), own.get("solved"), own.get("answer")
    row = Cells(
        line, player, puzzle, solved, answer, own.get("player_rating", ""), time, helped, layout.warning
    )
    if not layout.grid:
        return [row]
    if folded(player) in _SUMS:
        return []
    marks = ((name, cells[name].strip()) for name in layout.grid)
    return [row._replace(puzzle=name, solved=mark, answer=mark, helped=None) for name, mark in marks if mark]


def _joined_lines(row: TableRow) -> str | None:
    """An error if a quoted cell holds what look like the next rows."""
    for cell in row.cells.values() if row.value is None else ():
        if "\n" in cell:
            lines = cell.split("\n")
            if any(
                sum(line.count(sign) for line in lines) == (len(row.cells) - 1) * (len(lines) - 1)
                for sign in ",;\t"
            ):
                return f"a stray quote joins this line and the next {len(lines) - 1}: remove it"
    return None


def _unnested(value: dict[str, Any], outcomes: Container[str]) -> Iterator[dict[str, str]]:
    """The rows in a JSON object, in which ``{"puzzle": {"id": 1}}`` has the column ``puzzle.id``.

    An object with no outcome may hold attempts, in a list or under their puzzles' or players' names. Each of
    them inherits its other members.
    """
    cells = dict(_flattened(value))
    inner = [] if any(folded(name) in outcomes for name in cells) else list(_held_objects(value, outcomes))
    if not inner:
        yield cells
    shared = {name: member for name, member in value.items() if not isinstance(member, dict | list)}
    for one in inner:
        yield from _unnested(shared | one, outcomes)


def _held_objects(value: dict[str, Any], outcomes: Container[str]) -> Iterator[dict[str, Any]]:
    """The objects among the members, and in their lists. A member's name may be its puzzle or its player."""
    for key, member in value.items():
        if isinstance(member, list):
            yield from (one for one in member if isinstance(one, dict))
        elif isinstance(member, dict):
            names = set(map(folded, member))
            is_puzzle = any(name in outcomes for name in names) and names.isdisjoint(_SPELLINGS["puzzle"])
            yield member if folded(key) in _WRAPPERS else {"puzzle" if is_puzzle else "player": key} | member


def _flattened(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, member in value.items():
        if isinstance(member, dict):
            yield from _flattened(member, f"{prefix}{name}.")
        else:
            yield prefix + name, " ".join(map(scalar_text, member if isinstance(member, list) else [member]))
