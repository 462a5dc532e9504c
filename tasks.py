"""Set up a virtual environment in .venv, and run one of the project's tasks in it.

python3 tasks.py demo     rate the example puzzles
python3 tasks.py test     run the tests; further arguments go to pytest
python3 tasks.py train    train a small model; further arguments go to train.py
python3 tasks.py lint     run ruff and mypy
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

TORCH = "torch<=2.13.0"  # the release that the project is tested with, or the last that this system has
# `maia2` pins old libraries and a Python below 3.13, but runs on newer ones.
MAIA2 = ["--no-deps", "--ignore-requires-python", "maia2==0.11.0"]
# What pip installs, in order, for each set of needs.
INSTALLS = {
    "rate": [["-e", "."]],
    "train": [[TORCH], ["-e", ".[train]"]],
    "dev": [[TORCH], ["-e", ".[dev]"], MAIA2],
}
TASKS = {
    "demo": ("rate", [["-m", "chessdiff", "rate", "examples/puzzles.pgn"]]),
    "test": ("dev", [["-m", "pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"]]),
    "train": ("train", [["train.py", "experiment=small"]]),
    "lint": ("dev", [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"]]),
}


def python(*arguments: str) -> None:
    """Run the environment's Python, and stop if it fails."""
    if code := subprocess.call([PYTHON, *arguments], cwd=ROOT):
        sys.exit(code)


def install(needs: str) -> None:
    """Install what a task needs, unless that was done since the requirements last changed."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + repr(INSTALLS).encode()).hexdigest()
    stamp = VENV / f"{needs}.installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV} ...", file=sys.stderr)
    if not (VENV / "pyvenv.cfg").exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    for packages in INSTALLS[needs]:
        python("-m", "pip", "install", "--quiet", "--no-warn-conflicts", *packages)
    stamp.write_text(wanted)


def main(task: str = "", *extra: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    needs, commands = TASKS[task]
    install(needs)
    for command in commands:
        python(*command, *extra)


if __name__ == "__main__":
    main(*sys.argv[1:])
