"""What can be known about this machine before a long build."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator

from felloe.errors import MissingError
from felloe.execution.executor import SYSTEM_PATH
from felloe.findings import Check, Finding, errors_in
from felloe.host.mac import probe_mac
from felloe.host.machine import Host
from felloe.net import apt
from felloe.pipeline.plan import Plan
from felloe.store.cache import Cache
from felloe.system.report import Reporter
from felloe.toolchains.apple import TOOLS_FIX
from felloe.toolchains.trial import Trial
from felloe.tools.emulators.choice import emulator_of

# Left for the build system and the operating system.
_RESERVED_MB = 1024


def default_jobs(plan: Plan, host: Host) -> int:
    return max(1, min(host.cores, (host.memory_mb - _RESERVED_MB) // plan.spec.needs.memory_per_job_mb))


def check_machine(plan: Plan, host: Host, cache: Cache) -> list[Check]:
    system = _with_apples_compiler(plan) if host.platform.uses_xcode else _with_supplied_compiler(plan, host)
    return [_memory(plan, host), _disk(plan, cache), _programs(plan), *system]


def require_machine(plan: Plan, host: Host, cache: Cache, reporter: Reporter) -> None:
    """Warn of what is doubtful, and raise one error for all that is missing."""
    findings = [finding for check in check_machine(plan, host, cache) for finding in check.findings]
    for finding in findings:
        if finding.severity == "warning":
            reporter.warn(finding.message, finding.fix)
    if errors := errors_in(findings):
        raise MissingError("\n".join(e.message for e in errors), "\n".join(e.fix for e in errors))


def trials_of(plan: Plan) -> list[Trial]:
    """Return a trial of each toolchain. Only the target's links TensorFlow's lists of exports."""
    configuration = plan.builder.stage.configuration()
    linker = re.findall(r"--linkopt=['\"]?((?:-Wl,)?-ld(?:_classic|_new|64))", configuration)
    return [
        Trial(toolchain, with_export_list=bool(plan.framework), link_flags=tuple(linker))
        if role == "target"
        else Trial(toolchain)
        for role, toolchain in plan.builder.toolchains.items()
        if not os.environ.get("FELLOE_NO_TRIAL")
    ]


def _memory(plan: Plan, host: Host) -> Check:
    needed, findings = plan.spec.needs.memory_mb, []
    if host.memory_mb < needed:
        message = f"{plan.spec.name} needs {needed} MiB of memory, and this machine has {host.memory_mb}."
        fix = "Use a larger machine, or raise the container's limit."
        findings.append(Finding("low-memory", "error", "", message, fix))
    detail = f"{host.memory_mb} MiB, of which {needed} are needed; {default_jobs(plan, host)} job(s)"
    return Check("memory", detail, findings)


def _disk(plan: Plan, cache: Cache) -> Check:
    needed, findings = plan.spec.needs.disk_mb, []
    folder = next(path for path in (cache.plain_root, *cache.plain_root.parents) if path.exists())
    if (free := shutil.disk_usage(folder).free >> 20) < needed:
        message = f"{plan.spec.name} needs {needed} MiB of disk, and {free} are free."
        fix = "Free some space (felloe cache --prune), or move the cache with FELLOE_CACHE."
        findings.append(Finding("low-disk", "error", str(cache.plain_root), message, fix))
    return Check("disk", f"{free} MiB free, of which {needed} are needed", findings)


def _programs(plan: Plan) -> Check:
    tools, findings = plan.spec.tools, []
    missing = apt.missing_packages(tools.apt) if tools.apt else []
    if missing is None:
        message = f"{plan.title} is built from Debian's packages, and this system has no dpkg."
        findings.append(
            Finding("not-debian", "error", "", message, "Choose another release, or build on Debian.")
        )
    elif missing:
        message = f"{len(missing)} Debian package(s) that the build needs are not installed."
        findings.append(
            Finding("missing-packages", "error", "", message, f"sudo apt-get install {shlex.join(missing)}")
        )
    programs = [*tools.programs, *plan.builder.stage.PROGRAMS]
    for program in programs:
        if not shutil.which(program, path=SYSTEM_PATH):
            message = f"The build needs {program}, which is not in {SYSTEM_PATH}."
            fix = "Install it with the system's package manager."
            findings.append(Finding("missing-program", "error", program, message, fix))
    listed = ", ".join([*programs, *tools.apt[:3], *(["and more"] if tools.apt[3:] else [])])
    return Check("programs", listed or "none is needed", findings)


def _compiler(plan: Plan, findings: list[Finding]) -> Check:
    toolchain = plan.builder.toolchains.get("target")
    return Check(
        "compiler", toolchain.describe() if toolchain else "the system's, if one is needed", findings
    )


def _with_supplied_compiler(plan: Plan, host: Host) -> Iterator[Check]:
    findings, platform = [], plan.cell.platform
    if host.platform.running_version() < (2, 17):
        message = "conda-forge's tools need glibc 2.17 or newer, which this system does not have."
        findings.append(
            Finding("no-glibc", "error", "", message, "Build in a Debian, Ubuntu or Fedora container.")
        )
    yield _compiler(plan, findings)
    if emulator := emulator_of(plan.cell.target):
        message = f"{emulator.why_absent()}, so the {platform} wheel can only be inspected."
        absent = Finding("no-emulator", "warning", "", message, emulator.INSTALL)
        found = emulator.describe()
        yield Check("emulator", found, [] if found else [absent])


def _with_apples_compiler(plan: Plan) -> Iterator[Check]:
    mac = probe_mac()
    translated = Finding(
        "x86-emulation",
        "error",
        sys.executable,
        "This Python runs under Rosetta, so every tool would take the Mac for an Intel one.",
        "Run felloe with an arm64 Python, from a terminal that is not set to open with Rosetta.",
    )
    yield Check("rosetta", "not in use", [translated] if mac.under_rosetta else [])
    if mac.clang and mac.sdk:
        findings = [
            *plan.builder.stage.check_mac(mac),
            *(plan.framework.check_mac(mac) if plan.framework else ()),
        ]
        if not (mac.under_rosetta or errors_in(findings)):
            findings += _faults_of_apples_compiler(plan)
    else:
        message = "This Mac has no working compiler."
        findings = [Finding("xcode-missing", "error", mac.developer_folder, message, TOOLS_FIX)]
    yield _compiler(plan, findings)


def _faults_of_apples_compiler(plan: Plan) -> list[Finding]:
    """Try it before any download, and for each build: unlike a supplied one, it can break at any time."""
    try:
        for trial in trials_of(plan):
            trial.run_as_installed()
    except MissingError as error:
        folder = probe_mac().developer_folder
        return [Finding("developer-tools-damaged", "error", folder, error.message, error.fix)]
    return []
