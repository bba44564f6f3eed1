import zipfile
from functools import cache

import pytest

from felloe.bazel.binary import behind_launcher
from felloe.net import apt
from felloe.recipe.loader import load_recipe
from felloe.sources.locations import debian_urls
from felloe.system.archives import unpack
from felloe.tools.fetcher import Fetcher


@pytest.fixture(scope="session")
def source_423(tmp_path_factory):
    """Bazel 4.2.3 as Debian ships it, before any of Debian's patches."""
    place = next(place for place in load_recipe("bazel").recipe.source if place.debian)
    archive = Fetcher.standalone().downloads.fetch(place.file, place.sha256, debian_urls(place), apt.download)
    folder = tmp_path_factory.mktemp("bazel-4.2.3")
    unpack(archive, folder, place.file)
    return folder


@pytest.fixture(scope="session")
def embedded_tools(tmp_path_factory):
    """The part of a release's source that its binary on conda-forge carries."""

    @cache
    def extract(version):
        fetcher, folder = Fetcher.standalone(), tmp_path_factory.mktemp(f"bazel-{version}")
        package = fetcher.conda_unpack(*fetcher.conda_pins([f"bazel =={version}"], only="bazel"))
        with zipfile.ZipFile(behind_launcher(package / "bin" / "bazel")) as binary:
            binary.extractall(folder, [n for n in binary.namelist() if n.startswith("embedded_tools/")])
        return folder / "embedded_tools"

    return extract
