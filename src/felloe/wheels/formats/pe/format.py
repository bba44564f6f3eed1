"""PE, behind the interface of all formats."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from felloe.wheels.formats.binary import Binary, BinaryFormat
from felloe.wheels.formats.pe.image import Image, has_pe_header, starts_as_pe
from felloe.wheels.formats.slices import Data, Slice

# The ABI and the platform in an extension module's name.
MODULE_SUFFIX = re.compile(r"\.(cp\d+t?|pypy[\w-]+?|graalpy[\w-]+?)-(win32|win_\w+|x86_64-win32)\.pyd$")
_CPYTHON_DLL = re.compile(r"python([23]\d*)(t?)(_d)?\.dll")


class PeFormat(BinaryFormat):
    """PE files, as Windows loads them for Python: a DLL is looked for beside the module that needs it."""

    name = "PE"
    module_ending = ".pyd"
    library_name = re.compile(r"\.(?:dll|pyd)$", re.IGNORECASE)
    python_library = re.compile(r"^(?:python\d+t?(?:_d)?|libpypy[\d.]*-c|python-native)\.dll$")
    holds_several_cpus = False
    outline_settles_tag = True
    imports_name_their_library = True
    shares_all_symbols = False
    keeps_inherited_paths = True
    has_two_cxx_abis = False
    has_search_paths = False
    ignores_case = True

    def recognises(self, head: Data) -> bool:
        return starts_as_pe(head)

    def read(self, data: Data) -> tuple[Slice, ...]:
        return (Image(data).read(),) if has_pe_header(data) else ()

    def read_outline(self, head: bytes) -> None:
        return None  # Only the imports tell which Python a file is for.

    def abi_in_name(self, member: str) -> str:
        match = MODULE_SUFFIX.search(member)
        return _with_pymalloc_flag(match[1]) if match else ""

    def linked_python(self, code: Slice) -> tuple[str, str] | None:
        for needed in code.needed:
            if match := _CPYTHON_DLL.fullmatch(needed):
                version, threading, debug = match.groups()
                if version == "3":
                    return needed, f"abi3{threading}"
                return needed, _with_pymalloc_flag(f"cp{version}{threading}{'d' if debug else ''}")
        return None

    def expand(self, folder: str, entry: str, *, in_program: bool = False) -> None:
        return None

    def relative_path(self, folder: str, path: str) -> str:
        return posixpath.basename(path)

    def is_machine_path(self, entry: str) -> bool:
        return False

    def search_folders(self, root: Binary, binary: Binary) -> list[str]:
        return [root.folder]  # Not `binary`'s own: one search order serves all that a load brings in.

    def find_library(
        self, root: Binary, binary: Binary, needed: str, folders: Sequence[str], by_path: Mapping[str, Binary]
    ) -> Binary | None:
        paths = (posixpath.join(folder, needed).lower() for folder in folders)
        return next(filter(None, map(by_path.get, paths)), None)


def _with_pymalloc_flag(abi: str) -> str:
    """Return an ABI as tags spell it. Before Python 3.8 they have an `m`, which Windows' file names lack."""
    return f"{abi}m" if re.fullmatch(r"cp(2\d|3[0-7])d?", abi) else abi
