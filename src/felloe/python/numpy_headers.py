"""NumPy's headers as the target has them. A cross build installs the NumPy of the machine that runs it."""

from pathlib import Path

from felloe.system.files import write_atomically
from felloe.targets import Target

_CONFIGURATION = "lib/python*/site-packages/numpy/*core/include/numpy/_numpyconfig.h"


def configure_numpy(environment: Path, platform: Target) -> None:
    """Correct the sizes of C's types. With Linux's, npy_int64 would be a `long` of 4 bytes on Windows."""
    lines = [f"/* For {platform}. */"]
    for name, value in platform.numpy_macros.items():
        lines += [f"#undef {name}", *([] if value is None else [f"#define {name} {value}"])]
    for header in environment.glob(_CONFIGURATION) if platform.numpy_macros else ():
        # A package's code has run by now, and may have left a link.
        if header.resolve().is_relative_to(environment.resolve()):
            write_atomically(header, "\n".join([header.read_text(), *lines, ""]))
