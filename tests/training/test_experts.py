import json
from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hydra.utils import instantiate

from chessdiff.errors import SettingError
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import Featurizer
from chessdiff.formats.reading import read_records
from chessdiff.model import PieceTrunk
from chessdiff.puzzle import Puzzle
from chessdiff.rating.rater import Rater
from chessdiff.training.module import Curriculum, CurriculumModule
from tests.support import random_puzzles
from tests.training.runs import SMALL, assert_rates_as_trained, configure, read_rows, run

TRUNK = ["model.embedders.pieces.channels=32", "model.embedders.pieces.layers=2"]
UNTAUGHT = ["data.maia_limit=0", "data.auxiliary_nets=[]", "data.min_plays=null"]
# Fourteen steps: six with one body, four for the experts alone, and four with everything.
EXPERTS = [
    "experiment=experts",
    *SMALL,
    *TRUNK,
    *UNTAUGHT,
    "trainer.max_epochs=2",
    "curriculum.shares=[6,4,4]",
]


def inputs_of(names, puzzles):
    return Featurizer(make_recipe(names))(puzzles)[0]


def changed(before, after):
    """The experts, by number, and `shared` for anything else, whose weights differ."""
    names = [name for name in before if not torch.equal(before[name], after[name])]
    return {name.split("bodies.")[1][0] if "bodies." in name else "shared" for name in names}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, data):
    """The bundle, and for each step its routing and the weights before and after it."""
    steps = []

    def weights(module):
        return {name: tensor.detach().clone() for name, tensor in module.named_parameters()}

    def before(module, optimizer):
        steps.append([int(module.model.embedders[0].routed), weights(module)])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CurriculumModule, "on_before_optimizer_step", before)
        patch.setattr(
            CurriculumModule, "on_train_batch_end", lambda self, *_: steps[-1].append(weights(self))
        )
        return run(tmp_path_factory.mktemp("experts"), *EXPERTS, *data), steps


def test_each_phase_changes_only_the_weights_it_should(trained):
    _, steps = trained
    assert [routed for routed, *_ in steps] == [0] * 6 + [1] * 4 + [2] * 4
    by_phase = [set(), set(), set()]
    for routed, before, after in steps:
        by_phase[routed] |= changed(before, after)
    assert by_phase == [{"shared", "0"}, {"0", "1", "2", "3"}, {"shared", "0", "1", "2", "3"}]


def test_the_experts_start_as_copies_of_the_shared_body(trained):
    _, steps = trained
    between = [changed(first[2], second[1]) for first, second in pairwise(steps)]
    assert between == [set()] * 5 + [{"1", "2", "3"}] + [set()] * 7
    for name, tensor in steps[6][1].items():
        if "bodies.3" in name:
            assert torch.equal(tensor, steps[5][2][name.replace("bodies.3", "bodies.0")])


@pytest.mark.parametrize("stop", [3, 6, 8, 12])
def test_it_resumes_in_any_phase(tmp_path, data, trained, monkeypatch, stop):
    steps, original = [], CurriculumModule.training_step

    def step(self, batch):
        steps.append(self.global_step)
        if len(steps) == stop + 1:
            raise MemoryError
        return original(self, batch)

    monkeypatch.setattr(CurriculumModule, "training_step", step)
    with pytest.raises(MemoryError):
        run(tmp_path, *EXPERTS, *data, "checkpoint_minutes=0")
    assert run(tmp_path, *EXPERTS, *data).label == trained[0].label
    assert steps == [*range(stop + 1), *range(stop, 14)]


def test_the_bundle_rates_as_it_trained_even_when_an_expert_gets_no_board(trained, files):
    bundle, _ = trained
    together = assert_rates_as_trained(bundle, files[1])
    rater = Rater.load(bundle.folder)
    alone = [rater.rate([one.puzzle])[0].rating for one in together]
    np.testing.assert_allclose(alone, [one.rating for one in together], atol=0.01)


