"""Add to a shard whatever it lacks. This runs in a worker, which may be on another machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from chessdiff.data.copies import Copies
from chessdiff.data.shards import Shard
from chessdiff.data.spoilt import Maia
from chessdiff.features.declaration import Input, register
from chessdiff.features.inputs import Featurizer, Inputs, select
from chessdiff.features.recipe import Recipe
from chessdiff.formats.records import Record

_BATCH = 256


class Teacher(Protocol):
    """A model whose ratings are stored beside the inputs. It must pickle."""

    @property
    def label(self) -> str: ...
    @property
    def recipe(self) -> Recipe: ...
    def __call__(self, inputs: Inputs) -> NDArray[np.float32]: ...


@dataclass(frozen=True)
class Task:
    """What one shard, and the shards of its copies, should hold."""

    shard: Shard
    entries: Sequence[Record]
    recipe: Recipe
    copies: Sequence[Copies] = ()


class Builder:
    """Runs tasks. Sent to a worker process, it registers the users' `inputs` and loads its nets once."""

    def __init__(
        self,
        nets: str | None,
        device: str = "cpu",
        teacher: Teacher | None = None,
        inputs: Sequence[Input] = (),
    ) -> None:
        self.nets, self.device, self.teacher, self.inputs = nets, device, teacher, inputs
        self._featurizer: Featurizer | None = None
        self._maia = Maia(nets)

    def __call__(self, task: Task) -> None:
        for declaration in self.inputs:
            register(declaration)
        shard, view = task.shard, task.recipe.view
        for copies in None, *task.copies:
            built = shard if copies is None else shard.copied(copies)
            built.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(built.folder / "lock"):  # a job that shares the cache waits, then finds it done
                for leftover in built.folder.glob(".*.part"):
                    leftover.unlink()
                if not built.has_puzzles():
                    if copies is None:
                        built.store_puzzles(task.entries, view)
                    else:
                        built.store_copies(shard, copies, view, self._maia)
                self._compute(built, task.recipe)

    def _compute(self, shard: Shard, recipe: Recipe) -> None:
        """Store the missing inputs, and the teacher's ratings. A net that both need runs once."""
        recipes = [recipe.with_inputs(shard.missing(recipe))]
        teacher = self.teacher if self.teacher and not shard.has_ratings(self.teacher.label) else None
        if teacher:
            recipes.append(teacher.recipe.with_inputs(shard.missing(teacher.recipe)))
        elif not recipes[0].inputs:
            return
        if self._featurizer is None or list(self._featurizer.recipes) != recipes:
            self._featurizer = Featurizer(*recipes, nets=self.nets, device=self.device)
        packed, parts, ratings = shard.packed(), [], [np.empty(0, np.float32)]
        for start in range(0, len(packed), _BATCH):
            batch = np.arange(start, min(start + _BATCH, len(packed)))
            own, *teachers = self._featurizer.from_packed(packed[batch])
            parts.append(own)
            if teacher:
                stored = [name for name in teacher.recipe.inputs if name not in teachers[0]]
                ratings.append(teacher(select(shard.inputs(teacher.recipe, stored), batch) | teachers[0]))
        for name in recipes[0].inputs:
            arrays = [part.pop(name) for part in parts]
            shard.store_input(recipe, name, np.concatenate(arrays) if arrays else np.empty(0))
        if teacher:
            shard.store_ratings(teacher.label, np.concatenate(ratings))
