"""How far any compressed file may expand. Real puzzles and nets stay under ten times."""

from chessdiff.errors import FormatError

FREE_BYTES = 256 << 20
MOST_TIMES = 100


def check_expansion(unpacked: int, packed: int) -> None:
    """Raise `FormatError` if so many bytes are too many to have come from so few."""
    if unpacked > max(FREE_BYTES, MOST_TIMES * packed):
        raise FormatError(
            f"past a limit: it unpacks to more than {FREE_BYTES >> 20} MiB and {MOST_TIMES} times its size"
        )
