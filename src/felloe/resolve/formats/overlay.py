"""A copy of a project in which uv and Poetry may write, made mostly of links."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# What they write, or find by looking in each folder above. A link to one could be written through.
_NEVER_LINKED = {"uv.lock", "poetry.lock", ".venv", ".python-version"}


@dataclass(frozen=True)
class Overlay:
    """A tree below `root` that mirrors the file system, so that a project's relative paths still hold."""

    root: Path

    def path_of(self, real: Path) -> Path:
        return self.root / real.absolute().relative_to(real.absolute().anchor)

    def real(self, text: str) -> str:
        """Return a path or address of the overlay as it is outside."""
        return text.replace(self.root.as_uri(), "file://").replace(str(self.root), "")

    def write(self, files: Mapping[Path, str]) -> None:
        """Make it, with these texts in the place of their files and a link for all else around them."""
        folders = {folder for path in files for folder in path.absolute().parents}
        for folder in folders:
            self.path_of(folder).mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            self.path_of(path).write_text(text, encoding="utf-8")
        for folder in folders:
            with suppress(PermissionError):  # A folder above may be closed to listing.
                for name in set(os.listdir(folder)) - _NEVER_LINKED:
                    with suppress(FileExistsError):
                        self.path_of(folder / name).symlink_to(folder / name)
