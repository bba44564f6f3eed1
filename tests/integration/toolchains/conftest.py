import pytest

from felloe.targets import LINUX_X86_64, MACOS_ARM64, host_platform
from felloe.toolchains.apple import AppleClang
from felloe.toolchains.gcc import Gcc
from felloe.toolchains.zig import Zig
from tests.support.fake_mac import make_fake_mac


@pytest.fixture(autouse=True)
def _on_x86_linux():
    if host_platform() != LINUX_X86_64:
        pytest.skip("The fake Mac is made of x86_64 Linux programs.")


@pytest.fixture(scope="session")
def mac(tmp_path_factory):
    return make_fake_mac(tmp_path_factory.mktemp("mac"))


@pytest.fixture
def env(test_cache):
    """zig compiles its runtime once for each TMPDIR."""
    (test_cache / "tmp").mkdir(exist_ok=True)
    return {"PATH": "/usr/bin:/bin", "TMPDIR": str(test_cache / "tmp")}


@pytest.fixture
def toolchain(request, monkeypatch):
    if request.param == "gcc":
        return Gcc(LINUX_X86_64, LINUX_X86_64, "14.*", "static")
    if request.param == "zig":
        return Zig(MACOS_ARM64, LINUX_X86_64, "11.0")
    monkeypatch.setenv("PATH", request.getfixturevalue("mac").path)
    return AppleClang(MACOS_ARM64, MACOS_ARM64, "11.0")
