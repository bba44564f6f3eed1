"""What ELF and Mach-O share: the names of extension modules, and search paths that start at a binary."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from felloe.findings import Finding
from felloe.wheels.faults import fault
from felloe.wheels.formats.binary import Binary, BinaryFormat
from felloe.wheels.formats.system import PlatformTag
from felloe.wheels.paths import normal_path, path_between

_EXTENSION_SUFFIX = re.compile(r"\.(cpython-[\w-]+|abi3t?(?:-[\w-]+)?|pypy[\w-]+|graalpy[\w-]+)\.so$")
_CPYTHON_SUFFIX = re.compile(r"cpython-(\d+)([a-z]*)(?:-(.+))?")
# Portable build scripts often pass the spellings of both formats.
_ANY_ORIGIN = re.compile(r"(?:\$ORIGIN|\$\{ORIGIN\}|@loader_path)(?=/|$)")


class PosixFormat(BinaryFormat):
    """A format whose extension modules end in .so, and whose binaries list their own search paths."""

    # The words for a binary's own folder, the usual one first; and those for the running program's.
    origins: ClassVar[tuple[str, ...]]
    program_origins: ClassVar[tuple[str, ...]] = ()

    module_ending = ".so"
    python_library = re.compile(r"(?:^|/)libpython\d[^/]*$|(?:^|/)Python3?T?\.framework/")

    def abi_in_name(self, member: str) -> str:
        suffix = _extension_suffix(member)
        if match := _CPYTHON_SUFFIX.fullmatch(suffix):
            return f"cp{match[1]}{match[2]}"
        return suffix.partition("-")[0] if suffix.startswith("abi3") else suffix

    def expand(self, folder: str, entry: str, *, in_program: bool = False) -> str | None:
        start, slash, rest = entry.partition("/")
        if start in self.origins or (in_program and start in self.program_origins):
            return normal_path(f"{folder or '.'}{slash}{rest}")
        return None

    def relative_path(self, folder: str, path: str) -> str:
        step = path_between(folder, path)
        return self.origins[0] if step == "." else f"{self.origins[0]}/{step}"

    def is_machine_path(self, entry: str) -> bool:
        return not (_ANY_ORIGIN.match(entry) or self.is_system_path(entry))

    def search_folders(self, root: Binary, binary: Binary) -> list[str]:
        return list(filter(None, (self._locate(root, binary, entry) for entry in binary.slice.rpaths)))

    def find_library(
        self, root: Binary, binary: Binary, needed: str, folders: Sequence[str], by_path: Mapping[str, Binary]
    ) -> Binary | None:
        if path := self._locate(root, binary, needed):
            return by_path.get(path)
        tail = self.search_tail(needed)
        if tail == needed and "/" in needed:
            return None
        return next(filter(None, (by_path.get(normal_path(f"{folder}/{tail}")) for folder in folders)), None)

    def _locate(self, root: Binary, binary: Binary, entry: str) -> str | None:
        in_program = root.slice.kind == "program"
        return self.expand(binary.folder, entry) or self.expand(root.folder, entry, in_program=in_program)


def check_platform_in_name(target: PlatformTag, binary: Binary, expected: str) -> Iterator[Finding]:
    """Report an extension module whose suffix names a platform that does not start with `expected`."""
    match = _CPYTHON_SUFFIX.fullmatch(_extension_suffix(binary.member))
    if match and match[3] and not match[3].startswith(expected):
        yield fault(
            "wrong-architecture",
            binary.member,
            f"Its name says {match[3]}, so Python on {target.platform} will not look for it.",
            "When cross-compiling, set SETUPTOOLS_EXT_SUFFIX to the target's suffix.",
        )


def _extension_suffix(member: str) -> str:
    match = _EXTENSION_SUFFIX.search(member)
    return match[1] if match else ""
