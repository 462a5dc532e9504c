"""Fine-tune a shipped model with the defaults, and compare it with the best that a straight line can do.

    python benchmarks/finetuning.py train.csv test.csv --model lite

The line is fitted on the test file itself, so no rescaling by a line could beat it there.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from chessdiff import Rater, read_puzzles
from chessdiff.evaluation import compare

TRAIN = Path(__file__).resolve().parents[1] / "train.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--model", default="lite")
    options = parser.parse_args()
    puzzles = list(read_puzzles(options.test))
    actual = np.array([float(puzzle.columns["Rating"]) for puzzle in puzzles])

    with TemporaryDirectory() as folder:
        settings = [f"init={options.model}", f"data.train={options.train}", f"data.cache={folder}/cache"]
        start = time.monotonic()
        subprocess.run([sys.executable, TRAIN, *settings, f"hydra.run.dir={folder}"], check=True)
        seconds = time.monotonic() - start
        tuned, shipped = (Rater.load(model).rate(puzzles) for model in (f"{folder}/bundle", options.model))

    before, after = (np.array([one.rating for one in ratings]) for ratings in (shipped, tuned))
    line = np.polyval(np.polyfit(before, actual, 1), before)
    as_shipped, with_line, fine_tuned = (np.mean((own - actual) ** 2) for own in (before, line, after))
    covered = np.mean([one.low <= truth <= one.high for one, truth in zip(tuned, actual, strict=True)])
    print(f"As shipped {as_shipped:,.0f}, with the best line {with_line:,.0f}, fine-tuned {fine_tuned:,.0f}")
    print(f"{1 - fine_tuned / with_line:.1%} below the line: {compare(actual, after, line)}")
    print(f"{covered:.1%} in the 80% range. Training took {seconds:.0f} s, with an empty cache.")


if __name__ == "__main__":
    main()
