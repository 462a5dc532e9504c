"""Merging runs, and learning from another run's predictions."""

import numpy as np
import onnx
import pytest

from chessdiff.errors import FormatError, SettingError
from chessdiff.rating.rater import Rater
from tests.support import random_puzzles
from tests.training.runs import SMALL, assert_rates_as_trained, lichess_rows, read_rows, run, write_rows

QUICK = ["experiment=small", *SMALL, "trainer.max_epochs=3"]
LEARNT = [*QUICK, "trainer.max_epochs=10", "optimizer.lr=0.01"]


def column(path, name):
    return np.array([float(row[name]) for row in read_rows(path)])


@pytest.fixture(scope="module")
def members(tmp_path_factory, data, net):
    folder = tmp_path_factory.mktemp("members")
    trunk = ["+embedder@model.embedders.a=squares", f"model.embedders.a.net={net}"]
    settings = [*LEARNT, *data, "predict_train=true", "model.themes=[fork,pin]"]
    return [run(folder / "a", *settings), run(folder / "b", *settings, *trunk, "seed=1")]


def merge(output, members):
    return run(output, f"members=[{','.join(str(member.folder.parent) for member in members)}]")


def test_a_merged_bundle_is_the_members_weighted_mean(tmp_path, files, members):
    merged = merge(tmp_path, members)
    assert_rates_as_trained(merged, files[1])
    shares = [member["share"] for member in merged.manifest.training["members"]]
    assert sum(shares) == pytest.approx(1, abs=1e-3)
    assert min(shares) > 0

    puzzles = random_puzzles(40, 5)
    each = [[one.rating for one in Rater.load(member.folder).rate(puzzles)] for member in members]
    ratings = Rater.load(merged.folder).rate(puzzles)
    np.testing.assert_allclose([one.rating for one in ratings], np.dot(shares, each), atol=0.5)
    assert any({"fork", "pin"} & set(one.themes) for one in ratings)
    scores = [bundle.manifest.scores["validation"]["mse"] for bundle in [merged, *members]]
    assert scores[0] < min(scores[1:])
    assert len(read_rows(tmp_path / "train.csv")) == 200


def test_members_that_are_experiments_are_trained_with_the_runs_overrides(tmp_path, data, members):
    settings = [*LEARNT[1:], *data, "predict_train=true", "model.themes=[fork,pin]"]
    listed = "members=[{experiment: small}, {experiment: small, seed: 1, stages: [{}]}]"
    merged = run(tmp_path, listed, *settings)
    assert read_rows(tmp_path / "member-1/validation.csv") == read_rows(
        members[0].folder.parent / "validation.csv"
    )
    assert [member["seed"] for member in merged.manifest.training["members"]] == [0, 1]

    (tmp_path / "member-2/stage-1/validation.csv").unlink()
    again = run(tmp_path, listed, *settings, "data.min_plays=null")
    assert again.manifest.scores["validation"]["mse"] == pytest.approx(
        merged.manifest.scores["validation"]["mse"], rel=0.01
    )


@pytest.mark.parametrize(
    ("member", "cause"),
    [("{seed: 1}", "name its experiment"), ("{experiment: boosting}", "be a neural rater")],
)
def test_a_bad_member_is_refused_before_any_is_trained(tmp_path, data, member, cause):
    with pytest.raises(SettingError, match=f"member 2 must {cause}"):
        run(tmp_path, f"members=[{{experiment: small}}, {member}]", *data)
    assert not (tmp_path / "member-1").exists()


def test_runs_that_do_not_fit_together_are_refused(tmp_path, data, members):
    fewer = run(tmp_path / "fewer", *QUICK, *data, "data.validation_limit=30")
    with pytest.raises(SettingError, match="must hold the same puzzles"):
        merge(tmp_path, [members[0], fewer])
    final = run(tmp_path / "final", *QUICK, *data, "data.final_position=true")
    with pytest.raises(SettingError, match="same boards"):
        merge(tmp_path, [members[0], final])
    with pytest.raises(SettingError, match="two or more"):
        merge(tmp_path, members[:1])


def test_weights_are_stored_in_half_precision(members):
    tensors = onnx.load_from_string(members[1].read("model.onnx")).graph.initializer
    assert max(tensors, key=lambda tensor: np.prod(tensor.dims)).data_type == onnx.TensorProto.FLOAT16


def test_a_teachers_ratings_pull_the_model_their_share_of_the_way(tmp_path, files, data):
    raised = [{"id": row["PuzzleId"], "rating": int(row["Rating"]) + 400} for row in read_rows(files[0])]
    teacher = f"data.teacher_ratings={write_rows(tmp_path / 'teacher.csv', raised)}"
    run(tmp_path, *LEARNT, *data, teacher, "data.teacher_share=0.5", "+trainer.limit_val_batches=0")
    predictions = tmp_path / "validation.csv"
    assert np.mean(column(predictions, "rating") - column(predictions, "actual")) == pytest.approx(
        200, abs=50
    )


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("id,rating\nother,1500\n", SettingError, "no id in"),
        ("id,rating\np0-0,high\n", FormatError, "line 2"),
        ("name,elo\n", FormatError, "needs the columns id and rating"),
    ],
)
def test_a_useless_teacher_file_is_named(tmp_path, data, text, error, message):
    (tmp_path / "teacher.csv").write_text(text)
    with pytest.raises(error, match=message):
        run(tmp_path, *QUICK, *data, f"data.teacher_ratings={tmp_path / 'teacher.csv'}")


def test_weights_by_plays_discount_puzzles_that_few_have_tried(tmp_path, data):
    rows = [
        row | ({"NbPlays": 1, "Rating": row["Rating"] + 800} if n % 2 else {"NbPlays": 900})
        for n, row in enumerate(lichess_rows(200))
    ]
    noisy = [*LEARNT, *data, f"data.train={write_rows(tmp_path / 'noisy.csv', rows)}"]
    plain = run(tmp_path / "plain", *noisy).manifest.scores["validation"]["mse"]
    weighted = run(tmp_path / "weighted", *noisy, "data.full_weight_plays=500")
    assert weighted.manifest.scores["validation"]["mse"] < plain / 2
