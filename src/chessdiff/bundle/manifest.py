"""The part of a manifest that every kind of bundle has."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from chessdiff._runtime.settings import fault_in
from chessdiff.errors import BundleError

FORMAT = 2
"""2 adds what training needs, and models that play a key move on. 1 reads as it is."""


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
    """Of each part of `model`. The earliest bundles have none."""

    @staticmethod
    def parse(content: bytes, path: Path) -> "Manifest":
        """Check the content of the file at `path`. Raises `BundleError`."""
        with blaming(path):
            try:
                data = json.loads(content)  # unlike msgspec, it takes an editor's BOM, and a score of NaN
            except (ValueError, RecursionError) as error:
                raise BundleError(f"{path} is damaged: {error}") from None
            if not 1 <= (version := msgspec.convert(data, _Version).format) <= FORMAT:
                raise BundleError(
                    f"{path.parent} has format {version}, too new for this chessdiff: upgrade it"
                )
            manifest = msgspec.convert(data, Manifest)
        with blaming(path, "training"):
            msgspec.convert(manifest.training, _Training)
        stated, found = manifest.checksums, checksums_of(manifest.model)
        if changed := [key for key in {**stated, **found} if stated and stated.get(key) != found.get(key)]:
            raise BundleError(f"{path} is damaged or altered: model.{changed[0]} does not match its checksum")
        return manifest


@contextmanager
def blaming(path: Path, part: str = "") -> Iterator[None]:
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
