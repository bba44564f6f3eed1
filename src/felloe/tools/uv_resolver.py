"""One run of uv's resolver, which is kept from running any package's code."""

import re
import tempfile
import tomllib
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomlkit
from packaging.utils import canonicalize_name, parse_wheel_filename

from felloe.errors import MissingError
from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed, Log
from felloe.net.addresses import parts_of
from felloe.net.pypi import IndexFile, PackageIndex
from felloe.store.cache import Cache
from felloe.tools.pythons import PythonTarget
from felloe.tools.uv import create_environment, run_uv
from felloe.tools.uv_settings import fix_for_report, resolver_variables
from felloe.versions import python_number

# A project and a version.
Release = tuple[str, str]
# uv asks about an interpreter in isolated mode, and runs a build backend without it.
_GUARD = "import os, sys; sys.flags.isolated or os._exit(1)\n"
_STAND_IN_TAG = "0felloe-py3-none-any"


@dataclass(frozen=True)
class Package:
    """A release that was chosen, with the files of it that the target can use."""

    project: str
    version: str
    wheels: tuple[IndexFile, ...] = ()  # The best first.
    sdist: IndexFile | None = None
    needed_by: tuple[str, ...] = ()

    @property
    def release(self) -> Release:
        return self.project, self.version


@dataclass(frozen=True)
class ResolveRequest:
    """What uv is asked. `metadata` gives releases' requirements, and `stand_ins` are wheels to pretend."""

    requirements: Sequence[str]
    constraints: Sequence[str] = ()
    overrides: Sequence[str] = ()
    excludes: Sequence[str] = ()
    flags: Sequence[str] = ()
    metadata: Mapping[Release, Sequence[str]] = field(default_factory=dict)
    stand_ins: Sequence[Release] = ()


class NeedsMetadata(Exception):
    """uv would have to run this release's code to go on."""

    def __init__(self, release: Release) -> None:
        self.release = release


class Unsatisfiable(Exception):
    """No set of releases meets the requirements. Its text is uv's explanation."""


