"""The repair command."""

from collections.abc import Callable, Sequence
from pathlib import Path

from felloe.cli.command import Value, command
from felloe.cli.wheel_files import (
    EXCLUDE_HELP,
    OUT_HELP,
    REQUIRES_HELP,
    WHEEL_HELP,
    find_wheels,
    requirement_pairs,
)
from felloe.errors import UsageError


@command(
    "repair dist --exclude 'libtensorflow_framework*'",
    wheel=WHEEL_HELP,
    exclude=EXCLUDE_HELP,
    library_path=Value("DIR", "A folder in which to look first for the libraries to bundle. Repeatable."),
    requires=REQUIRES_HELP,
    out=OUT_HELP,
)
def repair(
    wheel: Sequence[str],
    *,
    exclude: Sequence[str] = (),
    library_path: Sequence[str] = (),
    requires: Sequence[str] = (),
    out: str = "wheelhouse",
    json: bool = False,
) -> int:
    """Bundle the libraries that a wheel needs, strip its build paths, and give it its true tag."""
    from felloe.cli.wheel_results import write_each
    from felloe.wheels.repair.wheel import repair_wheel

    pairs, folders = requirement_pairs(requires), [Path(folder).absolute() for folder in library_path]
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.", "Give --library-path the folder of the library.")

    def fetch_tools() -> Path:
        from felloe.tools.cctools import macos_tools

        return macos_tools()

    def write(path: Path, folder: Path, warn: Callable[[str, str], None]) -> tuple[Path, Sequence[str]]:
        repaired = repair_wheel(
            path,
            folder,
            exclude=exclude,
            library_paths=folders,
            requires=pairs,
            signing_tools=fetch_tools,
            warn=warn,
        )
        return repaired.path, repaired.bundled

    return write_each(find_wheels(wheel), Path(out), write, pairs, json)
