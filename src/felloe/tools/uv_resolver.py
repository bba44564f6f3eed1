"""Runs uv's resolver for one target, with an interpreter that cannot run any package's code."""

import os
import re
import shlex
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from felloe.errors import MissingError, UsageError
from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed
from felloe.net.indexes import index_settings, users_uv_settings
from felloe.net.listings import IndexFile, listed_file
from felloe.net.pypi import PackageIndex
from felloe.store.cache import Cache
from felloe.system.files import write_script
from felloe.system.redact import redact
from felloe.tools.pythons import PythonTarget
from felloe.tools.scripts import script_text
from felloe.tools.uv import run_uv
from felloe.tools.uv_request import (
    RESOLUTION_SETTINGS,
    NeedsMetadata,
    Release,
    ResolveRequest,
    Unsatisfiable,
    toml_document,
    write_stand_in,
)
from felloe.tools.uv_settings import fix_for_report, network_settings, resolver_variables
from felloe.tools.wheel_choice import WheelChooser
from felloe.versions import is_free_threaded

Table = dict[str, Any]
_RESOLUTION_VARIABLES = (
    "UV_EXCLUDE_NEWER",
    "UV_RESOLUTION",
    "UV_PRERELEASE",
    "UV_FORK_STRATEGY",
    "UV_INDEX_STRATEGY",
)
_LOGIN_VARIABLE = re.compile(r"UV_INDEX_\w+_(USERNAME|PASSWORD)|SSH_AUTH_SOCK|GIT_SSH(_COMMAND)?")


