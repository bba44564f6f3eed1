"""The retag command."""

from collections.abc import Callable, Sequence
from pathlib import Path

from felloe.cli.command import Value, command
from felloe.cli.wheel_files import (
    OUT_HELP,
    REQUIRES_HELP,
    WHEEL_HELP,
    checked_build_number,
    find_wheels,
    requirement_pairs,
)


@command(
    "retag dist --platform-tag auto",
    "retag tfx-1.10.0-py3-none-any.whl --requires 'tensorflow=tensorflow-macos>=2.9,<2.10'",
    wheel=WHEEL_HELP,
    platform_tag=Value("TAG", "A tag such as macosx_11_0_arm64, or auto for the one that the binaries earn."),
    python_tag=Value("TAG", "A tag such as cp312."),
    abi_tag=Value("TAG", "A tag such as cp312 or abi3."),
    build_number=Value("N", "The build tag, in place of any that it has."),
    requires=REQUIRES_HELP,
    force="Write the tags even if the binaries contradict them.",
    out=OUT_HELP,
)
def retag(
    wheel: Sequence[str],
    *,
    platform_tag: str | None = None,
    python_tag: str | None = None,
    abi_tag: str | None = None,
    build_number: str | None = None,
    requires: Sequence[str] = (),
    force: bool = False,
    out: str = "wheelhouse",
    json: bool = False,
) -> int:
    """Copy a wheel with new tags or requirements."""
    from felloe.cli.wheel_results import write_each
    from felloe.wheels.repair.retag import retag_wheel

    pairs = requirement_pairs(requires)
    build = None if build_number is None else checked_build_number(build_number)

    def write(path: Path, folder: Path, warn: Callable[[str, str], None]) -> tuple[Path, Sequence[str]]:
        tags = {"platform_tag": platform_tag, "python_tag": python_tag, "abi_tag": abi_tag}
        return retag_wheel(path, folder, build=build, requires=pairs, force=force, warn=warn, **tags), ()

    return write_each(find_wheels(wheel), Path(out), write, pairs, json)
