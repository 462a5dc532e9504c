"""io-chess's curriculum for routed experts, as one run that can be resumed in any phase."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

from chessdiff._runtime.settings import Positive
from chessdiff.errors import SettingError
from chessdiff.model.pieces import PieceTrunk
from chessdiff.training.module import RatingModule

SHARED, SPECIALISING, JOINT = range(3)
"""The phases. Each is also the number of experts that a board is routed to."""


@dataclass(frozen=True, kw_only=True)
class Curriculum:
    """Each phase's share of the steps, and its peak learning rate as a share of the optimiser's."""

    shares: tuple[Positive, Positive, Positive]
    rates: tuple[Positive, Positive, Positive]

    def phase(self, step: int, steps: int) -> tuple[int, range]:
        """A step's phase, and all the steps of that phase."""
        edges = [round(steps * share / sum(self.shares)) for share in accumulate([0, *self.shares])]
        phase = sum(step >= edge for edge in edges[1:3])
        return phase, range(edges[phase], edges[phase + 1])

    def rate(self, schedule: Callable[[int, int], float], step: int, steps: int) -> float:
        """A schedule that starts afresh in each phase."""
        phase, span = self.phase(step, steps)
        return self.rates[phase] * schedule(step - span.start, len(span))


class CurriculumModule(RatingModule):
    """Trains one shared body; then its copies alone, each on its own boards; then all, with two a board."""

    uses_every_weight = False

    def __init__(self, curriculum: Curriculum, *rest: Any) -> None:
        super().__init__(*rest)
        self.curriculum, self.schedule = curriculum, partial(curriculum.rate, self.schedule)
        trunks = (module for module in self.model.modules() if isinstance(module, PieceTrunk))
        self._trunks = [trunk for trunk in trunks if len(trunk.bodies) > 1]
        if not self._trunks:
            raise SettingError("the curriculum needs a trunk with experts=true; or set curriculum=null")

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        super().on_train_batch_start(batch, batch_idx)
        # A run that is resumed with more epochs does not go back to an earlier phase.
        phase = max(self.curriculum.phase(self.global_step, self.steps)[0], int(self._trunks[0].routed))
        self.requires_grad_(phase != SPECIALISING)
        for trunk in self._trunks:
            trunk.bodies.requires_grad_(True)
            if phase != SHARED:
                trunk.route(phase)
