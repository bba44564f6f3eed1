"""The new environment that a recipe's tests run in, and the proof that they import the built wheel."""

import csv
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from felloe.errors import FelloeError
from felloe.execution.executor import Executor
from felloe.execution.policy import Policy
from felloe.pipeline.job import Job
from felloe.recipe.cell import BuildTarget
from felloe.system.files import walk_files
from felloe.toolchains.system_files import is_on_this_machine, left_to_machine
from felloe.tools import uv
from felloe.tools.emulators.choice import emulator_of
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import PinnedNeeds, Role
from felloe.tools.pythons import PythonTarget
from felloe.wheels.contents import read_binaries
from felloe.wheels.metadata import read_metadata
from felloe.wheels.requirements import name_of
from felloe.wheels.zip.archive import Archive

_MODULE = re.compile(
    r"(?:[^/]+\.data/(?:pure|plat)lib/)?(.+?)(?:/__init__)?(?:\.pyc?|(?:\.[\w-]+)?\.(?:so|pyd))"
)
# Many wheels ship these by mistake, and no proof rests on them.
_STRAY = re.compile(r"(tests?|conftest|docs?|examples?|benchmarks?|scripts)(/|$)")
_OF_TESTS = re.compile(r"(?i)^tests?_|tests?$")
_NAMESPACE = re.compile(rb"\A\s*\Z|extend_path|declare_namespace")
# A submodule that loads, and then asks for a package of one of the wheel's extras, is an optional one.
# A module of tests may ask for what runs it.
_IMPORT_WITH_EXTRAS = """\
for name in {names!a}:
    try:
        __import__(name)
    except ModuleNotFoundError as error:
        absent = (error.name or "").lower()
        is_optional = "." in name and absent in {optional!a}
        if not (is_optional or name in {tests!a} and absent in ("pytest", "nose", "mock", "hypothesis")):
            raise
"""


@dataclass(frozen=True)
class Environment:
    """Its site-packages folder, and the words that go before each command that is run in it."""

    site: Path
    launcher: Sequence[str]


def create_test_environment(
    wheel: Path | None,
    needs: PinnedNeeds,
    target: BuildTarget,
    env: Mapping[str, str],
    policy: Policy,
    job: Job,
) -> Environment:
    """Install the test packages and the wheel."""
    own = {wheel.name: wheel} if wheel else {}
    others = packages_beside(wheel, needs, job.fetcher)
    # A tag may be later than the emulator's glibc for libstdc++'s sake alone, so its loader is the judge.
    foreign = PythonTarget(target.python, target.platform, (2, 40)) if target.cross else None
    job.reporter.progress(0, 0, "installing into a new environment")
    base = needs.folder(Role.PYTHON, job.fetcher) / "bin" / "python"
    python = uv.create_environment(job.work / "env", base, env, job.log, job.fetcher.cache)
    site = next(job.work.glob("env/lib/python*/site-packages"))
    executor = Executor(job.log, policy.reading(*sorted(job.fetcher.tools)))
    for wheels in (others, own):  # The wheel last, so that no other's file takes the place of one of its own.
        uv.install(wheels, python, executor, env, job.fetcher.cache, foreign)
    emulator = emulator_of(target)
    return Environment(
        site, emulator.take_over(python, needs, job.fetcher, executor, env) if emulator else ()
    )


def packages_beside(wheel: Path | None, needs: PinnedNeeds, fetcher: Fetcher) -> dict[str, Path]:
    """Return the test packages by their names, but for any other wheel of this one's project."""
    own = _project_of(wheel.name) if wheel else ""
    packages = needs.wheels(Role.TEST_PACKAGES, fetcher)
    return {name: file for name, file in packages.items() if _project_of(name) != own}


def supply_stand_ins(libraries: PinnedNeeds, target: BuildTarget, job: Job) -> dict[str, str]:
    """Stand in for the libraries that are left to the machine, where it lacks them. Return the variables."""
    patterns = left_to_machine(libraries.pins.get(Role.LIBRARIES, ()))
    absent = [pattern for pattern in patterns if target.cross or not is_on_this_machine(pattern)]
    if not absent:
        return {}
    folder, runtime = libraries.folder(Role.LIBRARIES, job.fetcher) / "lib", job.work / "runtime"
    runtime.mkdir(exist_ok=True)
    for library in (path for pattern in absent for path in folder.glob(pattern)):
        (runtime / library.name).symlink_to(library)
    return {} if target.cross else {"LD_LIBRARY_PATH": str(runtime)}


