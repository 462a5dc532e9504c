import json
import os

import pytest

from chessdiff.cli.output import write_results
from chessdiff.errors import FormatError, SettingError
from chessdiff.report.formats import Format
from tests.results import failed, rated


@pytest.mark.parametrize(
    ("results", "code"), [([], 0), ([rated()], 0), ([rated(), failed()], 1), ([failed(), failed()], 2)]
)
@pytest.mark.parametrize("format", ["table", "csv", "jsonl", "pgn", "html", "ints"])
def test_the_exit_code_says_how_much_failed(results, code, format):
    assert write_results(results, format) == code


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.CSV", "id,fen"),
        ("a.jsonl", '{"id"'),
        ("a.pgn", "[Event"),
        ("a.html", "<!doctype"),
        ("a.txt", "Puzzle"),
    ],
)
def test_the_extension_picks_the_format(tmp_path, capsys, name, start):
    write_results([rated()], None, tmp_path / name)
    assert (tmp_path / name).read_text(encoding="utf-8").lstrip().startswith(start)
    assert capsys.readouterr() == ("", "")


def test_unclear_requests_are_refused(tmp_path):
    with pytest.raises(SettingError, match="give --format"):
        write_results([rated()], None, tmp_path / "a.doc")
    with pytest.raises(SettingError, match="--keep-columns"):
        write_results([rated()], "html", keep_columns=True)
    with pytest.raises(FormatError, match="no such folder"):
        write_results([rated()], None, tmp_path / "absent" / "a.csv")
    assert not list(tmp_path.iterdir())


def test_sorting_is_stable_and_puts_bad_records_last(capsys):
    write_results([failed("x"), rated("c", 2000), rated("b", 900), rated("a", 900)], "jsonl", sort=True)
    assert [json.loads(line)["id"] for line in capsys.readouterr().out.splitlines()] == ["b", "a", "c", "x"]


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_an_input_is_never_overwritten(tmp_path, link):
    source = output = tmp_path / "in.csv"
    source.write_text("mine")
    if link:
        link(source, output := tmp_path / "other.csv")
    with pytest.raises(SettingError, match="overwrite"):
        write_results([rated()], None, output, [source])
    assert source.read_text() == "mine"


def test_redirections_of_an_input_are_seen(tmp_path, monkeypatch):
    source = tmp_path / "in.csv"
    with source.open("a+") as file:
        monkeypatch.setattr("sys.stdin", file)
        monkeypatch.setattr("sys.stdout", file)
        with pytest.raises(SettingError, match="overwrite"):
            write_results([rated()], None, source, ["-"])
        with pytest.raises(SettingError, match="overwrite"):
            write_results([rated()], "csv", None, [source])


def test_an_interrupted_run_leaves_the_old_file(tmp_path):
    def interrupted():
        yield rated()
        raise KeyboardInterrupt

    output = tmp_path / "out.jsonl"
    output.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_results(interrupted(), None, output)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_results([rated()], "ints", pipe)
        assert reader.read() == "1200\n"


def test_ints_are_all_or_nothing(tmp_path, capsys):
    assert write_results([rated(), failed()], "ints", tmp_path / "out.txt") == 1
    assert write_results([rated(), failed()], "ints") == 1
    out, err = capsys.readouterr()
    assert (out, list(tmp_path.iterdir())) == ("", [])
    assert "nothing was written" in err


def test_each_kind_of_fault_is_told_once(capsys):
    results = [rated(warnings=("reply_dropped",), line=line) for line in (2, 3, 4)]
    results += [failed(cause=f"illegal move 'e{n}' in {n}/8", line=n) for n in range(5, 1005)]
    write_results([*results, failed(cause="no moves\x1b[2J", line=2000)], "jsonl")
    warning, *errors = capsys.readouterr().err.splitlines()
    assert warning.startswith("warning: in.csv: line 2 (and 2 more like it): The line ended")
    assert errors == [
        "error: in.csv: line 5: illegal move 'e5' in 5/8 (and 999 more like it)",
        r"error: in.csv: line 2000: no moves\x1b[2J",
        "3 rated, 1,001 failed",
    ]


def test_the_summary_is_short_however_varied_the_faults(capsys):
    write_results([failed(cause="x" * length) for length in range(1, 101)], "jsonl")
    assert capsys.readouterr().err.splitlines()[20:] == [
        "error: 80 more of other kinds",
        "0 rated, 100 failed",
    ]


@pytest.mark.parametrize("format", Format)
@pytest.mark.parametrize("count", [1, 2])
def test_a_run_that_rates_nothing_leaves_the_old_file(tmp_path, capsys, format, count):
    (output := tmp_path / "out").write_text("old")
    assert write_results([failed()] * count, format, output) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    assert "no moves" in capsys.readouterr().err


def test_work_that_gave_no_puzzle_still_counts(tmp_path):
    assert write_results([failed()], None, tmp_path / "out.csv", did_work=lambda: True) == 1
    assert "no moves" in (tmp_path / "out.csv").read_text()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions_and_is_private_meanwhile(tmp_path, mode):
    def results():
        assert [path.stat().st_mode & 0o777 for path in tmp_path.glob(".*.part")] == [0o600]
        yield rated()

    (output := tmp_path / "out.csv").touch()
    output.chmod(mode)
    write_results(results(), None, output)
    assert (output.stat().st_mode & 0o777, output.read_text()[:2]) == (mode, "id")


def test_a_title_names_any_page_and_nothing_else(capsys):
    for format in Format:
        if format.is_page:
            write_results([rated()], format, title="Forks & pins")
            assert "<title>Forks &amp; pins" in capsys.readouterr().out
        else:
            with pytest.raises(SettingError, match="--title is for"):
                write_results([rated()], format, title="Forks")
