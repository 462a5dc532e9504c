"""A generator's samples, the random baseline and held-out positions, each against the training data."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import chess
import numpy as np

from chessdiff.compose.generator.evaluation.measures import (
    MEASURES,
    PHASES,
    SMOOTHING,
    Squares,
    copies,
    divergence,
    faults_of,
    phase_shares,
)
from chessdiff.compose.generator.evaluation.sources import Codes, random_codes, squares_of

TRAINING, HELD_OUT, GENERATOR, RANDOM = "Training data", "Held-out data", "Generator", "Random baseline"
VALID_ONLY = "Generator, valid only"


@dataclass(frozen=True)
class Comparison:
    """Positions by their source, and the faults of each attempt of the two sources that can fail."""

    positions: Mapping[str, Squares]
    faults: Mapping[str, Sequence[Sequence[str]]]


def compare(samples: Codes, training: Squares, held_out: Squares, seed: int = 0) -> Comparison:
    """Every raw sample counts, valid or not. The baseline has as many valid positions."""
    attempts = {GENERATOR: samples, RANDOM: random_codes(len(samples), seed)}
    faults = {name: list(map(faults_of, codes)) for name, codes in attempts.items()}
    valid = {name: squares_of(attempts[name][np.array([not one for one in faults[name]])]) for name in faults}
    positions = {
        TRAINING: training,
        HELD_OUT: held_out,
        GENERATOR: squares_of(samples),
        VALID_ONLY: valid[GENERATOR],
        RANDOM: valid[RANDOM],
    }
    return Comparison({name: squares for name, squares in positions.items() if len(squares)}, faults)


def to_markdown(comparison: Comparison) -> str:
    """The tables, each under a heading and with its definitions."""
    parts = [*_validity(comparison.faults), *_realism(comparison.positions), *_copies(comparison.positions)]
    return "\n\n".join(parts) + "\n"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table."""
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows])


def share(count: int, total: int) -> str:
    """As in ``1,390 (69.5%)``."""
    return f"{count:,} ({count / total:.1%})"


def _validity(faults: Mapping[str, Sequence[Sequence[str]]]) -> Iterator[str]:
    yield "## Validity"
    yield f"A valid attempt, as it was drawn, passes `Board.is_valid` in python-chess {chess.__version__}."
    valid = {name: sum(not one for one in each) for name, each in faults.items()}
    rows = ([name, f"{len(each):,}", share(valid[name], len(each))] for name, each in faults.items())
    yield table(["Source", "Attempts", "Valid"], rows)
    if reasons := Counter(fault for one in faults[GENERATOR] for fault in one):
        yield "A sample may have several faults."
        total = len(faults[GENERATOR])
        yield table(["Fault", "Samples"], ([fault, share(n, total)] for fault, n in reasons.most_common()))


def _realism(positions: Mapping[str, Squares]) -> Iterator[str]:
    values = {
        name: [measure(squares) for measure in MEASURES.values()] for name, squares in positions.items()
    }
    training = values.pop(TRAINING)
    yield "## KL divergence"
    yield (
        f"In nats, with a bin for each whole number and {SMOOTHING:g} added to each bin's share. The solver "
        "is White. The generator's row is of every raw sample, valid or not. Held-out data is the floor."
    )
    for title, order in ("KL(training ‖ source)", 1), ("KL(source ‖ training)", -1):
        rows = (
            [name, *(f"{divergence(*pair[::order]):.3f}" for pair in zip(training, own, strict=True))]
            for name, own in values.items()
        )
        yield table([title, *MEASURES], rows)
    yield "## Game phase"
    yield "By both sides' material: an opening has 60 points or more, and an endgame fewer than 30."
    rows = (
        [name, f"{len(squares):,}", *(f"{part:.1%}" for part in phase_shares(squares))]
        for name, squares in positions.items()
    )
    yield table(["Source", "Positions", *PHASES], rows)


def _copies(positions: Mapping[str, Squares]) -> Iterator[str]:
    training = positions[TRAINING]
    yield "## Copies"
    yield f"A copy has the pieces of one of the {len(training):,} training positions, whatever its rights."
    others = {name: squares for name, squares in positions.items() if name != TRAINING}
    rows = (
        [name, share(copies(squares, training), len(squares)), f"{len(np.unique(squares, axis=0)):,}"]
        for name, squares in others.items()
    )
    yield table(["Source", "Copies", "Distinct positions"], rows)