class UvResolver:
    """Asks uv about one target. `python` comes from `create_described_python`."""

    def __init__(self, target: PythonTarget, index: PackageIndex, cache: Cache, python: Path) -> None:
        self._target, self._index, self._cache, self._python = target, index, cache, python

    def compile(self, request: ResolveRequest) -> Table:
        """Resolve requirements, and return the answer as a pylock.toml's table with absolute paths."""
        with self._compiled(request, "pylock.toml") as answer:
            table = tomllib.loads(answer.read_text(encoding="utf-8"))
            for package in table.get("packages", ()):
                package.pop("marker", None)  # uv has held each to the target already.
                for entry in _entries_of(package):
                    if "path" in entry:
                        entry["path"] = os.path.abspath(answer.parent / entry["path"])
            return {**table, "requires-python": ""}

    def parents(self, request: ResolveRequest) -> dict[str, list[str]]:
        """Return who requires each package of an answer. uv says so only in another format."""

        def ask(*flags: str) -> str:
            with self._compiled(request, "answer.txt", "--annotation-style=line", *flags) as answer:
                return answer.read_text(encoding="utf-8")

        try:
            text = ask("--offline")
        except (MissingError, Unsatisfiable):  # An index has forbidden uv to cache its pages.
            text = ask()
        rows = re.findall(r"(?m)^([\w.-]+).*# via (.*)", text)
        return {
            name: [parent for parent in via.split(", ") if not parent.startswith("-")] for name, via in rows
        }

    def export(
        self, project: Path, flags: Sequence[str], request: ResolveRequest, *, has_main: bool
    ) -> Table:
        """Return the pylock.toml of a copy of a project, which is locked first unless it is `--frozen`.

        The user's indexes come after the project's, and the usual one only if the project has no main one.
        """
        with tempfile.TemporaryDirectory() as name:
            folder, users = Path(name), index_settings()
            *extra, usual = users.indexes or [""]
            indexes: list[Table] = [{"url": url} for url in extra]
            indexes += [{"url": usual, "default": True}] if usual and not has_main else []
            links = [link for link in self._index.present_links() if link in users.find_links]
            own = {
                "index": indexes,
                "find-links": [*links, *_stand_ins(request, folder)],
                "no-index": not usual,
            }
            settings = _joined(_users_resolution_settings(), _settings_of(request))
            (folder / "uv").mkdir()
            # As the user's own file, so that the project's settings come before it.
            (folder / "uv" / "uv.toml").write_text(toml_document({**settings, **own}), encoding="utf-8")
            env = {**network_settings(self._index), "XDG_CONFIG_HOME": name, "XDG_CONFIG_DIRS": name}
            env |= {key: value for key, value in os.environ.items() if _LOGIN_VARIABLE.fullmatch(key)}
            words = [
                "export",
                "--format=pylock.toml",
                f"--output-file={folder}/pylock.toml",
            ]
            words += [*flags, *(f"--no-build-package={project}" for project in request.only_binary)]
            self._run(words, {**env, **_resolution_variables()}, project, failure=UsageError)
            table = tomllib.loads((folder / "pylock.toml").read_text(encoding="utf-8"))
            for package in table.get("packages", ()):
                for entry in _entries_of(package):
                    if "path" in entry:
                        entry["path"] = os.path.abspath(folder / entry["path"])
            return table

    def workspace_members(self, project: Path) -> list[Path]:
        said: list[str] = []
        words = ["workspace", "list", "--paths", "--no-config", "--no-cache", "--offline"]
        try:
            run_uv(words, Executor(), {}, project, said.append)
        except CommandFailed:
            raise UsageError("\n".join([f"uv cannot read the workspace of {project}:", *said])) from None
        return [Path(line).resolve() for line in said if os.path.isabs(line)]

    def best_files(
        self, request: ResolveRequest, requirements_of: Callable[[Release, IndexFile], Sequence[str]]
    ) -> dict[Release, IndexFile]:
        """Resolve, and return each release's file. `requirements_of` tells of an sdist that uv cannot."""
        metadata: dict[Release, Sequence[str]] = {}
        assumed: set[Release] = set()
        while True:
            try:
                table = self.compile(replace(request, metadata=metadata))
            except NeedsMetadata as need:
                if need.url or (need.project, need.version) in metadata:
                    raise MissingError(
                        f"{need.project} is not a release that uv can read.", "Require a published one."
                    ) from None
                # Assume no dependencies; read the metadata only if uv selects this release.
                metadata[need.project, need.version] = ()
                assumed.add((need.project, need.version))
                continue
            chooser, packages = WheelChooser(self._target), table.get("packages", ())
            self._index.look_ahead(package["name"] for package in packages)
            files = dict(self._best_file(package, chooser) for package in packages)
            if not assumed & files.keys():
                return files
            for release in assumed & files.keys():
                metadata[release] = requirements_of(release, files[release])
                assumed.remove(release)

    def error_for(self, error: Unsatisfiable, wanted: str) -> MissingError:
        """Return the error for requirements that nothing on the indexes meets."""
        # uv takes an index that refuses for one without the project, so ask the indexes what they answer.
        for project in dict.fromkeys(re.findall(r"([\w.-]+)\s+was\s+not\s+found\s+in", str(error))):
            if fault := self._index.fault(project):
                return MissingError(f"Cannot resolve {wanted}. {fault.message}", fault.fix)
        explanation = "\n".join(str(error).splitlines()[-25:])
        return MissingError(
            f"Cannot resolve {wanted}:\n{explanation}", "Choose another Python, or loosen the requirements."
        )

    def _best_file(self, package: Table, chooser: WheelChooser) -> tuple[Release, IndexFile]:
        project = package["name"]
        if "vcs" in package or "directory" in package:
            raise MissingError(f"{project} is not a file on an index.", "Require a published release of it.")
        files = [
            listed_file(
                entry.get("name", ""),
                entry.get("url") or Path(entry["path"]).as_uri(),
                entry.get("hashes", {}),
            )
            for entry in _entries_of(package)
        ]
        version = package.get("version") or str(parse_wheel_filename(files[0].name)[1])
        if "archive" not in package:
            # Only the index's own page tells what is yanked, and whether an earlier index refused the login.
            listed = chooser.files_of(project, Version(version), self._index)
            yanked = {file.name for file in listed} - {file.name for file in chooser.unyanked(listed)}
            files = [file for file in files if file.name not in yanked] or files
        return (project, version), next(iter(chooser.wheels_among(files)), files[-1])

    @contextmanager
    def _compiled(self, request: ResolveRequest, file_name: str, *flags: str) -> Iterator[Path]:
        env = {**resolver_variables(self._index, with_added=request.for_build)}
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            fixed = [
                f"{release[0]} @ {write_stand_in(folder / 'fixed', release).as_uri()}"
                for release in request.fixed
            ]
            lists = {
                "requirements": request.requirements,
                "constraints": [*request.constraints, *fixed],
                "excludes": request.excludes,
            }
            for kind, lines in lists.items():
                (folder / f"{kind}.in").write_text("\n".join(lines), encoding="utf-8")
            users = {} if request.for_build else _users_resolution_settings(for_pip=True)
            env |= {} if request.for_build else _resolution_variables()
            settings = {"index-strategy": "unsafe-first-match", **_joined(users, _settings_of(request))}
            (folder / "uv.toml").write_text(toml_document(settings), encoding="utf-8")
            env["UV_FIND_LINKS"] = ",".join(
                filter(None, [env.get("UV_FIND_LINKS"), *_stand_ins(request, folder)])
            )
            words = [
                "pip",
                "compile",
                "requirements.in",
                f"--output-file={file_name}",
                "--config-file=uv.toml",
            ]
            words += [
                "--constraints=constraints.in",
                *(["--excludes=excludes.in"] if request.excludes else []),
            ]
            words += [f"--only-binary={project}" for project in request.only_binary]
            words += [
                "--no-sources",
                *request.flags,
                *flags,
                *([] if env.get("UV_DEFAULT_INDEX") else ["--no-index"]),
            ]
            self._run(words, {key: value for key, value in env.items() if value}, folder)
            yield folder / file_name

    def _run(
        self,
        words: Sequence[str],
        env: Mapping[str, str],
        folder: Path,
        failure: type[Exception] = MissingError,
    ) -> None:
        said: list[str] = []
        words = [*words, "--quiet", "--no-build-isolation", f"--python={self._python}"]
        try:
            run_uv(
                words,
                Executor(),
                {**env, "UV_CACHE_DIR": str(self._cache.area("indexes") / "uv")},
                folder,
                said.append,
            )
        except CommandFailed:
            raise _error_in("\n".join(said), failure) from None


