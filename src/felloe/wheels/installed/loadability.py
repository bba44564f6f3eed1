"""Will an installed package's binaries load? Judged from their files, without running them."""

import mmap
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from felloe.findings import Finding
from felloe.targets.linux import glibc_version
from felloe.targets.macos import macos_version
from felloe.wheels.check.linking import Linking
from felloe.wheels.check.loading import check_loading
from felloe.wheels.contents import EXTENSION_SUFFIX, Binary
from felloe.wheels.faults import fault, some_of
from felloe.wheels.installed.binaries import python_code_of, target_for
from felloe.wheels.installed.environment import REINSTALL, Distribution, Environment, finding_about
from felloe.wheels.installed.surroundings import Surroundings, runs_here
from felloe.wheels.loader import PYTHON_LIBRARY, is_system_library

_BUILT_FOR = re.compile(r"\.cpython-3(\d+)")
_VERSIONED = {
    "libc.so.6": "glibc-version",
    "libm.so.6": "glibc-version",
    "libstdc++.so.6": "libstdcxx-version",
}
_SOME_VERSIONS = (
    "GLIBC_2.17",
    "GLIBC_2.18",
    "GLIBC_2.27",
    "GLIBCXX_3.4",
)  # A library with none hides them all.
_MUSL = "libc.so"  # musl answers to that name itself, with no file of it.
_OF_THE_MACHINE = ("library-missing", *_VERSIONED.values())
_REPAIRABLE = ("library-unreachable", "executable-stack", "rpath-duplicate")


