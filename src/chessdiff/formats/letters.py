"""Piece letters in other languages: which one a file uses, and its moves in English letters."""

import re
from collections.abc import Iterator
from itertools import chain

import chess

from chessdiff.errors import PuzzleError, SettingError
from chessdiff.formats.records import Record, first_records
from chessdiff.notation import main_line, parse_fen, parse_line, quoted

_LANGUAGES = {
    "en": ("English", "K Q R B N"),
    "de": ("German", "K D T L S"),
    "fr": ("French", "R D T F C"),
    "es": ("Spanish", "R D T A C"),
    "it": ("Italian", "R D T A C"),
    "nl": ("Dutch", "K D T L P"),
    # Also with the Latin letters that look the same, and as Windows-1251 looks when taken for 1252.
    "ru": ("Russian", "Кр/Kp/Кp/Kр/Êð Ф/Ô Л/Ë С/C/Ñ К/K/Ê"),
}
LANGUAGE_NAMES = {code: name for code, (name, _) in _LANGUAGES.items()}
_ENGLISH = {
    language: {
        letter: english
        for letters, english in zip(pieces.split(), "KQRBN", strict=True)
        for letter in letters.split("/")
    }
    for language, (_, pieces) in _LANGUAGES.items()
}
_ENGLISH["en"]["P"] = "P"
_ANY = "|".join(
    sorted({letter for letters in _ENGLISH.values() for letter in letters}, key=lambda s: (-len(s), s))
)
_LETTER = re.compile(
    rf"(?<![^\W\d])(?:{_ANY})(?=[a-h]?[1-8]?[-–xX:×*]?[a-h][1-8])"
    rf"|(?<=[a-h][18])(?:{_ANY})(?!\w)"
    rf"|(?:(?<=[18][=/(])|(?<=[18]= )|(?<=[18] =)|(?<=[18] = ))(?:{_ANY})(?!\w)"
)
"""A piece's letter, before its move or as what a pawn becomes."""
_CYRILLIC_SQUARE = re.compile("[асехàñåõ](?=[a-hасехàñåõ:-]{0,2}[1-8])")
_LATIN = str.maketrans("асехàñåõ", "acexacex")
_SAMPLE, _SAMPLE_CHARACTERS = 200, 2_000_000


def with_language(
    records: Iterator[Record], language: str | None = None, *, presume_english: bool = False
) -> Iterator[Record]:
    """The records of one file, with their moves in English letters. Raises `SettingError`.

    Without a `language`, the first records that have piece letters choose it. If they leave a choice, a
    record whose legal readings differ gets an error or, where English is presumed, a warning.
    """
    if language is None:
        return _in_own_language(records, presume_english)
    codes = [code for code, name in LANGUAGE_NAMES.items() if language.lower() in (code, name.lower())]
    if not codes:
        raise SettingError(
            f"the language of piece letters is one of {', '.join(LANGUAGE_NAMES)}, not {language!r}"
        )
    return records if codes == ["en"] else (_translated(record, codes[0]) for record in records)


def readings(moves: str) -> list[str]:
    """The moves as they are, then as each language whose letters they have would put them into English."""
    letters = _letters(moves)
    fitting = [code for code, english in _ENGLISH.items() if letters and letters <= english.keys()]
    return list(dict.fromkeys([moves, *(_in_english(moves, code) for code in fitting)]))


def _in_own_language(records: Iterator[Record], presume_english: bool) -> Iterator[Record]:
    for first in records:
        if not _letters(_moves(first)):
            yield first
            continue
        sample = [first, *first_records(records, _SAMPLE, _SAMPLE_CHARACTERS)]
        languages = _likeliest(sample, presume_english)
        rest = chain(sample, records)
        yield from (
            rest if languages == ["en"] else (_in_any(record, languages, presume_english) for record in rest)
        )
        return


