"""Maia-2's chance of solving a puzzle at 11 strengths and two speeds, through its makers' package."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.files import user_cache
from chessdiff.errors import NetError, SettingError
from chessdiff.puzzle import SUCCESS_COLUMNS, Puzzle

try:
    import torch
    from maia2 import inference, utils
    from maia2.main import MAIA2Model
    from maia2.model import from_pretrained
    from maia2.train import resolve_device
except ImportError as error:
    raise NetError(
        f"Maia-2 needs its makers' package, and {error.name or error} cannot be imported. Install it with: "
        "pip install 'chessdiff[maia2]' && pip install --no-deps --ignore-requires-python maia2==0.11.0"
    ) from error

STRENGTHS = tuple(int(name.rsplit("_", 1)[1]) for name in SUCCESS_COLUMNS if "_rapid_" in name)
"""The players' ratings: one in each of Maia-2's buckets. Both players have the same."""


class Maia2:
    """The rapid and the blitz model, which give a puzzle's 22 success probabilities. For one thread."""

    def __init__(self, rapid: MAIA2Model, blitz: MAIA2Model, *, batch_size: int = 32) -> None:
        """Take two of the package's models, on one device. `batch_size` counts boards."""
        if batch_size < 1:
            raise SettingError(f"the batch size must be at least 1, not {batch_size}")
        self._models = (rapid.eval(), blitz.eval())
        self._batch_size = batch_size
        self._device = next(rapid.parameters()).device
        self._move_indices, self._buckets, _ = inference.prepare()

    @classmethod
    def load(
        cls,
        rapid: str | Path | None = None,
        blitz: str | Path | None = None,
        *,
        device: str = "auto",
        batch_size: int = 32,
    ) -> Maia2:
        """Load the checkpoints named; for one left out, the makers' own, downloaded once into the cache.

        Raises `NetError` if a model cannot be had, and `SettingError` for an unusable device.
        """
        try:
            target = resolve_device(device)
        except (RuntimeError, ValueError) as error:
            raise SettingError(f"cannot use the device {device!r}: {error}") from None
        paths = {"rapid": rapid, "blitz": blitz}
        # A mistyped path is reported before anything is downloaded.
        named = {speed: read_checkpoint(Path(path)) for speed, path in paths.items() if path is not None}
        models = [named[speed] if speed in named else _pretrained(speed) for speed in paths]
        return cls(*(model.to(target) for model in models), batch_size=batch_size)

    def success_probabilities(self, puzzles: Sequence[Puzzle]) -> NDArray[np.float64]:
        """[puzzles, 22] in the order of `SUCCESS_COLUMNS`: the product over each puzzle's solver moves."""
        steps = [(row, *step) for row, puzzle in enumerate(puzzles) for step in _solver_steps(puzzle)]
        products = np.ones((len(puzzles), len(SUCCESS_COLUMNS)))
        for start in range(0, len(steps), self._batch_size):
            rows, fens, moves = zip(*steps[start : start + self._batch_size], strict=True)
            np.multiply.at(products, list(rows), self._move_probabilities(fens, moves))
        return products

    @torch.inference_mode()
    def _move_probabilities(self, fens: Sequence[str], moves: Sequence[str]) -> NDArray[np.float64]:
        """[boards, 22]: each move's share of the probability of the legal moves."""
        encoded = [inference.preprocessing(fen, 0, 0, self._buckets, self._move_indices) for fen in fens]
        boards = torch.stack([board for board, *_ in encoded]).to(self._device)
        illegal = torch.stack([legal for *_, legal in encoded]).unsqueeze(1) == 0
        buckets = torch.tensor(buckets_of(STRENGTHS))
        logits = torch.cat([_logits(model, boards, buckets.to(self._device)) for model in self._models], 1)
        shares = logits.cpu().double().masked_fill(illegal, -torch.inf).softmax(-1).numpy()
        return shares[np.arange(len(moves)), :, [self._move_indices[move] for move in moves]]


