import csv
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from chessdiff.cli.annotate import annotate
from chessdiff.data.labels import read_labelled
from chessdiff.errors import FormatError, NetError, SettingError
from chessdiff.formats.reading import read_puzzles, read_records
from chessdiff.puzzle import SUCCESS_COLUMNS
from tests.fake_maia2 import write_random_maia2
from tests.support import LEGAL_FEN, LEGAL_MOVES, random_puzzles, shared

PUZZLES = random_puzzles(6)
HEADER = "PuzzleId,FEN,Moves,Rating,Popularity,NbPlays,Themes"
LICHESS = [
    f"00{i},{puzzle.setup.fen},{puzzle.setup.move} {puzzle.uci},{1500 + i},-5,600,fork short"
    for i, puzzle in enumerate(PUZZLES)
]


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    return write_random_maia2(tmp_path_factory.mktemp("maia2"))


@pytest.fixture
def run(checkpoints, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("in.csv", HEADER, *LICHESS)
    app = typer.Typer()
    app.command()(annotate)
    models = ["--rapid", checkpoints[0], "--blitz", checkpoints[1], "--device", "cpu"]
    return lambda *arguments: CliRunner().invoke(
        app, [*map(str, [*models, *arguments])], catch_exceptions=False
    )


def write(name, *lines):
    Path(name).write_text("\n".join([*lines, ""]))


def table(name):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def lines_of(name):
    return [record.puzzle and (record.puzzle.fen, record.puzzle.moves) for record in read_records(name)]


def test_a_lichess_file_only_gains_columns(run, checkpoints):
    from chessdiff.engines.maia2 import Maia2

    assert run("in.csv", "-o", "out.csv").exit_code == 0
    header, *rows = Path("out.csv").read_text().splitlines()
    assert header == ",".join([HEADER, *SUCCESS_COLUMNS, "error"])
    assert [row.rsplit(",", 23)[0] for row in rows] == LICHESS
    expected = Maia2.load(*checkpoints, device="cpu").success_probabilities(PUZZLES)
    for read, puzzle, probabilities in zip(read_puzzles("out.csv"), PUZZLES, expected, strict=True):
        assert (read.fen, read.moves, read.setup) == (puzzle.fen, puzzle.moves, puzzle.setup)
        assert read.success_probabilities == pytest.approx(probabilities, rel=1e-6, abs=0)
    assert [one.rating for one in read_labelled("out.csv")] == list(range(1500, 1506))


def test_old_probabilities_are_replaced_even_if_wrong(run):
    write(
        "old.csv", ",".join([HEADER, *SUCCESS_COLUMNS, "error"]), *(row + ",7" * 22 + "," for row in LICHESS)
    )
    again = run("old.csv")
    assert (again.exit_code, again.stdout) == (0, run("in.csv").stdout)


def test_a_bad_record_keeps_its_row_and_its_text(run):
    write("in.csv", HEADER, LICHESS[0], f"wrong,{LEGAL_FEN},c4f7 e8e6 c3d5,1234,0,9,mate", LICHESS[1])
    result = run("in.csv", "-o", "out.csv")
    assert result.exit_code == 1
    assert "in.csv: line 3: illegal move 'e8e6'" in result.stderr
    bad = table("out.csv")[1]
    assert (bad["input_Moves"], bad["Rating"], bad[SUCCESS_COLUMNS[0]]) == ("c4f7 e8e6 c3d5", "1234", "")
    assert bad["error"].startswith("line 3: illegal move")
    assert lines_of("out.csv") == lines_of("in.csv")
    assert table("out.csv")[2][SUCCESS_COLUMNS[0]] == run("in.csv").stdout.splitlines()[3].split(",")[-23]


def test_a_line_that_is_ambiguous_in_pgn_stays_bad_in_the_table(run):
    write("in.pgn", f'[FEN "{LEGAL_FEN}"]', '[Annotator "=1+1"]', "", "6. Bxf7+ Ke7 *")
    printed = run("in.pgn")
    write("out.csv", printed.stdout.strip())
    assert printed.exit_code == 2
    assert lines_of("out.csv") == [None]
    assert "Bxf7+ Ke7" in table("out.csv")[0]["input_Moves"]
    assert table("out.csv")[0]["Annotator"] == "'=1+1"


def test_a_run_that_annotates_nothing_leaves_the_old_file(run):
    write("in.csv", "id,fen,moves", f"a,{LEGAL_FEN},Ke8")
    write("out.csv", "name", "old")
    assert (run("in.csv", "-o", "out.csv").exit_code, table("out.csv")) == (2, [{"name": "old"}])


def test_the_first_move_flag_is_not_needed_to_read_it_back(run):
    write("in.csv", "Name,Position,Solution", f"one,{LEGAL_FEN},Bxf7+ Ke7")
    assert run("in.csv", "-o", "out.csv", "--first-move", "solver").exit_code == 0
    assert [puzzle.uci for puzzle in read_puzzles("out.csv")] == ["c4f7"]
    assert table("out.csv")[0]["input_Solution"] == "Bxf7+ Ke7"


@pytest.mark.parametrize("name", ["correct_move", "expected", "my_solution"])
def test_the_inputs_own_solution_does_not_outrank_the_line_that_was_annotated(run, name):
    write("in.csv", f"Position,{name}", f"{LEGAL_FEN},Bxf7+ Ke7")
    assert run("in.csv", "-o", "out.csv", "--first-move", "solver").exit_code == 0
    assert [puzzle.uci for puzzle in read_puzzles("out.csv")] == ["c4f7"]


def test_a_lone_set_up_move_is_played_so_that_it_cannot_be_misread(run):
    odd = f'{{"fen": "{LEGAL_FEN}", "moves": "{LEGAL_MOVES}"}}'
    mated = '{"fen": "rnbqkbnr/pppp1ppp/8/4p3/8/5P2/PPPPP1PP/RNBQKBNR w KQkq - 0 2", "moves": "g4 Qh4#"}'
    write("in.jsonl", mated, *[odd] * 5)
    assert "only some puzzles have a set-up move" in run("in.jsonl", "-o", "out.csv").stderr
    assert table("out.csv")[0]["Moves"] == "d8h4"
    assert lines_of("out.csv") == lines_of("in.jsonl")


def test_every_real_format_reads_back(run):
    files = [path for path in sorted(shared("inputs").rglob("*")) if path.is_file()]
    assert len(files) > 10
    for path in files:
        run(path, "-o", "out.csv")
        assert lines_of("out.csv") == lines_of(path), path
        read = (record.puzzle for record in read_records("out.csv"))
        assert all(puzzle.success_probabilities for puzzle in read if puzzle), path


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ("in.csv -o ./in.csv", SettingError, "overwrite the input"),
        ("in.csv -o out.parquet", SettingError, "plain CSV"),
        ("in.csv -o absent/out.csv", FormatError, "no such folder"),
        ("absent.csv -o out.csv", FormatError, "absent.csv"),
        ("in.csv -o out.csv --blitz in.csv", NetError, "not a Maia-2 checkpoint"),
    ],
)
def test_a_failure_leaves_every_file_as_it_was(run, arguments, error, message):
    write("out.csv", "earlier work")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(error, match=message):
        run(*arguments.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_importing_the_command_leaves_torch_alone():
    code = "import sys, chessdiff.cli.annotate; print({'torch', 'maia2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
