"""Find an engine net by its published name or its path, and make sure that it is the net meant."""

import gzip
import hashlib
import logging
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from chessdiff._runtime.files import user_cache
from chessdiff.errors import FormatError, NetError
from chessdiff.formats.streams import check_expansion

MAX_BYTES = 2**31 - 1  # no protobuf message, and so no net, is larger
LC0_MAGIC = b"\x0d\xc0\x01\x00\x00"  # how a weights file starts: field 1, holding 0x1c0
SUFFIXES = (".pb.gz", ".pb", ".onnx", ".onnx.gz")  # in order of preference

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Published:
    """`sha256` is of the uncompressed content, and is None where we have had no copy to hash."""

    about: str
    url: str
    sha256: str | None


_MAIA = "https://github.com/CSSLab/maia-chess/raw/master/maia_weights"
_DKAPPE = "https://github.com/dkappe/leela-chess-weights/files"
_MAIA_HASHES = {
    1100: "1a36a309ccd5a65bf8aea0018c33eb74c3e0f7ccf2fa668232a1ae4b173b20c5",
    1200: "67c57f99ae554f14b3433aee2ed8669c32d2afb735d62df895c58ac909992793",
    1300: "8a086f0481ce5b7deea73e757865859cbc08999c79b25545f218069ae3cee737",
    1400: "4b8689f61fa99c693e02f8a94f1f8dd0179a15637ac566fad8b9506e68ea89cc",
    1500: "179b81ab2d19a555f3fc85c72669d21f9712964d507bd500408a52a77f077778",
    1600: "6ffa8a01a4219e151f1279dcb4bafe31588be2919121e1017f6cd76c7636accc",
    1700: "851bf7ab180c8dbfddfca2aaee68c7e0288cc428076867c80c39fbf08b36e5a4",
    1800: "a8846b9d806180565c9251dd9a881c591af6623767cfcdbc66c624c8b7cf4cd5",
    1900: "e8fe5a7f35594d4190c440a2716fda57ba9d071b26175d509476be7a4fda052a",
}

PUBLISHED = {
    **{
        f"maia-{rating}": Published(
            f"6×64, imitates {rating} players", f"{_MAIA}/maia-{rating}.pb.gz", sha256
        )
        for rating, sha256 in _MAIA_HASHES.items()
    },
    "maia-2200": Published(
        "6×64, imitates 2200 players",
        "https://github.com/CallOn84/LeelaNets/raw/refs/heads/main/Nets/Maia%202200/maia-2200.pb.gz",
        "d554421441c74fa9d1c939d3659ba5b7ccf0b6e816016d5d47e7a22e693a0d04",
    ),
    "tinygyal-8": Published(
        "2×16 Leela net",
        f"{_DKAPPE}/4432261/tinygyal-8.pb.gz",
        "e55a27d8c06d0c53dea8e10a8e6ae8a03c7d594ed6413f0d7dd431543314f6c4",
    ),
    "meangirl-8": Published(
        "4×32 Leela net",
        "https://github.com/dkappe/badgyal/raw/master/badgyal/meangirl-8.pb.gz",
        "b5d24233ce710c36d545d42f7db9a37b2c942a6023223175b6fd005c36115891",
    ),
    "evilgyal-6": Published(
        "5×48 Leela net",
        f"{_DKAPPE}/3468575/evilgyal-6.pb.gz",
        "d685b2c277f9e77e42c65bd88c7c1651c083fd66389e9712a02389b5857fb0c8",
    ),
    "badgyal-8": Published(
        "10×128 Leela net",
        f"{_DKAPPE}/3799966/badgyal-8.pb.gz",
        None,
    ),
    "t70-703810": Published(
        "10×128 Leela net, from self-play",
        "https://training.lczero.org/get_network"
        "?sha=b30e742bcfd905815e0e7dbd4e1bafb41ade748f85d006b8e28758f1a3107ae3",
        None,
    ),
}


@dataclass(frozen=True)
class NetFile:
    """An engine net on disk. `sha256` is of its uncompressed content, which repacking leaves alone."""

    name: str
    path: Path
    sha256: str

    def read(self) -> bytes:
        """The uncompressed content. Raises NetError if it is no longer what was hashed."""
        content = b"".join(_chunks(self.path))
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise NetError(f"{self.path} has changed since it was checked")
        return content


def find_net(
    net: str, *, folder: str | Path | None = None, download: bool = True, sha256: str | None = None
) -> NetFile:
    """The net with this published name, this file name or stem in the nets folder, or this path.

    The nets folder is `folder`, else `CHESSDIFF_NETS`, and is only read. Without one, the user's cache stands
    in for it, and a published net is downloaded there. A path that is gone is looked for there by file name.
    Raises NetError if the net is missing, or lacks its hash: `sha256` if given, else a published name's pin.
    """
    pin = sha256.lower() if sha256 else PUBLISHED[net].sha256 if net in PUBLISHED else None
    name = _published_as(net, pin)
    paths = [*local_copies(net, folder), *(local_copies(name, folder) if name and name != net else [])]
    if paths:
        return _first_match(paths, pin)
    if not (name and download and own_folder(folder) is None):
        raise NetError(_how_to_get(net, name, folder))
    return _first_match([_download(name, pin)], pin)


