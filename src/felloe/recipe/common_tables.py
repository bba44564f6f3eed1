"""The tables that every part of a recipe is made of. `model` gives them too."""

from typing import Annotated

import msgspec
from msgspec import Meta, field

from felloe.targets import ArchName, PlatformName, SystemName

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]
Variable = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_]*$")]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A table of a recipe, which has no keys but its own."""


class Condition(Table, frozen=True, kw_only=True):
    """Holds when every key that is given holds."""

    release: str = ""
    python: str = ""
    os: SystemName | None = None
    arch: ArchName | None = None
    platform: tuple[PlatformName, ...] = ()
    cross: bool | None = None
    parameters: dict[Variable, str] = field(default_factory=dict)


class Location(Table, frozen=True, kw_only=True):
    """One place to get a source from, with its own pin."""

    when: Condition = Condition()
    url: str = ""
    mirrors: tuple[str, ...] = ()
    pypi: str = ""
    debian: str = ""
    file: str = ""
    sha256: str = ""
    git: str = ""
    tag: str = ""
    commit: str = ""
    submodules: bool = False
    subdir: str = ""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.url, self.pypi, self.debian, self.git))) != 1:
            raise ValueError("give exactly one of url, pypi, debian and git")
        if self.git and not (self.tag or self.commit):
            raise ValueError("a git source needs a tag or a commit")
        if self.git and self.sha256:
            raise ValueError("a git source is pinned by its commit, not by sha256")
        if not self.git and (self.tag or self.commit or self.submodules):
            raise ValueError("tag, commit and submodules belong to a git source")
        if bool(self.debian) != bool(self.file):
            raise ValueError("debian (the source package) and file (its archive) go together")
        if self.mirrors and not self.url:
            raise ValueError("mirrors belong to a url source")


class PatchUse(Table, frozen=True, kw_only=True):
    """A file of patches/NAME/: a unified diff, or pattern edits in TOML."""

    file: str
    when: Condition = Condition()
    required: bool = True
