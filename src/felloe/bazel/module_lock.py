"""MODULE.bazel.lock in a build's copy of the tree: Bazel's record of registries' files and of extensions."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from felloe.system.files import write_atomically

LOCK_FILE = "MODULE.bazel.lock"
_VERSION, _HASHES, _EXTENSIONS = "lockFileVersion", "registryFileHashes", "moduleExtensions"
# What stands in place of a hash for a file that its registry does not have.
NOT_FOUND = "not found"


class ModuleLock:
    """The project's own file stays the basis, where this Bazel can read it."""

    def __init__(self, tree: Path) -> None:
        self._path = tree / LOCK_FILE
        self._original = self._read()

    @property
    def version(self) -> str:
        return str(self._read().get(_VERSION, ""))

    def hashes(self) -> dict[str, str]:
        """By address. After a run, those of the files that the run needed, and no others."""
        return dict(self._read().get(_HASHES, {}))

    def result_of(self, extension: str) -> object:
        return self._read().get(_EXTENSIONS, {}).get(extension)

    def reset(self) -> None:
        """Make it the project's own again."""
        self._write(self._original)

    def add_hashes(self, version: str, hashes: Mapping[str, str]) -> None:
        """Bazel would ignore a file of another version, so that gives way."""
        document: dict[str, Any] = self._read() if self.version == version else {_VERSION: int(version)}
        self._write({**document, _HASHES: {**hashes, **document.get(_HASHES, {})}})

    def put_result(self, extension: str, result: object) -> None:
        document = self._read()
        self._write({**document, _EXTENSIONS: {**document.get(_EXTENSIONS, {}), extension: result}})

    def _read(self) -> dict[str, Any]:
        """One that is broken, as by a merge, says nothing."""
        try:
            document = json.loads(self._path.read_text("utf-8-sig"))
        except (OSError, ValueError):
            return {}
        is_sound = isinstance(document, dict) and all(
            isinstance(document.get(key, {}), dict) for key in (_HASHES, _EXTENSIONS)
        )
        return document if is_sound else {}

    def _write(self, document: Mapping[str, Any]) -> None:
        self._path.unlink(missing_ok=True)
        if _VERSION in document:
            write_atomically(self._path, json.dumps(document, indent=2).encode() + b"\n")
