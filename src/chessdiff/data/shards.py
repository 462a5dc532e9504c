"""One shard of the cache: a few thousand checked puzzles, and one array file for each stored input.

A shard's folder is named by a hash of its records' text, and an input's file by a hash of its net and
settings. So nothing is ever stale, and runs that overlap in data or nets share what they can. Every file
appears whole or not at all, and carries a checksum. A `Builder` adds what a shard lacks, on any machine.
"""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from tokenize import TokenError
from typing import Any, Protocol

import numpy as np
import xxhash
from filelock import FileLock
from numpy.typing import NDArray

from chessdiff._runtime.files import atomic_path
from chessdiff.data.copies import Copies, chances_of
from chessdiff.data.leakage import bucket_of
from chessdiff.data.spoilt import Maia
from chessdiff.encoding.bitboards import Ints
from chessdiff.encoding.lines import Packed
from chessdiff.errors import CacheError
from chessdiff.features.declaration import Input, register
from chessdiff.features.inputs import BOARDS, Featurizer, Inputs, Recipe, View, select
from chessdiff.features.names import digest
from chessdiff.formats.checking import check_entry
from chessdiff.formats.records import Record

FORMAT = 1
_INDEX = "index.json"  # written after the puzzles' arrays, so it vouches for them
# An array's file ends with this mark and a checksum, which NumPy passes over. A stored one may lack both.
_MARK, _CHECKSUM_BYTES = b"\x93XXH3-64", 8


@dataclass(frozen=True)
class Shard:
    """A shard's folder, built or not."""

    folder: Path

    @classmethod
    def of(cls, cache: Path, entries: Sequence[Record], view: View) -> "Shard":
        """The shard that holds, or would hold, these entries."""
        content = [
            view.use_setup_move,
            [entry.fingerprint for entry in entries],
        ]
        if view.play_on:
            content += ["play_on", "free_pieces"] if view.free_pieces else ["play_on"]
        return cls(cache / f"v{FORMAT}" / _name(content))

    def copied(self, copies: Copies) -> "Shard":
        """The shard that holds, or would hold, some altered copies of this one's puzzles."""
        return Shard(self.folder.with_name(_name([self.folder.name, copies.kind, copies.share])))

    def has_puzzles(self) -> bool:
        return (self.folder / _INDEX).is_file()

    def missing(self, recipe: Recipe) -> list[str]:
        """The recipe's inputs that are not stored yet."""
        return [name for name in recipe.inputs if not self._input_path(recipe, name).is_file()]

    def errors(self) -> dict[int, str]:
        """Why some entries were left out, by their place among the shard's entries."""
        try:
            index = json.loads((self.folder / _INDEX).read_bytes())
            if index["format"] != FORMAT:
                raise ValueError(f"it has format {index['format']}, but this chessdiff reads {FORMAT}")
            if "checksum" in index and index["checksum"] != digest(index["errors"]):
                raise ValueError("it does not match its checksum")
            return {int(place): cause for place, cause in index["errors"].items()}
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise self._damaged(self.folder / _INDEX, error) from None

    def buckets(self) -> NDArray[np.int16]:
        """Each puzzle's place in the split by position."""
        return self._load(self.folder / "buckets.npy")

    def packed(self) -> Packed:
        names = [field.name for field in fields(Packed) if field.name != "guessed"]
        arrays = {name: self._load(self.folder / f"{name}.npy") for name in names}
        guessed = self.folder / "guessed.npy"  # only where a key move was played on
        return Packed(**arrays, guessed=self._load(guessed) if guessed.exists() else 0 * arrays["plies"])

    def originals(self) -> Ints:
        """In a shard of copies, each one's place in the shard that it came from."""
        return self._load(self.folder / "originals.npy")

    def chances(self) -> NDArray[np.float32]:
        """In a shard of free pieces, Maia-1500's probability of each capture."""
        return self._load(self.folder / "chances.npy")

    def has_ratings(self, teacher: str) -> bool:
        return self._ratings_path(teacher).is_file()

    def ratings(self, teacher: str) -> NDArray[np.float32]:
        """The stored ratings of the teacher with this label."""
        return self._load(self._ratings_path(teacher))

    def inputs(self, recipe: Recipe, names: Sequence[str]) -> Inputs:
        """Some stored inputs, and each puzzle's number of boards."""
        return {BOARDS: recipe.view.board_counts(self.packed())} | {
            name: self.input(recipe, name) for name in names
        }

    def input(self, recipe: Recipe, name: str) -> NDArray[Any]:
        """A stored input."""
        return self._load(self._input_path(recipe, name))

    def store_puzzles(self, entries: Sequence[Record], view: View) -> None:
        """Check the entries, and store the good ones and the others' causes."""
        puzzles, errors = [], {}
        bare = Recipe(inputs=(), view=view)
        for place, record in enumerate(map(check_entry, entries)):
            cause = record.error if record.puzzle is None else bare.refusal(record.puzzle)
            if cause:
                errors[str(place)] = cause.removeprefix(f"line {record.line}: ")
            elif record.puzzle:
                puzzles.append(record.puzzle)
        packed = view.shown(Packed.from_puzzles(puzzles, use_setup_move=view.use_setup_move))
        self._store(packed, errors, buckets=np.array([bucket_of(puzzle) for puzzle in puzzles], np.int16))

    def store_copies(self, source: "Shard", copies: Copies, view: View, maia: Maia) -> None:
        """Store some altered copies of another shard's puzzles. Each stays in its original's split."""
        rows, packed = copies.of(source.packed(), view, maia)
        more = {"chances": chances_of(packed, maia)} if copies.kind == "free_pieces" else {}
        self._store(view.shown(packed), {}, buckets=source.buckets()[rows], originals=rows, **more)

    def store_input(self, recipe: Recipe, name: str, array: NDArray[Any]) -> None:
        _save(self._input_path(recipe, name), array)

    def store_ratings(self, teacher: str, ratings: NDArray[np.float32]) -> None:
        _save(self._ratings_path(teacher), ratings)

    def _store(self, packed: Packed, errors: dict[str, str], **more: NDArray[Any]) -> None:
        for name, array in (packed.arrays() | more).items():
            if name != "guessed" or array.any():
                _save(self.folder / f"{name}.npy", array)
        with atomic_path(self.folder / _INDEX) as path:
            index = {"format": FORMAT, "errors": errors, "checksum": digest(errors)}
            path.write_text(json.dumps(index), encoding="utf-8")

    def _ratings_path(self, teacher: str) -> Path:
        return self.folder / f"teacher-{digest(teacher)}.npy"

    def _input_path(self, recipe: Recipe, name: str) -> Path:
        return self.folder / f"{name.partition('/')[0]}-{recipe.key(name)}.npy"

    def _load(self, path: Path) -> NDArray[Any]:
        try:
            status = path.stat()
            _verify(path, (status.st_ino, status.st_size, status.st_mtime_ns))
            return np.asarray(np.load(path))  # a memory map would keep its file open
        except (OSError, ValueError, EOFError, SyntaxError, TokenError) as error:  # a header is Python text
            raise self._damaged(path, error) from None

    def _damaged(self, path: Path, error: Exception) -> CacheError:
        return CacheError(f"cannot read {path} ({error}). Delete {self.folder}, and the next run rebuilds it")


