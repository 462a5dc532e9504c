import itertools
import math
import multiprocessing.synchronize
from types import SimpleNamespace

import pytest

from chessdiff._runtime import parallel
from chessdiff._runtime.parallel import ordered_map
from tests.clusters import wait_until, write_slowly


@pytest.mark.parametrize("workers", [1, 2])
def test_results_come_in_order_and_little_is_read_ahead(workers):
    tasks = itertools.count()
    results = ordered_map(math.factorial, tasks, workers)
    assert list(itertools.islice(results, 6)) == [1, 1, 2, 6, 24, 120]
    results.close()
    assert next(tasks) <= 6 + 2 * workers


def test_a_workers_error_reaches_the_caller():
    with pytest.raises(ValueError, match="negative"):
        list(ordered_map(math.factorial, [1, -1], 2))


def test_closing_interrupts_the_tasks_in_hand_and_lets_them_clean_up(tmp_path):
    results = ordered_map(write_slowly, [(tmp_path / str(n), 600 * n) for n in range(9)], 2)
    next(results)
    wait_until(lambda: len(list(tmp_path.glob(".*.part"))) == 2)
    results.close()
    assert [path.name for path in tmp_path.iterdir()] == ["0"]
    assert not multiprocessing.active_children()


def test_a_system_without_shared_memory_works_in_one_process(monkeypatch, caplog):
    def refuse(*_, **__):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(multiprocessing.synchronize.SemLock, "__init__", refuse)
    assert list(ordered_map(math.factorial, [3, 4], 2)) == [6, 24]
    assert "Working in one process" in caplog.text


def test_the_pool_keeps_within_the_limit_of_windows(monkeypatch):
    sizes = []
    monkeypatch.setattr(parallel, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(parallel, "_start_pool", lambda job, workers, stack: sizes.append(workers))
    assert (list(ordered_map(abs, [-1], 128)), sizes) == ([1], [61])
