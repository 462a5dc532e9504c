from importlib.util import find_spec

import pytest

from tests.support import require


def pytest_collect_file():
    require(find_spec("sqlalchemy") and find_spec("alembic"), "needs the serve extra")


@pytest.fixture
def store(database, monkeypatch):
    """An empty store of each kind. It does not fit in the background, so that tests see every stage."""
    from chessdiff.attempts.store import Store, ratings

    monkeypatch.setattr(ratings, "_POLL", 3600)
    with Store(database) as store:
        yield store
