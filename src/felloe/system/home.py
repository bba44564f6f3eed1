"""Paths that begin with `~`, for a user who may have no home."""

from pathlib import Path

from felloe.errors import UsageError


def expand_home(path: str | Path) -> Path:
    """Return the path with its leading `~` or `~USER` replaced."""
    try:
        return Path(path).expanduser()
    except (RuntimeError, ValueError):
        raise UsageError(f"{path} lies in a home folder that is unknown.", "Give its full path.") from None