class InstalledWheel:
    """A wheel's modules, to hold against the environment that it was installed in."""

    def __init__(self, wheel: Path, site: Path) -> None:
        self._wheel, self._site = wheel, site
        with zipfile.ZipFile(wheel) as archive:
            self._members = _modules_among(archive.namelist())
            self._modules = set(self._members.values())
            # Several distributions may share the __init__.py of a namespace.
            self._own = {
                module
                for name, module in self._members.items()
                if not (name.endswith("/__init__.py") and _NAMESPACE.search(archive.read(name)))
            }

    def import_command(self) -> tuple[str, ...]:
        """A command that imports each of its top-level modules, and each of its extension modules."""
        with Archive(self._wheel) as archive:
            lines = read_metadata(archive).all("Requires-Dist")
            optional = sorted(
                {name_of(line).replace("-", "_") for line in lines if "extra" in line.partition(";")[2]}
            )
            native = {
                binary.member
                for binary in read_binaries(archive)
                if binary.has_init_function and not binary.is_sample
            }
        modules = {
            module.replace("/", ".")
            for name, module in self._members.items()
            if name in native or (self._is_outermost(name, module) and not name.endswith((".so", ".pyd")))
        }
        names = sorted(name for name in modules if all(map(str.isidentifier, name.split("."))))
        optional += ["_cffi_backend"] if "cffi" in optional else []
        tests = [name for name in names if _OF_TESTS.search(name)]
        if not (optional or tests):
            return "python", "-c", f"for name in {names!a}: __import__(name)"
        return "python", "-c", _IMPORT_WITH_EXTRAS.format(names=names, optional=optional, tests=tests)

    def _is_outermost(self, name: str, module: str) -> bool:
        """Whether it is a top-level module, or a package that only a namespace holds."""
        parents = map(str, PurePosixPath(module).parents)
        is_package = name.endswith("/__init__.py") and not _STRAY.match(module.partition("/")[2] or "-")
        return "/" not in module or (is_package and self._modules.isdisjoint(parents))

    def require_alone(self) -> None:
        """Refuse another distribution that brings one of its modules."""
        project = canonicalize_name(self._wheel.name.partition("-")[0])
        for record in self._site.glob("*.dist-info/RECORD"):
            other = canonicalize_name(record.parent.name.partition("-")[0])
            names = (row[0] for row in csv.reader(record.read_text("utf-8").splitlines()) if row)
            if other != project and (shared := self._own & set(_modules_among(names).values())):
                raise FelloeError(
                    f"{other} brings {min(shared).replace('/', '.')} too, and tests might run on its copy.",
                    f"Take what needs {other} out of test.requires, or drop it with repair.requires.",
                )

    def require_unhidden(self, folder: Path) -> None:
        """Refuse a copy of its modules in a folder that Python searches first."""
        present = _modules_among(name for name, _ in walk_files(folder))
        tops = {module for module in present.values() if "/" not in module}
        modules = set(self._members.values())
        if hidden := [
            top for top in tops & modules if any(own.partition("/")[0] == top for own in self._own)
        ]:
            raise FelloeError(
                f"The tests' own files hold a copy of {min(hidden)}, which would hide the wheel's.",
                "Name only the tests in test.files and test.sources.",
            )

    def require_unchanged(self) -> None:
        """Refuse an environment in which one of its modules is no longer the wheel's."""
        with zipfile.ZipFile(self._wheel) as archive:
            for name in self._members:
                path = self._site / re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", name)
                if not name.endswith(".pyc") and not (
                    path.is_file() and path.read_bytes() == archive.read(name)
                ):
                    raise FelloeError(
                        f"After the tests, the installed {name} is not the wheel's.",
                        "The tests must not install the project, nor change its files.",
                    )


def _project_of(wheel_name: str) -> str:
    return canonicalize_name(wheel_name.partition("-")[0])


def _modules_among(names: Iterable[str]) -> dict[str, str]:
    """The importable files, each with its module's name as a path."""
    matches = ((name, _MODULE.fullmatch(name)) for name in names)
    return {
        name: match[1]
        for name, match in matches
        if match and "." not in match[1] and not _STRAY.match(match[1])
    }
