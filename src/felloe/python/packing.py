"""Makes a wheel of a staged tree that has no backend, with `wheel pack`."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from felloe.builders.workspace import Workspace
from felloe.errors import FelloeError
from felloe.execution.executor import Executor
from felloe.system.files import walk_files
from felloe.tools.pythons import abi_tag, interpreter_tag

_LIBRARY = re.compile(r"\.(so[.\d]*|dylib)$")


@dataclass(frozen=True)
class Project:
    """The name and version that a packed wheel gets."""

    name: str
    version: str


def pack_tree(stage: Path, project: Project, python: str, platform: str, workspace: Workspace) -> Path:
    """The tree is laid out as it will be installed. It may bring its own .dist-info, or part of one."""
    try:
        version = Version(project.version)
    except InvalidVersion:
        raise FelloeError(
            f"A wheel cannot have the version '{project.version}'.", "Give the release a version such as 1.0."
        ) from None
    name = re.sub(r"[-_.]+", "_", project.name).lower()
    info = next(stage.glob("*.dist-info"), stage / f"{name}-{version}.dist-info")
    is_pure = not any(_LIBRARY.search(file) for file, _ in walk_files(stage))
    native_tag = f"{interpreter_tag(python)}-{abi_tag(python)}-{re.sub('[-.]', '_', platform)}"
    headers = {
        "METADATA": {"Metadata-Version": "2.1", "Name": project.name, "Version": str(version)},
        "WHEEL": {
            "Wheel-Version": "1.0",
            "Generator": "felloe",
            "Root-Is-Purelib": str(is_pure).lower(),
            "Tag": "py3-none-any" if is_pure else native_tag,
        },
    }
    info.mkdir(exist_ok=True)
    for file, fields in headers.items():
        if not (info / file).exists():
            (info / file).write_text("".join(f"{key}: {value}\n" for key, value in fields.items()))
    (out := workspace.folder / "wheel").mkdir(exist_ok=True)
    # felloe's own Python may need the user's variables to start.
    env = {**os.environ, "SOURCE_DATE_EPOCH": workspace.env["SOURCE_DATE_EPOCH"]}
    Executor(workspace.log).run(
        [sys.executable, "-P", "-m", "wheel", "pack", stage, "--dest-dir", out], env=env
    )
    return next(out.glob("*.whl"))
