"""Finds what is wrong in an environment. A fix is shell commands, one a line, to be run as printed."""

from dataclasses import dataclass, field
from pathlib import Path

from felloe.findings import Finding, errors_in
from felloe.frameworks.installed import installed_frameworks
from felloe.wheels.faults import some_of
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.registry import is_checked_platform
from felloe.wheels.installed.binaries import foreign_binaries, read_package, runs_here
from felloe.wheels.installed.environment import REINSTALL, Distribution, Environment, finding_about
from felloe.wheels.installed.loadability import InstalledPackage


@dataclass
class Examination:
    """What is wrong in an environment, and what was looked at to tell."""

    findings: list[Finding]  # In the order in which their fixes should be run.
    frameworks: list[str]
    is_here: bool  # This machine's libraries were looked at too.
    binaries: dict[str, int] = field(default_factory=dict)  # How many were read, by package.
    skipped: list[str] = field(default_factory=list)  # The packages whose binaries were not looked at.

    def scope(self) -> str:
        """Say what was looked at, for the reader of an all-clear."""
        count = sum(self.binaries.values())
        files = f"{count} {'binary' if count == 1 else 'binaries'} of {some_of(self.binaries)}"
        lines = [f"Read every package's metadata, and {files if count else 'no binaries'}."]
        if self.frameworks:
            lines.append(
                f"Compared the versions of the packages that have to fit {some_of(self.frameworks)}."
            )
        if self.binaries:
            lines.append(f"This machine's own libraries were {'' if self.is_here else 'not '}looked at.")
        if self.skipped:
            lines.append(f"Did not read the binaries of {some_of(self.skipped)}.")
        return " ".join([*lines, "Nothing was imported."])


def examine(environment: Environment) -> Examination:
    frameworks = installed_frameworks(environment)
    misfits = [finding for framework in frameworks.values() for finding in framework.findings()]
    result = Examination([*environment.metadata_findings(), *misfits], [*frameworks], runs_here(environment))
    errors = {finding.path for finding in errors_in(misfits)}
    read: dict[Path, list[Binary]] = {}
    for package in environment.distributions:
        replacement = [line for found in frameworks.values() for line in found.replacement_for(package)]
        if not (is_checked_platform(environment.platform) and package.files):
            result.skipped.append(package.name)
        elif foreign := _wrong_platform(environment, package, replacement):
            result.findings.append(foreign)
        elif str(package.info) in errors or (errors and replacement):  # Its binaries would only repeat those.
            result.skipped.append(package.name)
        else:
            binaries, damaged = read_package(package)
            if binaries or damaged:
                result.binaries[package.name] = len({binary.member for binary in binaries}) + len(damaged)
                result.findings += InstalledPackage(environment, package, binaries, damaged, read).findings()
    return result


def _wrong_platform(
    environment: Environment, package: Distribution, replacement: list[str]
) -> Finding | None:
    """Return a finding if a package's binaries are for another platform.

    `replacement` is a framework's own fix, which it has for the packages that load all they carry.
    """
    foreign = foreign_binaries(package, environment.platform, needs_all=bool(replacement))
    if not foreign:
        return None
    message = (
        f"{package} has binaries for {some_of(set().union(*foreign.values()))}, "
        f"and this environment is for {environment.platform}: {some_of(foreign, 1)}."
    )
    fix = replacement or [environment.pip("install", *REINSTALL, package.exact)]
    return finding_about("incompatible-architecture", package, message, fix)
