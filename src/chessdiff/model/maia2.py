"""Maia-2 as an embedder. It needs its makers' package to train, and nothing to rate."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from chessdiff.errors import SettingError
from chessdiff.model.config import configurable
from chessdiff.model.embedders import Batch
from chessdiff.model.layers import Standardise


@configurable
class Maia2Trunk(nn.Module):
    """The output of Maia-2's attention between board and ratings, averaged over some players' `strengths`.

    The net is frozen, and its weights become part of the bundle. `sizes` stands for the `checkpoint` there.
    """

    cacheable = False
    inputs: Sequence[str] = ("maia2_planes/1",)
    buckets: Tensor

    def __init__(
        self,
        checkpoint: str | None,
        width: int,
        *,
        strengths: Sequence[int] = (1550,),
        sizes: Mapping[str, int] | None = None,
    ) -> None:
        from chessdiff.engines import maia2

        super().__init__()
        if not strengths or not (checkpoint or sizes):
            raise SettingError("a Maia-2 embedder needs a checkpoint, and at least one strength")
        self.width = width
        self.net = maia2.read_checkpoint(Path(checkpoint)) if checkpoint else maia2.random_model(sizes or {})
        vars(self)["arguments"] |= {"checkpoint": None, "sizes": vars(self.net.cfg)}
        self.net.requires_grad_(False).eval()
        self.net.fc_1, self.net.fc_2 = nn.Identity(), nn.Identity()  # so the first output is the embedding
        self.register_buffer("buckets", torch.tensor(maia2.buckets_of(strengths)), persistent=False)
        self.project = nn.Sequential(Standardise(0.05), nn.LazyLinear(width))

    def forward(self, batch: Batch) -> Tensor:
        planes = batch[self.inputs[0]].float()
        players = [bucket.expand(planes.shape[0]) for bucket in self.buckets.unbind()]
        embeddings = [self.net.eval()(planes, both, both)[0] for both in players]
        vectors: Tensor = self.project(torch.stack(embeddings).mean(0))
        return vectors
