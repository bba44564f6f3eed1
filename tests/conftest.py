import os
import signal
from pathlib import Path

import platformdirs
import pytest

# Downloads and tools are large, so they outlive a run. Nothing here touches the user's own felloe cache.
TEST_CACHE = Path(os.environ.get("FELLOE_TEST_CACHE") or platformdirs.user_cache_dir("felloe-tests"))
os.environ["FELLOE_CACHE"] = str(TEST_CACHE / "felloe")
# An empty mirror, so that no test asks GitHub for an official Bazel.
os.environ["FELLOE_BAZEL_MIRROR"] = (TEST_CACHE / "no-official-bazel").as_uri()
for name in ("FELLOE_RECIPES", "FELLOE_REMOTE_CACHE", "FELLOE_REMOTE_EXECUTOR", "FELLOE_REMOTE_HEADERS"):
    os.environ.pop(name, None)
for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITLAB_CI", "VIRTUAL_ENV", "CONDA_PREFIX"):
    os.environ.pop(name, None)
# Under nohup or a shell's `&` these are ignored, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_collection_modifyitems(items):
    for item in items:
        is_unit = "integration" not in item.path.relative_to(Path(__file__).parent).parts
        if is_unit and not any(map(item.get_closest_marker, ("more", "slow"))):
            item.add_marker("quick")


@pytest.fixture(scope="session")
def test_cache():
    TEST_CACHE.mkdir(parents=True, exist_ok=True)
    return TEST_CACHE


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Commands write felloe.lock and dist/ where they run."""
    monkeypatch.chdir(tmp_path)
