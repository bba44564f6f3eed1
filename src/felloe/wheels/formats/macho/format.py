"""Mach-O, behind the interface of all formats."""

import re

from felloe.wheels.formats.macho.image import images, is_fat, is_thin
from felloe.wheels.formats.posix import PosixFormat
from felloe.wheels.formats.slices import Data, Slice

_SYSTEM_PATH = re.compile(r"/(?:usr/lib|System)(?:/|$)")


class MachOFormat(PosixFormat):
    """Mach-O files, thin or fat, as dyld loads them."""

    name = "Mach-O"
    library_name = re.compile(r"\.(?:so|dylib)$")
    origins = ("@loader_path",)
    program_origins = ("@executable_path",)
    holds_several_cpus = True
    outline_settles_tag = True
    imports_name_their_library = True
    shares_all_symbols = True
    keeps_inherited_paths = True
    has_two_cxx_abis = False

    def recognises(self, head: Data) -> bool:
        return is_thin(head) or is_fat(head)

    def read(self, data: Data) -> tuple[Slice, ...]:
        return tuple(image.read() for image in images(data))

    def read_outline(self, head: bytes) -> Slice | None:
        return images(head)[0].outline() if is_thin(head) else None

    def is_system_path(self, path: str) -> bool:
        return bool(_SYSTEM_PATH.match(path))

    def is_machine_path(self, entry: str) -> bool:
        return not entry.startswith("@") and super().is_machine_path(entry)

    def can_be_preloaded(self, needed: str) -> bool:
        return needed.startswith("@")

    def search_tail(self, needed: str) -> str:
        return needed.removeprefix("@rpath/")
