"""Each of the server's screens after a year of a large class, against a new store. See docs/server.md."""

import argparse
import random
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from chessdiff import Rater
from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.store import Classroom, Store
from chessdiff.formats import read_records
from chessdiff.rating import rate_records

WEEK = 7 * 24 * 3600
SET = 12
SCREENS = {
    "The class": "",
    "Their links": "coach/links",
    "Collections": "coach/collections",
    "Add puzzles": "coach/collections/new",
    "All homework": "coach/homework",
    "Give homework": "coach/homework/new",
    "A pupil": "coach/pupils/1",
    "A collection": "coach/collections/1",
    "A set of 12 from it": "coach/collections/1?count=12",
    "A puzzle": "coach/puzzle?id={puzzle}&collection=1",
    "A homework's grid": "coach/homework/1",
    "A pupil's link": "pupil/{token}",
    "Their homework": "pupil/{token}/1",
}
AFTER_A_RESULT = "The class, just after a result"
_TIMES = """() => {
    const [{ requestStart, responseEnd, duration }] = performance.getEntriesByType("navigation");
    return [responseEnd - requestStart, duration];
}"""


def fill(path, results, pupils, weeks):
    """A store in which simulated pupils, who improve and are weak at forks, do a set each every week."""
    rng, start = random.Random(0), time.time() - weeks * WEEK
    with Store(path) as store:
        room = Classroom(store)
        collection = room.add_collection("Tactics")
        stored = room.extend_collection(collection, results, done=len(results), total=len(results))
        room.finish_collection(collection)
        stored = sorted((one for one in stored if not one.error), key=lambda one: one.rating)
        skills = {room.add_pupil(name).name: rng.gauss(1400, 200) for name in pupils}
        unseen = {name: rng.sample(stored, min(len(stored), SET * weeks)) for name in skills}
        for week in range(weeks):
            sets, given = {name: own[SET * week :][:SET] for name, own in unseen.items()}, start + week * WEEK
            ids = {name: [one.id for one in own] for name, own in sets.items()}
            room.give_homework(f"Week {week + 1}", ids, given=given)
            attempts = []
            for name, own in sets.items():
                for place, one in enumerate(own, 1):
                    skill = skills[name] + 5 * week - (200 if "fork" in one.themes else 0)
                    solved = rng.random() < 1 / (1 + 10 ** ((one.rating - skill) / 400))
                    attempts.append(Attempt(name, one.id, solved, time=given + 60 * place))
            store.add_attempts(attempts)
        store.refit()


@contextmanager
def served(path):
    """The address of a server on this store."""
    command = [sys.executable, "-m", "chessdiff", "serve", "--port", "0", "--database", path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line)))
        finally:
            server.terminate()


def screens_of(path, address):
    """Each screen's address, and what makes a result arrive."""
    with Store(path) as store:
        room = Classroom(store)
        pupil = room.pupil(1)
        puzzle, solved = next(iter(room.homework_grid(1)[pupil.name].items()))
    screens = {
        name: f"{address}/{end.format(token=pupil.token, puzzle=puzzle)}" for name, end in SCREENS.items()
    }

    def tick(page, turn):
        outcome = "solved" if solved == turn % 2 else "missed"
        assert page.request.post(
            f"{address}/coach/homework/1/ticks", form={"tick": f"1 {outcome} {puzzle}"}
        ).ok

    return screens | {AFTER_A_RESULT: f"{address}/"}, tick


def measure(stores, rounds):
    """By screen and store, the milliseconds until the server has answered and until Chromium has the page."""
    times = {}
    with served(stores[0]) as new, served(stores[1]) as old, sync_playwright() as playwright:
        flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.set_default_timeout(0)
        page.route("**/*refute=1", lambda route: route.abort())  # Stockfish would run beside the next screen
        page.route(re.compile(r"/pupil/[^/]+/\d+/\d+$"), lambda route: route.abort())
        both = [screens_of(*pair) for pair in zip(stores, (new, old), strict=True)]
        for name in both[0][0]:
            for turn in range(rounds + 1):  # the first warms up
                for side, (screens, tick) in enumerate(both):
                    if name == AFTER_A_RESULT:
                        tick(page, turn + 1)
                    assert page.goto(screens[name]).ok
                    times.setdefault(name, ([], []))[side].append(page.evaluate(_TIMES))
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("puzzles", type=Path, help="a file with enough puzzles, such as Lichess's database")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--pupils", type=int, default=30)
    parser.add_argument("--weeks", type=int, default=52)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the stores for the next run")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        stores = [folder / "new.sqlite", folder / "old.sqlite"]
        if not stores[1].exists():
            results = list(rate_records(Rater.load(), islice(read_records(options.puzzles), options.count)))
            fill(stores[0], results[: 2 * SET], ["Pupil 1"], 1)
            fill(
                stores[1], results, [f"Pupil {number + 1}" for number in range(options.pupils)], options.weeks
            )
        times = measure(stores, options.rounds)
    print("| Screen | Loaded, ms: new | After a year | Ratio | Answered, ms: new | After a year | Ratio |")
    print("|---|---|---|---|---|---|---|")
    for name, sides in times.items():
        pairs = ([median(turn[part] for turn in side[1:]) for side in sides] for part in (1, 0))
        print(
            f"| {name} |", " | ".join(f"{new:.0f} | {old:.0f} | {old / new:.1f}" for new, old in pairs), "|"
        )


if __name__ == "__main__":
    main()
