"""Training's idle threads sleep, so that it slows down only in proportion when it shares its cores."""

import os
import re
import subprocess
import sys

import pytest

pytest.importorskip("torch")

COMMAND = "from chessdiff.cli.hydra_app import launch; launch('train', lambda _: __import__('torch'))"


def spins(code, folder, **settings):
    """How often a thread of torch's OpenMP spins before it sleeps, by the library's own account."""
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment |= {"OMP_DISPLAY_ENV": "VERBOSE", **settings}
    said = subprocess.run(
        [sys.executable, "-c", code],
        env=environment,
        cwd=folder,
        stderr=subprocess.PIPE,
        text=True,
        check=True,
    ).stderr
    return int(re.search(r"GOMP_SPINCOUNT = '(\d+)'", said)[1])


@pytest.mark.skipif(sys.platform != "linux", reason="asks GNU's OpenMP, which torch has on Linux")
@pytest.mark.parametrize(
    ("code", "settings", "sleeps"),
    [
        (COMMAND, {}, True),
        ("import chessdiff.model", {}, True),
        ("import chessdiff.training, torch", {}, True),
        ("import chessdiff.training, torch", {"OMP_WAIT_POLICY": "ACTIVE"}, False),
    ],
    ids=["the command", "model", "training", "the user's choice"],
)
def test_idle_threads_do_not_spin(code, settings, sleeps, tmp_path):
    assert (spins(code, tmp_path, **settings) == 0) == sleeps
