import os

import pytest
from hypothesis import settings

from chessdiff.compose.mining import sites

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep tests out of the user's cache and nets, and wandb and the chess sites off the network."""
    os.environ.pop("CHESSDIFF_NETS", None)
    os.environ["CHESSDIFF_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["WANDB_MODE"] = "offline"
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    sites.ADDRESSES = dict.fromkeys(sites.ADDRESSES, "nowhere:")  # tests.sites stands in for them
