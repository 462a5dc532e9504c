"""Start a Hydra program on the shipped configs, with this project's messages and exit codes."""

from __future__ import annotations

import argparse
import functools
import logging
import os
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import TYPE_CHECKING
from unittest.mock import patch

from chessdiff._runtime.files import shipped
from chessdiff._runtime.parallel import let_idle_threads_sleep
from chessdiff.errors import ChessdiffError

if TYPE_CHECKING:
    from omegaconf import DictConfig

_TRAIN_EXTRA = {
    "filelock",
    "hydra",
    "matplotlib",
    "omegaconf",
    "pytorch_lightning",
    "safetensors",
    "scipy",
    "torch",
    "wandb",
    "xxhash",
}


def launch(config_name: str, task: Callable[[DictConfig], object]) -> None:
    """Run `task` on `conf/<config_name>.yaml` with the command line's overrides; once a job with --multirun.

    A `ChessdiffError`, a bad override, a failing disk, a killed worker or a missing `train` extra gives a
    short message and exit 2. A task may raise `SystemExit` for another code. A sweep goes on after a failed
    job and exits with the worst.
    """
    let_idle_threads_sleep()
    codes = [0]

    @functools.wraps(task)  # Hydra names the job after the task's module
    def job(config: DictConfig) -> object:
        try:
            return task(config)
        except SystemExit as stop:
            if not isinstance(stop.code, int) or stop.code > 2:  # such as SIGTERM's: it ends the sweep
                raise
            codes.append(stop.code)
        except Exception as error:
            if not _told(error):
                raise
            codes.append(2)
        return None

    try:
        import hydra

        with (
            patch.dict(os.environ, HYDRA_FULL_ERROR="1"),  # Hydra raises its errors, for us to report
            patch.object(logging, "raiseExceptions", False),  # a line that cannot be logged is dropped
            # From Python 3.14, argparse checks each help text as it is added, and one of Hydra's is no string
            patch.object(argparse.ArgumentParser, "_check_help", create=True),
        ):
            hydra.main(str(shipped("conf")), config_name, version_base="1.3")(job)()
    except SystemExit as stop:
        if stop.code != 1:
            raise
        codes.append(2)  # Hydra has said why; our 1 is for "some records failed"
    except KeyboardInterrupt:
        codes.append(130)
    except Exception as error:  # a bug, or Hydra's own failure, as when it cannot make its folder
        if not _told(error):
            traceback.print_exc()
        codes.append(2)
    if max(codes):
        raise SystemExit(max(codes))


def _told(error: Exception) -> bool:
    """Print the error if the user can mend it, and say whether it was printed."""
    if message := _message(error):
        print(f"error: {message}", file=sys.stderr)
    return bool(message)


def _message(error: BaseException) -> str | None:
    """What to tell the user, or `None` for a bug."""
    kinds, cause = {kind.__name__ for kind in type(error).__mro__}, error.__cause__
    if isinstance(error, ChessdiffError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name in _TRAIN_EXTRA:
        return f"{error.name} is not installed. Install the train extra: pip install 'chessdiff[train]'"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, BrokenExecutor):
        return "a worker was killed, perhaps for want of memory: run again, with fewer workers"
    if "OmegaConfBaseException" in kinds:
        return " ".join(str(error).split())
    if "InstantiationException" in kinds:
        return _message(cause) if isinstance(cause, ChessdiffError | OSError) else None
    if "CompactHydraException" in kinds:
        return f"{error}\n{cause}" if type(cause).__module__ == "omegaconf.errors" else str(error)
    return _message(cause) if isinstance(cause, OSError) else None  # as when a log cannot be opened
