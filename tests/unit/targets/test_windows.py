"""Windows as a platform of commands that build nothing."""

import signal

import pytest

from felloe.cli.exit_codes import exit_code_of
from felloe.errors import MissingError
from felloe.system.files import write_script
from felloe.targets import MACOS_ARM64, WINDOWS_X86_64, host_platform
from tests.support.cli import felloe
from tests.unit.pipeline.test_needs import uses

WINDOWS = "--platform=windows-x86_64"


@pytest.mark.parametrize(
    ("abi", "suffix", "libraries"),
    [
        ("cp37m", ".cp37-win_amd64.pyd", ["python37", "python3"]),
        ("cp313", ".cp313-win_amd64.pyd", ["python313", "python3"]),
        ("cp314t", ".cp314t-win_amd64.pyd", ["python314t"]),
    ],
)
def test_a_modules_name_and_libraries(abi, suffix, libraries):
    assert (WINDOWS_X86_64.extension_suffix(abi), WINDOWS_X86_64.python_libraries(abi)) == (suffix, libraries)


@pytest.mark.parametrize(("programs", "use"), [(["wine", "wineserver"], "test"), (["wine"], "spare")])
def test_only_tests_need_wine(programs, use, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in programs:
        write_script(tmp_path / name, "")
    found = uses("webrtcvad", "windows-x86_64")
    assert (found["emulated-python"], found["cross-gcc"]) == (use, "build")


def jobs(*words):
    cells = felloe("matrix", *words, "--python=3.13", "--json").json["cells"]
    return {cell["platform"]: cell["runner"] for cell in cells}


def test_a_matrix_has_it_when_it_is_named_or_the_recipe_lists_it(tmp_path):
    assert "windows-x86_64" not in jobs("webrtcvad")
    assert jobs("webrtcvad", WINDOWS) == {"windows-x86_64": "ubuntu-24.04"}
    recipe = tmp_path / "recipes/both/recipe.toml"
    recipe.parent.mkdir(parents=True)
    recipe.write_text(
        'schema = 3\nextends = "webrtcvad"\nname = "both"\nplatforms = ["macos-arm64", "windows-x86_64"]'
    )
    assert jobs("both") == {"macos-arm64": "macos-15", "windows-x86_64": "ubuntu-24.04"}
    assert "windows-*" in felloe("recipes", "both").out


def test_bazel_is_refused_and_the_other_platforms_go_on():
    assert "labmaze is built by Bazel" in felloe("build", "labmaze", WINDOWS, code=2).err
    assert [*jobs("labmaze", "--platform=linux-x86_64,windows-x86_64")] == ["linux-x86_64"]


def test_a_mac_cannot_build_for_it():
    assert not WINDOWS_X86_64.can_be_built_on(MACOS_ARM64)


def test_felloe_does_not_run_there(monkeypatch, capsys):
    assert "does not run on windows" in felloe("lock", "webrtcvad", "--host=windows-x86_64", code=2).err
    monkeypatch.setattr("felloe.targets.system_and_machine", lambda: ("win", "AMD64"))
    with pytest.raises(MissingError, match="does not run on win AMD64"):
        host_platform()
    monkeypatch.delattr(signal, "SIGHUP")
    assert exit_code_of(lambda: 0, as_json=False) == 3
    assert "WSL" in capsys.readouterr().err
