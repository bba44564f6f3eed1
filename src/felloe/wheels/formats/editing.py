"""What a repair asks of the editor for a format, and the helpers that editors share."""

import mmap
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from felloe.errors import FelloeError, MissingError
from felloe.execution.executor import Executor
from felloe.wheels.faults import Warn
from felloe.wheels.formats.binary import Binary


@dataclass(frozen=True)
class Relink:
    """How one binary is to find its libraries in the repaired wheel."""

    binary: Binary  # At its new place.
    rpaths: Sequence[str]  # The search paths that it keeps.
    links: Mapping[str, Binary]  # The libraries to point it at, by the name that it now needs each under.
    unlinked: Sequence[str]  # Its links to Python's own library, which must go.
    is_bundled: bool  # It is a copy of one of this machine's libraries.
    is_opened: bool  # `dlopen` may load it.
    libc: str | None


class Editor(ABC):
    """Changes the files of one format in the wheel of `project`.

    `signing_tools` fetches a folder of programs for signing, on a machine that has none of its own.
    """

    # Whether a binary that re-exports a library can be given a new name for it.
    renames_reexported: ClassVar[bool] = True

    def __init__(self, project: str, signing_tools: Callable[[], Path] | None, warn: Warn) -> None:
        self._project, self._signing_tools, self._warn = project, signing_tools, warn

    @abstractmethod
    def machine_folders(self, *, use_variables: bool) -> list[str]:
        """Return the folders of this machine in which to look last for a library to bundle."""

    @abstractmethod
    def library_folder(self, package: str) -> str:
        """Return the folder for the libraries that a package bundles. `package` is empty outside any."""

    def prepare_copy(self, path: Path, file_name: str, *, strip_debug: bool) -> str:
        """Prepare a copy of one of this machine's libraries for the wheel, and return its file name there."""
        return file_name

    @abstractmethod
    def strip_debug(self, path: Path) -> None:
        """Remove debug information. `relink` must follow."""

    @abstractmethod
    def relink(self, path: Path, relink: Relink) -> None:
        """Make the file load as described, and fix what its loader would refuse. A sound file stays as is."""


@contextmanager
def editing(path: Path) -> Iterator[mmap.mmap]:
    """Map a file, so that changes to the mapping are changes to the file."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        yield data


def run_tool(name: str, *words: str | Path, folder: str, fix: str) -> None:
    """Run a tool from `folder`, or else from PATH. `fix` says what to do if it is in neither."""
    path = os.pathsep.join(filter(None, [folder, os.environ.get("PATH", os.defpath)]))
    program = shutil.which(name, path=path)
    if not program:
        raise MissingError(f"This repair needs {name}, which is not on PATH.", fix)
    answer = Executor().ask([program, *words], os.environ | {"PATH": path})
    if answer.code:
        last_lines = "\n".join(answer.messages.strip().splitlines()[-3:])
        raise FelloeError(f"{name} failed: {last_lines}", "See what `felloe check` says of the wheel.")
