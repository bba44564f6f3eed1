"""One module a command, named as the command is. A run imports only its own.

`--help` and completion import them all, so each leaves its slow imports to the command's body.
completion.py is the one that has no name of its own: the shells' scripts run it as `--complete`.
"""

import importlib

from felloe.cli.command import Command
from felloe.errors import UsageError, suggest

GROUPS = {
    "Build": ("missing", "build", "plan", "fetch", "lock", "verify", "recipes", "cache"),
    "Work on any wheel": ("check", "retag", "repair"),
    "Publish": ("matrix", "index"),
    "Diagnose": ("explain", "doctor", "report"),
    "Write a recipe": ("new", "update", "lint", "shell", "schema"),
}
NAMES = tuple(name for names in GROUPS.values() for name in names)


def load_command(name: str) -> Command:
    if name not in NAMES:
        raise UsageError(f"Unknown command '{name}'.", suggest(name, NAMES))
    command: Command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
    return command
