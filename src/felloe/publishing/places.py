"""What `--index` may name."""

import os
from collections.abc import Sequence
from pathlib import Path

from felloe.errors import UsageError
from felloe.system.redact import redact


def indexes_and_folders(places: Sequence[str]) -> tuple[list[str], list[str]]:
    """Sort the values of --index into addresses to read as indexes, and as folders of wheels."""
    indexes, folders = [], []
    for place in places:
        if place.startswith(("http://", "https://", "file://")):
            # The address that `index --url` was given will do too.
            base = place.rstrip("/")
            indexes += [base] if base.endswith("simple") else [base, f"{base}/simple"]
        elif (folder := Path(os.path.expanduser(place)).absolute()).is_dir():
            indexes.append(folder.as_uri())
            folders.append(folder.as_uri())
        else:
            raise UsageError(
                f"--index {redact(place)} is neither an address nor a folder.",
                "Write it as --index https://example.org/wheels/simple",
            )
    return indexes, folders
