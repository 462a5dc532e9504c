"""An attempt and a next set beside /v1/rate, in a large store and in a tenth of it. See docs/store.md.

The players are simulated, and the puzzles are copies of the generated examples under made-up ratings.
"""

import argparse
import http.client
import json
import re
import resource
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
from server import HERE, print_table
from sqlalchemy import insert, select, update

from chessdiff import Rater, read_puzzles
from chessdiff._runtime.parallel import batched
from chessdiff.attempts import Attempt
from chessdiff.attempts.names import position_of
from chessdiff.attempts.store import ratings, recording, tables
from chessdiff.attempts.store.database import Database

EACH = 100
"""Attempts by each player, in ten weeks of a year. There are ten times as many puzzles as players."""
WEEK = 7 * 24 * 3600
YEAR_END = 1798761600
ERROR = 190
"""Of a prediction, in rating points."""


@cache
def examples():
    return Rater.load().rate(islice(read_puzzles(HERE.parent / "examples/generated.csv"), 200))


class World:
    """The true ratings, the same in every run. Puzzles are numbered from the easiest prediction up."""

    def __init__(self, players):
        self.rng = np.random.default_rng(0)
        self.strengths = self.rng.normal(1500, 300, players)
        self.predicted = np.sort(self.rng.normal(1500, 400, 10 * players).clip(400, 3000).round())
        self.difficulties = self.predicted + self.rng.normal(0, ERROR, 10 * players)

    def tries(self, players):
        """A puzzle near each of these players' level, and whether they solve it."""
        level = self.strengths[players] + self.rng.normal(-100, 250, len(players))
        puzzles = np.searchsorted(self.predicted, level) + self.rng.integers(-200, 200, len(players))
        puzzles = np.abs(puzzles) % len(self.predicted)
        chances = 1 / (1 + 10 ** ((self.difficulties[puzzles] - self.strengths[players]) / 400))
        return puzzles, self.rng.random(len(players)) < chances

    def new_attempts(self, count):
        self.rng = np.random.default_rng()
        players = self.rng.integers(len(self.strengths), size=count)
        columns = (column.tolist() for column in (players, *self.tries(players)))
        return [
            Attempt(f"player {player}", f"p{puzzle}", solved, None, YEAR_END + self.rng.random())
            for player, puzzle, solved in zip(*columns, strict=True)
        ]


