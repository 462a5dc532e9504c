"""A client that openapi-python-client generates from /openapi.json runs the whole loop."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.server.running import LEGAL, OPERA_GAME, running, stockfish
from tests.support import random_puzzles, require

GENERATOR = shutil.which("openapi-python-client", path=Path(sys.executable).parent) or shutil.which(
    "openapi-python-client"
)


def test_a_generated_client_stores_puzzles_sends_attempts_and_gets_the_next_set(tmp_path, monkeypatch):
    require(GENERATOR, "needs openapi-python-client")
    with running(stockfish=stockfish(), names=["chess.test"], key="a key") as server:
        (tmp_path / "openapi.json").write_bytes(server.get("/openapi.json").content)
        (tmp_path / "config.yaml").write_text("post_hooks: []")  # formatting the code would take longer
        flags = ["--path=openapi.json", "--config=config.yaml", "--meta=none", "--fail-on-warning"]
        subprocess.run([GENERATOR, "generate", *flags, "--output-path=made"], cwd=tmp_path, check=True)
        monkeypatch.syspath_prepend(tmp_path)
        from made import AuthenticatedClient, models
        from made.api.default import (
            add_attempts,
            add_puzzles,
            delete_player,
            explain,
            get_player,
            get_puzzle,
            health,
            mine,
            next_puzzles,
            rate,
        )

        def client_with(key):
            return AuthenticatedClient(str(server.base_url), key, httpx_args={"trust_env": False})

        with client_with("a key") as client:
            puzzles = [models.GivenPuzzle(**LEGAL, id="legal")]
            puzzles += [models.GivenPuzzle(one.fen, one.uci) for one in random_puzzles(6)]
            asked = models.RateRequest(puzzles)
            stored = add_puzzles.sync(client=client, body=asked).results
            assert [row.id for row in stored] == [
                row.id for row in rate.sync(client=client, body=asked).results
            ]
            assert stored[0].temptations[0].chance > 0

            attempts = [
                models.GivenAttempt("Ann Lee", "legal", answer="Bxf7+ Ke7 Nd5#"),
                models.GivenAttempt("Ann Lee", stored[1].id, solved=False, time="2025-09-30T12:00:00Z"),
                models.GivenAttempt("Ann Lee", "unknown", solved=True),
            ]
            results = add_attempts.sync(client=client, body=models.AttemptsRequest(attempts)).results
            assert [(one.status, one.solved) for one in results[:2]] == [("first", True), ("first", False)]
            assert "unknown" in results[2].error

            player = get_player.sync("Ann Lee", client=client)
            assert (player.attempts, player.solved) == (2, 1)
            assert player.low < player.rating < player.high
            assert get_puzzle.sync("legal", client=client).attempts == 1
            chosen = {row.id for row in next_puzzles.sync("Ann Lee", client=client, count=3).results}
            assert chosen
            assert chosen < {row.id for row in stored[1:]}

            assert (
                explain.sync(client=client, body=models.ExplainRequest(**LEGAL)).steps[0].move == "6. Bxf7+"
            )
            tactics = mine.sync(client=client, body=models.MineRequest(OPERA_GAME, player="Morphy"))
            assert tactics.summary.total.found == [row.kind for row in tactics.results].count("found") > 0
            assert health.sync(client=client).limits.games == 200

            assert delete_player.sync("Ann Lee", client=client).deleted == "Ann Lee"
            assert isinstance(get_player.sync("Ann Lee", client=client), models.Failure)
        with client_with("another") as client:
            assert get_puzzle.sync_detailed("legal", client=client).status_code == 401
