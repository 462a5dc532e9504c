import os

import pytest
from hypothesis import settings

from chessdiff.compose.mining import sites

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep tests out of the user's cache, nets and store, and wandb and the chess sites off the network."""
    os.environ.pop("CHESSDIFF_NETS", None)
    os.environ["CHESSDIFF_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["CHESSDIFF_DATABASE"] = str(tmp_path_factory.mktemp("data") / "store.sqlite")
    os.environ.pop("CHESSDIFF_KEY", None)
    os.environ["WANDB_MODE"] = "offline"
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    sites.ADDRESSES = dict.fromkeys(sites.ADDRESSES, "nowhere:")  # tests.sites stands in for them


@pytest.fixture(scope="session")
def postgresql():
    from tests.databases import PostgreSQL

    with PostgreSQL() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """The path or URL of a new, empty database of each kind."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql").new_database()
    return str(tmp_path / "store.sqlite")
