"""A bundle is a folder with a JSON manifest and the files that it lists. Nothing in it is ever unpickled."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from chessdiff._runtime.files import atomic_folder, shipped
from chessdiff._runtime.sessions import check_graph, is_graph
from chessdiff._runtime.settings import fault_in
from chessdiff.errors import BundleError

FORMAT = 3
"""2 adds what training needs, and key moves. 3 adds free pieces and doubt. Earlier ones read as they are."""

MANIFEST = "manifest.json"
RATING_KINDS = ("neural", "boosting")

T = TypeVar("T")


class _Version(msgspec.Struct):
    format: int


class _Training(msgspec.Struct):
    """What programs read of `Manifest.training`."""

    files: list[str] = []
    splits: list[str] = []


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """`model` is what the bundle's kind needs in order to run. `training` and `scores` are for people."""

    format: int
    kind: str
    name: str | int | float
    files: Mapping[str, str]
    """Each file's SHA-256."""
    model: Mapping[str, Any]
    training: Mapping[str, Any]
    scores: Mapping[str, Any]
    checksums: Mapping[str, str] = field(default_factory=dict)
    """Of each part of `model`. A bundle of format 1 may have none."""

    @staticmethod
    def parse(content: bytes, path: Path) -> Manifest:
        """Check the content of the file at `path`. Raises `BundleError`."""
        with _reporting_damage(path):
            try:
                data = json.loads(content)  # unlike msgspec, it takes an editor's BOM, and a score of NaN
            except (ValueError, RecursionError) as error:
                raise BundleError(f"{path} is damaged: {error}") from None
            if not 1 <= (version := msgspec.convert(data, _Version).format) <= FORMAT:
                raise BundleError(
                    f"{path.parent} has format {version}, too new for this chessdiff: upgrade it"
                )
            manifest = msgspec.convert(data, Manifest)
        with _reporting_damage(path, "training"):
            msgspec.convert(manifest.training, _Training)
        stated, found = manifest.checksums, checksums_of(manifest.model)
        if changed := [key for key in {**stated, **found} if stated and stated.get(key) != found.get(key)]:
            raise BundleError(f"{path} is damaged or altered: model.{changed[0]} does not match its checksum")
        return manifest


@contextmanager
def _reporting_damage(path: Path, part: str = "") -> Iterator[None]:
    """Report a value of the wrong type, in some part of the manifest at `path`, as a `BundleError`."""
    try:
        yield
    except msgspec.ValidationError as error:
        raise BundleError(f"{path} is damaged or altered: {fault_in(error, part)}") from None


def checksums_of(model: Mapping[str, Any]) -> dict[str, str]:
    """What a manifest with this `model` has as its `checksums`."""
    return {key: short_hash(value) for key, value in model.items()}


def short_hash(value: object) -> str:
    """Eight hex digits for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Bundle:
    """A folder whose manifest has been read."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, model: str | Path) -> Bundle:
        """Open a shipped bundle by its name, or any other by its folder. Raises `BundleError`."""
        folder = _shipped_folders().get(model) if isinstance(model, str) else None
        folder = folder or Path(model)
        if not os.path.isfile(folder / MANIFEST):  # noqa: PTH113 (pathlib's raises for some names)
            names = ", ".join(shipped_names())
            raise BundleError(f"no model {str(model)!r}: give one of {names}, or a folder with a {MANIFEST}")
        return cls(folder, Manifest.parse(_read_inside(folder, MANIFEST), folder / MANIFEST))

    @classmethod
    def write(
        cls,
        folder: Path,
        files: Mapping[str, bytes],
        *,
        kind: str,
        name: str,
        model: Mapping[str, Any],
        training: Mapping[str, Any],
        scores: Mapping[str, Any],
    ) -> Bundle:
        """Write a bundle, which appears whole or not at all. It replaces a bundle but no other folder.

        Raises `BundleError` for such a folder, and `OSError` if the disk fails, which leaves the old bundle.
        """
        if folder.exists() and not (folder / MANIFEST).is_file():
            raise BundleError(f"{folder} exists and is not a bundle")
        manifest = Manifest(
            format=FORMAT,
            kind=kind,
            name=str(name),  # Hydra reads `name=7` as a number
            files={file: hashlib.sha256(content).hexdigest() for file, content in files.items()},
            model=model,
            training=training,
            scores=scores,
            checksums=checksums_of(json.loads(json.dumps(model))),
        )
        target = folder.resolve()  # a link stays a link
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_folder(target) as scratch:
            for file, content in files.items():
                (scratch / file).write_bytes(content)
            (scratch / MANIFEST).write_text(json.dumps(asdict(manifest), indent=1) + "\n", encoding="utf-8")
        return cls(folder, manifest)

    @property
    def name(self) -> str:
        return str(self.manifest.name)

    @property
    def label(self) -> str:
        """The name, and a hash of all that decides a rating, as in ``lite@1a2b3c4d``."""
        return f"{self.name}@{short_hash([self.manifest.files, self.manifest.model])}"

    def model(self, kind: type[T]) -> T:
        """The manifest's `model` as the dataclass or struct of the bundle's kind. Raises `BundleError`."""
        with _reporting_damage(self.folder / MANIFEST, "model"):
            return msgspec.convert(self.manifest.model, kind)

    def read(self, file: str) -> bytes:
        """One of the manifest's files, checked against its hash. Raises `BundleError`.

        A graph, whatever the file is called, must also be self-contained.
        """
        path = self.folder / file
        if file not in self.manifest.files or Path(file).name != file or not os.path.isfile(path):  # noqa: PTH113
            raise BundleError(f"{self.folder} has no file {file!r}")
        content = _read_inside(self.folder, file)
        if hashlib.sha256(content).hexdigest() != self.manifest.files[file]:
            raise BundleError(f"{path} is cut short or altered: its hash is not the manifest's")
        if path.suffix == ".onnx" or is_graph(content):
            try:
                check_graph(content)
            except ValueError as error:
                raise BundleError(f"cannot use {path}: {error}") from None
        return content


def training_sources(*trainings: Mapping[str, Any]) -> dict[str, list[str]]:
    """The `files` and `splits` of a model that builds on others: all that any of these `training`s names."""
    return {
        key: sorted({name for training in trainings for name in training.get(key, ())})
        for key in ("files", "splits")
    }


def shipped_names() -> list[str]:
    """The bundles that come with the package and can rate."""
    folders = _shipped_folders()
    return sorted(name for name in folders if Bundle.open(name).manifest.kind in RATING_KINDS)


def _shipped_folders() -> dict[str, Path]:
    return {manifest.parent.name: manifest.parent for manifest in shipped("weights").glob(f"*/{MANIFEST}")}


def _read_inside(folder: Path, file: str) -> bytes:
    path = folder / file
    try:
        if not path.resolve().is_relative_to(folder.resolve()):
            raise BundleError(f"{path} is a link that leads out of the bundle: put a copy in its place")
        return path.read_bytes()
    except OSError as error:
        raise BundleError(f"cannot read {path}: {error.strerror}") from None