def _likeliest(sample: list[Record], presume_english: bool) -> list[str]:
    """The languages whose letters fit the most records and, among those, that are legal most often."""
    lettered = [(record, letters) for record in sample if (letters := _letters(_moves(record)))]
    fitting = _best(
        {code: sum(letters <= _ENGLISH[code].keys() for _, letters in lettered) for code in _ENGLISH}
    )
    if len(fitting) > 1 and "ru" in fitting:  # a Latin K or C alone is no sign of Russian
        fitting.remove("ru")
    if presume_english and "en" in fitting and not _played(sample[0])[0]:
        return ["en"]  # an illegal rook's move is more often a slip than a French king's
    if len({tuple(_in_english(_moves(record), code) for record, _ in lettered) for code in fitting}) == 1:
        return fitting[:1] if "en" in fitting else fitting
    return _best(
        {code: sum(_played(_translated(record, code))[0] for record, _ in lettered) for code in fitting}
    )


def _best(scores: dict[str, int]) -> list[str]:
    return [code for code, score in scores.items() if score == max(scores.values())]


def _in_any(record: Record, languages: list[str], presume_english: bool) -> Record:
    """The record in the one of these languages that reads it best."""
    versions = {code: _translated(record, code) for code in languages}
    if record.error or len(set(map(_moves, versions.values()))) == 1:
        return versions[languages[0]]
    played = {code: _played(version) for code, version in versions.items()}
    first, *others = _best({code: score for code, (score, _) in played.items()})
    rival = next((code for code in others if played[code][1] != played[first][1]), None)
    if rival is None:
        return versions[first]
    # EPD's standard allows only English. An English P for a pawn is too rare to presume.
    if first == "en" and rival != "nl" and (presume_english or record.best_moves is not None):
        return record.amended(warnings=(*record.warnings, "letters_doubtful"))
    one, other = next(
        pair for pair in zip(played[first][1], played[rival][1], strict=True) if pair[0] != pair[1]
    )
    return record.amended(
        error=f"ambiguous piece letters: {quoted(_moves(record))} has {one} in {LANGUAGE_NAMES[first]} but "
        f"{other} in {LANGUAGE_NAMES[rival]}; give --language {first} or --language {rival}"
    )


def _played(record: Record) -> tuple[int, list[chess.Move]]:
    """How well the line reads, from 0 if it is illegal to 2 if its signs are right too, and its moves."""
    try:
        text = record.moves or " ".join(main_line(record.best_moves or "")[:1])
        line = parse_line(parse_fen(record.fen or chess.STARTING_FEN), text)
    except PuzzleError:
        return 0, []
    board, signs_hold = line.board.root(), "marks_wrong" not in line.warnings
    for word, move in zip(main_line(text), line.board.move_stack, strict=True):
        board.push(move)
        signs_hold &= board.is_check() or "+" not in word
    return 1 + signs_hold, line.board.move_stack


def _translated(record: Record, language: str) -> Record:
    moves = _in_english(record.moves, language)
    best_moves = record.best_moves and _in_english(record.best_moves, language)
    if (moves, best_moves) == (record.moves, record.best_moves):
        return record
    return record.amended(moves=moves, best_moves=best_moves, language=language)


def _in_english(moves: str, language: str) -> str:
    """Moves that have a letter which only English has, and none that it lacks, are English as they are."""
    english, letters = _ENGLISH[language], _letters(moves)
    if letters <= _ENGLISH["en"].keys() and not letters <= english.keys():
        return moves
    return _LETTER.sub(lambda match: english.get(match[0], match[0]), _latin_squares(moves))


def _moves(record: Record) -> str:
    return f"{record.best_moves} {record.moves}".strip() if record.best_moves else record.moves


def _letters(moves: str) -> set[str]:
    return set(_LETTER.findall(_latin_squares(re.sub(r"\{[^{}]*\}", " ", moves) if "{" in moves else moves)))


def _latin_squares(moves: str) -> str:
    """Russians often type the files and the capture sign with the Cyrillic letters that look the same."""
    return moves if moves.isascii() else _CYRILLIC_SQUARE.sub(lambda match: match[0].translate(_LATIN), moves)
