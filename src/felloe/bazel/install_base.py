"""Finishes conda-forge's Bazel. An installed Bazel is keyed on this module and its imports."""

import os
import time
from pathlib import Path

from felloe.system.files import remove_matches, walk_files

CONDA_USER_ROOT = Path("share", "bazel")
_TWENTY_YEARS = 20 * 366 * 86400
# Only jlink, an editor, a desktop or a build against Bazel's own libraries would read these.
_UNUSED = ("lib/jvm/jmods", "lib/jvm/lib/src.zip", "lib/jvm/lib/fonts", "lib/*.a", "lib/cmake")


def finish_conda_bazel(prefix: Path) -> None:
    remove_matches(prefix, _UNUSED)
    date_install_base(prefix)


def date_install_base(prefix: Path) -> None:
    """Bazel takes a file dated less than nine years ahead for a sign of tampering."""
    base, future = prefix / CONDA_USER_ROOT / "install", time.time() + _TWENTY_YEARS
    for name, _ in walk_files(base) if base.exists() else ():
        os.utime(base / name, (future, future), follow_symlinks=False)
