"""What a group of pins answers. These fields are part of the lock file's format: add, but never rename."""

import itertools
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import msgspec

from felloe.system.redact import redact_document, request_text
from felloe.targets import parse_platform


class Request(msgspec.Struct, frozen=True, omit_defaults=True):
    """A question whose answer is a list of files."""

    KIND: ClassVar[str]

    def fields(self) -> dict[str, Any]:
        """As the lock file holds them, and so without secrets."""
        found: dict[str, Any] = redact_document(msgspec.to_builtins(self), mask=request_text)
        return found

    def equivalents(self) -> Iterator[Self]:
        """This request, then any other whose answer serves for it."""
        yield self


class CondaRequest(Request, frozen=True):
    """conda packages with all that they depend on or, with `only`, that one of them."""

    KIND = "conda"
    specs: tuple[str, ...]
    subdir: str
    only: str = ""


class NearestCondaRequest(Request, frozen=True):
    """One conda package at a version or, failing that, at the nearest within a range."""

    KIND = "conda"
    package: str
    version: str
    accepts: str
    subdir: str


class PythonRequest(Request, frozen=True):
    """Python packages with all that they depend on but `without` or, with `alone`, with none of it."""

    KIND = "python"
    requirements: tuple[str, ...]
    python: str
    platform: str
    # The version of glibc, or of macOS, that their wheels may ask for.
    system: str
    alone: bool = False
    without: str = ""
    # A digest of what a project says of indexes. The user's own settings are no part of a lock file.
    indexes: str = ""


class RequirementsRequest(Request, frozen=True):
    """Every package of a project's requirements, which stand here as their digest."""

    KIND = "requirements"
    digest: str
    python: str
    platform: str
    system: str
    # As for `PythonRequest`.
    indexes: str = ""

    def equivalents(self) -> Iterator[Self]:
        """Wheels that were chosen for an older glibc or macOS serve a newer one."""
        major, minor = map(int, self.system.split("."))
        for older in parse_platform(self.platform).older_versions((major, minor)):
            yield msgspec.structs.replace(self, system=f"{older[0]}.{older[1]}")


class SourceRequest(Request, frozen=True):
    """A source archive or commit, by where it comes from."""

    KIND = "source"
    origin: str
    # Not stored: the origin with its secrets, from which the text of schema 1 is made.
    as_written: str = ""

    def fields(self) -> dict[str, Any]:
        return {"origin": self.origin}

    def exact(self) -> "SourceRequest":
        """The request without its text of schema 1, which several addresses may share."""
        return SourceRequest(self.origin)


class GitArchiveRequest(Request, frozen=True):
    """The archive that felloe made of a commit."""

    KIND = "git-archive"
    commit: str
    submodules: bool = False


class CargoLockRequest(Request, frozen=True):
    """The packages of a Cargo.lock that fits these manifests. There are none where the source's own fits."""

    KIND = "cargo-lock"
    recipe: str
    # The workspace's folder in the tree.
    folder: str
    # A digest of the tree's manifests and of its own Cargo.lock.
    manifests: str


class GitCrateRequest(Request, frozen=True):
    """The archive that felloe made of a crate in a commit."""

    KIND = "git-crate"
    name: str
    version: str
    commit: str


class ProgramRequest(Request, frozen=True):
    """A program that a recipe compiled."""

    KIND = "program"
    name: str
    version: str
    platform: str


class RemediesRequest(Request, frozen=True):
    """The remedies that a cell was built with."""

    KIND = "remedies"
    recipe: str
    release: str
    python: str
    platform: str
    # A digest of the parts of its recipe that remedies change.
    written: str
    parameters: dict[str, str] = {}


class UpstreamModulesRequest(Request, frozen=True):
    """The native modules of upstream's nearest wheel of the release that has this sdist."""

    KIND = "upstream-modules"
    project: str
    sdist: str
    python: str
    platform: str


class BazelBinaryRequest(Request, frozen=True):
    """An official binary of Bazel."""

    KIND = "bazel"
    file: str


class SnapshotsRequest(Request, frozen=True):
    """The files of a tree that Bazel's rules read to make these snapshots, under these definitions."""

    KIND = "bazel-snapshots"
    definitions: str
    snapshots: dict[str, str]


class DownloadsRequest(Request, frozen=True):
    """The archives that Bazel downloads for one cell, and snapshots of its repositories without a hash."""

    KIND = "bazel-downloads"
    recipe: str
    release: str
    platform: str
    host: str
    python: str = ""
    parameters: dict[str, str] = {}
    # Not stored: those of the parameters that have their default value.
    at_default: tuple[str, ...] = ()

    def fields(self) -> dict[str, Any]:
        return {name: value for name, value in super().fields().items() if name != "at_default"}

    def equivalents(self) -> Iterator[Self]:
        """Pins from before the recipe gained a parameter still serve its default."""
        for count in range(min(len(self.at_default), 4) + 1):
            for gained in itertools.combinations(self.at_default, count):
                older = {name: value for name, value in self.parameters.items() if name not in gained}
                yield msgspec.structs.replace(self, parameters=older)
