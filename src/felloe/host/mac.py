"""What a Mac says of itself and of its developer tools."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import cache

from felloe.execution.executor import Executor
from felloe.targets import APPLE_SDK


@dataclass(frozen=True)
class Mac:
    """Each field is empty where the Mac has no answer."""

    version: str
    under_rosetta: bool
    developer_folder: str
    xcrun: str
    clang: str
    linker: str
    sdk: str
    sdk_version: str


def probe_mac() -> Mac:
    return _probe(os.environ.get("PATH", ""), os.environ.get("DEVELOPER_DIR", ""))


def xcode_version() -> str:
    """Empty with the Command Line Tools alone."""
    return _ask(r"Xcode ([\d.]+)", "xcodebuild", "-version")


@cache
def _probe(*settings: str) -> Mac:
    folder = _ask(r"(/.*)", "xcode-select", "--print-path")
    # Without developer tools, running xcrun would open the dialog that installs them.
    xcrun = (shutil.which("xcrun") or "") if folder else ""

    def ask_xcrun(pattern: str, *words: str) -> str:
        return _ask(pattern, xcrun, "--sdk", APPLE_SDK, *words) if xcrun else ""

    return Mac(
        version=_ask(r"([\d.]+)", "sw_vers", "-productVersion"),
        under_rosetta=_ask(r"(\d)", "sysctl", "-n", "sysctl.proc_translated") == "1",
        developer_folder=folder,
        xcrun=xcrun,
        clang=ask_xcrun(r"(.*clang version .*)", "clang", "--version"),
        linker=ask_xcrun(r"PROJECT:(\S+)", "ld", "-v"),
        sdk=ask_xcrun(r"(/.*)", "--show-sdk-path"),
        sdk_version=ask_xcrun(r"([\d.]+)", "--show-sdk-version"),
    )


def _ask(pattern: str, *command: str) -> str:
    found = re.search(pattern, Executor().capture(command) or "")
    return found[1] if found else ""
