"""Find one player's games, under each spelling of the name, without taking in another person's."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import combinations

import chess

from chessdiff.compose.mining.games import name_of
from chessdiff.errors import SettingError
from chessdiff.formats.records import Record

_MOST_NAMES = 1000  # that are counted, to suggest the commonest
_ALIKE = 0.85  # by difflib's ratio, as "Muller" and "Mueller" are

PlayersGame = tuple[Record, tuple[chess.Color, ...]]
"""A game, and the sides that the player had in it."""

Words = tuple[str, ...]
"""A name's words in alphabetical order, without case, accents or punctuation."""


def games_of(
    players: Sequence[str], entries: Iterable[Record], tell: Callable[[str], object]
) -> list[PlayersGame]:
    """The games of any of `players` with the sides that they had, and damaged games with unknown players.

    Every game is read first, as only the whole file shows whether a name is one person's. `tell` gets a
    sentence on the spellings that are counted in, and on those left out that look like the player's. Raises
    `SettingError` if a name fits several people, or if no game is theirs.
    """
    wanted = {_words(player): player for player in players}
    if not (wanted and all(wanted)):
        raise SettingError("the player's name is empty")
    games: list[Record] = []
    similar: dict[Words, str] = {}
    opponents: dict[Words, set[Words]] = defaultdict(set)
    commonest: Counter[str] = Counter()
    for entry in entries:
        names = [name_of(entry.columns, side) for side in chess.COLORS]
        white, black = map(_words, names)
        for name, words, opponent in zip(names, (white, black), (black, white), strict=True):
            if any(set(words) & set(one) or _looks_like(one, words) for one in wanted):
                similar.setdefault(words, name)
                opponents[words].add(opponent)
        is_unknown = entry.error and not entry.columns
        if is_unknown or any(_may_be(one, words) for one in wanted for words in (white, black)):
            games.append(entry)
        if len(commonest) < _MOST_NAMES:
            commonest.update(names)

    spellings = {player: _spellings(player, similar, opponents) for player in wanted.values()}
    chosen = {words for own in spellings.values() for words in own}
    if not chosen:
        near = [name for words, name in similar.items() if any(_looks_like(one, words) for one in wanted)]
        usual = _listed(name for name, _ in commonest.most_common(4)) or "unknown"
        advice = f"did you mean {_listed(near[:4])}?" if near else f"the commonest names are {usual}"
        raise SettingError(f"no game has the player {_listed(players)}; {advice}")
    strangers = {words: name for words, name in similar.items() if not opponents[words] & chosen}
    for player, own in spellings.items():
        for note in _notes(player, [similar[words] for words in own], strangers, chosen):
            tell(note)
    sided = [(game, _sides(game, chosen)) for game in games]
    return [(game, sides) for game, sides in sided if sides or not game.columns]


def _words(name: str) -> Words:
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return tuple(sorted(re.findall(r"[^\s,.]+", unaccented.casefold())))


def _spellings(player: str, similar: dict[Words, str], opponents: dict[Words, set[Words]]) -> list[Words]:
    """The names in the games that are this player's. Raises `SettingError` if they are several people's."""
    asked = _words(player)
    names = [words for words in similar if _may_be(asked, words)]
    if asked in names:
        names = [words for words in names if words == asked or words not in opponents[asked]]

    def are_two_people(one: Words, other: Words) -> bool:
        return other in opponents[one] or not (_shortens(one, other) or _shortens(other, one))

    if any(are_two_people(*pair) for pair in combinations(names, 2)):
        if asked in names:
            return [asked]
        listed = _listed(similar[words] for words in names)
        raise SettingError(f"the player {player!r} may be any of {listed}: give --player the name in full")
    # "Marrow, T." is not counted as Tilda Marrow if a Tom Marrow plays too.
    others = [words for words in similar if not any(_shortens(words, one) for one in (asked, *names))]
    return [one for one in names if _shortens(asked, one) or not any(_shortens(one, w) for w in others)]


def _notes(
    player: str, own: list[str], strangers: dict[Words, str], chosen: Collection[Words]
) -> Iterator[str]:
    asked = _words(player)
    if not own:
        yield f"no game has the player {player!r}"
    elif len(own) > 1 or not _shortens(asked, _words(own[0])):
        yield f"the games of {_listed(own)} are counted as those of {player!r}"
    names = [asked, *map(_words, own)]
    left_out = [
        name
        for words, name in strangers.items()
        if words not in chosen and any(_looks_like(one, words) for one in names)
    ]
    if left_out:
        yield f"the games of {_listed(left_out)} are left out: if that is {player!r} too, give both names"


def _sides(game: Record, names: Collection[Words]) -> tuple[chess.Color, ...]:
    return tuple(side for side in chess.COLORS if _words(name_of(game.columns, side)) in names)


def _shortens(short: Words, full: Words) -> bool:
    """Whether each word of `short` is one of `full` or its initial, and at least one is written out."""
    missing, spare = Counter(short) - Counter(full), Counter(full) - Counter(short)
    return missing.total() < len(short) and missing <= Counter(word[0] for word in spare.elements())


def _may_be(asked: Words, name: Words) -> bool:
    """Whether a name has all the words that were asked for, where an initial stands for a word."""
    return _shortens(asked, name) or (len(name) == len(asked) and _shortens(name, asked))


def _looks_like(one: Words, other: Words) -> bool:
    letters = SequenceMatcher(None, "".join(one), "".join(other))
    is_alike = letters.quick_ratio() >= _ALIKE and letters.ratio() >= _ALIKE
    return is_alike or _shortens(one, other) or _shortens(other, one)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))
