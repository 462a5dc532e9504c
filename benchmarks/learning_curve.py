"""Plot bundles' validation MSE against the number of puzzles that they were trained on.

    python benchmarks/learning_curve.py PICTURE.png BUNDLE...

A run whose bundle was not kept is given as PUZZLES=MSE.
"""

import argparse
import re
from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from chessdiff.bundle import Bundle


def most_puzzles(training: Mapping[str, Any]) -> int:
    """How many puzzles the largest of a bundle's stages and members learnt from."""
    others = [training["init"]] if "init" in training else training.get("members", [])
    return max([training.get("puzzles", 0), *map(most_puzzles, others)])


def point(run: str) -> tuple[int, int]:
    if figures := re.fullmatch(r"(\d+)=(\d+)", run):
        return int(figures[1]), int(figures[2])
    manifest = Bundle.open(run).manifest
    return most_puzzles(manifest.training), round(manifest.scores["validation"]["mse"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("bundles", nargs="+")
    arguments = parser.parse_args()
    points = sorted(map(point, arguments.bundles))
    sizes, scores = zip(*points, strict=True)

    figure = Figure((6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.semilogx(sizes, scores, "o-")
    for size, score in points:
        axes.annotate(f"{score:,}", (size, score), (5, 5), textcoords="offset points")
    axes.set(xlabel="Training puzzles", ylabel="MSE on the settled validation puzzles", xticks=sizes)
    axes.xaxis.set_minor_locator(NullLocator())
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.margins(0.16)
    axes.grid(alpha=0.3)
    figure.savefig(arguments.picture, dpi=110)


if __name__ == "__main__":
    main()
