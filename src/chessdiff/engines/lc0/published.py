"""The engine nets that can be asked for by name, and where their makers publish them."""

from dataclasses import dataclass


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
