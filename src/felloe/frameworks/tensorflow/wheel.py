"""Reads from a TensorFlow wheel what `tf.sysconfig` would say, so that it works for any platform."""

import re
from pathlib import Path

from felloe.errors import UsageError
from felloe.wheels.formats.registry import format_of
from felloe.wheels.formats.slices import Slice
from felloe.wheels.metadata import read_metadata
from felloe.wheels.zip.archive import Archive

_PACKAGE = "tensorflow"
_HEADERS = f"{_PACKAGE}/include"
_LIBRARIES = ("libtensorflow_framework.so.2", "libtensorflow_framework.2.dylib")
_SESSION_MODULE = f"{_PACKAGE}/python/client/_pywrap_tf_session.so"
_GIT_VERSION = re.compile(rb"v\d+\.\d+\.\d+[-\w.]*-g[0-9a-f]{7,}")

# OpDefBuilder::Input(std::string), as each ABI spells it. A library with the old ABI exports other
# `__cxx11` names too, so only a function that takes a string tells them apart.
_TAKES_A_STRING = "_ZN10tensorflow12OpDefBuilder5InputE"
_STRING_BY_ABI = {"0": "Ss", "1": "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"}

_FIX = (
    "Name the distribution that holds TensorFlow 2 itself. On Arm, `tensorflow` is often an empty wheel "
    "that only requires tensorflow-macos or tensorflow-cpu-aws."
)


def read_tensorflow(wheel: Path, folder: Path) -> dict[str, str]:
    """Unpack the headers and the framework library into `folder`, and describe them.

    `include` and `library_dir` are relative to `folder`. `cxx11_abi` is empty on macOS, and
    `minimum_macos` on Linux. Many builds record no git version, and give `unknown`.
    """
    with Archive(wheel) as archive:
        library = next((name for name in _LIBRARIES if f"{_PACKAGE}/{name}" in archive.files), None)
        headers = [name for name in archive.files if name.startswith(f"{_HEADERS}/")]
        if library is None or not headers:
            raise UsageError(f"{wheel.name} lacks TensorFlow's framework library or its headers.", _FIX)
        for name in (*headers, f"{_PACKAGE}/{library}"):
            archive.extract(name, folder / name)

        content = (folder / _PACKAGE / library).read_bytes()
        binary_format = format_of(content)
        slices = binary_format.read(content) if binary_format else ()
        if not (binary_format and slices):
            raise UsageError(f"{library} in {wheel.name} is not a shared library.", _FIX)
        return {
            "version": _version(archive),
            "include": _HEADERS,
            "library_dir": _PACKAGE,
            "library": library,
            "cxx11_abi": _cxx11_abi(slices[0], wheel) if binary_format.has_two_cxx_abis else "",
            "minimum_macos": ".".join(map(str, slices[0].minimum_macos or ())),
            "git_version": _git_version(content, archive),
        }


def _version(archive: Archive) -> str:
    if version := read_metadata(archive).get("Version"):
        return version
    raise UsageError(f"{archive.path.name} does not state its version.", "Download it again.")


def _cxx11_abi(library: Slice, wheel: Path) -> str:
    for flag, string in _STRING_BY_ABI.items():
        if _TAKES_A_STRING + string in library.exports:
            return flag
    raise UsageError(
        f"The C++ ABI of {wheel.name} cannot be told: its framework library lacks OpDefBuilder::Input.",
        "Use a TensorFlow that was built with libstdc++, as all the published Linux wheels are.",
    )


def _git_version(library: bytes, archive: Archive) -> str:
    """Return the git version, which is in the framework library up to 2.8, then in the session module."""
    found = _GIT_VERSION.search(library)
    if not found and _SESSION_MODULE in archive.files:
        found = _GIT_VERSION.search(archive.read(_SESSION_MODULE))
    return found[0].decode() if found else "unknown"
