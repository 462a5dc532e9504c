"""The store's tables. A change here needs a revision in ``migrations/versions``, and a new fixture."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()


def _part_of(table: str, name: str, *, primary_key: bool = False) -> Column[int]:
    """A column that names a row of `table`, with which its own row is deleted."""
    return Column(
        name, ForeignKey(f"{table}.key", ondelete="CASCADE"), nullable=False, primary_key=primary_key
    )


state = Table(
    "state",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),  # there is one row, which writers lock
    Column("revision", BigInteger, nullable=False),  # counts the changes that bear on ratings
    Column("fitted_revision", BigInteger, nullable=False),  # the one that the last finished fit read
    Column("lowest_revision", BigInteger, nullable=False),  # a fit that read a lower one may not be saved
    Column(
        "awaited_revision", BigInteger, nullable=False
    ),  # however large the store, reads wait for this one
    Column("next_fit", Double, nullable=False),  # no server starts one in the background before this time
    Column("first_attempts", BigInteger, nullable=False),
    Column("newcomer", JSON(none_as_null=True)),  # a player with no attempts, as in `players.fitted`
    Column("widening", Double, nullable=False),
    Column("access_key", Text),
)

puzzles = Table(
    "puzzles",
    metadata,
    Column("key", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("position", Text, nullable=False),  # the FEN without its clocks
    Column("moves", Text, nullable=False),
    Column("themes", Text, nullable=False),  # joined by spaces
    Column("standalone", Boolean, nullable=False),  # whether it was added outside any collection
    Column("doubtful", Boolean, nullable=False),  # whether the model doubts that its line is a solution
    Column("predicted_rating", Double, nullable=False),
    Column("predicted_low", Double, nullable=False),
    Column("predicted_high", Double, nullable=False),
    Column("rating", Integer, nullable=False),  # the present one, to search by
    Column("fitted", JSON(none_as_null=True)),  # the fields of a `Fitted`, once there is an attempt
    Column("row", JSON, nullable=False),  # as `rate` writes it in JSON Lines
    Index("puzzles_by_rating", "rating", "key"),
    Index("doubtful_puzzles", "key", sqlite_where=text("doubtful = 1"), postgresql_where=text("doubtful")),
    sqlite_autoincrement=True,  # a deleted row's key is never given to another
)

puzzle_themes = Table(
    "puzzle_themes",
    metadata,
    _part_of("puzzles", "puzzle", primary_key=True),
    Column("theme", Text, primary_key=True),
    Column("rating", Integer, nullable=False),  # a copy of the puzzle's, so that one index has both
    Index("themes_by_rating", "theme", "rating", "puzzle"),
)

players = Table(
    "players",
    metadata,
    Column("key", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("token", Text, nullable=False, unique=True),  # the secret in their link
    Column("site", Text),
    Column("account", Text),
    Column("fitted", JSON(none_as_null=True)),
    sqlite_autoincrement=True,
)

attempts = Table(
    "attempts",
    metadata,
    Column("key", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _part_of("players", "player"),
    _part_of("puzzles", "puzzle"),
    Column("solved", Boolean, nullable=False),
    Column("player_rating", Double),
    Column("time", Double),
    Column("first", Boolean, nullable=False),
    Column("received", Double, nullable=False),
    Index("attempts_by_player", "player", "puzzle"),
    Index("attempts_by_puzzle", "puzzle"),
    sqlite_autoincrement=True,
)

collections = Table(
    "collections",
    metadata,
    Column("key", Integer, primary_key=True),
    Column("title", Text, nullable=False),
    Column("player", ForeignKey("players.key", ondelete="CASCADE")),  # whose games it came from
    Column("created", Double, nullable=False),
    Column("updated", Double, nullable=False),
    Column("done", Integer, nullable=False),
    Column("total", Integer, nullable=False),
    Column("partial", Boolean, nullable=False),
    Column("note", Text),
    sqlite_autoincrement=True,
)

members = Table(
    "members",
    metadata,
    _part_of("collections", "collection", primary_key=True),
    _part_of("puzzles", "puzzle", primary_key=True),
    Column("place", Integer, nullable=False),
    Column("kind", Text),  # of a mined tactic
    Column("mark", Text),
    Index("members_in_order", "collection", "place"),
    Index("members_by_puzzle", "puzzle"),
)

failures = Table(
    "failures",
    metadata,
    Column("key", Integer, primary_key=True),
    _part_of("collections", "collection"),
    Column("source", Text, nullable=False),
    Column("error", Text, nullable=False),
    Index("failures_by_collection", "collection"),
)

homework = Table(
    "homework",
    metadata,
    Column("key", Integer, primary_key=True),
    Column("title", Text, nullable=False),
    Column("given", Double, nullable=False),
    sqlite_autoincrement=True,
)

tasks = Table(  # one puzzle of one pupil's homework
    "tasks",
    metadata,
    _part_of("homework", "homework", primary_key=True),
    _part_of("players", "player", primary_key=True),
    _part_of("puzzles", "puzzle", primary_key=True),
    Column("place", Integer, nullable=False),
    Column("attempt", ForeignKey("attempts.key", ondelete="SET NULL")),  # the one that did the task
    Index("tasks_by_player", "player", "puzzle"),
    Index("tasks_by_puzzle", "puzzle"),
    Index("tasks_by_attempt", "attempt"),
)
