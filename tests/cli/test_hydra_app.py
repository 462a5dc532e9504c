import sys
from concurrent.futures.process import BrokenProcessPool

import pytest

from chessdiff.cli import hydra_app
from chessdiff.errors import SettingError


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Launch a task on a small config, and return the exit code."""
    (tmp_path / "job.yaml").write_text(
        "size: 1\nneeded: ???\nhydra:\n  job_logging: {root: {handlers: []}}\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hydra_app, "shipped", lambda folder: tmp_path)

    def run(task, *arguments):
        monkeypatch.setattr(sys, "argv", ["job.py", *arguments])
        try:
            hydra_app.launch("job", task)
        except SystemExit as stop:
            return stop.code
        return 0

    return run


def refuse(config=None):
    raise SettingError("size is too large")


def test_overrides_reach_the_task(launch):
    sizes = []
    assert launch(lambda config: sizes.append(config.size), "size=4") == 0
    assert sizes == [4]


def test_a_users_error_is_one_line(launch, capsys):
    assert launch(refuse) == 2
    assert capsys.readouterr().err == "error: size is too large\n"


def test_a_users_error_inside_instantiate_is_one_line(launch, capsys):
    from hydra.utils import instantiate

    target = {"_target_": "chessdiff.rating.rescaler.Side", "slope": -1, "knee": 1}
    assert launch(lambda config: instantiate(target)) == 2
    assert capsys.readouterr().err == "error: slope and knee must be positive, not -1 and 1\n"


def test_bad_and_missing_settings_are_named(launch, capsys):
    assert launch(refuse, "sise=4") == 2
    assert "sise" in capsys.readouterr().err
    assert launch(lambda config: config.needed) == 2
    assert capsys.readouterr().err.startswith("error: Missing mandatory value: needed")


def test_a_bug_keeps_its_traceback(launch, capsys):
    assert launch(lambda config: 1 / 0) == 2
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_task_chooses_its_exit_code(launch):
    assert launch(lambda config: sys.exit(1)) == 1


def test_a_sweep_outlives_a_failed_job(launch):
    sizes = []
    code = launch(
        lambda config: refuse() if config.size == 2 else sizes.append(config.size), "-m", "size=1,2,3"
    )
    assert (code, sizes) == (2, [1, 3])


@pytest.mark.parametrize("module", ["hydra", "safetensors"])
def test_without_a_library_it_names_the_extra(launch, monkeypatch, capsys, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert launch(lambda config: __import__(module)) == 2
    assert "chessdiff[train]" in capsys.readouterr().err


def test_a_killed_worker_is_one_line(launch, capsys):
    def lose_a_worker(config):
        raise BrokenProcessPool

    assert launch(lose_a_worker) == 2
    assert capsys.readouterr().err.startswith("error: a worker was killed")
