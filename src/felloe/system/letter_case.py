"""Names that a file system takes for one, as a Mac's does when they differ only in case or accents' form."""

import os
import unicodedata
from pathlib import Path, PurePosixPath

from felloe.errors import FelloeError

_DOCUMENTATION_FOLDERS = frozenset({"doc", "docs", "documentation", "g3doc"})
_DOCUMENTATION_SUFFIXES = (".md", ".rst", ".html", ".ipynb", ".pdf", ".png", ".jpg", ".gif", ".svg")


def is_documentation(name: PurePosixPath) -> bool:
    """Return whether a file is a page or picture of a manual. No build misses one that its twin hides."""
    folders = (folder.lower() for folder in name.parts[:-1])
    return name.suffix.lower() in _DOCUMENTATION_SUFFIXES and not _DOCUMENTATION_FOLDERS.isdisjoint(folders)


def folded(name: PurePosixPath) -> str:
    """Return what all the spellings of a name have in common."""
    return unicodedata.normalize("NFD", str(name)).casefold()


class Spellings:
    """The names that are written below a folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._first: dict[str, PurePosixPath] = {}

    def add(self, name: PurePosixPath) -> PurePosixPath | None:
        """Note a name, and return any earlier one that is spelled otherwise and leads to the same file."""
        first = self._first.setdefault(folded(name), name)
        if first == name or not os.path.lexists(self.root / name) or not os.path.lexists(self.root / first):
            return None
        return first if os.path.samestat((self.root / first).lstat(), (self.root / name).lstat()) else None


def clash_error(label: str, one: object, other: object) -> FelloeError:
    return FelloeError(
        f"{label} has both '{one}' and '{other}', which the cache's file system takes for one name.",
        "Put the cache on a case-sensitive volume. On a Mac:\n"
        "  hdiutil create -type SPARSE -size 99g -fs 'Case-sensitive APFS' -volname felloe -attach ~/felloe\n"
        "  export FELLOE_CACHE=/Volumes/felloe/cache",
    )
