import pytest

from tests.support.small_index import SmallIndex


@pytest.fixture
def index(tmp_path):
    return SmallIndex(tmp_path / "index")
