"""Writes the archive of `felloe report`. It is a zip file, which GitHub takes as an attachment."""

import os
import platform
import time
import zipfile
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from felloe.diagnose.last_failure import LastFailure, mask_for_report
from felloe.host.mac import probe_mac, xcode_version
from felloe.host.machine import detect_host
from felloe.net.addresses import local_path
from felloe.system.files import replacing

# A log's start has the build's settings, and its end the errors. An attachment may be 25 MB.
LOG_HEAD_BYTES, LOG_TAIL_BYTES = 1 << 20, 8 << 20


def write_report(failure: LastFailure, folder: Path) -> tuple[Path, list[str]]:
    """Write the archive into a folder, and return its path and the names of the files in it."""
    files = {**failure.files, "machine.txt": mask_for_report(_describe_machine(failure))}
    files |= {name: mask_for_report(_read_log(address)) for name, address in failure.logs.items()}
    path = folder / time.strftime("felloe-report-%Y%m%d-%H%M%S.zip", time.localtime(failure.time))
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(files):
            archive.writestr(f"{path.stem}/{name}", files[name])
    return path, sorted(files)


def _read_log(address: str) -> str:
    try:
        with (local_path(address) or Path(address)).open("rb") as log:
            size = os.fstat(log.fileno()).st_size
            if size <= LOG_HEAD_BYTES + LOG_TAIL_BYTES:
                return log.read().decode(errors="replace")
            # Only whole lines, since half of a secret would not be recognised.
            head = log.read(LOG_HEAD_BYTES).rpartition(b"\n")[0]
            log.seek(size - LOG_TAIL_BYTES)
            tail = log.read().partition(b"\n")[2]
    except OSError as error:
        return f"The log can no longer be read: {error.strerror}.\n"
    gap = f"\n[{size - len(head) - len(tail):,} bytes are left out here]\n"
    return head.decode(errors="replace") + gap + tail.decode(errors="replace")


def _describe_machine(failure: LastFailure) -> str:
    host = detect_host()
    facts: dict[str, object] = {
        "felloe": failure.felloe,
        "python": platform.python_version(),
        "platform": host.platform,
        "system": platform.platform(),
        host.platform.versioned_by: ".".join(map(str, host.platform.running_version())),
        "cores": host.cores,
        "memory_mb": host.memory_mb,
    }
    if host.platform.uses_xcode:
        facts |= {**asdict(probe_mac()), "xcode": xcode_version() or "none"}
    lines = [f"{name}: {value}" for name, value in facts.items()]
    return "\n".join([*lines, "", "felloe's dependencies:", *_dependency_versions(), ""])


def _dependency_versions() -> list[str]:
    """List the versions of felloe's own dependencies. Other packages are the user's affair."""
    required = {canonicalize_name(Requirement(line).name) for line in metadata.requires("felloe") or ()}
    installed = ((canonicalize_name(found.name or ""), found.version) for found in metadata.distributions())
    return sorted(f"{name}=={version}" for name, version in installed if name in required)
