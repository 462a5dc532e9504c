"""Check settings against the types of a dataclass or a msgspec struct."""

from typing import Annotated, TypeVar

import msgspec

from chessdiff.errors import SettingError

Count = Annotated[int, msgspec.Meta(gt=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]

T = TypeVar("T")


def checked(kind: type[T], settings: object, prefix: str = "") -> T:
    """Dictionaries and lists as a `kind`. Raises `SettingError`, which names the key after `prefix`."""
    try:
        return msgspec.convert(settings, kind, strict=False)  # an environment variable's 4 is text
    except msgspec.ValidationError as error:
        raise SettingError(fault_in(error, prefix)) from None


def fault_in(error: msgspec.DecodeError, prefix: str) -> str:
    """msgspec's message with the key first, as in ``data.limit: Expected `int` >= 1``."""
    cause, _, path = str(error).partition(" - at `$")
    return f"{(prefix + path.rstrip('`')).lstrip('.')}: {cause}".removeprefix(": ")
