"""Small layers that several modules use."""

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    """Shifts and scales each column by the statistics of the first batch that it sees, and then keeps them.

    `floor` is added to each spread, so that a column that is nearly constant does not blow up.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, floor: float) -> None:
        super().__init__()
        self.floor = floor
        self.register_buffer("mean", torch.empty(0))
        self.register_buffer("scale", torch.empty(0))
        self.register_load_state_dict_pre_hook(_take_saved_shape)  # type: ignore[no-untyped-call]

    def forward(self, values: Tensor) -> Tensor:
        """[..., columns] of any number type, to float."""
        if not self.mean.numel():
            rows = values.detach().reshape(-1, values.shape[-1]).float()
            self.mean, self.scale = rows.mean(0), 1 / (rows.std(0, correction=0) + self.floor)
        return (values.float() - self.mean).mul_(self.scale)


def _take_saved_shape(module: Standardise, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    if f"{prefix}mean" in state:
        module.mean = module.mean.new_empty(state[f"{prefix}mean"].shape)
        module.scale = torch.empty_like(module.mean)


class Dropout(nn.Module):
    """Dropout whose masks repeat every 61 rows. On a CPU, drawing them all costs more than the layer."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, rows: Tensor) -> Tensor:
        """[rows, columns]"""
        if not (self.training and self.share):
            return rows
        masks = (torch.rand(61, rows.shape[1], device=rows.device) >= self.share) / (1 - self.share)
        return rows * masks.index_select(0, torch.arange(len(rows), device=rows.device) % len(masks))


def placed(rows: Tensor, places: Tensor, whole: Tensor) -> Tensor:
    """As many rows as `whole` has, with `rows` at their `places` and zeros elsewhere."""
    return rows.new_zeros(whole.shape[0], *rows.shape[1:]).index_put((places,), rows)
