import pytest
import torch

from chessdiff.errors import SettingError
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import Featurizer
from chessdiff.model import (
    MoveFacts,
    PieceTrunk,
    RatingModel,
    Recurrent,
    Standardise,
    Transformer,
    piecewise_loss,
)
from tests.support import random_puzzles

PUZZLES = random_puzzles(16)
SEQUENCES = {
    "rnn": lambda: Recurrent(16, 8, cell="rnn"),
    "gru": lambda: Recurrent(16, 8),
    "lstm": lambda: Recurrent(16, 8, cell="lstm", layers=2),
    "transformer": lambda: Transformer(16, 8),
}


def batch_of(model, puzzles):
    [inputs] = Featurizer(make_recipe(model.inputs))(puzzles)
    return {name: torch.from_numpy(array) for name, array in inputs.items()}


def small_model(sequence="gru"):
    return RatingModel([PieceTrunk(16, channels=8, layers=2), MoveFacts(16)], SEQUENCES[sequence](), head=16)


def prepared(sequence="gru"):
    torch.manual_seed(0)
    model = small_model(sequence)
    model.prepare(batch_of(model, PUZZLES), torch.tensor([1000.0, 1500, 2000]))
    return model.eval()


@pytest.mark.parametrize("sequence", SEQUENCES)
def test_longer_puzzles_in_the_batch_change_nothing(sequence):
    model = prepared(sequence)
    together = model(batch_of(model, PUZZLES)).rating
    alone = torch.cat([model(batch_of(model, [puzzle])).rating for puzzle in PUZZLES])
    torch.testing.assert_close(together, alone)
    assert together.std() > 1e-4


@pytest.mark.parametrize("sequence", ["rnn", "gru", "lstm"])
def test_a_recurrent_layer_gives_the_same_states_and_gradients_in_training(sequence):
    torch.manual_seed(0)
    layer, counts = SEQUENCES[sequence](), torch.tensor([3, 1, 7, 3, 5])
    boards, weights = torch.randn(19, 16, requires_grad=True), torch.randn(5, 8)
    states = [layer.train(training)(boards, counts) for training in (True, False)]
    torch.testing.assert_close(*states)
    torch.testing.assert_close(*(torch.autograd.grad((one * weights).sum(), boards) for one in states))


def test_a_trunk_for_the_solver_alone_reads_its_boards_as_before_and_no_others():
    whole, own = (PieceTrunk(16, channels=8, choices=4, solver_only=only) for only in (False, True))
    expected = whole.read(batch_of(whole, PUZZLES))
    own.load_state_dict(whole.state_dict())
    solver = torch.tensor([ply % 2 == 0 for puzzle in PUZZLES for ply in range(len(puzzle.moves))])
    assert not solver.all()
    for found, before in zip(own.read(batch_of(own, PUZZLES)), expected, strict=True):
        torch.testing.assert_close(found[solver], before[solver])
        assert not found[~solver].any()


def test_embedders_are_averaged_before_the_sequence():
    model = prepared()
    batch, seen = batch_of(model, PUZZLES), []
    model.sequence.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0]))
    model(batch)
    torch.testing.assert_close(seen[0], (model.embedders[0](batch) + model.embedders[1](batch)) / 2)
    assert len(seen[0]) == sum(len(puzzle.moves) for puzzle in PUZZLES)


def test_ratings_are_normalised():
    model = prepared()
    assert model.normalise(torch.tensor(2000.0)) == 1
    assert model.points(torch.tensor(-2.0)) == 500


def test_saved_weights_load_into_a_model_that_has_seen_no_batch():
    model, fresh = prepared(), small_model().eval()
    fresh.load_state_dict(model.state_dict())
    batch = batch_of(model, PUZZLES[:3])
    torch.testing.assert_close(fresh(batch), model(batch))


def test_standardise_keeps_its_first_scales():
    layer = Standardise(floor=0)
    assert layer(torch.tensor([[0], [4]])).tolist() == [[-1], [1]]
    assert layer(torch.tensor([[8]])).tolist() == [[3]]


@pytest.mark.parametrize(("error", "loss"), [(0.25, 0.0625), (0.5, 0.25), (-1.0, 4.0)])
def test_piecewise_loss(error, loss):
    assert piecewise_loss(torch.tensor([error]), torch.zeros(1), threshold=0.5) == loss


@pytest.mark.parametrize("embedders", [[], [MoveFacts(8), MoveFacts(16)]])
def test_embedders_need_one_width(embedders):
    with pytest.raises(SettingError, match="one width"):
        RatingModel(embedders, Recurrent(8, 8))
