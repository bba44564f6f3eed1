"""Python packages through uv: it chooses them, and installs the files that felloe fetched and checked."""

import re
import sys
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging import tags
from packaging.utils import parse_wheel_filename
from uv import find_uv_bin

from felloe.errors import MissingError
from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed, Log
from felloe.net.downloads import Downloads
from felloe.net.pypi import PackageIndex
from felloe.store.lock_file import Pin
from felloe.system.files import link_or_copy
from felloe.tools.pythons import PythonTarget
from felloe.tools.uv_settings import fix_for_report, resolver_variables
from felloe.versions import python_number

_UV = ("--no-config", "--no-python-downloads", "--color=never", "--no-progress")


def uv_platform(target: PythonTarget) -> str:
    return target.platform.uv_platform(target.oldest)


def resolve(
    requirements: Sequence[str],
    target: PythonTarget,
    index: PackageIndex,
    downloads: Downloads,
    *,
    alone: bool,
    without: str = "",
    python: Path = Path(sys.executable),
) -> dict[Pin, str]:
    """The files that satisfy the requirements, each with its address.

    uv can be told any version and platform, but takes from `python` whether it is free-threaded.
    """
    cache = downloads.cache.area("indexes") / "uv"
    interpreter = f"--python={python}"
    downloads.reporter.progress(0, 0, f"resolving {', '.join(requirements)}")
    try:
        flags = [interpreter, "--only-binary=:all:", *(["--no-deps"] if alone else [])]
        packages = _compile(requirements, target, index, cache, flags, without)
    except _Unsatisfiable:
        if alone:
            raise
        # Some old packages were only ever published as sdists. The last two will build those.
        packages = _compile(
            [*requirements, "setuptools", "wheel"], target, index, cache, [interpreter], without
        )
    rank = {tag: number for number, tag in enumerate(target.supported_tags())}
    return dict(_pin(package, rank, index, downloads) for package in packages)


class _Unsatisfiable(MissingError):
    """The indexes answered, and nothing on them fits."""


def _compile(
    requirements: Sequence[str],
    target: PythonTarget,
    index: PackageIndex,
    cache: Path,
    flags: list[str],
    without: str,
) -> list[Any]:
    env = {**resolver_variables(index), **target.platform.uv_variables(target.oldest)}
    env["UV_CACHE_DIR"] = str(cache)
    with tempfile.TemporaryDirectory() as scratch:
        wanted, answer = Path(scratch, "requirements.in"), Path(scratch, "pylock.toml")
        wanted.write_text("\n".join(requirements))
        command = [
            find_uv_bin(),
            "pip",
            "compile",
            *_UV,
            "--quiet",
            str(wanted),
            "--output-file",
            str(answer),
            *flags,
        ]
        if without:
            Path(scratch, "excludes.txt").write_text("\n".join(without.split()))
            command += ["--excludes", "excludes.txt"]
        command += ["--python-version", python_number(target.python)]
        command += [
            "--python-platform",
            uv_platform(target),
            "--index-strategy=unsafe-best-match",
        ]  # As pip does.
        if not index.settings.indexes:
            command.append("--no-index")
        try:
            Executor().run(command, env=env, cwd=Path(scratch))
        except CommandFailed as error:
            raise _resolver_error(error, f"{', '.join(requirements)} ({target})", index) from None
        packages: list[Any] = tomllib.loads(answer.read_text()).get("packages", [])
        for file in (file for package in packages for file in _files(package)):
            file["url"] = file.get("url") or Path(scratch, file["path"]).resolve().as_uri()
        return packages


def _resolver_error(error: CommandFailed, wanted: str, index: PackageIndex) -> MissingError:
    said = "\n".join(error.tail)
    message = f"Cannot resolve {wanted}:\n" + "\n".join(error.tail[-25:])
    # A long explanation has lost its first line by now, but keeps its conclusion.
    if "No solution found" not in said and "requirements are unsatisfiable" not in said:
        return MissingError(message, fix_for_report(said))
    # uv takes an index that refuses for one without the project, so ask the indexes what they answer.
    for project in dict.fromkeys(re.findall(r"([\w.-]+)\s+was\s+not\s+found\s+in", said)):
        if fault := index.fault(project):
            return MissingError(f"Cannot resolve {wanted}. {fault.message}", fault.fix)
    return _Unsatisfiable(message, "Choose another Python, or loosen the requirements.")


def _files(package: Mapping[str, Any]) -> list[Any]:
    return [*package.get("wheels", ()), *(package[kind] for kind in ("sdist", "archive") if kind in package)]


def _pin(
    package: Mapping[str, Any], rank: Mapping[tags.Tag, int], index: PackageIndex, downloads: Downloads
) -> tuple[Pin, str]:
    def fit(name: str) -> int:
        if not name.endswith(".whl"):
            return len(rank)
        return min(rank.get(tag, len(rank) + 1) for tag in parse_wheel_filename(name)[3])

    files = {unquote(urlsplit(file["url"]).path).rpartition("/")[2]: file for file in _files(package)}
    if not files:
        raise MissingError(
            f"{package['name']} is not a file on an index.", "Require a published release of it."
        )
    name = min(files, key=fit)
    url = files[name]["url"]
    sha256 = files[name].get("hashes", {}).get("sha256")
    sha256 = sha256 or downloads.fetch(name, "", [url], index.download).name
    return Pin(package["name"], package.get("version", ""), file=name, sha256=sha256), url


def create_environment(folder: Path, python: Path, env: Mapping[str, str], log: Log) -> Path:
    Executor(log).run(
        [find_uv_bin(), "venv", *_UV, "--no-cache", "--quiet", "--no-project", "--python", python, folder],
        env=env,
    )
    return folder / "bin" / "python"


def install(
    files: Mapping[str, Path],
    python: Path,
    env: Mapping[str, str],
    log: Log,
    foreign: PythonTarget | None = None,
) -> None:
    """Install these files, given by their proper names, and nothing else."""
    command = [find_uv_bin(), "pip", "install", *_UV, "--python", str(python)]
    command += ["--no-cache", "--offline", "--no-index", "--no-deps", "--no-build-isolation"]
    command += ["--python-platform", uv_platform(foreign)] if foreign else []
    with tempfile.TemporaryDirectory(dir=env["TMPDIR"]) as scratch:
        for name, file in files.items():
            link_or_copy(file, Path(scratch, name))
        # Wheels first, since they hold what builds the sdists.
        for are_wheels in (True, False):
            if names := [f"./{name}" for name in files if name.endswith(".whl") == are_wheels]:
                Executor(log).run([*command, *names], env=env, cwd=Path(scratch))
