import os
import signal

import pytest

from tests.cli.test_process import COMMAND, assert_ends_quietly, posix, started
from tests.stockfishes import real_stockfish
from tests.support import ROOT

GAMES = (ROOT / "examples" / "games.pgn").read_text() + "\n"


@posix
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_is_quiet_while_the_real_stockfish_searches(tmp_path, monkeypatch, workers):
    real_stockfish().close()
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    (tmp_path / "games.pgn").write_text(GAMES * 300)
    flags = f"--workers={workers}", "--nodes=2000", "--no-cache", "--format=jsonl"
    with started(*flags, command=[*COMMAND[:-1], "mine", tmp_path / "games.pgn"]) as process:
        assert process.stdout.readline().startswith(b"{")
        os.killpg(process.pid, signal.SIGINT)
        assert_ends_quietly(process, 130)
