"""The interface of a framework."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from felloe.findings import Finding
from felloe.host.mac import Mac
from felloe.targets import Target

if TYPE_CHECKING:
    from felloe.wheels.installed.environment import Distribution, Environment


class InstalledFramework(Protocol):
    """A framework as an environment has it."""

    def findings(self) -> Iterable[Finding]:
        """What is wrong with it and with the packages that have to fit it."""

    def replacement_for(self, found: "Distribution") -> list[str]:
        """The commands that mend one of its packages, where installing it again would not."""


class Framework(Protocol):
    """A package that wheels are compiled against and loaded into. Its wheel supplies their symbols."""

    # The names of what templates can read of it, and which of those are folders.
    facts: tuple[str, ...]
    folders: tuple[str, ...]
    # The names under which builds of it are published, its own first. They install the same files.
    names: tuple[str, ...]

    def catalogue_entry(self, version: str, platform: Target, python: str) -> Mapping[str, object]:
        """What is known of a release before any download, for templates: text, tuples of it, and mappings."""

    def read(self, wheel: Path, folder: Path) -> dict[str, str]:
        """Unpack what a build needs of its wheel, and return its facts, with folders relative to `folder`."""

    def check_mac(self, mac: Mac) -> list[Finding]:
        """What would make this Mac's libraries fail to load in it."""

    def installed_in(self, environment: "Environment") -> InstalledFramework | None: ...

    def constraints(self, version: str, platform: Target, python: str) -> list[str]:
        """The lines of a pip constraints file for one of its releases."""