def own_folder(folder: str | Path | None = None) -> Path | None:
    """The user's own folder of nets, if `folder` or `CHESSDIFF_NETS` names one."""
    named = folder or os.environ.get("CHESSDIFF_NETS")
    return Path(named).expanduser() if named else None


def nets_folder(folder: str | Path | None = None) -> Path:
    """Where nets are looked for: the user's own folder, or else the cache."""
    return own_folder(folder) or user_cache() / "nets"


def local_copies(net: str, folder: str | Path | None = None) -> list[Path]:
    """The files that may be this net, unchecked and best first."""
    name = PureWindowsPath(net).name  # it knows both slashes, and a bundle may come from either system
    inside = [nets_folder(folder) / f"{name}{suffix}" for suffix in (*SUFFIXES, "")]
    # Unlike pathlib, `os.path` does not raise for a name that no file could have.
    paths = inside if net in PUBLISHED else [Path(os.path.expanduser(net)), *inside]  # noqa: PTH111
    return list(filter(os.path.isfile, paths))


def _published_as(net: str, pin: str | None) -> str | None:
    """The name under which this net can be downloaded, if there is one."""
    if net in PUBLISHED:
        return net if PUBLISHED[net].sha256 in (None, pin) else None
    return next((name for name, published in PUBLISHED.items() if pin and published.sha256 == pin), None)


def _first_match(paths: list[Path], pin: str | None) -> NetFile:
    hashes = []
    for path in paths:
        hashes.append(_sha256(path))
        if pin in (None, hashes[-1]):
            name = path.name.removesuffix(".gz").removesuffix(".pb").removesuffix(".onnx")
            return NetFile(name, path.absolute(), hashes[-1])
    advice = "Delete it, or replace it with the right file"
    if paths[0].suffix == ".onnx":
        advice += "; an ONNX export has a hash of its own, so to use one, give its file name"
    elif not _is_lc0(paths[0]):  # a bundle may name any file, so tell nothing of one that is no net
        raise NetError(f"{paths[0]} is not the expected net, nor any lc0 weights file")
    raise NetError(f"{paths[0]} is not the expected net: its SHA-256 is {hashes[0]}, not {pin}. {advice}")


def _download(name: str, pin: str | None) -> Path:
    from chessdiff._runtime.download import fetch

    url, path = PUBLISHED[name].url, nets_folder() / f"{name}.pb.gz"
    try:
        fetch(url, path, check=lambda scratch: _check_download(scratch, pin), limit=MAX_BYTES)
    except (OSError, NetError) as error:
        raise NetError(
            f"cannot download {name}: {error}. Save {url} as {path.name} in a folder, "
            "and name that folder with CHESSDIFF_NETS or --nets"
        ) from error
    if pin is None:
        _log.warning("%s has no pinned hash, so the download could not be checked against one", name)
    return path


def _check_download(path: Path, pin: str | None) -> None:
    """Keep error pages and substitutes out of the cache."""
    if pin not in (None, found := _sha256(path)):
        raise NetError(f"what arrived has the SHA-256 {found}, not {pin}")
    if not _is_lc0(path):
        raise NetError("what arrived is not an lc0 net")


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(path):
        digest.update(chunk)
    return digest.hexdigest()


def _is_lc0(path: Path) -> bool:
    return next(_chunks(path), b"").startswith(LC0_MAGIC)


def _chunks(path: Path) -> Iterator[bytes]:
    """The uncompressed content, in pieces."""
    try:
        with path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            size = 0
            while chunk := stream.read(2**22):
                if (size := size + len(chunk)) > MAX_BYTES:
                    raise NetError(f"{path} holds over {MAX_BYTES:,} bytes, more than any net can")
                check_expansion(size, raw.tell())
                yield chunk
    except (OSError, EOFError, zlib.error, FormatError) as error:
        raise NetError(f"cannot read the net {path}: {error}") from error


def _how_to_get(net: str, name: str | None, folder: str | Path | None) -> str:
    own = own_folder(folder)
    place = f"{own} (which is not a folder)" if own and not own.is_dir() else str(nets_folder(folder))
    if name is None and net in PUBLISHED:
        return f"the published {net} does not have the hash asked for, and no other is in {place}"
    if name is None:
        return (
            f"there is no net {net!r}: it is neither a file nor in {place}. Give its path, name its folder "
            f"with CHESSDIFF_NETS or --nets, or choose a published net: {', '.join(PUBLISHED)}"
        )
    if own is None:
        return f"the net {name} is not in {place}, and downloads are off. Run `chessdiff nets fetch {name}`"
    return (
        f"the net {name} is not in {place}. Save {PUBLISHED[name].url} there as {name}.pb.gz, "
        f"or drop CHESSDIFF_NETS and --nets, and run `chessdiff nets fetch {name}`"
    )
