"""The `data` group of the config. `conf/data/lichess.yaml` explains each key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from chessdiff._runtime.settings import Count, Share
from chessdiff.data.copies import Kind
from chessdiff.errors import SettingError

_Place = Annotated[int, Meta(ge=0)]


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    """`Data` checks these against their types."""

    train: Any
    validation: Any
    holdout: Annotated[float, Meta(ge=0, le=0.9)]
    min_plays: float | None
    max_deviation: float | None
    limit: Count | None
    validation_limit: Count | None
    teacher_limit: _Place | None
    lessons: Sequence[str]
    teacher_ratings: str | None
    teacher_share: Share
    full_weight_plays: Count | None
    use_setup_move: bool
    final_position: bool
    max_boards: Count | None
    also_store: Sequence[str]
    int8: bool
    nets: str | None
    cache: str | None
    workers: Count | None
    scheduler: str | None
    device: str
    batch_size: Count

    parts: tuple[_Place, Count] | None = None
    portion: tuple[Share, Share] | None = None
    folds: Annotated[int, Meta(ge=2, le=100)] | None = None
    fold: _Place = 0
    validation_min_plays: float | None = None
    maia_limit: _Place | None = 0
    auxiliary_nets: Sequence[str] = ()
    teacher: str | None = None
    play_on: bool = False
    copies: Mapping[Kind, Share] = field(default_factory=dict)
    copy_weight: Share = 0.5
    live: Sequence[str] = ()

    @property
    def free_pieces(self) -> bool:
        """A model that is taught lone plain captures takes them for whole puzzles."""
        return bool(self.copies.get("free_pieces"))

    def __post_init__(self) -> None:
        if self.auxiliary_nets and self.maia_limit == 0:
            raise SettingError("data.auxiliary_nets needs a data.maia_limit above 0, or null for all records")
        if self.folds and (self.validation or self.fold >= self.folds):
            raise SettingError(f"data.folds needs data.validation=null, and a data.fold below {self.folds}")
        if self.portion and self.portion[0] >= self.portion[1]:
            raise SettingError(f"data.portion must rise, as in [0, 0.25], not {list(self.portion)}")
        if self.copies.get("key_moves") and not self.play_on:
            raise SettingError("data.copies.key_moves needs data.play_on=true, or they pass for whole lines")
        if self.copies.get("tails") and not self.teacher:
            raise SettingError("data.copies.tails needs a data.teacher to rate them")
