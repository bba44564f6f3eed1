"""The native Mac path through real Bazel, on the fake of tests/support/fake_mac. Nothing runs on macOS."""

import json
import re
import zipfile
from pathlib import Path

import pytest

from felloe.system.files import remove
from felloe.targets import LINUX_X86_64, host_platform
from felloe.wheels.formats.registry import read_binary
from tests.support.cli import felloe
from tests.support.fake_mac import make_fake_mac
from tests.support.published import published_wheel
from tests.support.tensorflow import TEXTOPS, TEXTOPS_RECIPE
from tests.support.tiny import Tiny, edit

pytestmark = pytest.mark.skipif(
    host_platform() != LINUX_X86_64, reason="The fake is made of x86_64 Linux programs."
)
OF_XCODE = re.compile(
    r"XCODE_VERSION|APPLE_SDK|DEVELOPER_DIR|SDKROOT|wrapped_clang|xcrunwrapper|xcode.locator"
)


@pytest.fixture(scope="module")
def mac(tmp_path_factory):
    return make_fake_mac(tmp_path_factory.mktemp("mac"))


def built(mac, *words, bazel):
    remove(mac.cache / "bazel/actions")  # One Bazel's objects would serve the next.
    result = mac.felloe("build", *words, "--json")
    (artifact,) = result.json["artifacts"]
    manifest = json.loads(Path(artifact["manifest"]).read_text())
    assert (manifest["host"], manifest["platform"]) == ("macos-arm64", "macos-arm64")
    assert [pin["version"] for pin in manifest["tools"]["bazel"] if pin["name"] == "bazel"] == [bazel]
    assert "clang version 21" in manifest["compiler"]
    assert artifact["compiled"] > 0
    assert "warning" not in result.err
    return artifact["path"]


def binaries_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return [
            read_binary(archive.read(name))[0]
            for name in archive.namelist()
            if name.endswith((".so", ".dylib"))
        ]


def assert_no_action_needs_xcode(mac, *words, target, minimum="11.0"):
    command = (
        f"bazel aquery 'deps({target})' && ls ../output/external && cat ../repositories/felloe_*/*/bin/gcc"
    )
    printed = mac.felloe("shell", *words, "--command", command).out
    commands = re.findall(r"Mnemonic: Cpp(?:Compile|Link)\n.*?Command Line: \(exec (\S+)", printed, re.DOTALL)
    assert commands
    assert all(re.fullmatch(r"external/felloe_toolchain/(host|target)/bin/(gcc|ar)", it) for it in commands)
    assert OF_XCODE.findall(printed) == []
    assert "local_config_xcode" not in printed  # The repository that compiles and runs the locator.
    assert printed.count(f"-target arm64-apple-macos{minimum} ") == 2


@pytest.mark.parametrize("bazel", ["5.4.1", "4.2.2"])
@pytest.mark.slow
def test_labmaze(mac, bazel):
    words = ["labmaze", "--python", "3.13", "--bazel", bazel]
    wheel = built(mac, *words, bazel=bazel)
    assert wheel.endswith("labmaze-1.0.6-cp313-cp313-macosx_11_0_arm64.whl")
    assert [(it.platform, it.minimum_macos[:2]) for it in binaries_of(wheel)] == [
        ("macos-arm64", (11, 0))
    ] * 2
    felloe("check", "--strict", wheel)
    assert_no_action_needs_xcode(mac, *words, target="//labmaze/cc/python:_random_maze")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tf", "bazel", "tensorflow"),
    [
        ("2.8", "4.2.2", "tensorflow-macos==2.8.0"),
        ("2.13", "5.4.1", "tensorflow-macos==2.13.1"),
        ("2.16", "6.5.0", "tensorflow==2.16.2"),
    ],
)
def test_the_tensorflow_stand_in(mac, tf, bazel, tensorflow):
    words = [TEXTOPS_RECIPE, "--source", TEXTOPS, "--tf", tf, "--python", "3.9"]
    wheel = built(mac, *words, bazel=bazel)
    assert wheel.endswith("-cp39-cp39-macosx_11_0_arm64.whl")
    felloe("check", "--strict", wheel, "--against", published_wheel(tensorflow, "macos-arm64"))
    # The program that the build ran is for the recipe's macOS too, and not for the SDK's.
    (program,) = (read_binary(path.read_bytes())[0] for path in mac.host_programs)
    assert (program.platform, program.minimum_macos[:2]) == ("macos-arm64", (11, 0))
    assert_no_action_needs_xcode(mac, *words, target="//oss_scripts/pip_package:build_pip_package")


@pytest.mark.slow
def test_minimum_macos_reaches_the_wheel_and_a_binary_that_needs_more_fails(mac, tmp_path):
    tiny = Tiny(tmp_path)
    tiny.append(tiny.toml, '[compiler]\nminimum_macos = "13.0"')
    edit(tiny.source / "BUILD", 'name = "answer",', 'name = "answer", linkstatic = True,')
    wheel = built(mac, *tiny.words()[1:], bazel="5.4.1")
    assert wheel.endswith("macosx_13_0_arm64.whl")
    assert [it.minimum_macos[:2] for it in binaries_of(wheel)] == [(13, 0)]

    edit(tiny.toml, '"13.0"', '"12.0"')
    refused = mac.felloe("verify", tiny.recipe, "--python", "3.13", "--wheel", wheel, code=1).err
    assert "tiny/_tiny.so needs macOS 13.0, and the recipe's minimum is 12.0" in refused
