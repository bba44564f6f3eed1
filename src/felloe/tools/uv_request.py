"""What uv's resolver is asked, and how it may decline to answer."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# A project and a version.
Release = tuple[str, str]
STAND_IN_TAG = "0felloe-py3-none-any"
# Those of uv's settings that steer a resolution, other than its indexes.
RESOLUTION_SETTINGS = (
    *("resolution", "prerelease", "prerelease-package", "fork-strategy", "index-strategy"),
    *("exclude-newer", "exclude-newer-package", "dependency-metadata"),
    *("constraint-dependencies", "override-dependencies", "exclude-dependencies"),
)


@dataclass(frozen=True)
class ResolveRequest:
    """What uv is asked."""

    requirements: Sequence[str] = ()
    constraints: Sequence[str] = ()
    excludes: Sequence[str] = ()
    flags: Sequence[str] = ()
    # The projects, or `:all:`, of which only a wheel will do.
    only_binary: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    # What releases require, in the place of what uv would read.
    metadata: Mapping[Release, Sequence[str]] = field(default_factory=dict)
    # Releases of which uv is shown an empty wheel, beside the indexes' files.
    stand_ins: Sequence[Release] = ()
    # Releases that are the only ones of their projects, so that uv asks no index for them.
    fixed: Sequence[Release] = ()
    # Whether it is for the tools of a build, and not for a set. uv then looks among the wheels of --index
    # itself, and does not follow the user's settings for resolving, which are about their projects.
    for_build: bool = False


class NeedsMetadata(Exception):
    """uv would have to run a package's code to go on. One that is on no index has a `url`, and no version."""

    def __init__(self, project: str, version: str, url: str = "") -> None:
        self.project, self.version, self.url = project, version, url


class Unsatisfiable(Exception):
    """No set of releases meets the requirements. Its text is uv's explanation."""


def write_stand_in(folder: Path, release: Release) -> Path:
    """Write a wheel that has a name and a version and nothing else."""
    project, version = release
    stem = f"{project.replace('-', '_')}-{version}"
    folder.mkdir(exist_ok=True)
    path = folder / f"{stem}-{STAND_IN_TAG}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        wheel.writestr(
            f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n"
        )
    return path


def toml_document(table: Mapping[str, Any]) -> str:
    import tomlkit

    return tomlkit.dumps(table)
