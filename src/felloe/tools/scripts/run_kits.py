"""Runs the tests of each wheel in this folder, on the machine that the wheels are for. It needs no network.

    python run.py

Each wheel gets a new environment of its own Python, which must be on PATH. Nothing confines the tests.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ASK = (
    "import sys, sysconfig; t = 't' * bool(sysconfig.get_config_var('Py_GIL_DISABLED'));"
    "print('%d.%d' % sys.version_info[:2] + t, sysconfig.get_platform())"
)


class Failed(Exception):
    """Why a wheel's tests did not pass."""


def find_python(version: str, platform: str) -> str:
    names = (f"python{version}", "python")
    on_path = (shutil.which(name, path=folder) for folder in os.get_exec_path() for name in names)
    for python in filter(None, (sys.executable, *on_path)):
        answer = subprocess.run([python, "-I", "-c", _ASK], capture_output=True, text=True)
        if answer.stdout.split() == [version, platform]:
            return python
    raise Failed(f"there is no Python {version} for {platform} on PATH")


def run(words: list[str], folder: Path, env: dict[str, str], timeout: float | None = None) -> None:
    print("$", subprocess.list2cmdline(words), flush=True)
    # Windows would look beside this script's own Python first.
    program = shutil.which(words[0], path=env["PATH"]) or words[0]
    try:
        code = subprocess.run([program, *words[1:]], cwd=folder, env=env, timeout=timeout).returncode
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failed(f"{words[0]}: {error}") from None
    if code:
        raise Failed(f"{Path(words[0]).name} exited with {code}")


def run_kit(kit: Path, settings: dict[str, Any], work: Path) -> None:
    def placed(text: str) -> str:
        return text.replace(settings["placeholder"], work.as_posix())

    python = find_python(settings["python"], settings["platform"])
    shutil.copytree(kit, work)
    (work / "tests").mkdir(exist_ok=True)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PIP_"))}
    programs = [str(work / "env" / name) for name in ("Scripts", "bin")]
    env.update(PATH=os.pathsep.join([*programs, *os.get_exec_path()]), PYTHONIOENCODING="utf-8")
    run([python, "-m", "venv", str(work / "env")], work, env)
    install = ["python", "-m", "pip", "--disable-pip-version-check", "install", "--no-index", "--no-deps"]
    # The wheel last, so that no other's file takes the place of one of its own.
    for folder in ("packages", "artifact"):
        wheels = sorted(f"{folder}/{wheel.name}" for wheel in work.glob(f"{folder}/*.whl"))
        if wheels:
            run([*install, "--quiet", *wheels], work, env)
    env.update({name: placed(value) for name, value in settings["env"].items()})
    for command in settings["commands"]:
        run([*map(placed, command)], work / "tests", env, settings["timeout"])


def main() -> None:
    verdicts = []
    for path in sorted(Path(__file__).resolve().parent.glob("*/tests.json")):
        scratch = tempfile.mkdtemp()
        try:
            run_kit(path.parent, json.loads(path.read_bytes()), Path(scratch, "work"))
            verdicts.append(f"passed  {path.parent.name}")
        except Failed as reason:
            verdicts.append(f"FAILED  {path.parent.name}: {reason}")
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    print("\n".join(verdicts) or "This folder has no wheel to test.")
    sys.exit(int(any(verdict.startswith("FAILED") for verdict in verdicts)))
