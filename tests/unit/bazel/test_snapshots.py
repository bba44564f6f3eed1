"""A repository's snapshot has the same bytes in every cache, and works in another."""

from types import SimpleNamespace

import pytest

from felloe.bazel import snapshots
from felloe.bazel.logs import Activity
from felloe.net.downloads import Downloads
from felloe.store.cache import Cache
from felloe.system.report import Reporter
from tests.support.plain import write_files


def fetched(root, boundary):
    """The folders of a workspace, with a repository as a rule might leave it."""
    cache = Cache(root)
    folder = cache.area("work") / "cell"
    fetcher = SimpleNamespace(cache=cache, downloads=Downloads(cache, Reporter()))
    workspace = SimpleNamespace(folder=folder, tree=folder / "source", fetcher=fetcher)
    write_files(workspace.tree, {"dep.BUILD": "build", "vendored/a.h": "a"})
    files = {"real/tool": f"#!{folder}/env/python", ".git/HEAD": str(root), **boundary}
    repository = write_files(folder / "output/external/dep", files)
    (repository / "real/tool").chmod(0o700)
    (repository / "inner").symlink_to(repository / "real")
    (repository / "BUILD").symlink_to(workspace.tree / "dep.BUILD")
    (repository / "vendored").symlink_to(workspace.tree / "vendored")
    return workspace, repository, folder / "fetched/dep"


def test_it_is_the_same_everywhere_and_takes_the_folders_of_its_new_place(tmp_path):
    one, repository, place = fetched(tmp_path / "one", {"WORKSPACE": '# Made.\nworkspace(name = "dep")\n'})
    sha256 = snapshots.pack(repository, place, one)
    other, repository, place = fetched(tmp_path / "another", {"REPO.bazel": ""})
    assert snapshots.pack(repository, place, other) == sha256

    snapshots.restore(one.fetcher.downloads.fetch("dep", sha256, []), place, other)
    assert sorted(path.name for path in place.iterdir()) == [
        "BUILD",
        "WORKSPACE",
        "inner",
        "real",
        "vendored",
    ]
    assert (place / "inner/tool").read_text() == f"#!{other.folder.resolve()}/env/python"
    assert (place / "inner/tool").stat().st_mode & 0o777 == 0o755
    assert (place / "inner").resolve() == place.resolve() / "real"
    assert (place / "vendored").resolve() == other.tree.resolve() / "vendored"
    assert (place / "BUILD").read_text() == "build"


def test_changing_a_copy_leaves_the_tree_alone(tmp_path):
    workspace, repository, place = fetched(tmp_path / "cache", {})
    snapshots.copy(repository, place, workspace)
    for name in ("BUILD", "vendored/a.h"):
        (place / name).write_text("patched")
    assert [(workspace.tree / name).read_text() for name in ("dep.BUILD", "vendored/a.h")] == ["build", "a"]


@pytest.mark.parametrize(
    ("command", "is_loose"),
    [
        ("git -c core.fsmonitor=false fetch --depth=1 origin v1", True),
        ("bash -c set -e; /usr/bin/git clone https://example.org/a .", True),
        ("curl -LO https://example.org/a", True),
        ("python -m pip download six", True),
        ("git apply fetch.patch", False),
        ("git rev-parse HEAD", False),
        ("sed -i s,https://example.org/curl,, a.c", False),
    ],
)
def test_commands_that_download(command, is_loose):
    assert Activity(commands=[command]).is_loose == is_loose
