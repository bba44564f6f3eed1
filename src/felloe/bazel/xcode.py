"""The faults of the toolchain that Bazel finds by itself on a Mac, for a recipe that asks for that one."""

from collections.abc import Iterator

from felloe.bazel.features import Feature, has
from felloe.findings import Finding
from felloe.host.mac import Mac, xcode_version
from felloe.targets import Target
from felloe.versions import version_order

_OWN_TOOLCHAIN = "Or take compiler.macos out of the recipe, unless it compiles Objective-C."


def xcode_findings(mac: Mac, version: str, platform: Target) -> Iterator[Finding]:
    if platform.is_arm and has(version, Feature.ARM_NEEDS_XCODE) and not xcode_version():
        yield Finding(
            "xcode-missing",
            "error",
            mac.developer_folder,
            f"Bazel {version} finds an arm64 toolchain in the full Xcode alone.",
            f"Install Xcode, then: sudo xcode-select --switch /Applications/Xcode.app\n{_OWN_TOOLCHAIN}",
        )
    if version_order(mac.version) >= (26,) and has(version, Feature.WRAPPER_LACKS_UUID):
        yield Finding(
            "missing-lc-uuid",
            "error",
            "",
            f"macOS {mac.version} refuses the compiler wrapper of Bazel {version}; 6.6 and 7.7 are fixed.",
            f"Let the recipe accept one of those, and name it with --bazel.\n{_OWN_TOOLCHAIN}",
        )
