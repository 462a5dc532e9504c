from itertools import islice

import pytest

from chessdiff.data.labels import read_labelled
from chessdiff.data.leakage import bucket_of, split_of
from chessdiff.errors import FormatError
from chessdiff.formats.reading import check_entry, read_puzzles
from tests.support import LEGAL_FEN, LEGAL_MOVES, colour_mirror, random_puzzles, shared


def write(path, *labels, header="Rating,NbPlays"):
    path.write_text(
        "\n".join([f"FEN,Moves,{header}", *(f"{LEGAL_FEN},{LEGAL_MOVES},{row}" for row in labels)]) + "\n"
    )
    return path


def test_folders_patterns_filters_and_the_limit(tmp_path):
    write(tmp_path / "b.csv", "3,900", "4,900")
    write(tmp_path / "a.csv", "1,500", "2,499")
    for paths in tmp_path, tmp_path / "*.csv", [tmp_path / "a.csv", tmp_path / "b.csv"]:
        assert [one.rating for one in read_labelled(paths, min_plays=500, limit=2)] == [1, 3]


def test_a_filter_needs_its_column(tmp_path):
    with pytest.raises(FormatError, match=r"line 2: no RatingDeviation.*data.max_deviation=null"):
        list(read_labelled(write(tmp_path / "a.csv", "1,500"), max_deviation=90))


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("hard,500", "Rating is not a number: 'hard'"),
        ("nan,500", "Rating is not a number: 'nan'"),
        ("2,many", "NbPlays is not a number: 'many'"),
    ],
)
def test_a_label_that_is_no_number_fails_only_its_record(tmp_path, labels, cause):
    read = read_labelled(write(tmp_path / "a.csv", "1,500", labels, "3,500"), min_plays=500)
    outcomes = [(one.rating, check_entry(one.entry).error) for one in read]
    assert outcomes == [(1, None), (None, f"line 3: {cause}"), (3, None)]


def test_a_cut_off_row_has_no_labels_to_filter_on(tmp_path):
    path = write(tmp_path / "a.csv", "1,500")
    path.write_text(f"{path.read_text()}{LEGAL_FEN},Bxf7+")
    assert "cut off" in list(read_labelled(path, min_plays=500))[1].entry.error


def test_a_colour_mirror_is_in_the_same_split():
    puzzles = random_puzzles(30)
    assert [bucket_of(colour_mirror(puzzle)) for puzzle in puzzles] == [*map(bucket_of, puzzles)]
    assert len({*map(bucket_of, puzzles)}) > 20


@pytest.mark.parametrize(
    ("file", "split"), [("train/part-03", "train"), ("validation", "validation"), ("test", "test")]
)
def test_the_split_is_that_of_the_published_figures(file, split):
    puzzles = islice(read_puzzles(shared(f"data/{file}.parquet")), 200)
    assert set(map(split_of, puzzles)) == {split}


def test_a_doubt_about_columns_names_no_flag_that_training_lacks(tmp_path):
    (tmp_path / "a.csv").write_text(f"fen,move,answer,rating\n{LEGAL_FEN},Nxd1,Bxf7+,900\n")
    with pytest.raises(FormatError, match="'move' and 'answer' give different puzzles; remove"):
        list(read_labelled(tmp_path / "a.csv"))
