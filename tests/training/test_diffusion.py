from collections import Counter

import chess
import numpy as np
import pytest
import torch
from hydra.utils import instantiate

from chessdiff.compose.generator.sampling import Sampler
from chessdiff.compose.generator.training import DiffusionModule, train_diffusion
from chessdiff.encoding.position_code import decode_position, encode_position
from chessdiff.errors import BundleError, SettingError
from tests.training.runs import configure, write_rows

TINY = [
    "experiment=diffusion",
    "diffusion.model.denoiser={channels: 32, layers: 1, heads: 1, hidden: 32}",
    "diffusion.model.steps=12",
    "data.batch_size=16",
    "optimizer.lr=0.01",
    "diffusion.unrated_share=0.7",
]
EASY, HARD = "6k1/5ppp/8/8/8/8/8/R5K1 w - - 0 1", "kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1"


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    """Settings for a world with two positions."""
    rows = [{"FEN": EASY, "Moves": "a1a8", "Rating": 600}, {"FEN": HARD, "Moves": "a1a6", "Rating": 2200}]
    file = write_rows(tmp_path_factory.mktemp("two") / "two.csv", rows * 320)
    return [*TINY, f"data.train={file}", f"data.validation={file}", "data.validation_limit=32"]


@pytest.fixture(scope="module", params=["absorbing", "uniform"])
def sampler(request, tmp_path_factory, two):
    settings = [*two, f"diffusion.model.transition={request.param}", "trainer.max_epochs=6"]
    return Sampler(train_diffusion(configure(tmp_path_factory.mktemp("generator"), *settings)).folder)


def fens(codes):
    return Counter(board and board.fen() for board in map(decode_position, codes))


@pytest.mark.parametrize("sampler", ["absorbing"], indirect=True)
def test_it_learns_both_positions_and_does_not_blend_them(sampler):
    drawn = fens(sampler.sample(40))
    assert min(drawn[EASY], drawn[HARD]) >= 5
    assert drawn[EASY] + drawn[HARD] >= 24  # tokens drawn independently would give none


def test_a_rating_steers_it(sampler):
    assert fens(sampler.sample(16, rating=600))[EASY] >= 10
    assert fens(sampler.sample(16, rating=2200))[HARD] >= 10


def test_varying_mends_a_position(sampler):
    code = encode_position(chess.Board(HARD.replace("pp6", "p7")))
    assert fens(sampler.vary(code, 32, seed=[1], rating=2200))[HARD] >= 3


def test_a_sample_depends_only_on_its_seed_and_number(sampler):
    codes = sampler.sample(12, seed=3)
    np.testing.assert_array_equal(codes[5:], sampler.sample(7, seed=3, start=5))
    assert not np.array_equal(codes, sampler.sample(12, seed=4))
    assert sampler.sample(0).shape == (0, 72)


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, two, monkeypatch):
    settings = [*two, "data.limit=64", "checkpoint_minutes=0"]
    unbroken = train_diffusion(configure(tmp_path / "unbroken", *settings))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(DiffusionModule, "on_after_backward", lambda self: 1 / (self.global_step - 6))
        train_diffusion(configure(tmp_path / "broken", *settings))
    assert train_diffusion(configure(tmp_path / "broken", *settings)).label == unbroken.label


def test_a_checkpoint_from_before_the_switches_resumes_only_with_them_on(tmp_path, two, monkeypatch):
    settings = [*two, "data.limit=64", "checkpoint_minutes=0"]
    switches = [f"diffusion.model.denoiser.{name}" for name in ("token_counts", "square_biases")]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(DiffusionModule, "on_after_backward", lambda self: 1 / (self.global_step - 6))
        train_diffusion(configure(tmp_path, *settings, *(f"~{switch}" for switch in switches)))
    checkpoint = torch.load(tmp_path / "last.ckpt")
    del checkpoint["callbacks"]["Checkpoints"]["trainer"]  # nor had 0.1.0 this
    torch.save(checkpoint, tmp_path / "last.ckpt")
    for switch in switches:
        with pytest.raises(SettingError, match="other token_counts or square_biases"):
            train_diffusion(configure(tmp_path, *settings, f"{switch}=false"))
    assert train_diffusion(configure(tmp_path, *settings)).manifest.training["steps"] == 8


def test_without_counts_and_biases_it_has_neither_and_still_samples(tmp_path, two):
    off = "diffusion.model.denoiser={token_counts: false, square_biases: false}"
    config = configure(tmp_path, *two, "data.limit=64", off)
    denoiser = instantiate(config.diffusion.model.denoiser)
    assert not [name for name in denoiser.state_dict() if "nearness" in name]
    assert denoiser.context[0].in_features == 16  # the step's and the rating's waves
    assert Sampler(train_diffusion(config).folder).sample(2).shape == (2, 72)


@pytest.mark.parametrize("experiment", ["diffusion_full", "diffusion_paper"])
def test_the_papers_size_is_a_config(tmp_path, experiment):
    with torch.device("meta"):
        model = instantiate(configure(tmp_path, f"experiment={experiment}").diffusion.model)
    assert model.denoiser.token_counts == (experiment == "diffusion_full")
    assert round(sum(weight.numel() for weight in model.parameters()) / 1e6, 1) == 30.8
    assert (model.process.transition, model.process.steps) == ("uniform", 1000)


def test_the_shipped_generator_mostly_makes_valid_positions():
    boards = [decode_position(code) for code in Sampler().sample(16)]
    assert sum(isinstance(board, chess.Board) and board.is_valid() for board in boards) >= 11


def test_mistakes_are_named():
    with pytest.raises(BundleError, match="not a generator"):
        Sampler("lite")
    with pytest.raises(SettingError, match="negative"):
        Sampler().sample(1, seed=-1)
    with pytest.raises(SettingError, match="between 0 and 4000"):
        Sampler().sample(1, rating=float("nan"))