def _name(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:24]


def _save(target: Path, array: NDArray[Any]) -> None:
    content = io.BytesIO()  # writing to a file itself, NumPy would not say why it failed
    np.save(content, array)
    with atomic_path(target) as path, path.open("wb") as file:
        file.write(content.getbuffer())
        file.write(_MARK + _checksum(target, content.getbuffer()))


@cache
def _verify(path: Path, version: tuple[int, ...]) -> None:
    """Raise `ValueError` unless an array's file is as it was saved. Each `version` of it is read once."""
    content = np.memmap(path, mode="r").data
    end = len(content) - len(_MARK) - _CHECKSUM_BYTES
    if content[end:-_CHECKSUM_BYTES] == _MARK:
        if content[-_CHECKSUM_BYTES:] != _checksum(path, content[:end]):
            raise ValueError("it does not match its checksum")
    else:
        array = np.load(path, mmap_mode="r")
        if array.offset + array.nbytes != len(content):
            raise ValueError("it is cut short or altered")


def _checksum(path: Path, content: memoryview) -> bytes:
    """It covers the names of the shard and the file, so that no whole file passes for another."""
    checksum = xxhash.xxh3_64(f"{path.parent.name}/{path.name}".encode())
    checksum.update(content)
    return checksum.digest()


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
            missing = shard.missing(teacher.recipe)
            recipes.append(teacher.recipe.with_inputs(missing))
            stored = shard.inputs(
                teacher.recipe, [one for one in teacher.recipe.inputs if one not in missing]
            )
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
                ratings.append(teacher(select(stored, batch) | teachers[0]))
        for name in recipes[0].inputs:
            arrays = [part.pop(name) for part in parts]
            shard.store_input(recipe, name, np.concatenate(arrays) if arrays else np.empty(0))
        if teacher:
            shard.store_ratings(teacher.label, np.concatenate(ratings))
