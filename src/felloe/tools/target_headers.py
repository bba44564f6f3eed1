"""The headers and import libraries of the target's Python, for a cross build."""

import shutil
from pathlib import Path

from felloe.recipe.cell import BuildTarget
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import PinnedNeeds, Role
from felloe.tools.pythons import abi_tag, headers_in

_VERSION_HEADER = "patchlevel.h"


def python_libraries(needs: PinnedNeeds, target: BuildTarget, fetcher: Fetcher) -> list[Path]:
    """Return the files of `Target.python_libraries`. Most platforms have none."""
    names = target.platform.python_libraries(abi_tag(target.python))
    return [needs.folder(Role.PYTHON_HEADERS, fetcher) / "libs" / f"{name}.lib" for name in names]


def python_headers(needs: PinnedNeeds, version: str, fetcher: Fetcher) -> Path:
    """A channel's platforms may be at different micro versions of Python, which share one ABI.

    A project may ask for headers of exactly the interpreter's version, so they are given that number.
    """
    own = headers_in(needs.folder(Role.PYTHON, fetcher), version)
    if Role.PYTHON_HEADERS not in needs.needs:
        return own
    targets = headers_in(needs.folder(Role.PYTHON_HEADERS, fetcher), version)

    def make(folder: Path) -> None:
        copy = shutil.copytree(targets, folder / "include" / own.name)
        shutil.copyfile(own / _VERSION_HEADER, copy / _VERSION_HEADER)

    inputs = [needs.pins[Role.PYTHON], needs.pins[Role.PYTHON_HEADERS]]
    return headers_in(fetcher.install_tool("python-headers", inputs, make).path, version)
