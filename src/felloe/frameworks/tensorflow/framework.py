"""The adapter for TensorFlow."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from felloe.findings import Finding
from felloe.frameworks.tensorflow import catalogue
from felloe.frameworks.tensorflow.wheel import read_tensorflow
from felloe.targets import Target

if TYPE_CHECKING:
    from felloe.host.mac import Mac

_BUILDS = ("cpu", "gpu", "macos", "aarch64", "cpu-aws", "rocm", "intel")


class TensorFlow:
    """TensorFlow 2, for packages of custom ops."""

    folders: tuple[str, ...] = ("include", "library_dir")
    facts: tuple[str, ...] = (*folders, "version", "library", "cxx11_abi", "minimum_macos", "git_version")
    names: tuple[str, ...] = ("tensorflow", *(f"tensorflow-{build}" for build in _BUILDS))

    def catalogue_entry(self, version: str, platform: Target, python: str) -> dict[str, object]:
        return catalogue.entry(version, platform, python)

    def read(self, wheel: Path, folder: Path) -> dict[str, str]:
        return read_tensorflow(wheel, folder)

    def check_mac(self, mac: "Mac") -> list[Finding]:
        # ld64-819 and 820 are Xcode 14.0 to 14.2. 857, of 14.3, linked the official wheels from 2.17 on.
        if not re.match(r"ld64-8[1-4]\d\b", mac.linker):
            return []
        message = f"The linker of Xcode 14.0 to 14.2 ({mac.linker}) writes op libraries that do not load."
        fix = "Update the Command Line Tools, or Xcode, to 14.3 or newer. `softwareupdate --list` shows them."
        return [Finding("malformed-export-trie", "error", mac.developer_folder, message, fix)]

    def constraints(self, version: str, platform: Target, python: str) -> list[str]:
        return catalogue.constraints(version, platform, python)