def random_model(sizes: Mapping[str, int]) -> MAIA2Model:
    """An untrained model. `sizes` has the keys of the makers' config, such as ``dim_cnn``."""
    return MAIA2Model(len(utils.get_all_possible_moves()), utils.create_elo_dict(), SimpleNamespace(**sizes))


def buckets_of(strengths: Sequence[int]) -> list[int]:
    """Maia-2's bucket for each player's rating."""
    buckets = utils.create_elo_dict()
    return [utils.map_to_category(strength, buckets) for strength in strengths]


def read_checkpoint(path: Path) -> MAIA2Model:
    """Load a checkpoint of any size in the makers' layout, running none of its code. Raises `NetError`."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise NetError(f"cannot read the Maia-2 checkpoint {path}: {error.strerror}") from None
    except Exception:  # torch raises a different type for each kind of damage
        raise NetError(
            f"{path} is not a Maia-2 checkpoint: it is damaged, or holds more than tensors"
        ) from None
    try:
        saved = saved.get("model_state_dict", saved)
        tensors = {name.removeprefix("module."): tensor for name, tensor in saved.items()}
        model = random_model(sizes_of(tensors))
        model.load_state_dict(tensors)
    except (AttributeError, KeyError, RuntimeError, ValueError) as error:
        raise NetError(
            f"{path} is not a Maia-2 checkpoint: its tensors do not fit ({error!r:.160})"
        ) from None
    return model


def sizes_of(tensors: Mapping[str, torch.Tensor]) -> dict[str, int]:
    """The config that the package needs to build a model, read from the shapes of its tensors."""
    dim_cnn, input_channels, _, _ = tensors["chess_cnn.conv1.weight"].shape
    _, vit_length, dim_vit = tensors["pos_embedding"].shape
    return {
        "dim_cnn": dim_cnn,
        "input_channels": input_channels,
        "vit_length": vit_length,
        "dim_vit": dim_vit,
        "elo_dim": tensors["elo_embedding.weight"].shape[-1],
        "num_blocks_cnn": sum(name.endswith(".conv2.weight") for name in tensors),
        "num_blocks_vit": sum(name.endswith(".to_qkv.weight") for name in tensors),
    }


def _pretrained(speed: str) -> MAIA2Model:
    folder = user_cache() / "maia2"
    try:
        with redirect_stdout(sys.stderr):  # the package reports its progress with print
            return from_pretrained(speed, device="cpu", save_root=str(folder))
    except Exception as error:  # gdown, requests and the hash check each have their own types
        raise NetError(
            f"cannot get Maia-2's {speed} model ({' '.join(str(error).split())}). "
            f"Put the makers' {speed}_model.pt in {folder}, or name a checkpoint with --{speed}."
        ) from error


def _solver_steps(puzzle: Puzzle) -> list[tuple[str, str]]:
    """Each position with the solver to move, and the move as Maia-2 sees it: from White's side."""
    board = puzzle.board()
    steps = []
    for ply, move in enumerate(puzzle.moves):
        if ply % 2 == 0:
            steps.append(
                (board.fen(), move.uci() if board.turn == chess.WHITE else utils.mirror_move(move.uci()))
            )
        board.push(move)
    return steps


def _logits(model: MAIA2Model, boards: torch.Tensor, buckets: torch.Tensor) -> torch.Tensor:
    """[boards, buckets, moves]. The convolutions do not see the rating, so they run once a board."""
    count = len(buckets)
    tower = model.chess_cnn
    with (
        tower.register_forward_pre_hook(lambda _, inputs: (boards,)),
        tower.register_forward_hook(lambda _, inputs, output: output.repeat_interleave(count, 0)),
    ):
        players = buckets.repeat(len(boards))
        logits: torch.Tensor = model(boards.repeat_interleave(count, 0), players, players)[0]
    return logits.view(len(boards), count, -1)
