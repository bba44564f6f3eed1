"""How far a machine can prove an artifact."""

from typing import Literal

from felloe.recipe.cell import BuildTarget
from felloe.tools.emulators.choice import emulator_of

Level = Literal["inspected", "emulated", "tested"]
# The weakest first.
LEVELS: tuple[Level, ...] = ("inspected", "emulated", "tested")
# In a manifest, in the place of a level.
FAILED = "failed"


def level_of(target: BuildTarget) -> Level:
    if not target.cross:
        return "tested"
    emulator = emulator_of(target)
    return "emulated" if emulator and emulator.describe() else "inspected"
