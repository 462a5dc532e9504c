"""A bundle is a folder with a JSON manifest and the files that it lists. Nothing in it is ever unpickled."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from chessdiff._runtime.files import atomic_folder, shipped
from chessdiff.bundle.graph_check import check_graph, is_graph
from chessdiff.errors import BundleError

FORMAT = 1
MANIFEST = "manifest.json"
RATING_KINDS = ("neural", "boosting")


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """`model` is what the bundle's kind needs in order to run. `training` and `scores` are for people."""

    format: int
    kind: str
    name: str
    files: Mapping[str, str]
    """Each file's SHA-256."""
    model: Mapping[str, Any]
    training: Mapping[str, Any]
    scores: Mapping[str, Any]
    checksums: Mapping[str, str] = field(default_factory=dict)
    """Of each part of `model`. The earliest bundles have none."""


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
        content = _read_inside(folder, MANIFEST)
        try:
            data = json.loads(content)
            version = data["format"]
            manifest = Manifest(**data) if version == FORMAT else None
            fault = manifest and _fault(manifest)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise BundleError(f"{folder / MANIFEST} is damaged: {error!r}") from None
        if manifest is None:
            raise BundleError(
                f"{folder} has format {version!r}, but this chessdiff reads {FORMAT}: upgrade it"
            )
        if fault:
            raise BundleError(f"{folder / MANIFEST} is damaged or altered: {fault}")
        return cls(folder, manifest)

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
        return self.manifest.name

    @property
    def label(self) -> str:
        """The name, and a hash of all that decides a rating, as in ``lite@1a2b3c4d``."""
        return f"{self.name}@{_digest([self.manifest.files, self.manifest.model])}"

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


def shipped_names() -> list[str]:
    """The bundles that come with the package and can rate."""
    folders = _shipped_folders()
    return sorted(name for name in folders if Bundle.open(name).manifest.kind in RATING_KINDS)


def checksums_of(model: Mapping[str, Any]) -> dict[str, str]:
    """What a manifest with this `model` has as its `checksums`."""
    return {key: _digest(value) for key, value in model.items()}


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


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def _fault(manifest: Manifest) -> str | None:
    """What is wrong with a manifest, of the things that hold for every kind."""
    for key in ("files", "model", "training", "scores", "checksums"):
        if not isinstance(getattr(manifest, key), dict):
            return f"its {key} is not an object"
    if not isinstance(manifest.kind, str) or not isinstance(manifest.name, str | int | float):
        return "its kind or name is not text"
    for key in ("files", "splits"):
        names = manifest.training.get(key, [])
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            return f"training.{key} is not a list of names"
    if manifest.checksums:
        stated, found = manifest.checksums, checksums_of(manifest.model)
        if changed := [key for key in {**stated, **found} if stated.get(key) != found.get(key)]:
            return f"model.{changed[0]} does not match its checksum"
    for net in _nets(manifest.model):  # a net may be outside the folder, so only its hash says which is meant
        if not (isinstance(net["source"], str) and re.fullmatch("[0-9a-fA-F]{64}", str(net.get("sha256")))):
            return f"the net {net['source']!r} needs a name or path, and a SHA-256"
    return None


def _nets(part: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """The nets of every recipe in a part of `model`, however deep."""
    for key, value in part.items():
        if isinstance(value, dict):
            if key == "nets":
                yield from (net for net in value.values() if isinstance(net, dict) and "source" in net)
            yield from _nets(value)