class InstalledPackage:
    """One package's binaries, in the environment and on the machine that will load them."""

    def __init__(
        self,
        environment: Environment,
        package: Distribution,
        binaries: Sequence[Binary],
        damaged: Sequence[Finding],
        read: dict[Path, list[Binary]],
    ) -> None:
        """`damaged` are the faults of its unreadable files. `read` keeps the libraries read outside it."""
        self._environment, self._package, self._is_here = environment, package, runs_here(environment)
        self._target, self._code = target_for(environment.platform), python_code_of(package)
        self._outside = Surroundings(environment, package, binaries, read)
        self._linking = Linking(self._code, self._target, binaries, self._outside, False)
        self._loader, self._damaged = self._linking.loader, damaged
        self._unread = {posixpath.basename(one.path): one.path for one in damaged}

    def findings(self) -> Iterator[Finding]:
        """One for each kind of fault. It is an error only if the package cannot do without what fails."""
        faults = [*self._damaged, *self._faults()]
        certain = {one.path for one in faults if one.severity == "error"}
        modules = self._modules()
        broken = [module for module, members in modules.items() if members & certain]
        is_lost = len(broken) == len(modules)
        vital = {member for one in broken if is_lost or self._is_imported(one) for member in modules[one]}
        # Beside its modules, a package may carry plugins and tools for machines that have more than this one.
        wanted = {member for members in modules.values() for member in members} if modules else certain
        by_id: dict[str, list[Finding]] = {}
        for one in faults:
            if one.path in wanted:
                is_error = one.severity == "error" and one.path in vital
                by_id.setdefault(one.id, []).append(replace(one, severity="error" if is_error else "warning"))
        for found in by_id.values():
            yield self._summary(found)

    def _modules(self) -> dict[str, set[str]]:
        """Each extension module, with all the members that are loaded with it."""
        modules = {one.path: {one.path} for one in self._damaged if EXTENSION_SUFFIX.search(one.path)}
        for binary in self._loader.binaries:
            if binary.is_extension and not binary.is_sample and not self._has_variant(binary):
                loaded = self._loader.closure(binary)
                needed = {posixpath.basename(name) for one in loaded for name in one.slice.needed}
                unread = {member for name, member in self._unread.items() if name in needed}
                modules[binary.member] = {one.member for one in loaded} | unread
        return modules

    def _is_imported(self, module: str) -> bool:
        """Whether the package's `__init__.py` imports it, outside any `try` or `if`."""
        name = re.escape(posixpath.basename(module).partition(".")[0].encode(errors="replace"))
        statement = re.compile(rb"^(?:from|import) [^#\n]*\b%b\b" % name, re.MULTILINE)
        top = self._package.site / module.partition("/")[0] / "__init__.py"
        with suppress(OSError):
            return statement.search(top.read_bytes()) is not None
        return False

    def _faults(self) -> Iterator[Finding]:
        yield from (one for one in self._linking.findings() if one.id != "library-missing")
        for one in check_loading(self._target, self._loader, self._code):
            if one.id != "page-size" or self._is_too_finely_aligned(one.path):
                yield one if self._is_refused_here(one) else replace(one, severity="warning")
        for binary in self._loader.binaries:
            yield from self._check_python(binary)
            yield from self._check_libraries(binary)
            if self._is_here:
                yield from self._check_versions(binary)

    def _is_too_finely_aligned(self, member: str) -> bool:
        pages = [binary.slice.largest_page for binary in self._loader.binaries if binary.member == member]
        return not self._is_here or min(pages) < mmap.PAGESIZE

    def _is_refused_here(self, found: Finding) -> bool:
        if found.id == "executable-stack":
            return self._is_here and glibc_version() >= (2, 41)
        if found.id == "rpath-duplicate":
            return self._is_here and macos_version() >= (15, 4)
        return True

    def _other_python(self, binary: Binary) -> str:
        built_for, python = _BUILT_FOR.search(binary.file_name), self._environment.python
        return f"3.{built_for[1]}" if built_for and python and f"3.{built_for[1]}" != python else ""

    @cached_property
    def _served(self) -> set[tuple[str, str]]:
        usable = (binary for binary in self._loader.binaries if not self._other_python(binary))
        return {(binary.folder, binary.module_name) for binary in usable}

    def _has_variant(self, binary: Binary) -> bool:
        """It is for another Python, and this Python has a module or plain code of that name."""
        if not self._other_python(binary):
            return False
        is_optional = self._package.platform_tags == ["any"]
        has_source = posixpath.join(binary.folder, f"{binary.module_name}.py") in self._package.files
        return is_optional or has_source or (binary.folder, binary.module_name) in self._served

    def _check_python(self, binary: Binary) -> Iterator[Finding]:
        if other := self._other_python(binary):
            message = f"It is for Python {other}, and this environment has {self._environment.python}."
            yield fault("wrong-python", binary.member, message, "")

    def _check_libraries(self, binary: Binary) -> Iterator[Finding]:
        for needed in binary.slice.needed:
            is_carried = self._loader.find(binary, needed) or posixpath.basename(needed) in self._unread
            if is_carried or needed in binary.slice.optional:
                continue
            # A Mac keeps its libraries in a cache, not in files, and only this machine's can be looked at.
            is_unseen = self._target.os == "macos" or not self._is_here
            if is_unseen and is_system_library(binary, needed, self._target):
                continue
            if self._outside.find(needed, self._target.platform) or needed == _MUSL:
                continue
            place = "no installed package has, nor this machine" if self._is_here else "no package here has"
            # Python may have loaded its own library, and the package's code one that it knows how to find.
            is_certain = self._is_here and not PYTHON_LIBRARY.search(needed) and not self._code.loads(needed)
            yield fault(
                "library-missing", binary.member, f"It needs {needed}, which {place}.", "", fatal=is_certain
            )

    def _check_versions(self, binary: Binary) -> Iterator[Finding]:
        """A library exports each of its versions as a symbol."""
        for library, versions in binary.slice.versions.items():
            if library not in _VERSIONED or self._loader.find(binary, library):
                continue
            copies = [found.slice.exports for found in self._outside.binaries(self._target.platform, library)]
            absent = {version for version in versions if not any(version in exports for exports in copies)}
            if absent and any(name in exports for name in _SOME_VERSIONS for exports in copies):
                message = f"It needs {some_of(absent)}, which this machine's {library} is too old to have."
                yield Finding(_VERSIONED[library], "error", binary.member, message, "")

    def _summary(self, found: list[Finding]) -> Finding:
        first = min(found, key=lambda one: (one.severity, one.path))
        message = (
            f"{self._package} has a binary that {'does' if first.severity == 'error' else 'may'} not load: "
        )
        message += f"{first.path}. {first.message}"
        if others := {one.path for one in found} - {first.path}:
            message += f" The same kind of fault is in {some_of(others, 2)}."
        return finding_about(first.id, self._package, message, self._fix(first.id), first.severity)

    def _fix(self, id: str) -> list[str]:
        package, pip = self._package, self._environment.pip
        if id in ("binary-malformed", "wrong-python"):
            return [pip("install", *REINSTALL, package.exact)]
        if id in _OF_THE_MACHINE:
            return [
                "# Install or update that library, or else build the package for this machine:",
                pip("install", *REINSTALL, "--no-binary", package.name, package.exact),
            ]
        upgrade = pip("install", "--upgrade", package.name)
        if id in _REPAIRABLE:
            return ["# If no later release mends it, felloe repair mends its wheel.", upgrade]
        return ["# If no later release mends it, it has to be built again.", upgrade]
