"""Which emulator a cell gets."""

from felloe.recipe.cell import BuildTarget
from felloe.tools.emulators.base import Emulator
from felloe.tools.emulators.qemu import Qemu
from felloe.tools.emulators.wine import Wine

_KINDS: dict[str, type[Emulator]] = {"qemu": Qemu, "wine": Wine}


def emulator_of(target: BuildTarget) -> Emulator | None:
    """Return the one for a cross build's binaries, if there is any. This machine may still lack it."""
    kind = target.platform.emulator
    return _KINDS[kind](target) if kind and target.cross and not target.pure else None
