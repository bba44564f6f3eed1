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
from felloe.targets import host_platform
from felloe.wheels.check.linking import Linking
from felloe.wheels.check.loading import check_loading
from felloe.wheels.faults import REPAIRED, fault, some_of
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.registry import any_machine, is_named_as_extension
from felloe.wheels.formats.slices import Slice
from felloe.wheels.installed.binaries import Surroundings, python_code_of, runs_here
from felloe.wheels.installed.environment import REINSTALL, Distribution, Environment, finding_about
from felloe.wheels.loader import is_python_library

_CPYTHON_ABI = re.compile(r"cp3(\d+)")
_OF_THE_MACHINE = ("library-missing", "glibc-version", "libstdcxx-version")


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
        # `damaged` are the faults of its unreadable files. `read` keeps the libraries read outside it.
        self._environment, self._package, self._is_here = environment, package, runs_here(environment)
        self._target, self._code = any_machine(environment.platform), python_code_of(package)
        self._outside = Surroundings(environment, package, binaries, read)
        self._linking = Linking(self._code, self._target, binaries, self._outside, False)
        self._loader, self._damaged = self._linking.loader, damaged
        self._unread = {posixpath.basename(finding.path): finding.path for finding in damaged}

    def findings(self) -> Iterator[Finding]:
        """Yield a finding for each kind of fault: an error only if the package needs what fails."""
        faults = [*self._damaged, *self._faults()]
        certain = {finding.path for finding in faults if finding.severity == "error"}
        modules = self._modules()
        broken = [module for module, members in modules.items() if members & certain]
        is_lost = len(broken) == len(modules)
        vital = {member for name in broken if is_lost or self._is_imported(name) for member in modules[name]}
        # Beside its modules, a package may carry plugins and tools for machines that have more than this one.
        wanted = {member for members in modules.values() for member in members} if modules else certain
        by_id: dict[str, list[Finding]] = {}
        for finding in faults:
            if finding.path in wanted:
                is_error = finding.severity == "error" and finding.path in vital
                by_id.setdefault(finding.id, []).append(
                    replace(finding, severity="error" if is_error else "warning")
                )
        for found in by_id.values():
            yield self._summary(found)

    def _modules(self) -> dict[str, set[str]]:
        """Return each extension module, with all the members that are loaded with it."""
        modules = {
            finding.path: {finding.path} for finding in self._damaged if is_named_as_extension(finding.path)
        }
        for binary in self._loader.binaries:
            if binary.is_extension and not binary.is_sample and not self._has_variant(binary):
                loaded = self._loader.closure(binary)
                needed = {posixpath.basename(name) for user in loaded for name in user.slice.needed}
                unread = {member for name, member in self._unread.items() if name in needed}
                modules[binary.member] = {library.member for library in loaded} | unread
        return modules

    def _is_imported(self, module: str) -> bool:
        """Return whether the package's `__init__.py` imports it, outside any `try` or `if`."""
        name = re.escape(posixpath.basename(module).partition(".")[0].encode(errors="replace"))
        statement = re.compile(rb"^(?:from|import) [^#\n]*\b%b\b" % name, re.MULTILINE)
        top = self._package.site / module.partition("/")[0] / "__init__.py"
        with suppress(OSError):
            return statement.search(top.read_bytes()) is not None
        return False

    def _faults(self) -> Iterator[Finding]:
        yield from (finding for finding in self._linking.findings() if finding.id != "library-missing")
        for finding in check_loading(self._target, self._loader, self._code):
            if finding.id != "page-size" or self._is_too_finely_aligned(finding.path):
                yield finding if self._is_refused_here(finding) else replace(finding, severity="warning")
        for binary in self._loader.binaries:
            yield from self._check_python(binary)
            yield from self._check_libraries(binary)
            if self._is_here:
                yield from self._check_versions(binary)

    def _is_too_finely_aligned(self, member: str) -> bool:
        pages = [binary.slice.largest_page for binary in self._loader.binaries if binary.member == member]
        return not self._is_here or min(pages) < mmap.PAGESIZE

    def _is_refused_here(self, found: Finding) -> bool:
        since = self._target.system.first_refused_in(found.id)
        return not since or (self._is_here and host_platform().running_version() >= since)

    def _other_python(self, binary: Binary) -> str:
        built_for, python = _CPYTHON_ABI.match(binary.abi), self._environment.python
        return f"3.{built_for[1]}" if built_for and python and f"3.{built_for[1]}" != python else ""

    @cached_property
    def _served(self) -> set[tuple[str, str]]:
        usable = (binary for binary in self._loader.binaries if not self._other_python(binary))
        return {(binary.folder, binary.module_name) for binary in usable}

    def _has_variant(self, binary: Binary) -> bool:
        """Return whether it is for another Python, and this one has a module or plain code of that name."""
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
        system = self._target.system
        for needed in binary.slice.needed:
            is_carried = self._loader.find(binary, needed) or posixpath.basename(needed) in self._unread
            if is_carried or needed in binary.slice.optional:
                continue
            # Only this machine's libraries can be looked at.
            is_unseen = not self._is_here and system.has_library(self._target, binary, needed)
            if is_unseen or system.is_built_in(self._target, binary, needed):
                continue
            if self._outside.find(needed, self._target.platform):
                continue
            place = "no installed package has, nor this machine" if self._is_here else "no package here has"
            # Python may have loaded its own library, and the package's code one that it knows how to find.
            is_certain = (
                self._is_here and not is_python_library(binary, needed) and not self._code.loads(needed)
            )
            yield fault(
                "library-missing", binary.member, f"It needs {needed}, which {place}.", "", fatal=is_certain
            )

    def _check_versions(self, binary: Binary) -> Iterator[Finding]:
        def machine_copies(library: str) -> list[Slice]:
            if self._loader.find(binary, library):
                return []
            return [copy.slice for copy in self._outside.binaries(self._target.platform, library)]

        return self._target.system.check_versions(binary, machine_copies)

    def _summary(self, found: list[Finding]) -> Finding:
        first = min(found, key=lambda finding: (finding.severity, finding.path))
        message = (
            f"{self._package} has a binary that {'does' if first.severity == 'error' else 'may'} not load: "
        )
        message += f"{first.path}. {first.message}"
        if others := {finding.path for finding in found} - {first.path}:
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
        if id in REPAIRED:
            return ["# If no later release fixes it, felloe repair fixes its wheel.", upgrade]
        return ["# If no later release fixes it, it has to be built again.", upgrade]
