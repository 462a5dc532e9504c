"""What the pages' templates share: their Jinja environment, and how a page gets its title."""

from collections.abc import Iterable
from functools import cache
from pathlib import PurePath

import chess.svg
import jinja2

from chessdiff.formats.writing.rows import one_line
from chessdiff.rating.stream import Result
from chessdiff.rating.wording import CHANCE_HEADING, percent, themes_in_words


@cache
def template(name: str, package: str = "chessdiff.report") -> jinja2.Template:
    """A template of `package`, which may use those of `report`. It escapes whatever it is given."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("chessdiff.report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent,
        one_line=one_line,
        in_words=themes_in_words,
        file_name=lambda path: PurePath(path).name,
    )
    environment.globals.update(piece_drawings=chess.svg.PIECES, chance_heading=CHANCE_HEADING)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name)


def default_title(results: Iterable[Result]) -> str:
    """The file's name in words, if all the puzzles come from one file: ``week_3.pgn`` is ``Week 3``."""
    sources = {result.record.entry.source for result in results}
    stem, dot, _ = PurePath(sources.pop()).name.partition(".") if len(sources) == 1 else ("", "", "")
    return stem[0].upper() + stem[1:].replace("_", " ") if stem and dot else "Chess puzzles"