def create_described_python(folder: Path, target: PythonTarget) -> None:
    """Write `python`, which uv takes for the target's own. Its flags cannot tell it all of a target."""
    platform, markers = (
        target.platform,
        {name: value for name, value in target.markers.items() if name != "extra"},
    )
    description = {
        "markers": markers,
        "os": platform.uv_system(target.oldest),
        "arch": platform.gnu_arch,
        "manylinux_compatible": True,
        "gil_disabled": is_free_threaded(target.python),
        "debug_enabled": False,
    }
    text = script_text("described_python", executable=str(folder / "python"), description=description)
    (folder / "describe.py").write_text(text)
    words = shlex.join([sys.executable, "-I", "-B", str(folder / "describe.py")])
    write_script(folder / "python", f'#!/bin/sh\nexec {words} "$@"\n')


def _users_resolution_settings(*, for_pip: bool = False) -> Table:
    """Return what the user's uv.toml says of how to resolve."""
    found: Table = {}
    for table in reversed(users_uv_settings().values()):
        settings = {**table, **table.get("pip", {})} if for_pip else table
        found = _joined(found, {key: settings[key] for key in RESOLUTION_SETTINGS if key in settings})
    return found


def _resolution_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _RESOLUTION_VARIABLES if os.environ.get(name)}


def _joined(first: Mapping[str, Any], second: Mapping[str, Any]) -> Table:
    """Return two tables of settings as one, as uv does: lists are joined, and otherwise the second wins."""
    lists = {
        key: [*first[key], *second[key]]
        for key in first.keys() & second.keys()
        if isinstance(first[key], list)
    }
    return {**first, **second, **lists}


def _settings_of(request: ResolveRequest) -> Table:
    tables = [
        {"name": name, "version": version, "requires-dist": [*lines]}
        for (name, version), lines in request.metadata.items()
    ]
    return _joined(request.settings, {"dependency-metadata": tables})


def _stand_ins(request: ResolveRequest, folder: Path) -> list[str]:
    """Write them, and return the find-links under which uv sees them."""
    for release in request.stand_ins:
        write_stand_in(folder / "stand-ins", release)
    return [str(folder / "stand-ins")] if request.stand_ins else []


def _entries_of(package: Table) -> list[Table]:
    kinds = ("sdist", "archive", "directory")
    return [*package.get("wheels", ()), *(package[kind] for kind in kinds if kind in package)]


def _error_in(report: str, failure: type[Exception]) -> Exception:
    text = " ".join(report.split())
    unread = re.search(r"Failed to (?:download and )?build `([\w.-]+)(?:==([^`]+)| @ ([^`]+))`", text)
    is_unreachable = re.search(
        r"Failed to (fetch|download)\b(?! and)|Git operation failed|Request failed", text
    )
    if unread and not is_unreachable:
        return NeedsMetadata(canonicalize_name(unread[1]), unread[2] or "", unread[3] or "")
    if "No solution found" in text:
        return Unsatisfiable(report.partition("\n")[2].strip().removeprefix("cause: "))
    if is_unreachable or failure is MissingError:
        return MissingError(redact(f"Cannot resolve the requirements:\n{report}"), fix_for_report(report))
    return UsageError(redact(report), "Correct that, and see that `uv sync --dry-run` passes.")
