import re
import shutil

import pytest

from chessdiff.formats.reading import read_records
from tests.stockfishes import real_stockfish
from tests.support import ROOT, shared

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


@pytest.mark.parametrize(
    "page", ["evaluation", "explaining", "generator", "making-puzzles", "nets", "pages", "rating"]
)
def test_a_guides_python_runs(page, tmp_path, monkeypatch):
    text = (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    assert "from chessdiff" in code
    if "Stockfish" in code:
        real_stockfish().close()
    if "find_net" in code:
        monkeypatch.setenv("CHESSDIFF_NETS", str(shared("nets")))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(code, {})
