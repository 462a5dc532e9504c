"""One contender's turn, in a process of its own: rate a file to CSV, and print each stage's CPU time as JSON.

python benchmarks/speed_stages.py MODEL PUZZLES OUTPUT SECONDS
"""

import json
import sys
import time
from collections import Counter
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from chessdiff import Rater, read_puzzles
from chessdiff.cli.output import write_results
from chessdiff.engines.lc0.runtime import EngineNet
from chessdiff.features.inputs import Featurizer
from chessdiff.formats.reading import read_entries
from chessdiff.rating.stream import CHUNK, rate_stream

BASELINE = "baseline"
BASELINE_CHUNK = 64  # one of its batches; a usual chunk would outlast its turn
STAGES = READ, ENCODE, NETS, MODEL, WRITE = "Read and check", "Encode", "Nets", "Model", "Write"


class Clock:
    """Charges all of the process's CPU time, the kernel's part too, to the innermost stage that is open."""

    def __init__(self):
        self.seconds, self.open, self.since = Counter(), [], 0.0

    @contextmanager
    def stage(self, name):
        self._charge()
        self.open.append(name)
        yield
        self._charge()
        self.open.pop()

    def watch(self, owner, method, stage):
        """Make a class's method count towards a stage."""
        setattr(owner, method, self.stage(stage)(getattr(owner, method)))

    def _charge(self):
        now = time.process_time()
        if self.open:
            self.seconds[self.open[-1]] += now - self.since
        self.since = now


def load(model, clock):
    """A rater whose parts report to the clock."""
    clock.watch(Featurizer, "with_lines", ENCODE)
    if model == BASELINE:
        from speed_baseline import Baseline

        clock.watch(Baseline, "run_trunks", NETS)
        clock.watch(Baseline, "rate", MODEL)
        return Baseline()
    clock.watch(EngineNet, "run", NETS)
    clock.watch(Rater, "rate", MODEL)
    return Rater.load(model)


def entries_for(seconds, file, chunk):
    """Whole chunks of a file's entries, until so much CPU time has passed."""
    remaining, deadline = read_entries(file), time.process_time() + seconds
    while some := list(islice(remaining, chunk)):
        yield from some
        if time.process_time() > deadline:
            return


def main(model, puzzles, output, seconds):
    clock, count = Clock(), 0
    rater = load(model, clock)
    rater.rate(islice(read_puzzles(puzzles), 8))  # a first call sets things up, which start-up time covers
    clock.seconds.clear()
    chunk = BASELINE_CHUNK if model == BASELINE else CHUNK
    stream = rate_stream(entries_for(float(seconds), puzzles, chunk), lambda: rater, chunk=chunk)

    def results():
        nonlocal count
        while True:
            with clock.stage(READ):
                some = list(islice(stream, chunk))
            if not some:
                return
            count += len(some)
            yield from some

    with clock.stage(WRITE):
        code = write_results(results(), "csv", Path(output))
    print(json.dumps({"puzzles": count, "seconds": clock.seconds}))
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
