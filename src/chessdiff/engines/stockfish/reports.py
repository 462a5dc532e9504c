"""The rankings of moves in what Stockfish prints while it searches."""

import re

Report = dict[str, str]
"""One move's ``rank``, ``unit``, ``score``, ``bound`` and ``line``, with the ``depth`` and ``nodes``."""

_REPORT = re.compile(
    r"^info (?:depth (?P<depth>\d+) )?(?:.*?multipv (?P<rank>\d+) )?.*?"
    r"score (?P<unit>cp|mate) (?P<score>-?\d+)(?P<bound> lowerbound| upperbound)?"
    r"(?:.*? nodes (?P<nodes>\d+))?.*? pv (?P<line>.*)",
    re.MULTILINE,
)


def last_ranking(answer: str, count: int) -> list[Report]:
    """The last ranking of `count` moves, passing over the mere bounds that a cut-off search leaves."""
    if not (rankings := _rankings(answer)):
        raise OSError("it gave no score")
    return ([ranking for ranking in rankings if _is_exact(ranking, count)] or rankings)[-1]


def finished_ranking(answer: str, count: int) -> list[Report]:
    """The ranking that the answer ends on, if it ends a depth. Others are printed as the clock has it."""
    *_, ranking = [], *_rankings(answer)
    is_finished = _is_exact(ranking, count) and len({report["depth"] for report in ranking}) == 1
    return ranking if is_finished else []


def _rankings(answer: str) -> list[list[Report]]:
    rankings: list[list[Report]] = []
    for report in _REPORT.finditer(answer):
        if report["rank"] in (None, "1") or not rankings:
            rankings.append([])
        rankings[-1].append(report.groupdict())
    return rankings


def _is_exact(ranking: list[Report], count: int) -> bool:
    return len(ranking) == count and not any(report["bound"] for report in ranking)
