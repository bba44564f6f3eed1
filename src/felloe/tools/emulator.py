"""qemu, which runs tests and probes for another CPU: the machine's own, or else conda-forge's."""

import shutil
from pathlib import Path

from felloe.recipe.cell import BuildTarget
from felloe.system.files import remove_matches
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import CondaPackages, Need, PinnedNeeds, Role

_GLIBC_OF_CONDAS = (2, 28)


def machines_emulator(target: BuildTarget) -> str | None:
    return next(filter(None, map(shutil.which, target.platform.emulators)), None)


def can_supply_emulator(target: BuildTarget) -> bool:
    return bool(target.platform.emulators) and target.host.native_version() >= _GLIBC_OF_CONDAS


def emulator_needs(target: BuildTarget, *, for_build: bool = False) -> list[Need]:
    """Return conda-forge's qemu. If this machine has its own, `fetch` still gathers it for others."""
    if not can_supply_emulator(target):
        return []
    # Apart from the target's Python, since it demands a newer sysroot than the one that wheels are tested on.
    return [
        CondaPackages(
            name=Role.EMULATOR,
            uses=("spare",) if machines_emulator(target) else ("build", "test") if for_build else ("test",),
            specs=(_package(target),),
            platform=target.host,
            finish=_drop_sysroot,
        )
    ]


def emulator_for(target: BuildTarget, needs: PinnedNeeds, fetcher: Fetcher) -> Path:
    own = machines_emulator(target)
    return Path(own) if own else needs.folder(Role.EMULATOR, fetcher) / "bin" / _package(target)


def _package(target: BuildTarget) -> str:
    return f"qemu-execve-{target.platform.gnu_arch}"


def _drop_sysroot(prefix: Path) -> None:
    remove_matches(prefix, ["*/sysroot"])
