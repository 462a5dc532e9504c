"""Each theme's precision and recall against Lichess's tags, and how often each warning is given.

    chessdiff rate PUZZLES --keep-columns -o rated.csv
    python benchmarks/themes.py rated.csv [--min-plays 500]

PUZZLES needs a Themes column. About 1% of Lichess's puzzles were never tagged but for their phase and their
players. Those are left out of the themes' figures.
"""

import argparse
import csv
import sys
from collections import Counter
from pathlib import Path

from chessdiff.themes import DECIDED, THEMES

TAGS, PLAYS = "input_Themes", "NbPlays"
OF_THE_GAME = {"opening", "middlegame", "endgame", "master", "masterVsMaster", "superGM"}


def share(part, whole):
    return f"{part / whole:.1%}" if whole else "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rated", type=Path)
    parser.add_argument("--min-plays", type=int, default=0)
    args = parser.parse_args()

    tagged, named, both, warnings, rows = Counter(), Counter(), Counter(), Counter(), Counter()
    with args.rated.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file)
        for column in ["themes", TAGS] + [PLAYS] * bool(args.min_plays):
            if column not in (reader.fieldnames or ()):
                sys.exit(f"error: {args.rated} has no column {column}. Was it rated with --keep-columns?")
        for row in reader:
            if row["error"] or (args.min_plays and int(row[PLAYS] or 0) < args.min_plays):
                continue
            tags, themes = set(row[TAGS].split()) - OF_THE_GAME, set(row["themes"].split())
            rows.update(rated=1, tagged=int(bool(tags)))
            warnings.update(row["warnings"].split())
            if tags:
                tagged.update(tags)
                named.update(themes)
                both.update(tags & themes)

    print(f"{rows['tagged']:,} puzzles with tags\n\n| Theme | From | Tagged | Precision | Recall |")
    print("|---" * 5 + "|")
    for theme in sorted({*THEMES, *named}, key=lambda theme: (theme in DECIDED, -tagged[theme], theme)):
        source = "the board" if theme in DECIDED else "the model"
        scores = share(both[theme], named[theme]), share(both[theme], tagged[theme])
        print(f"| `{theme}` | {source} | {tagged[theme]:,} | {' | '.join(scores)} |")
    print(f"\n{rows['rated']:,} puzzles\n\n| Warning | Puzzles | Share |\n|---|---|---|")
    for code, count in warnings.most_common():
        print(f"| `{code}` | {count:,} | {count / rows['rated']:.2%} |")


if __name__ == "__main__":
    main()
