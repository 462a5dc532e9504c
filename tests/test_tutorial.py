import re
import shutil
import subprocess
import sys

from chessdiff.bundle import Bundle
from tests.support import ROOT


def test_the_research_tutorial_runs_as_written(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/research.md").read_text("utf-8"), re.DOTALL)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    check = "assert difference.interval[0] < difference.mse < difference.interval[1] < 0"
    subprocess.run([sys.executable, "-c", "\n".join([*blocks, check])], cwd=tmp_path, check=True)
    assert (tmp_path / "outputs/tutorial/embeddings.png").stat().st_size > 5000
    assert (
        "mobility/1"
        in Bundle.open(tmp_path / "outputs/tutorial/run/bundle").manifest.model["recipe"]["inputs"]
    )
