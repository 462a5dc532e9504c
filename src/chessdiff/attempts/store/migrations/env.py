"""What Alembic runs: the revisions, inside the transaction that `Database` has begun."""

from alembic import context

from chessdiff.attempts.store.database import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
