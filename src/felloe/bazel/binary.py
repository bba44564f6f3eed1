"""What a Bazel binary is: its platform, its version, and the JDK that it needs."""

import re
import zipfile
from pathlib import Path

from felloe.errors import FelloeError
from felloe.execution.executor import SYSTEM_PATH, Executor
from felloe.targets import Target
from felloe.wheels.formats.registry import OUTLINE_SIZE, read_binary, read_outline
from felloe.wheels.formats.slices import MalformedBinary

_JDKS = (11, 17, 21, 25)


class Unusable(Exception):
    """The problem, worded to follow the file's name, and the fix where there is a particular one."""

    def __init__(self, problem: str, fix: str = "") -> None:
        self.problem, self.fix = problem, fix


def version_of(binary: Path, platform: Target) -> str:
    """The version that this Bazel reports, once it is known to be for that platform. Raises `Unusable`."""
    content = binary.read_bytes()
    _require_platform(content, platform)
    # Even --version would make it download a Bazel, and one that nothing pins.
    if b"bazelbuild/bazelisk" in content and not zipfile.is_zipfile(binary):
        raise Unusable(
            "is Bazelisk, which only downloads Bazel", "Pass the version that you want as --bazel."
        )
    lines: list[str] = []
    try:
        Executor().run([binary, "--version"], env={"PATH": SYSTEM_PATH}, on_line=lines.append, timeout=60)
    except OSError as error:
        no_rosetta = "Bad CPU type" in str(error)
        fix = "softwareupdate --install-rosetta" if no_rosetta else ""
        raise Unusable(f"does not run ({error.strerror})", fix) from None
    except FelloeError as error:
        raise Unusable(f"does not run ({(lines or [error.message])[-1].rstrip('.')[:300]})") from None
    if reported := re.search(r"^bazel (\d+\.\d+\.\d+)", "\n".join(lines), re.MULTILINE):
        return reported[1]
    if "bazel no_version" in lines:
        raise Unusable(
            "reports no version, as Debian's package does",
            "Leave out --bazel, or compile one that does: felloe build bazel --release 4.2.3",
        )
    raise Unusable("does not report a Bazel version")


def _require_platform(content: bytes, platform: Target) -> None:
    """A Bazel that runs under an emulator builds for the wrong architecture. A script can be anything."""
    try:
        outline = read_outline(content[:OUTLINE_SIZE])
        found = [part.platform for part in ([outline] if outline else read_binary(content))]
    except MalformedBinary:
        raise Unusable("is a damaged program") from None
    if found and str(platform) not in found:
        rosetta = str(platform.translates) in found
        fix = "Leave out --bazel, or add --bazel-from rosetta to run this one." if rosetta else ""
        raise Unusable(f"is for {' and '.join(found)}, not {platform}", fix)


def java_needed(binary: Path) -> int | None:
    """The JDK that a Bazel without an embedded one was compiled for."""
    try:
        with zipfile.ZipFile(binary) as archive:
            if any(name.startswith("embedded_tools/jdk/") for name in archive.namelist()):
                return None
            with archive.open("A-server.jar") as file, zipfile.ZipFile(file) as server:
                class_version = server.read("com/google/devtools/build/lib/bazel/Bazel.class")[7]
    except (zipfile.BadZipFile, KeyError):
        return _JDKS[0]  # A launcher script.
    return next((java for java in _JDKS if class_version - 44 <= java), _JDKS[-1])


def behind_launcher(path: Path) -> Path:
    """conda's and Homebrew's `bazel` is a script, and conda's loses the quoting of its arguments."""
    real = path.resolve().with_name("bazel-real")
    return real if path.resolve().name == "bazel" and real.is_file() else path
