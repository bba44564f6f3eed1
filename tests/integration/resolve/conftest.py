import pytest

from tests.support.index_samples import hosting
from tests.support.sets import reading
from tests.support.small_index import SmallIndex


@pytest.fixture
def index(tmp_path):
    return SmallIndex(tmp_path / "index")


@pytest.fixture
def env(index):
    return reading(index.url)


@pytest.fixture
def hosted(tmp_path):
    """Makes further indexes, each on loopback under its name."""
    with hosting(tmp_path / "hosted") as server:

        def make(name):
            made = SmallIndex(tmp_path / "hosted" / name)
            made.url = f"{server.url}/{name}/simple"
            return made

        yield make
