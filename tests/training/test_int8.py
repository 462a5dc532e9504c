import numpy as np
import onnx

from chessdiff import Rater, read_puzzles
from chessdiff.features.manifest import GRAPH
from tests.support import random_puzzles
from tests.training.runs import read_rows, run


def test_int8_ratings_are_near_the_trainer_s_and_the_same_in_any_batch(tmp_path, data, files):
    small = "experiment=trunk", "data.maia_limit=0", "model.embedders.pieces.layers=2", "trainer.max_epochs=4"
    bundle = run(
        tmp_path,
        *small,
        *data,
        "data.min_plays=null",
        "data.validation_min_plays=0",
        "data.batch_size=32",
        "export_int8=true",
    )
    kinds = [node.op_type for node in onnx.load_from_string(bundle.read(GRAPH)).graph.node]
    assert kinds.count("QuantizeLinear") >= 8 and "QuantizeLinear" not in kinds[kinds.index("GRU") :]

    rater = Rater.load(bundle.folder)
    trained = np.array([float(row["rating"]) for row in read_rows(tmp_path / "validation.csv")])
    errors = [one.rating for one in rater.rate(read_puzzles(files[1]))] - trained
    assert 0.02 < errors.std() < 1

    puzzles = random_puzzles(60, 2)
    alone = [rater.rate([puzzle])[0].rating for puzzle in puzzles]
    assert np.allclose([one.rating for one in rater.rate(puzzles)], alone, 0, 0.002)
