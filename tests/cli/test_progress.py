import pytest

from chessdiff.cli import output
from chessdiff.rating import stream
from tests.results import rated


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    (tmp_path / "in.csv").write_text("row\n" * 8)
    return [rated(line=line) for line in (2, 3, 4)]


def test_short_work_shows_no_bar(results, monkeypatch, capsys):
    monkeypatch.setattr(stream, "PATIENCE", float("inf"))
    assert list(output.with_lines_done(results, ["in.csv"])) == results
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("files", "share"), [(["in.csv"], True), (["in.csv", "-"], False)])
def test_long_work_shows_its_count_and_if_known_its_share(results, monkeypatch, capsys, files, share):
    monkeypatch.setattr(stream, "PATIENCE", 0)
    assert list(output.with_lines_done(results, files)) == results
    out, err = capsys.readouterr()
    assert (out, "Rated 3" in err, "50%" in err) == ("", True, share)
