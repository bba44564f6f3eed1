"""How far a machine can prove an artifact."""

from typing import Literal

from felloe.recipe.cell import BuildTarget
from felloe.tools.pythons import find_emulator

Level = Literal["inspected", "emulated", "tested"]
# The weakest first.
LEVELS: tuple[Level, ...] = ("inspected", "emulated", "tested")
# In a manifest, in the place of a level.
FAILED = "failed"


def level_of(target: BuildTarget) -> Level:
    return "tested" if not target.cross else "emulated" if find_emulator(target.platform) else "inspected"
