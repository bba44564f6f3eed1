"""Has setuptools, make and Ninja take their jobs from a workspace's jobserver."""

import os
import shlex
import shutil
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.system.files import write_script
from felloe.tools.scripts import script_text

_PROGRAMS = {"make": "make", "gmake": "make", "ninja": "ninja"}


def connect_setuptools(workspace: Workspace) -> None:
    fifo, drivers = str(workspace.jobserver.fifo), str(workspace.drivers.folder)
    workspace.preload("_felloe_jobs", script_text("parallel_setuptools", fifo=fifo, drivers=drivers))


def connect_programs(workspace: Workspace) -> None:
    """Put a script before each make and Ninja. It comes once the build's requirements are installed."""
    folder = workspace.folder
    for name, kind in _PROGRAMS.items():
        # Before its release 1.11.1.2, the wheel of Ninja has the program here.
        in_wheel = next(folder.glob(f"env/lib/python*/site-packages/{name}/data/bin/{name}"), None)
        found = in_wheel or shutil.which(name, path=workspace.env["PATH"])
        if not found or Path(found).parent == folder / "bin":
            continue
        program, script = Path(found), folder / "bin" / name
        if program.parent.resolve().is_relative_to(folder.resolve() / "env"):
            # Backends ask the wheel for its path, so the script takes the program's place.
            program, script = program.with_name(f"{name}.real"), program
            os.replace(script, program)
        text = script_text(
            "job_client",
            kind=kind,
            program=str(program),
            fifo=str(workspace.jobserver.fifo),
            jobs=workspace.jobs,
        )
        write_script(client := folder / f"{name}-client.py", text)
        words = shlex.join([str(workspace.base_python), "-I", "-S", str(client)])
        write_script(script, f'#!/bin/sh\nexec {words} "$@"\n')
