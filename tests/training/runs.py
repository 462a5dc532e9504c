"""Small training runs, in this process."""

import csv
import random

from chessdiff.features.manifest import GRAPH
from chessdiff.formats.reading import read_records
from chessdiff.rating.rater import Rater
from chessdiff.training.run import load_config, train
from tests.support import random_puzzles

SMALL = ["width=16", "model.sequence.hidden=16", "model.head=16", "data.batch_size=32"]


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def lichess_rows(count, seed=0):
    """Made-up puzzles in the official layout, whose ratings follow from their length."""
    rng = random.Random(seed)
    return [
        {
            "PuzzleId": f"p{seed}-{n}",
            "FEN": puzzle.setup.fen,
            "Moves": f"{puzzle.setup.move} {puzzle.uci}",
            "Rating": 800 + 200 * len(puzzle.moves) + rng.randrange(200),
            "RatingDeviation": rng.choice([75, 80, 85, 120]),
            "NbPlays": rng.choice([100, 600, 700, 800]),
            "Themes": "fork" if len(puzzle.moves) == 3 else "pin short",
        }
        for n, puzzle in enumerate(random_puzzles(count, seed))
    ]


def configure(output, *overrides):
    common = [
        f"output={output}",
        "name=mine",
        "threads=1",
        "data.workers=1",
        "trainer.enable_progress_bar=false",
    ]
    return load_config(*common, *overrides)


def run(output, *overrides):
    return train(configure(output, *overrides))


def is_int8(bundle):
    return GRAPH in bundle.manifest.files and b"QuantizeLinear" in bundle.read(GRAPH)


def assert_rates_as_trained(bundle, validation_file, **options):
    """The bundle, on the raw file, gives the trainer's own predictions, but for any rounding to bytes."""
    trained = {row["id"]: float(row["rating"]) for row in read_rows(bundle.folder.parent / "validation.csv")}
    records = [record for record in read_records(validation_file) if record.id in trained]
    ratings = Rater.load(bundle.folder, **options).rate(record.puzzle for record in records)
    assert len(ratings) == len(trained) >= 10
    gap = max(abs(one.rating - trained[record.id]) for one, record in zip(ratings, records, strict=True))
    spread = max(trained.values()) - min(trained.values())
    assert gap < (spread / 50 if is_int8(bundle) else 1)
    assert spread > 5
    return ratings
