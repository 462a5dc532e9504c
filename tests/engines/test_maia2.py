import importlib
import math
import sys
from fractions import Fraction

import numpy as np
import pytest

from chessdiff._runtime.files import user_cache
from chessdiff.errors import NetError, SettingError
from chessdiff.puzzle import SUCCESS_COLUMNS, Puzzle
from tests.fake_maia2 import random_maia2, write_random_maia2
from tests.support import LEGAL_FEN, LEGAL_MOVES, random_puzzles

PUZZLES = {
    "mate in two": Puzzle.parse(LEGAL_FEN, LEGAL_MOVES),
    "white castles": Puzzle.parse("4k3/8/8/8/8/8/8/R3K2R w KQ - 0 1", "O-O"),
    "black castles": Puzzle.parse("r3k2r/8/8/8/8/8/8/4K3 b kq - 0 1", "O-O-O Ke2 Rh2+"),
    "en passant": Puzzle.parse("4k3/8/8/8/3pP3/8/8/4K3 b - e3 0 1", "dxe3"),
    "under-promotion": Puzzle.parse("4k3/8/8/8/8/8/1p6/R3K3 b - - 0 1", "bxa1=N"),
}


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    return write_random_maia2(tmp_path_factory.mktemp("maia2"))


@pytest.fixture
def adapter(checkpoints):
    return importlib.import_module("chessdiff.engines.maia2")


@pytest.fixture(scope="module")
def originals():
    return {"rapid": random_maia2(0), "blitz": random_maia2(1)}


@pytest.mark.parametrize("name", PUZZLES)
def test_each_column_is_the_product_of_the_packages_own_answers(
    adapter, checkpoints, originals, name, monkeypatch
):
    from maia2 import inference

    monkeypatch.setattr(inference, "round", lambda value, digits: value, raising=False)
    puzzle, prepared, expected = PUZZLES[name], inference.prepare(), []
    for column in SUCCESS_COLUMNS:
        *_, speed, elo = column.split("_")
        board, chances = puzzle.board(), []
        for move in puzzle.moves:
            if board.turn == puzzle.board().turn:
                moves, _ = inference.inference_each(
                    originals[speed], prepared, board.fen(), int(elo), int(elo)
                )
                chances.append(moves[move.uci()])
            board.push(move)
        expected.append(math.prod(chances))
    found = adapter.Maia2.load(*checkpoints, device="cpu").success_probabilities([puzzle])[0]
    assert found == pytest.approx(expected, rel=1e-4)
    assert found != pytest.approx([*expected[1:11], expected[0], *expected[11:]], rel=1e-3)


def test_batches_do_not_change_the_answer(adapter, originals):
    puzzles = random_puzzles(8)
    together = adapter.Maia2(**originals, batch_size=5).success_probabilities(puzzles)
    single = adapter.Maia2(**originals, batch_size=1)
    alone = np.vstack([single.success_probabilities([puzzle]) for puzzle in puzzles])
    assert together == pytest.approx(alone, rel=1e-4, abs=0)
    assert 0 < together.min() < 1e-5, "long lines are not rounded to zero"
    assert single.success_probabilities([]).shape == (0, 22)


def test_a_bare_checkpoint_of_another_size_loads(adapter, tmp_path):
    import torch

    model = random_maia2(2, dim_cnn=4, dim_vit=8, elo_dim=2, num_blocks_cnn=3, num_blocks_vit=2, vit_length=5)
    torch.save(model.state_dict(), tmp_path / "own.pt")
    torch.testing.assert_close(adapter.read_checkpoint(tmp_path / "own.pt").state_dict(), model.state_dict())


@pytest.mark.parametrize(
    ("content", "message"),
    [({"step": Fraction(1, 3)}, "more than tensors"), ({"step": 3}, "do not fit"), ([], "do not fit")],
)
def test_other_checkpoints_are_refused(adapter, tmp_path, content, message):
    import torch

    torch.save(content, tmp_path / "other.pt")
    with pytest.raises(NetError, match=rf"other\.pt.*{message}"):
        adapter.read_checkpoint(tmp_path / "other.pt")


def test_a_model_not_named_comes_from_the_package_into_the_cache(
    adapter, checkpoints, originals, monkeypatch, capsys
):
    calls = []

    def from_pretrained(type, device, save_root):
        calls.append((type, save_root))
        print("Downloading")
        return originals[type]

    monkeypatch.setattr(adapter, "from_pretrained", from_pretrained)
    puzzles = [PUZZLES["mate in two"]]
    found = adapter.Maia2.load(rapid=checkpoints[0], device="cpu").success_probabilities(puzzles)
    assert found == pytest.approx(adapter.Maia2(**originals).success_probabilities(puzzles))
    assert calls == [("blitz", str(user_cache() / "maia2"))]
    assert capsys.readouterr() == ("", "Downloading\n")


def test_a_failed_download_says_what_to_do(adapter, tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError("no route")

    monkeypatch.setattr("maia2.model.download_google_drive_file", offline)
    with pytest.raises(NetError, match=r"no route.*rapid_model\.pt.*--rapid"):
        adapter.Maia2.load(device="cpu")
    with pytest.raises(NetError, match=r"cannot read.*typo\.pt"):
        adapter.Maia2.load(blitz=tmp_path / "typo.pt", device="cpu")


def test_bad_settings_are_refused(adapter, checkpoints):
    with pytest.raises(SettingError, match="abacus"):
        adapter.Maia2.load(*checkpoints, device="abacus")
    with pytest.raises(SettingError, match="batch size"):
        adapter.Maia2.load(*checkpoints, device="cpu", batch_size=0)


def test_without_the_package_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "maia2", None)
    monkeypatch.delitem(sys.modules, "chessdiff.engines.maia2", raising=False)
    with pytest.raises(NetError, match="pip install --no-deps --ignore-requires-python maia2"):
        importlib.import_module("chessdiff.engines.maia2")
