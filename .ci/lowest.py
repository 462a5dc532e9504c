"""Run the commands, and every --help, under the lowest version of each library that pyproject.toml allows.

Torch is the exception: its lowest version is a download of gigabytes, so this environment's is lent.
"""

import json
import re
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
import tomllib
import urllib.request
import venv
from pathlib import Path

import typer
from installed import LABELLED, PUZZLES, ROOT, ratings, run

from chessdiff.cli.main import app

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
MORPHY = ["--fen", "kbK5/pp6/1P6/8/8/8/8/R7 w - -", "--moves", "Ra6 bxa6 b7#"]


def lowest(*extras: str) -> list[str]:
    """The package's requirements and the extras', each pinned to its lower bound."""
    wanted = PROJECT["dependencies"] + [
        one for name in extras for one in PROJECT["optional-dependencies"][name]
    ]
    assert all(">=" in one for one in wanted), "every requirement needs a lower bound"
    return [one.replace(">=", "==", 1) for one in wanted if not re.match(r"torch\b", one)]


def commands(group: object, *words: str) -> list[tuple[str, ...]]:
    below = getattr(group, "commands", {})
    return [words, *(found for word, command in below.items() for found in commands(command, *words, word))]


def check_commands(folder: Path) -> None:
    chessdiff = folder / "env/bin/chessdiff"
    for words in commands(typer.main.get_command(app)):
        assert "Usage" in run(folder, chessdiff, *words, "--help")
    for format in "csv", "pgn", "table", "html", "play", "worksheet":
        run(folder, chessdiff, "rate", PUZZLES, "--format", format, "-o", f"rated.{format}")
    run(folder, folder / "env/bin/python", "-c", _OTHER_FORMATS)
    rated = run(folder, chessdiff, "rate", "rated.csv", "--format", "ints")
    assert rated.split() == [str(rating) for rating in ratings(folder)]
    for name in "rated.parquet", "rated.xlsx", "rated.csv.zst", "rated.pgn":
        assert run(folder, chessdiff, "rate", name, "--format", "ints") == rated, name
    assert "Ra6" in run(folder, chessdiff, "explain", *MORPHY, "--player", "1400")
    assert run(folder, chessdiff, "mine", ROOT / "examples/games.pgn", "--format", "ints", "--nodes", "5000")
    assert run(folder, chessdiff, "generate", "--count", "1", "--seed", "1", "--format", "ints")
    assert "maia-1500" in run(folder, chessdiff, "nets", "list")
    first = json.loads(run(folder, chessdiff, "rate", "rated.csv", "--format", "jsonl").splitlines()[0])
    (folder / "log.csv").write_text(f'player,puzzle,solved\nAda,"{first["id"]}",1\n', encoding="utf-8")
    assert "attempts" in run(
        folder, chessdiff, "update", "rated.csv", "--attempts", "log.csv", "--format", "csv"
    )


_OTHER_FORMATS = """
import csv, openpyxl, pyarrow, pyarrow.csv, pyarrow.parquet
pyarrow.parquet.write_table(pyarrow.csv.read_csv("rated.csv"), "rated.parquet")
with pyarrow.output_stream("rated.csv.zst") as packed:
    packed.write(open("rated.csv", "rb").read())
book = openpyxl.Workbook()
for row in csv.reader(open("rated.csv", encoding="utf-8")):
    book.active.append(row)
book.save("rated.xlsx")
import chessdiff
assert chessdiff.Rater.load().rate_table(pyarrow.csv.read_csv("rated.csv"))["rating"].null_count == 0
"""


def check_server(folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, opener = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    body = json.dumps({"puzzles": [{"fen": MORPHY[1], "moves": MORPHY[3]}]}).encode()
    command = [folder / "env/bin/chessdiff", "serve", "--port", str(port), "--database", "store.sqlite"]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            deadline = time.monotonic() + 60
            while not _listening(port):
                assert server.poll() is None and time.monotonic() < deadline, "the server did not start"
                time.sleep(0.2)
            request = urllib.request.Request(f"{address}/v1/rate", body, {"Content-Type": "application/json"})
            assert json.load(opener.open(request, timeout=60))["results"][0]["rating"]
            for path in "/", "/health", "/docs", "/openapi.json", "/v1/players/Ada/next":
                assert opener.open(address + path, timeout=60).read()
        finally:
            server.terminate()


def check_store(folder: Path) -> None:
    sys.path.append(str(ROOT))
    from tests.databases import PostgreSQL

    store = [folder / "env/bin/chessdiff", "store"]
    run(folder, *store, "import", "rated.csv", "--attempts", "log.csv", "--database", "store.sqlite")
    run(folder, *store, "export", "first", "--database", "store.sqlite")
    with PostgreSQL() as server:
        url = server.new_database()
        run(folder, *store, "import", "first", "--database", url)
        run(folder, *store, "export", "second", "--database", url)
    assert "Ada" in (folder / "second/players.csv").read_text(encoding="utf-8")


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def check_training(folder: Path) -> None:
    train, evaluate = folder / "env/bin/chessdiff-train", folder / "env/bin/chessdiff-evaluate"
    for program in train, evaluate:
        assert run(folder, program, "--help")
    small = ["experiment=small", f"data.train={LABELLED}", "data.cache=cache", "trainer.max_epochs=1"]
    run(folder, train, *small, "logger=wandb", "logger.offline=true", "output=run")
    run(folder, evaluate, "models=[lite,run/bundle]", f"data.test={LABELLED}")
    assert list(folder.rglob("metrics.json"))


def check_boosting(folder: Path) -> None:
    small = ["boosting.groups=[hand_made]", "boosting.rounds=10", "boosting.lightgbm.min_data_in_leaf=5"]
    data = [f"data.train={LABELLED}", "data.cache=cache", "data.min_plays=null", "data.holdout=0.2"]
    run(folder, folder / "env/bin/chessdiff-train", "experiment=boosting", *small, *data, "output=trees")
    assert all(ratings(folder, "--model", "trees/bundle"))


def check_cluster(folder: Path) -> None:
    on_cluster = run(ROOT, folder / "env/bin/python", "-c", _ON_A_CLUSTER, folder, PUZZLES)
    assert on_cluster.split() == [str(rating) for rating in ratings(folder)]


_ON_A_CLUSTER = """
import subprocess, sys
from tests.clusters import Dask
with Dask(sys.argv[1]) as dask:
    dask.workers(1)
    options = ["--scheduler", dask.address, "--format", "ints"]
    subprocess.run([sys.executable, "-m", "chessdiff", "rate", sys.argv[2], *options], check=True)
"""


def main(folder: Path) -> None:
    venv.create(folder / "env", with_pip=True, symlinks=True)
    install = [folder / "env/bin/pip", "--quiet", "install", "--no-compile", "--no-warn-conflicts"]
    run(folder, *install, *lowest("serve", "postgresql"), ROOT)
    check_commands(folder)
    check_store(folder)
    check_server(folder)

    [packages] = folder.glob("env/lib/*/site-packages")
    (packages / "lent.pth").write_text(sysconfig.get_path("purelib"))
    run(folder, *install, *lowest("train", "boosting", "cluster"))
    check_training(folder)
    check_boosting(folder)
    check_cluster(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