def fill(database, world):
    """Write the rows directly, which takes a fraction of the time that an import does."""
    players = np.repeat(np.arange(len(world.strengths)), 2 * EACH)
    puzzles, solved = world.tries(players)
    firsts = np.sort(np.unique(players * len(world.predicted) + puzzles, return_index=True)[1])
    places = np.arange(len(firsts)) - np.searchsorted(players[firsts], players[firsts])
    firsts, places = firsts[places < EACH], places[places < EACH]
    times = YEAR_END - WEEK * (50 - places // 10 * 5) + places
    order = np.argsort(times + world.rng.random(len(times)) * WEEK)
    columns = players[firsts] + 1, puzzles[firsts] + 1, solved[firsts], times, times
    tried, rows = (
        set(puzzles[firsts].tolist()),
        [(one.to_dict(), position_of(one.puzzle)) for one in examples()],
    )

    def puzzle_rows():
        for number, (rating, (row, position)) in enumerate(zip(world.predicted.tolist(), cycle(rows))):
            figures = {"rating": int(rating), "low": int(rating) - 243, "high": int(rating) + 243}
            yield {
                **{f"predicted_{name}": points for name, points in figures.items()},
                **{"id": f"p{number}", "position": f"{position} 0 {number + 1}", "moves": row["moves"]},
                **{"themes": " ".join(row["themes"]), "standalone": True, "doubtful": False},
                "rating": int(rating),
                "fitted": [rating, ERROR, ERROR, 1, 0] if number in tried else None,
                "row": row | figures | {"id": f"p{number}"},
            }

    themes = (
        (number, theme, rating)
        for number, (rating, (row, _)) in enumerate(zip(world.predicted.astype(int).tolist(), cycle(rows)), 1)
        for theme in row["themes"]
    )
    attempts = ((*row, True) for row in zip(*(column[order].tolist() for column in columns), strict=True))
    with database.writing() as connection:
        for some in batched(puzzle_rows(), 5000):
            connection.execute(insert(tables.puzzles), some)
        names = [{"name": f"player {n}", "token": recording.new_token()} for n in range(len(world.strengths))]
        connection.execute(insert(tables.players), names)
        copy(connection, "puzzle_themes", ("puzzle", "theme", "rating"), themes)
        copy(connection, "attempts", ("player", "puzzle", "solved", "time", "received", "first"), attempts)
        ratings.mark_changed(connection, len(firsts))
        if not database.file:
            connection.exec_driver_sql("ANALYZE")  # as PostgreSQL does by itself, a minute later


def copy(connection, table, names, rows):
    cursor, into = connection.connection.cursor(), f"{table} ({', '.join(names)})"
    if connection.dialect.name == "sqlite":
        cursor.execute("PRAGMA cache_size = -200000")
        cursor.executemany(f"INSERT INTO {into} VALUES ({', '.join('?' * len(names))})", rows)
        return
    with cursor.copy(f"COPY {into} FROM STDIN") as stream:
        for row in rows:
            stream.write_row(row)


def fit(url):
    """Make the fit as a server does in the background. Gives its CPU-seconds, and its peak memory in MB."""
    program = f"import {ratings.__name__} as r; r.refit_from_stdin(); print(open('/proc/self/status').read())"
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    status = subprocess.check_output([sys.executable, "-c", program], input=url, text=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return f"{seconds:.1f}", f"{int(re.search(r'VmHWM:[^0-9]*([0-9]+)', status)[1]) / 1000:.0f}"


@contextmanager
def serving(url):
    """A function that times a request to a new server; its process; and the seconds that it took to start."""
    command, began = (
        [sys.executable, "-m", "chessdiff", "serve", "--port=0", f"--database={url}"],
        time.perf_counter(),
    )
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr if line.startswith(("Serving", "error")))
            connection = http.client.HTTPConnection("127.0.0.1", int(re.search(r"0\.1:(\d+)", line)[1]))

            def timed(path, body=None):
                start = time.perf_counter()
                connection.request("POST" if body else "GET", path, body and json.dumps(body).encode())
                results = json.load(connection.getresponse())["results"]
                assert results and not any(one["error"] for one in results), results
                return 1000 * (time.perf_counter() - start)

            timed("/v1/players/nobody/next")
            yield timed, psutil.Process(process.pid), time.perf_counter() - began
        finally:
            process.terminate()


def latencies(url, world, requests):
    """The requests take turns, so that a busy machine slows all alike. The fit runs meanwhile."""
    with Database(url).writing() as connection:
        connection.execute(update(tables.state).values(next_fit=0))
    with serving(url) as (timed, process, start_up):
        waits = [
            (
                timed("/v1/rate", {"puzzles": [{"fen": result.puzzle.fen, "moves": result.puzzle.uci}]}),
                timed("/v1/attempts", {"attempts": [attempt._asdict()]}),
                timed(f"/v1/players/{attempt.player.replace(' ', '%20')}/next"),
            )
            for attempt, result in zip(world.new_attempts(requests), cycle(examples()))
        ]
        megabytes = process.memory_info().rss / 1e6
    medians, tails = np.percentile(waits, [50, 99], axis=0)
    cells = [f"{median:.1f}, {tail:.1f}" for median, tail in zip(medians, tails, strict=True)]
    return (
        *cells,
        f"{medians[1] / medians[0]:.2f}, {medians[2] / medians[0]:.2f}",
        f"{megabytes:.0f}",
        f"{start_up:.1f}",
    )


def drift(url, world):
    """How far ratings are from the joint fit's after 1% more attempts, which have only taken their steps."""
    database = Database(url)

    def stored():
        with database.reading() as connection:
            rows = [
                connection.execute(select(one.c.key, one.c.fitted)).all()
                for one in (tables.players, tables.puzzles)
            ]
        return [np.array([fitted[0] for _, fitted in sorted(own) if fitted]) for own in rows]

    ratings.refit(database)
    for some in batched(world.new_attempts(len(world.strengths) * EACH // 100), 200):
        with database.writing() as connection:
            recording.record(connection, some)
    stepped = stored()
    ratings.refit(database)
    gaps = [np.abs(before - after) for before, after in zip(stepped, stored(), strict=True)]
    return [f"{np.mean(own <= 5):.1%}, {own.max():.0f}" for own in gaps]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the databases, which a later run uses again")
    parser.add_argument("--players", type=int, default=10_000, help="in the large store")
    parser.add_argument("--requests", type=int, default=300, help="of each kind, to each store")
    parser.add_argument("--postgresql", action="store_true", help="start one, and measure it too")
    parser.add_argument(
        "--fit", action="store_true", help="measure the background fit, and the drift between fits"
    )
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    timings = [
        (
            "Database",
            "Attempts",
            "/v1/rate: median and 99%, ms",
            "An attempt",
            "A next set",
            "Their medians × /v1/rate's",
            "MB",
            "Start, s",
        )
    ]
    fits = [
        ("Database", "Attempts", "Fit, CPU-s", "Its MB", "Players: within 5 points, and worst", "Puzzles")
    ]
    with ExitStack() as stack:
        kinds = {"SQLite": lambda name, _: str(folder / f"{name}.sqlite")}
        if arguments.postgresql:
            sys.path.append(str(HERE.parent))
            from tests.databases import PostgreSQL

            server = stack.enter_context(PostgreSQL(folder / "postgresql", durable=True))
            kinds["PostgreSQL"] = lambda name, is_new: (
                server.new_database(name) if is_new else server.url(name)
            )
        for kind, url_of in kinds.items():
            for players in arguments.players // 10, arguments.players:
                filled = folder / f"{kind}-{players}.filled"
                url, label = url_of(f"store_{players}", not filled.exists()), (kind, f"{players * EACH:,}")
                if not filled.exists():
                    fill(Database(url), World(players))
                    fit(url)
                    filled.touch()
                if arguments.requests:
                    timings.append((*label, *latencies(url, World(players), arguments.requests)))
                if arguments.fit:
                    fits.append((*label, *fit(url), *drift(url, World(players))))
    for table in timings, fits:
        if table[1:]:
            print_table(table)


if __name__ == "__main__":
    main()