def test_the_bundle_runs_only_two_experts_for_a_board(trained, files, tmp_path):
    bundle, _ = trained
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(bundle.read("model.onnx"), options)
    puzzles = [record.puzzle for record in read_records(files[1])]
    inputs = inputs_of(bundle.manifest.model["recipe"]["inputs"], puzzles)
    session.run(None, {needed.name: inputs[needed.name] for needed in session.get_inputs()})

    nodes = onnx.load_from_string(bundle.read("model.onnx")).graph.node
    ends = {f"{node.name}_kernel_time" for node in nodes if node.name.endswith("/project/Gemm")}
    events = json.loads((tmp_path / session.end_profiling()).read_text())
    rows = [event["args"]["output_type_shape"][0]["float"][0] for event in events if event["name"] in ends]
    assert len(rows) == 4
    assert sum(rows) - rows.count(1) <= 2 * inputs["boards"].sum() <= sum(rows)  # an idle expert reads one


def test_a_specialising_expert_learns_only_from_its_own_boards():
    trunk = PieceTrunk(8, channels=8, layers=2, experts=True)
    batch = {
        name: torch.from_numpy(rows) for name, rows in inputs_of(trunk.inputs, random_puzzles(40)).items()
    }
    shared = trunk(batch)
    trunk.route(1)
    vectors = trunk(batch)
    torch.testing.assert_close(vectors, shared)
    vectors[batch["routes/1"].argmax(1) == 1].sum().backward()
    assert [bool(body.project.weight.grad.any()) for body in trunk.bodies] == [False, True, False, False]


def test_each_phase_has_its_own_peak_and_decay(tmp_path):
    schedule = instantiate(configure(tmp_path).schedule)
    rates = [Curriculum(shares=[2, 1, 1], rates=[1, 0.5, 0.1]).rate(schedule, n, 12) for n in range(12)]
    assert (rates[0], rates[6], rates[9]) == (1, 0.5, 0.1)
    assert rates[5] < 0.3 and rates[8] < 0.3 and rates[11] < 0.1


def test_convolutions_rate_as_they_trained(tmp_path, files, data):
    settings = [*SMALL, *TRUNK, *UNTAUGHT, *data, "trainer.max_epochs=2"]
    assert_rates_as_trained(run(tmp_path, *settings, "model.embedders.pieces.body=convolutions"), files[1])


def test_a_net_teaches_its_opinions_and_moves_and_is_not_needed_afterwards(
    tmp_path, files, data, net, monkeypatch
):
    monkeypatch.setattr("chessdiff.data.dataset.HUMAN_OPINION", f"opinion/1:{net}")
    monkeypatch.setattr("chessdiff.data.cache.SHARD_SIZE", 128)  # the second shard has no teacher
    taught = [f"data.auxiliary_nets=[{net}]", "data.maia_limit=128", "trainer.log_every_n_steps=1"]
    settings = [*SMALL, *TRUNK, *data, *taught, "data.min_plays=null", "optimizer.lr=0.02"]
    bundle = run(tmp_path, *settings, "objective.opinions=5", "objective.moves=5", "trainer.max_epochs=8")
    rows = [row for row in read_rows(tmp_path / "logs/version_0/metrics.csv") if row["train/moves"]]
    for loss in "train/opinions", "train/moves":
        values = [float(row[loss]) for row in rows]
        assert sum(values[-7:]) < 0.8 * sum(values[:7])
    assert not bundle.manifest.model["recipe"]["nets"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("curriculum=null", "needs a curriculum"),
        ("model.embedders.pieces.experts=false", "experts=true"),
        ("curriculum.shares=[1,1]", "curriculum.shares.*length 3"),
        ("data.auxiliary_nets=[maia-1100]", "maia_limit"),
    ],
)
def test_mistakes_are_named(tmp_path, data, override, message):
    with pytest.raises(SettingError, match=message):
        run(tmp_path, *EXPERTS, *data, override)


@pytest.mark.parametrize(
    ("fen", "move", "expert"),
    [
        ("rn1qkbnr/ppp2p1p/3p2p1/4N3/2B1P3/2N5/PPPP1PPP/R1BbK2R w KQkq -", "Bxf7+", 0),
        ("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -", "e4", 1),
        ("1K1k4/1P6/8/8/8/8/r7/2R5 w - -", "Rd1+", 2),
        ("8/5k2/4b3/8/3N1P2/4K3/8/8 w - -", "Nxe6", 3),
    ],
)
def test_classic_positions_go_to_their_experts(fen, move, expert):
    [shares] = inputs_of(["routes/1"], [Puzzle.parse(fen, move)])["routes/1"]
    assert shares.argmax() == expert
    assert shares.sum() == pytest.approx(1, abs=0.01)
