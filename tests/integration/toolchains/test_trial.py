"""The trial of a toolchain, whole and broken. Each cure that it prints is followed as written."""

import subprocess
from pathlib import Path

import pytest

from felloe.errors import MissingError
from felloe.execution.executor import Executor
from felloe.toolchains.trial import try_toolchain
from tests.support.toolchains import written

pytestmark = pytest.mark.slow


@pytest.fixture
def trial(toolchain, env, tmp_path):
    root = written(toolchain, tmp_path / "toolchain")
    return lambda **options: try_toolchain(toolchain, root, tmp_path / "trial", Executor(), env, **options)


@pytest.mark.parametrize("toolchain", ["gcc", "zig", "fake-mac"], indirect=True)
def test_a_sound_toolchain_passes(trial):
    trial(with_export_list=True)
    assert Path("trial/loader").exists()


@pytest.mark.parametrize("toolchain", ["gcc"], indirect=True)
def test_a_library_that_links_and_does_not_load_fails(trial):
    with pytest.raises(MissingError, match=r"does not load:\n.*undefined symbol"):
        trial(link_flags=["-Wl,--wrap=__cxa_throw"])


@pytest.mark.parametrize("toolchain", ["fake-mac"], indirect=True)
def test_headers_left_by_an_update_of_the_tools(trial, mac):
    (mac.developer_folder / "usr/include/c++/v1").mkdir(parents=True)
    with pytest.raises(MissingError, match="'cstdint' file not found") as raised:
        trial()
    command = raised.value.fix.splitlines()[-1]
    assert command == f"sudo rm -rf {mac.developer_folder}/usr/include/c++"
    subprocess.run(command.removeprefix("sudo "), shell=True, check=True)
    trial()
