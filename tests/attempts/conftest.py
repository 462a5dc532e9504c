import pytest

from chessdiff.cli.output import write_results
from tests.attempts.weeks import HEADER, WEEK_1, WEEK_2, result


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_results(map(result, range(20)), output=tmp_path / "rated.csv")
    for name, rows in ("week1", WEEK_1), ("week2", WEEK_2), ("both", WEEK_1 + WEEK_2):
        (tmp_path / f"{name}.csv").write_text(HEADER + rows, encoding="utf-8")
    return tmp_path
