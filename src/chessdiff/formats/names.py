"""The names that columns, keys and tags go by."""

import re
from collections.abc import Iterable
from functools import lru_cache

_SPELLINGS = {
    "PuzzleId": "puzzleid id uid problemid name puzzlename title label puzzle problem no nr number",
    "FEN": "fen puzzlefen startfen startingfen initialfen fenstring epd position startposition "
    "startingposition board stellung",
    "Moves": "moves solution solutionmoves solutionuci movesuci ucimoves solutionsan movessan sanmoves "
    "puzzlemoves puzzlesolution solutionline correctmoves solutions fullsolution lösung loesung züge "
    "solución solucion solução soluzione oplossing решение",
    "Line": "line pv mainline bestline uci san movetext movelist continuation answer pgn bestmoves bestmove "
    "bm keymove key move",
    "Rating": "rating puzzlerating lichessrating elo puzzleelo glicko",
    "RatingDeviation": "ratingdeviation puzzleratingdeviation deviation ratingdev rd",
    "NbPlays": "nbplays plays numplays nplays playcount numberofplays attempts",
    "Themes": "themes puzzlethemes theme tags motifs",
    "Goal": "goal task stipulation objective instruction instructions description prompt title",
    "GameUrl": "gameurl url",
    "Solver": "solver solvercolor solvercolour solverside solveas puzzlewinner playercolor playercolour "
    "playerside playas usercolor yourcolor youplay",
    "Side": "sidetomove sidetoplay side tomove toplay turn whosemove whomoves color colour colortomove "
    "colourtomove activecolor playertomove stm amzug trait",
}


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def spellings(name: str) -> list[str]:
    """The folded names for a Lichess column, likeliest first. ``Line`` has lesser names for moves."""
    return _SPELLINGS.get(name, folded(name)).split()


@lru_cache(maxsize=1024)
def find_names(names: tuple[str, ...], wanted: str) -> tuple[int, ...]:
    """Where `wanted` stands among `names` under any spelling, likeliest first."""
    given = [folded(re.sub(r" \(\d+\)\Z", "", name)) for name in names]  # as `distinct` numbers a repeat
    return tuple(i for spelling in spellings(wanted) for i, name in enumerate(given) if name == spelling)


def find_name(names: tuple[str, ...], wanted: str) -> str | None:
    """The likeliest of `names` to mean `wanted`."""
    found = find_names(names, wanted)
    return names[found[0]] if found else None


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """Names with blanks filled in, as in ``column 3``, and repeats numbered, as in ``Note (2)``."""
    counts: dict[str, int] = {}
    for place, given in enumerate(names, 1):
        name = stem = given.strip() or f"column {place}"
        while name in counts:
            counts[stem] += 1
            name = f"{stem} ({counts[stem]})"
        counts[name] = 1
    return tuple(counts)
