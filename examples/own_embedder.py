"""An embedder from outside the package: two convolutions over the board's planes.

Train it with Hydra, from the top of a checkout:

    PYTHONPATH=examples python train.py experiment=small \
        '+model.embedders.own={_target_: own_embedder.SmallConvolutions, width: 64}'

or run this file, which trains it in a plain torch loop and writes a bundle:

    python examples/own_embedder.py examples/generated.csv outputs/own
"""

import sys
from pathlib import Path

import torch
from torch import Tensor, nn

from chessdiff.features import Featurizer, make_recipe
from chessdiff.formats import read_records
from chessdiff.model import Batch, MoveFacts, RatingModel, Recurrent, configurable
from chessdiff.training import Predictions, export_bundle


@configurable  # so that its bundle can be loaded into torch again
class SmallConvolutions(nn.Module):
    """`inputs`, `width` and `cacheable` are all that `chessdiff.model.Embedder` asks of a module."""

    inputs = ("planes/1",)
    cacheable = False  # planes are large, and quick to compute

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.layers = nn.Sequential(
            nn.Conv2d(12, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, width, 3, padding=1), nn.ReLU()
        )

    def forward(self, batch: Batch) -> Tensor:
        pieces = batch["planes/1"][:, :12].float()  # [boards, 12, 8, 8]: the present board, without history
        return self.layers(pieces).mean(dim=(2, 3))


def main(labelled: str, output: str) -> None:
    torch.manual_seed(0)
    model = RatingModel([SmallConvolutions(64), MoveFacts(64)], Recurrent(64, 64), head=64)
    recipe = make_recipe(model.inputs)
    featurizer = Featurizer(recipe)

    rows = [(row.puzzle, row.column("Rating")) for row in read_records(labelled)]
    pairs = [(puzzle, float(rating)) for puzzle, rating in rows if puzzle and rating]
    batches = []
    for start in range(0, len(pairs), 64):
        puzzles, ratings = zip(*pairs[start : start + 64], strict=True)
        [inputs] = featurizer(puzzles)
        batches.append(
            ({name: torch.from_numpy(array) for name, array in inputs.items()}, torch.tensor(ratings))
        )
    (held_out, held_out_ratings), *batches = batches

    model.prepare(*batches[0])
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for batch, ratings in batches * 15:
        optimizer.zero_grad()
        nn.functional.mse_loss(model(batch).rating, model.normalise(ratings)).backward()
        optimizer.step()

    validation = Predictions.of(model, [held_out], held_out_ratings.numpy())
    bundle = export_bundle(model, recipe, held_out, validation, Path(output), name="own")
    print(f"Validation MSE {validation.mse:.0f}. Try: chessdiff rate --model {bundle.folder} FILE")


if __name__ == "__main__":
    main(*sys.argv[1:])
