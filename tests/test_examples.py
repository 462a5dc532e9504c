import re

import pytest

from chessdiff.formats.reading import read_records
from tests.support import ROOT

RECORDS = list(read_records(ROOT / "examples" / "puzzles.pgn"))


def forces_mate(board, move, moves_left):
    """Whether `move` mates against every defence, if only checks follow it."""
    board = board.copy(stack=False)
    board.push(move)
    replies = list(board.legal_moves)
    if not replies or moves_left == 1:
        return board.is_checkmate()
    for reply in replies:
        board.push(reply)
        checks = [check for check in board.legal_moves if board.gives_check(check)]
        if not any(forces_mate(board, check, moves_left - 1) for check in checks):
            return False
        board.pop()
    return True


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.id)
def test_every_example_but_one_is_a_forced_mate(record):
    assert (record.error, record.warnings) == (None, ())
    moves = record.puzzle.moves
    is_mate = record.id != "Lasker's trap"  # which wins the queen
    assert forces_mate(record.puzzle.board(), moves[0], len(moves[::2])) == is_mate


def test_the_readmes_python_runs(capsys):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(code, {})
    rating, low, high = map(int, capsys.readouterr().out.split()[:3])
    assert low < rating < high


def test_links_between_the_docs_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("weights/*/*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []
