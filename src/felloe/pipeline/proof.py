"""How far a machine can prove an artifact."""

from typing import Literal

from felloe.recipe.cell import BuildTarget
from felloe.tools.emulator import can_supply_emulator, machines_emulator

Level = Literal["inspected", "emulated", "tested"]
# The weakest first.
LEVELS: tuple[Level, ...] = ("inspected", "emulated", "tested")
# In a manifest, in the place of a level.
FAILED = "failed"


def level_of(target: BuildTarget) -> Level:
    if not target.cross:
        return "tested"
    if target.pure:
        return "inspected"
    return "emulated" if can_supply_emulator(target) or machines_emulator(target) else "inspected"
