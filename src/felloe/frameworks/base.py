"""The interface of a framework."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from felloe.findings import Finding
from felloe.host.mac import Mac
from felloe.targets import Target


class FrameworkAdapter(Protocol):
    """What felloe knows of a package that wheels are compiled against, and whose symbols they load."""

    # The names of what templates can read of it, and which of those are folders.
    facts: tuple[str, ...]
    folders: tuple[str, ...]
    # The names under which builds of it are published, its own first. They install the same files.
    names: tuple[str, ...]

    def catalogue_entry(self, version: str, platform: Target, python: str) -> Mapping[str, object]:
        """Return what templates can read of a release before any download: text, tuples and mappings."""

    def read(self, wheel: Path, folder: Path) -> dict[str, str]:
        """Unpack what a build needs of its wheel, and return its facts, with folders relative to `folder`."""

    def check_mac(self, mac: Mac) -> list[Finding]:
        """Return what would make this Mac's libraries fail to load in it."""

    def constraints(self, version: str, platform: Target, python: str) -> list[str]:
        """Return the lines of a pip constraints file for one of its releases."""
