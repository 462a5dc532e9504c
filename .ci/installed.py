"""Check the package as users get it: from a built wheel and from a git URL, away from the checkout.

This installs from the package index, so it is part of CI and not of the tests.
"""

import json
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PUZZLES, LABELLED = ROOT / "examples/puzzles.pgn", ROOT / "examples/generated.csv"


def run(folder: Path, *command: str | Path) -> str:
    print("$", *command, flush=True)
    return subprocess.run(command, cwd=folder, check=True, text=True, stdout=subprocess.PIPE).stdout


def ratings(folder: Path, *options: str) -> list[float]:
    rows = run(folder, folder / "env/bin/chessdiff", "rate", PUZZLES, "--format", "jsonl", *options)
    return [json.loads(row)["rating"] for row in rows.splitlines()]


def main(folder: Path) -> None:
    run(folder, sys.executable, "-m", "build", "--outdir", folder, ROOT)
    [wheel] = folder.glob("*.whl")
    venv.create(folder / "env", with_pip=True, symlinks=True)
    scripts = folder / "env/bin"
    pip = [scripts / "pip", "--quiet"]

    run(folder, *pip, "install", "--no-compile", f"git+{ROOT.as_uri()}")
    [packages] = folder.glob("env/lib/*/site-packages")
    assert not (packages / "torch").exists(), "rating must not need torch"
    from_git = ratings(folder)
    run(folder, *pip, "install", "--force-reinstall", "--no-deps", wheel)
    assert from_git and all(from_git) and ratings(folder) == from_git
    assert run(folder, scripts / "chessdiff", "generate", "--count", "1", "--seed", "1", "--format", "ints")

    # Lend it this environment's torch and the rest, which saves installing them a second time.
    (packages / "lent.pth").write_text(sysconfig.get_path("purelib"))
    run(folder, *pip, "install", "--no-warn-conflicts", f"{wheel}[train]")
    small = ["experiment=small", f"data.train={LABELLED}", "data.cache=cache", "trainer.max_epochs=1"]
    run(folder, scripts / "chessdiff-train", *small, "output=run")
    assert len(ratings(folder, "--model", "run/bundle")) == len(from_git)
    run(folder, scripts / "chessdiff-evaluate", "models=[lite,run/bundle]", f"data.test={LABELLED}")
    assert list(folder.rglob("metrics.json"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