class UvResolver:
    """Asks uv about one target. `python` comes from `create_guarded_python`."""

    def __init__(self, target: PythonTarget, index: PackageIndex, cache: Cache, python: Path) -> None:
        self._target, self._index, self._cache, self._python = target, index, cache, python
        self._rank = {str(tag): number for number, tag in enumerate(target.supported_tags())}

    def fit(self, file_name: str) -> int | None:
        """How well a wheel suits the target, 0 being best; None if it does not."""
        pythons, abis, platforms = (
            part.split(".") for part in file_name.removesuffix(".whl").split("-")[-3:]
        )
        tags = (f"{python}-{abi}-{platform}" for python in pythons for abi in abis for platform in platforms)
        return min((self._rank[tag] for tag in tags if tag in self._rank), default=None)

    def packages(self, request: ResolveRequest) -> list[Package]:
        with self._answer(request, "pylock.toml") as answer:
            tables = tomllib.loads(answer.read_text(encoding="utf-8")).get("packages", [])
            return [self._package(table, answer.parent) for table in tables]

    def packages_with_sdists(
        self, request: ResolveRequest, requirements_of: Callable[[Package], Sequence[str]]
    ) -> list[Package]:
        """Resolve, and ask `requirements_of` about each chosen sdist that only its own code could tell of."""
        metadata: dict[Release, Sequence[str]] = {}
        assumed: set[Release] = set()
        while True:
            try:
                packages = self.packages(replace(request, metadata=metadata))
            except NeedsMetadata as need:
                if need.release in metadata:
                    raise MissingError(f"uv cannot read {' '.join(need.release)}.") from None
                # Assume no dependencies; read the metadata only if uv selects this release.
                metadata[need.release] = ()
                assumed.add(need.release)
                continue
            chosen = [package for package in packages if package.release in assumed]
            if not chosen:
                return packages
            for package in chosen:
                metadata[package.release] = requirements_of(package)
                assumed.remove(package.release)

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

    def parents(self, request: ResolveRequest, packages: Sequence[Package]) -> dict[str, list[str]]:
        """Who requires each package of an answer. uv says so only in another format."""
        pins = [f"{package.project}=={package.version}" for package in packages]
        request = replace(request, constraints=[*request.constraints, *pins])

        def ask(*flags: str) -> str:
            with self._answer(request, "answer.txt", "--annotation-style=line", *flags) as answer:
                return answer.read_text(encoding="utf-8")

        try:
            text = ask("--offline")
        except (MissingError, Unsatisfiable):  # An index has forbidden uv to cache its pages.
            text = ask()
        rows = re.findall(r"(?m)^([\w.-]+).*# via (.*)", text)
        return {
            name: [parent for parent in via.split(", ") if not parent.startswith("-")] for name, via in rows
        }

    def _package(self, table: Mapping[str, Any], folder: Path) -> Package:
        def file_of(entry: Mapping[str, Any]) -> IndexFile:
            url = entry.get("url") or (folder / entry["path"]).resolve().as_uri()
            name = entry.get("name") or unquote(parts_of(url).path).rpartition("/")[2]
            return IndexFile(name, url, entry.get("hashes", {}).get("sha256", ""))

        entries = [*table.get("wheels", ()), *(table[kind] for kind in ("archive", "sdist") if kind in table)]
        files = [file for file in map(file_of, entries) if _STAND_IN_TAG not in file.name]
        fits = {file: self.fit(file.name) for file in files if file.name.endswith(".whl")}
        # uv also takes a plain linux_x86_64, as pip does.
        wheels = sorted(fits, key=lambda file: len(self._rank) if (fit := fits[file]) is None else fit)
        if not (files or table.get("version")):
            raise MissingError(
                f"{table['name']} is not a file on an index.", "Require a published release of it."
            )
        version = table.get("version") or str(parse_wheel_filename(wheels[0].name)[1])
        return Package(
            table["name"], version, tuple(wheels), next((file for file in files if file not in fits), None)
        )

    @contextmanager
    def _answer(self, request: ResolveRequest, file_name: str, *flags: str) -> Iterator[Path]:
        target, index = self._target, self._index
        env = {**resolver_variables(index), **target.platform.uv_variables(target.oldest)}
        env["UV_CACHE_DIR"] = str(self._cache.area("indexes") / "uv")
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _write_request(request, folder)
            env["UV_FIND_LINKS"] = ",".join(filter(None, [env.get("UV_FIND_LINKS"), "stand-ins"]))
            words = ["pip", "compile", "requirements.in", f"--output-file={file_name}"]
            words += ["--constraints=constraints.in", "--overrides=overrides.in", "--config-file=uv.toml"]
            words += [
                "--quiet",
                "--no-build-isolation",
                *(["--excludes=excludes.in"] if request.excludes else []),
            ]
            words += [f"--python={self._python}", f"--python-version={python_number(target.python)}.99"]
            words += [
                f"--python-platform={target.platform.uv_platform(target.oldest)}",
                "--index-strategy=unsafe-best-match",
            ]
            words += [*request.flags, *flags, *([] if index.settings.indexes else ["--no-index"])]
            said: list[str] = []
            try:
                run_uv(words, Executor(), env, folder, said.append)
            except CommandFailed:
                raise _error_in("\n".join(said)) from None
            yield folder / file_name


def create_guarded_python(folder: Path, base: Path, index: PackageIndex) -> None:
    """Make an environment whose Python refuses to run a backend. uv asks it whether there is a GIL."""
    create_environment(folder, base, resolver_variables(index), Log())
    (next(folder.glob("lib/python*/site-packages")) / "guard.pth").write_text(_GUARD)


def _write_request(request: ResolveRequest, folder: Path) -> None:
    lists = {
        name: getattr(request, name) for name in ("requirements", "constraints", "overrides", "excludes")
    }
    for name, lines in lists.items():
        (folder / f"{name}.in").write_text("\n".join(lines), encoding="utf-8")
    metadata = request.metadata
    tables = [
        {"name": name, "version": version, "requires-dist": [*lines]}
        for (name, version), lines in metadata.items()
    ]
    (folder / "uv.toml").write_text(tomlkit.dumps({"dependency-metadata": tables}), encoding="utf-8")
    (folder / "stand-ins").mkdir()
    for project, version in request.stand_ins:
        stem = f"{project.replace('-', '_')}-{version}"
        with zipfile.ZipFile(folder / "stand-ins" / f"{stem}-{_STAND_IN_TAG}.whl", "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/RECORD", "")
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
            wheel.writestr(
                f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n"
            )


def _error_in(report: str) -> Exception:
    text = " ".join(report.split())
    if release := re.search(r"Failed to (?:download and )?build `([\w.-]+)==([^`]+)`", text):
        return NeedsMetadata((canonicalize_name(release[1]), release[2]))
    if "No solution found" in text:
        return Unsatisfiable(report.partition("\n")[2].strip().removeprefix("cause: "))
    return MissingError(f"Cannot resolve the requirements:\n{report}", fix_for_report(report))
