"""TensorFlow as a `Framework`. Every plan loads this, so the readers of wheels load only when used."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from felloe.findings import Finding
from felloe.targets import Target

if TYPE_CHECKING:
    from felloe.frameworks.base import InstalledFramework
    from felloe.host.mac import Mac
    from felloe.wheels.installed.environment import Environment

_BUILDS = ("cpu", "gpu", "macos", "aarch64", "cpu-aws", "rocm", "intel")


class TensorFlow:
    """TensorFlow 2, for packages of custom ops."""

    folders: tuple[str, ...] = ("include", "library_dir")
    facts: tuple[str, ...] = (*folders, "version", "library", "cxx11_abi", "minimum_macos", "git_version")
    names: tuple[str, ...] = ("tensorflow", *(f"tensorflow-{build}" for build in _BUILDS))

    def catalogue_entry(self, version: str, platform: Target, python: str) -> dict[str, object]:
        from felloe.frameworks.tensorflow.catalogue import entry

        return entry(version, platform, python)

    def read(self, wheel: Path, folder: Path) -> dict[str, str]:
        from felloe.frameworks.tensorflow.wheel import read_tensorflow

        return read_tensorflow(wheel, folder)

    def check_mac(self, mac: "Mac") -> list[Finding]:
        # ld64-819 to ld64-857 are Xcode 14.0 to 14.3.
        if not re.match(r"ld64-8[1-5]\d\b", mac.linker):
            return []
        message = f"Xcode 14's linker ({mac.linker}) writes op libraries that build and then fail to load."
        fix = "Update the Command Line Tools, or Xcode, to 15 or newer. `softwareupdate --list` shows them."
        return [Finding("malformed-export-trie", "error", mac.developer_folder, message, fix)]

    def installed_in(self, environment: "Environment") -> "InstalledFramework | None":
        from felloe.frameworks.tensorflow.distributions import distributions_in, named_tensorflow
        from felloe.frameworks.tensorflow.doctor import InstalledTensorFlow

        found = distributions_in(environment) or named_tensorflow(environment)
        return InstalledTensorFlow(environment, found) if found else None

    def constraints(self, version: str, platform: Target, python: str) -> list[str]:
        from felloe.frameworks.tensorflow.catalogue import constraints

        return constraints(version, platform, python)
