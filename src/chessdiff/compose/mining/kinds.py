"""What a tactic was to the player, and the fields that say so in a mined row."""

from collections.abc import Collection, Iterable, Mapping

import chess

from chessdiff.compose.mining.games import date_of, heading_of, link_of, name_of, title_of
from chessdiff.compose.mining.tactics import Tactic
from chessdiff.errors import SettingError
from chessdiff.rating.result import Kind, Mined

KINDS = ("missed", "found", "allowed")
DEFAULT_KINDS = ("missed", "found")


def parse_kinds(kinds: str | Iterable[str]) -> tuple[str, ...]:
    """The kinds in a list, or in a text such as ``missed,allowed``. Raises `SettingError`."""
    texts = [kinds] if isinstance(kinds, str) else kinds
    names = [name for text in texts for name in text.lower().replace(",", " ").split()]
    unknown = [name for name in names if name not in KINDS]
    if unknown or not names:
        problem = f"there is no kind of tactic {unknown[0]!r}" if unknown else "no kind of tactic is given"
        raise SettingError(f"{problem}: choose from {', '.join(KINDS)}")
    return tuple(kind for kind in KINDS if kind in names)


def is_wanted(kind: object, kinds: Collection[str]) -> bool:
    """Whether a row of this kind was asked for. One that the game's end left unplayed is neither missed nor
    found, and is wanted with both.
    """
    return kind in kinds or (kind == "unplayed" and "missed" in kinds and "found" in kinds)


def solvers_for(sides: Collection[chess.Color], kinds: Collection[str]) -> set[chess.Color]:
    """The sides whose tactics may be of these kinds to a player who had `sides`."""
    return {not side if kind == "allowed" else side for side in sides for kind in kinds}


def kind_of(tactic: Tactic, sides: Collection[chess.Color], kinds: Collection[str]) -> Kind | None:
    """What the tactic was to a player who had `sides`, if that is wanted. The solver's view comes first."""
    solver = tactic.puzzle.board().turn
    outcome: Kind = "unplayed" if tactic.played is None else "found" if tactic.found else "missed"
    if solver in sides and is_wanted(outcome, kinds):
        return outcome
    return "allowed" if (not solver) in sides and "allowed" in kinds else None


def origin_of(tactic: Tactic, kind: Kind, tags: Mapping[str, str]) -> Mined:
    """Where a tactic is from, by its game's tags. The title gives nothing away, but the story may."""
    board, setup = tactic.puzzle.board(), tactic.puzzle.setup
    assert setup is not None
    before = chess.Board(setup.fen)
    players_turn = before if kind == "allowed" else board
    player, number = name_of(tags, players_turn.turn), players_turn.fullmove_number
    stories = {
        "found": "found it",
        "missed": f"missed it with {tactic.played and board.san(tactic.played)}",
        "allowed": f"allowed it with {before.san(setup.move)}",
        "unplayed": "never moved",
    }
    return Mined(
        game=title_of(tags),
        ply=tactic.ply,
        player=player,
        last_move=setup.move.uci(),
        played=tactic.played.uci() if tactic.played else None,
        found=tactic.found if tactic.played else None,
        kind=kind,
        point=tactic.point,
        follow_up=" ".join(move.uci() for move in tactic.follow_up) or None,
        title=", ".join(filter(None, [heading_of(tags), f"move {number}", link_of(tags)])),
        story=f"{player} {stories[kind]}",
        white=name_of(tags, chess.WHITE),
        black=name_of(tags, chess.BLACK),
        date=date_of(tags),
        move_number=number,
        link=link_of(tags),
    )
