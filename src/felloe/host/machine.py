"""What this machine is."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from felloe.targets import Target, host_platform


@dataclass(frozen=True)
class Host:
    """The machine that builds."""

    platform: Target
    cores: int = 1
    memory_mb: int = 4096
    # The active environment: its Python (`3.11`) and its distributions' versions, by normalised name.
    python: str = ""
    installed: Mapping[str, str] = field(default_factory=dict)
    # The last part of that Python's version, if the environment records it.
    micro: int | None = None
    # False where the user has said that packages' code may run unconfined.
    sandboxed: bool = True


def detect_host() -> Host:
    python, installed = _active_environment()
    return Host(host_platform(), _cores(), _memory_mb(), python, installed, _active_micro(python))


def _container_limit(*names: str) -> list[int]:
    for name in names:
        try:
            return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
        except (OSError, ValueError):  # No such controller, or `max`.
            continue
    return []


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _container_limit("cpu.max")
    return min(cores, -(-quota[0] // quota[1])) if len(quota) == 2 else cores


def _memory_mb() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *_container_limit("memory.max", "memory/memory.limit_in_bytes")]) >> 20


def _active_prefix() -> Path:
    return Path(os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or sys.prefix)


def _active_micro(python: str) -> int | None:
    prefix, number = _active_prefix(), re.escape(python.removesuffix("t"))
    if prefix == Path(sys.prefix):
        return sys.version_info.micro
    text = " ".join(f"version={path.name[7:]}" for path in prefix.glob("conda-meta/python-3.*.json"))
    with suppress(OSError, ValueError):
        text += (prefix / "pyvenv.cfg").read_text()
    found = re.search(rf"version(?:_info)?\s*=\s*{number}\.(\d+)", text)
    return int(found[1]) if found else None


def _active_environment() -> tuple[str, dict[str, str]]:
    prefix = _active_prefix()
    sites = sorted({site.resolve() for site in prefix.glob("lib/python3.*/site-packages")})
    if not sites:
        return f"{sys.version_info.major}.{sys.version_info.minor}", {}
    names = (path.stem.partition("-") for path in sites[-1].glob("*.dist-info"))
    installed = {name.lower().replace("_", "-").replace(".", "-"): version for name, _, version in names}
    return sites[-1].parent.name.removeprefix("python"), installed
