"""One run of uv's resolver, which is kept from running any package's code."""

import re
import sys
import sysconfig
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packaging.utils import canonicalize_name, parse_wheel_filename
from uv import find_uv_bin

from felloe.errors import MissingError
from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed, Log
from felloe.net.addresses import parts_of
from felloe.net.pypi import IndexFile
from felloe.recipe.toml_text import toml_value
from felloe.tools import uv
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import PythonTarget, python_spec
from felloe.tools.uv_settings import fix_for_report, resolver_variables
from felloe.versions import is_free_threaded, python_number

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
class Question:
    """What uv is asked. `metadata` gives releases' requirements, and `stand_ins` are wheels to pretend."""

    requirements: Sequence[str]
    constraints: Sequence[str] = ()
    overrides: Sequence[str] = ()
    flags: Sequence[str] = ()
    metadata: Mapping[Release, Sequence[str]] = field(default_factory=dict)
    stand_ins: Sequence[Release] = ()


class NeedsMetadata(Exception):
    """uv would have to run this release's code to go on."""

    def __init__(self, release: Release) -> None:
        self.release = release


class Unsatisfiable(Exception):
    """No set of releases meets the requirements. Its text is uv's explanation."""


class Compiler:
    """Asks uv about one target."""

    def __init__(self, target: PythonTarget, fetcher: Fetcher) -> None:
        self._target, self._fetcher = target, fetcher
        self._rank = {str(tag): number for number, tag in enumerate(target.supported_tags())}

    def fit(self, file_name: str) -> int | None:
        """How well a wheel suits the target, 0 being best; None if it does not."""
        pythons, abis, platforms = (it.split(".") for it in file_name.removesuffix(".whl").split("-")[-3:])
        tags = (f"{python}-{abi}-{platform}" for python in pythons for abi in abis for platform in platforms)
        return min((self._rank[tag] for tag in tags if tag in self._rank), default=None)

    def packages(self, question: Question) -> list[Package]:
        with self._answer(question, "pylock.toml") as answer:
            tables = tomllib.loads(answer.read_text(encoding="utf-8")).get("packages", [])
            return [self._package(table, answer.parent) for table in tables]

    def parents(self, question: Question, packages: Sequence[Package]) -> dict[str, list[str]]:
        """Who requires each package of an answer. uv says so only in another format."""
        pins = [f"{package.project}=={package.version}" for package in packages]
        question = replace(question, constraints=[*question.constraints, *pins])

        def ask(*flags: str) -> str:
            with self._answer(question, "answer.txt", "--annotation-style=line", *flags) as answer:
                return answer.read_text(encoding="utf-8")

        try:
            text = ask("--offline")
        except (MissingError, Unsatisfiable):  # An index has forbidden uv to cache its pages.
            text = ask()
        rows = re.findall(r"(?m)^([\w.-]+).*# via (.*)", text)
        return {name: [it for it in via.split(", ") if not it.startswith("-")] for name, via in rows}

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
        version = table.get("version") or str(parse_wheel_filename(wheels[0].name)[1])
        return Package(
            table["name"], version, tuple(wheels), next((it for it in files if it not in fits), None)
        )

    @cached_property
    def _python(self) -> Path:
        """An interpreter that refuses to run a build backend. uv takes from it whether there is a GIL."""
        fetcher, base = self._fetcher, Path(sys.executable)
        if is_free_threaded(self._target.python) != bool(sysconfig.get_config_var("Py_GIL_DISABLED")):
            pins = fetcher.conda_pins([python_spec(self._target.python)])
            base = fetcher.conda_install("python", pins) / "bin" / "python"

        def make(folder: Path) -> None:
            uv.create_environment(folder / "env", base, resolver_variables(fetcher.index), Log())
            (next(folder.glob("env/lib/python*/site-packages")) / "guard.pth").write_text(_GUARD)

        return fetcher.store.ensure("resolver", [str(base), sys.version], make).path / "env/bin/python"

    @contextmanager
    def _answer(self, question: Question, file_name: str, *flags: str) -> Iterator[Path]:
        target, index = self._target, self._fetcher.index
        env = {**resolver_variables(index), "MACOSX_DEPLOYMENT_TARGET": target.system}
        env["UV_CACHE_DIR"] = str(self._fetcher.cache.area("indexes") / "uv")
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _write_question(question, folder)
            env["UV_FIND_LINKS"] = ",".join(filter(None, [env.get("UV_FIND_LINKS"), "stand-ins"]))
            words = [find_uv_bin(), "pip", "compile", "requirements.in", f"--output-file={file_name}"]
            words += ["--constraints=constraints.in", "--overrides=overrides.in", "--config-file=uv.toml"]
            words += ["--quiet", "--color=never", "--no-python-downloads", "--no-build-isolation"]
            words += [f"--python={self._python}", f"--python-version={python_number(target.python)}.99"]
            words += [f"--python-platform={uv.uv_platform(target)}", "--index-strategy=unsafe-best-match"]
            words += [*question.flags, *flags, *([] if index.settings.indexes else ["--no-index"])]
            said: list[str] = []
            try:
                Executor().run(words, env=env, cwd=folder, on_line=said.append)
            except CommandFailed:
                raise _error_in("\n".join(said)) from None
            yield folder / file_name


def _write_question(question: Question, folder: Path) -> None:
    lists = {name: getattr(question, name) for name in ("requirements", "constraints", "overrides")}
    for name, lines in lists.items():
        (folder / f"{name}.in").write_text("\n".join(lines), encoding="utf-8")
    metadata = question.metadata
    tables = [{"name": name, "version": it, "requires-dist": lines} for (name, it), lines in metadata.items()]
    (folder / "uv.toml").write_text(f"dependency-metadata = {toml_value(tables)}", encoding="utf-8")
    (folder / "stand-ins").mkdir()
    for project, version in question.stand_ins:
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
