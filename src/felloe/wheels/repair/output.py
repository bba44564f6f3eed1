"""What `retag` and `repair` both need for a new wheel: its metadata, and a place that replaces no input."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from felloe.errors import UsageError
from felloe.wheels.metadata import DistInfo, Row, record_hash
from felloe.wheels.names import WheelName
from felloe.wheels.requirements import rewrite_requirements


class Destinations:
    """The names that are free in the folder `out`."""

    def __init__(self, out: Path, inputs: Iterable[Path]) -> None:
        self._out, self._resolved = out, out.resolve()
        self._taken = {
            place: path for path in inputs for place in (path.resolve(), path.parent.resolve() / path.name)
        }

    def claim(self, file_name: str) -> Path:
        """Reserve the path for a result of this name, and return it."""
        if other := self._taken.get(self._resolved / file_name):
            raise UsageError(f"The result would replace {other}.", "Give --out another folder.")
        self._taken[self._resolved / file_name] = self._out / file_name
        return self._out / file_name


def rewritten_metadata(
    info: DistInfo, old: WheelName, new: WheelName, requires: Sequence[tuple[str, str]]
) -> dict[str, bytes]:
    """Return the new content of WHEEL, and of METADATA if requirements change, by member name."""
    wheel = info.wheel.with_all("Tag", new.tags)
    if ("any" in old.platforms) != ("any" in new.platforms):
        wheel = wheel.with_all("Root-Is-Purelib", [str("any" in new.platforms).lower()])
    if new.build != old.build:
        wheel = wheel.with_all("Build", [new.build] if new.build else [])
    files = {info.wheel_path: bytes(wheel)}
    if requires:
        files[info.metadata_path] = bytes(rewrite_requirements(info.metadata, requires))
    return files


def row_for(content: bytes) -> Row:
    return Row(record_hash("sha256", hashlib.sha256(content).digest()), str(len(content)))
