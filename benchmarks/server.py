"""`chessdiff serve` under clients that each send one puzzle at a time, against `rate`. See docs/server.md."""

import argparse
import asyncio
import csv
import json
import re
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from speed_runs import RATE, wall_time

from chessdiff import read_puzzles

HERE = Path(__file__).resolve().parent
CLIENTS = 32
WARM_UP = 256
COMPARED = ("rating", "low", "high")


class Server:
    """A running server on loopback, and the clients that load it."""

    def __init__(self, process, port, deadline):
        self.process, self.port, self.deadline = psutil.Process(process.pid), port, deadline

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    def megabytes(self):
        return self.process.memory_info().rss / 1e6

    def load(self, puzzles, clients, beside=None):
        """Send each puzzle in a request of its own. Returns their rows, and each one's wait in seconds.

        `beside` is a request for /v1/mine, which another client sends again and again meanwhile.
        """
        rows, waits, places = [None] * len(puzzles), [], enumerate(puzzles)

        async def rate(post):
            for place, puzzle in places:
                began = time.perf_counter()
                [rows[place]] = await post("/v1/rate", {"puzzles": [puzzle]})
                waits.append(time.perf_counter() - began)

        async def mine(post):
            while len(waits) < len(puzzles):
                await post("/v1/mine", beside)

        async def everyone():
            async with asyncio.timeout(self.deadline - time.monotonic()):
                await asyncio.gather(*map(self._connected, [mine] * bool(beside) + [rate] * clients))

        asyncio.run(everyone())
        return rows, waits

    async def _connected(self, client):
        """Run a client on a connection of its own. An HTTP library would cost more than the server does."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)

        async def post(path, value):
            body = json.dumps(value)
            request = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}"
            writer.write(request.encode())
            head = await reader.readuntil(b"\r\n\r\n")
            answer = json.loads(await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1])))
            return answer["results"] if "results" in answer else sys.exit(f"{path}: {answer['error']}")

        await client(post)
        writer.close()


@contextmanager
def serving(model, seconds, store):
    command = [
        sys.executable,
        "-m",
        "chessdiff",
        "serve",
        "--port=0",
        f"--model={model}",
        f"--database={store}",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                if port := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                    yield Server(process, int(port[1]), time.monotonic() + seconds)
                    return
                print(line, end="", file=sys.stderr)
            sys.exit("the server did not start")
        finally:
            process.terminate()


def rate_command(puzzles, model, scratch):
    """The rows that `chessdiff rate` gives on one worker, and the CPU-seconds that it takes."""
    with (scratch / "puzzles.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("FEN", "Moves"), *(puzzle.values() for puzzle in puzzles)])
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall_time(
        *RATE, scratch / "puzzles.csv", f"--model={model}", "--workers=1", "-o", scratch / "rated.jsonl"
    )
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return list(map(json.loads, (scratch / "rated.jsonl").read_text().splitlines())), seconds


def throughput(server, puzzles, arguments, scratch):
    """`rate` and the server take turns, so that a busy machine slows both alike. Start-up is left out."""
    turns = []
    for _ in range(arguments.rounds):
        _, start_up = rate_command(puzzles[:1], arguments.model, scratch)
        expected, seconds = rate_command(puzzles, arguments.model, scratch)
        before = server.cpu_seconds()
        rows, _ = server.load(puzzles, CLIENTS)
        turns.append((len(puzzles) / (seconds - start_up), len(puzzles) / (server.cpu_seconds() - before)))
    alone, served = map(median, zip(*turns, strict=True))
    changes = [max(abs(a[key] - b[key]) for key in COMPARED) for a, b in zip(rows, expected, strict=True)]
    yield "", "Puzzles per CPU-second", "Share of `rate`'s", "Rows that differ from `rate`'s"
    yield "`chessdiff rate`", f"{alone:,.0f}", "", ""
    differing = f"{np.count_nonzero(changes)} of {len(rows):,}" + f", by {max(changes)} at most" * any(
        changes
    )
    yield f"The server, with {CLIENTS} clients", f"{served:,.0f}", f"{served / alone:.0%}", differing


def latencies(server, puzzles, arguments):
    games = {"pgn": (HERE.parent / "examples/games.pgn").read_text(encoding="utf-8")}
    few = puzzles[: len(puzzles) // 10]
    cases = [("1", few, 1, None), (f"{CLIENTS}", puzzles, CLIENTS, None)]
    if not arguments.no_mining:
        cases.append(("1, while another mines", few, 1, games))
    yield "Clients", "Requests", "Median, ms", "95%, ms", "99%, ms", "Longest, ms"
    for name, own, clients, beside in cases:
        _, waits = server.load(own, clients, beside)
        yield (
            name,
            f"{len(own):,}",
            *(f"{1000 * wait:.1f}" for wait in np.percentile(waits, [50, 95, 99, 100])),
        )


def memory(server, puzzles, requests):
    stream, step, sizes = cycle(puzzles), requests // 10, {}
    for tenth in range(1, 11):
        server.load(list(islice(stream, step)), CLIENTS)
        sizes[tenth * step] = server.megabytes()
    yield "Requests", *(f"{count:,}" for count in sizes)
    yield "Resident MB", *(f"{size:.0f}" for size in sizes.values())


def print_table(rows):
    heading, *body = rows
    lines = [f"| {' | '.join(row)} |" for row in (heading, *body)]
    print(lines[0], "|---" * len(heading) + "|", *lines[1:], "", sep="\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("puzzles", nargs="?", default=HERE.parent / "examples/generated.csv")
    parser.add_argument("--model", default="lite")
    parser.add_argument("--count", type=int, default=5000, help="puzzles in a turn")
    parser.add_argument("--rounds", type=int, default=3, help="turns of `rate` and of the server")
    parser.add_argument("--requests", type=int, default=100_000, help="over which to watch the memory")
    parser.add_argument("--seconds", type=float, default=600, help="after which to give up")
    parser.add_argument("--no-mining", action="store_true", help="where there is no Stockfish")
    arguments = parser.parse_args()
    read = islice(read_puzzles(arguments.puzzles), max(arguments.count, arguments.requests // 4))
    puzzles = [{"fen": puzzle.fen, "moves": puzzle.uci} for puzzle in read]
    turn = list(islice(cycle(puzzles), arguments.count))
    with (
        TemporaryDirectory() as scratch,
        serving(arguments.model, arguments.seconds, Path(scratch, "store.sqlite")) as server,
    ):
        server.load(turn[:WARM_UP], CLIENTS)
        if arguments.requests:  # first, so that the count starts with the server
            print_table(memory(server, puzzles, arguments.requests))
        print_table(throughput(server, turn, arguments, Path(scratch)))
        print_table(latencies(server, turn, arguments))


if __name__ == "__main__":
    try:
        main()
    except TimeoutError:
        sys.exit("out of time: give more --seconds")
