"""What a Linux system must offer under each manylinux and musllinux tag, from auditwheel's policy data."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from felloe.wheels.formats.slices import Slice
from felloe.wheels.formats.system import PlatformTag

_LOADER = re.compile(r"ld-linux[\w-]*\.so\.\d|ld64\.so\.\d|ld-musl-\w+\.so\.1")
MUSL_LIBRARY = re.compile(r"libc\.musl-\w+\.so\.1|libc\.so")
_GLIBC = re.compile(r"GLIBC_(\d{1,3})\.(\d{1,3})[.\d]*")
_NEWEST = (99, 0)

CXX_LIBRARY = "libstdc++.so.6"
LEGACY_MANYLINUX = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
# Older policies gain no users today, and cannot be tested; only a wheel that already claims one keeps it.
OLDEST_EARNED = (2, 17)
LIBC_OF_FAMILY = {"manylinux": "glibc", "musllinux": "musl"}


@dataclass(frozen=True)
class Policy:
    """The libraries and symbol versions that every system under one tag has."""

    libraries: frozenset[str]
    versions: Mapping[str, frozenset[str]]  # GLIBCXX -> 3.4, 3.4.1, ...
    glibc: tuple[int, int]
    private_symbols: Mapping[str, list[str]]  # Those that only some distributions export, by library.

    def allows(self, library: str) -> bool:
        return library in self.libraries or bool(
            _LOADER.fullmatch(library) or MUSL_LIBRARY.fullmatch(library)
        )

    def too_new(self, binary: Slice) -> Iterator[str]:
        """Yield the versions of system libraries that a binary needs beyond this policy."""
        for library, versions in binary.versions.items():
            for version in versions if self.allows(library) else ():
                family, _, number = version.partition("_")
                listed = self.versions.get(family)
                if glibc := glibc_of(version):
                    if glibc > self.glibc:
                        yield version
                elif listed is not None and number not in listed:
                    yield version

    def private_imports(self, binary: Slice, library: str) -> frozenset[str]:
        return binary.imports.intersection(self.private_symbols.get(library, ()))


def glibc_of(version: str) -> tuple[int, int] | None:
    return (int(match[1]), int(match[2])) if (match := _GLIBC.fullmatch(version)) else None


@cache
def policy_for(target: PlatformTag) -> Policy:
    """Return a tag's policy. A tag between two gets the later one's libraries, and its own glibc."""
    family = "musllinux" if target.family == "musllinux" else "manylinux"
    wanted = _NEWEST if target.is_local else target.version
    known = _policies(family, target.arch) or _policies(family, "x86_64")
    version = min((version for version in known if version >= wanted), default=max(known))
    entry = known[version]
    listed = entry["symbol_versions"].get(target.arch, {}) if wanted <= version else {}
    versions = {name: frozenset(numbers) for name, numbers in listed.items()}
    # manylinux2014 on aarch64 has some symbols of glibc 2.18.
    backports = [glibc_of(f"GLIBC_{number}") or wanted for number in versions.get("GLIBC", ())]
    glibc = max([wanted, *backports]) if version == wanted else wanted
    return Policy(frozenset(entry["lib_whitelist"]), versions, glibc, entry["blacklist"])


def manylinux_versions(arch: str) -> list[tuple[int, int]]:
    return sorted(_policies("manylinux", arch))


def manylinux_tags(version: tuple[int, int], arch: str) -> tuple[str, ...]:
    legacy = [name for name, glibc in LEGACY_MANYLINUX.items() if glibc == version]
    return tuple(f"{name}_{arch}" for name in (*legacy, f"manylinux_{version[0]}_{version[1]}"))


@cache
def _policies(family: str, arch: str) -> dict[tuple[int, int], Any]:
    found = {}
    for entry in _policy_file(family):
        if arch in entry["symbol_versions"]:
            _, major, minor = entry["name"].split("_")
            found[int(major), int(minor)] = entry
    return found


@cache
def _policy_file(family: str) -> Any:
    # Importing auditwheel would take longer than checking a small wheel.
    package = find_spec("auditwheel")
    assert package
    assert package.origin
    return json.loads((Path(package.origin).parent / "policy" / f"{family}-policy.json").read_bytes())
