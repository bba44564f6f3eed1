"""A binary at its place in a wheel, and the questions that its format answers."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from felloe.wheels.formats.slices import Data, Slice
from felloe.wheels.paths import installed_path

_SAMPLES = re.compile(r"(^|/)(tests?|test_?data|fixtures|examples)/")


@dataclass(frozen=True, eq=False)
class Binary:
    """One loadable slice of a member."""

    member: str
    slice: Slice
    format: "BinaryFormat"

    @cached_property
    def path(self) -> str:
        return installed_path(self.member)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def module_name(self) -> str:
        """The last part of the name under which Python would import it."""
        stem = self.file_name.partition(".")[0]
        return posixpath.basename(self.folder) if stem == "__init__" else stem

    @property
    def abi(self) -> str:
        """The Python ABI that its file name states, such as cp313 or abi3; empty if it states none."""
        return self.format.abi_in_name(self.member)

    @property
    def linked_abi(self) -> str:
        """The ABI of the Python library that it links against; empty if that does not tell one."""
        linked = self.format.linked_python(self.slice)
        return linked[1] if linked else ""

    @property
    def libc(self) -> str | None:
        """The only C library under which it loads; None if any will do."""
        return self.format.linked_libc(self.slice) or self.format.libc_in_name(self.member)

    @cached_property
    def has_init_function(self) -> bool:
        name, starts = self.module_name, ["PyInit", "PyModExport", "HPyInit", "_cffi_pypyinit"]
        if not name.isascii():
            name, starts = name.encode("punycode").decode(), ["PyInitU", "PyModExportU"]
        return any(f"{start}_{name.replace('-', '_')}" in self.slice.exports for start in starts)

    @cached_property
    def is_extension(self) -> bool:
        return bool(self.abi) or self.has_init_function

    @property
    def is_sample(self) -> bool:
        """Whether it lies among tests or examples, which the package works without."""
        return bool(_SAMPLES.search(self.member))

    @property
    def is_essential(self) -> bool:
        """Whether the package is taken to need it: anything but a sample that is no extension module."""
        return self.is_extension or not self.is_sample

    @property
    def is_plugin(self) -> bool:
        return "plugin" in self.folder.lower()


class BinaryFormat(ABC):
    """A format of executable files: how to read one, and how its loader finds libraries and symbols."""

    name: ClassVar[str]
    # How the file name of every extension module ends.
    module_ending: ClassVar[str]
    # These match the file name of any shared library, and a link to Python's own.
    library_name: ClassVar[re.Pattern[str]]
    python_library: ClassVar[re.Pattern[str]]
    # Whether one file, and so one tag, can serve several CPUs.
    holds_several_cpus: ClassVar[bool]
    # Whether `read_outline` tells all that a platform tag depends on.
    outline_settles_tag: ClassVar[bool]
    # Whether the loader looks for a symbol only in the library that `Slice.bound_to` names.
    imports_name_their_library: ClassVar[bool]
    # Whether any other import may come from any library in the process, linked or not.
    shares_all_symbols: ClassVar[bool]
    # Whether a repair may rely on a search path that a library inherits from the binary that loads it.
    keeps_inherited_paths: ClassVar[bool]
    # Whether its usual C++ library has two ABIs, chosen by _GLIBCXX_USE_CXX11_ABI.
    has_two_cxx_abis: ClassVar[bool]
    # Whether a binary can name folders to search. If not, its libraries lie beside it, or in a folder that
    # Python code adds to the search.
    has_search_paths: ClassVar[bool] = True
    # Whether the loader takes a library whose name differs only in case.
    ignores_case: ClassVar[bool] = False

    def fold(self, path: str) -> str:
        """Return the one spelling of all the paths that the loader takes for the same."""
        return path.lower() if self.ignores_case else path

    @abstractmethod
    def recognises(self, head: Data) -> bool:
        """Return whether a file that starts with these bytes has this format."""

    @abstractmethod
    def read(self, data: Data) -> tuple[Slice, ...]:
        """Return a slice for each architecture. Raises `MalformedBinary`."""

    @abstractmethod
    def read_outline(self, head: bytes) -> Slice | None:
        """Return what the start of a file tells, if that includes its platform. Raises `MalformedBinary`."""

    def likely_tables(self, head: bytes, size: int) -> list[range]:
        """Return the parts of a large file that `read` will probably need; empty for all of it."""
        return []

    @abstractmethod
    def abi_in_name(self, member: str) -> str:
        """Return the Python ABI that an extension module's file name states; empty for any other name."""

    def linked_python(self, code: Slice) -> tuple[str, str] | None:
        """Return the library of Python's that the code needs and its ABI, where modules link against one."""
        return None

    def linked_libc(self, code: Slice) -> str | None:
        """Return the C library that the code is linked against, where systems differ in that."""
        return None

    def libc_in_name(self, member: str) -> str | None:
        """Return the C library of the only Pythons that look for a module of this name."""
        return None

    @abstractmethod
    def expand(self, folder: str, entry: str, *, in_program: bool = False) -> str | None:
        """Return where a path leads that starts at the binary's own `folder`; None for any other path.

        With `in_program`, a path that starts at the running program's folder counts too.
        """

    @abstractmethod
    def relative_path(self, folder: str, path: str) -> str:
        """Return how a binary in `folder` can name an installed path."""

    def is_system_path(self, path: str) -> bool:
        """Return whether a library or search path is one that every such system has, and no wheel."""
        return False

    @abstractmethod
    def is_machine_path(self, entry: str) -> bool:
        """Return whether a search path means something only on the machine that built the binary."""

    def can_be_preloaded(self, needed: str) -> bool:
        """Return whether a library that another package has loaded can satisfy this need."""
        return True

    def search_tail(self, needed: str) -> str:
        """Return the part of a library's name that the loader appends to each search path."""
        return needed

    @abstractmethod
    def search_folders(self, root: Binary, binary: Binary) -> list[str]:
        """Return the installed folders that a binary's own search paths name, when `root` loads it."""

    @abstractmethod
    def find_library(
        self, root: Binary, binary: Binary, needed: str, folders: Sequence[str], by_path: Mapping[str, Binary]
    ) -> Binary | None:
        """Return the installed binary that the loader would take for `needed`, searching `folders`."""
