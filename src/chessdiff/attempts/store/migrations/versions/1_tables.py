"""Version 1: the tables of an empty store."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "homework",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("given", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "players",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("site", sa.Text(), nullable=True),
        sa.Column("account", sa.Text(), nullable=True),
        sa.Column("fitted", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("name"),
        sa.UniqueConstraint("token"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "puzzles",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("position", sa.Text(), nullable=False),
        sa.Column("moves", sa.Text(), nullable=False),
        sa.Column("themes", sa.Text(), nullable=False),
        sa.Column("standalone", sa.Boolean(), nullable=False),
        sa.Column("doubtful", sa.Boolean(), nullable=False),
        sa.Column("predicted_rating", sa.Double(), nullable=False),
        sa.Column("predicted_low", sa.Double(), nullable=False),
        sa.Column("predicted_high", sa.Double(), nullable=False),
        sa.Column("rating", sa.Integer(), nullable=False),
        sa.Column("fitted", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("row", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("puzzles_by_rating", "puzzles", ["rating", "key"], unique=False)
    op.create_index(
        "doubtful_puzzles",
        "puzzles",
        ["key"],
        sqlite_where=sa.text("doubtful = 1"),
        postgresql_where=sa.text("doubtful"),
    )
    state = op.create_table(
        "state",
        sa.Column("key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("fitted_revision", sa.BigInteger(), nullable=False),
        sa.Column("lowest_revision", sa.BigInteger(), nullable=False),
        sa.Column("awaited_revision", sa.BigInteger(), nullable=False),
        sa.Column("next_fit", sa.Double(), nullable=False),
        sa.Column("first_attempts", sa.BigInteger(), nullable=False),
        sa.Column("newcomer", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("widening", sa.Double(), nullable=False),
        sa.Column("access_key", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "attempts",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("player", sa.Integer(), nullable=False),
        sa.Column("puzzle", sa.Integer(), nullable=False),
        sa.Column("solved", sa.Boolean(), nullable=False),
        sa.Column("player_rating", sa.Double(), nullable=True),
        sa.Column("time", sa.Double(), nullable=True),
        sa.Column("first", sa.Boolean(), nullable=False),
        sa.Column("received", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["player"], ["players.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["puzzle"], ["puzzles.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("attempts_by_player", "attempts", ["player", "puzzle"], unique=False)
    op.create_index("attempts_by_puzzle", "attempts", ["puzzle"], unique=False)
    op.create_table(
        "collections",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("player", sa.Integer(), nullable=True),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("updated", sa.Double(), nullable=False),
        sa.Column("done", sa.Integer(), nullable=False),
        sa.Column("total", sa.Integer(), nullable=False),
        sa.Column("partial", sa.Boolean(), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["player"], ["players.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "puzzle_themes",
        sa.Column("puzzle", sa.Integer(), nullable=False),
        sa.Column("theme", sa.Text(), nullable=False),
        sa.Column("rating", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["puzzle"], ["puzzles.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("puzzle", "theme"),
    )
    op.create_index("themes_by_rating", "puzzle_themes", ["theme", "rating", "puzzle"], unique=False)
    op.create_table(
        "failures",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("collection", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["collection"], ["collections.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("failures_by_collection", "failures", ["collection"], unique=False)
    op.create_table(
        "members",
        sa.Column("collection", sa.Integer(), nullable=False),
        sa.Column("puzzle", sa.Integer(), nullable=False),
        sa.Column("place", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=True),
        sa.Column("mark", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["collection"], ["collections.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["puzzle"], ["puzzles.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("collection", "puzzle"),
    )
    op.create_index("members_by_puzzle", "members", ["puzzle"], unique=False)
    op.create_index("members_in_order", "members", ["collection", "place"], unique=False)
    op.create_table(
        "tasks",
        sa.Column("homework", sa.Integer(), nullable=False),
        sa.Column("player", sa.Integer(), nullable=False),
        sa.Column("puzzle", sa.Integer(), nullable=False),
        sa.Column("place", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.ForeignKeyConstraint(["attempt"], ["attempts.key"], ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["homework"], ["homework.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["player"], ["players.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["puzzle"], ["puzzles.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("homework", "player", "puzzle"),
    )
    op.create_index("tasks_by_attempt", "tasks", ["attempt"], unique=False)
    op.create_index("tasks_by_player", "tasks", ["player", "puzzle"], unique=False)
    op.create_index("tasks_by_puzzle", "tasks", ["puzzle"], unique=False)
    counts = dict.fromkeys(
        ["revision", "fitted_revision", "lowest_revision", "awaited_revision", "next_fit", "first_attempts"],
        0,
    )
    op.bulk_insert(state, [{"key": 1, "widening": 1, **counts}])
