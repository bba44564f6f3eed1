"""Lets `./invoke` read felloe's commands with felloe's parser, by interfaces that invoke does not promise.

invoke's parser exits with 1 on a wrong flag, reads a second wheel as a second task, and cannot know a
recipe's parameters. So under `./invoke`, felloe's parser reads felloe's commands, and invoke's executor runs
their tasks. tests/unit/cli/test_invoke_internals.py has a test for each interface that this leans on.
"""

import os
import sys
from collections.abc import Container, Sequence
from typing import Any

from invoke.collection import Collection
from invoke.executor import Executor
from invoke.program import Program

from felloe.cli.command import Command, flag_for
from felloe.cli.commands import NAMES, load_command
from felloe.cli.commands.completion import print_candidates
from felloe.cli.exit_codes import exit_code_of, spare_the_collector
from felloe.cli.help import help_of
from felloe.cli.parser import asks_for_help, needs_positional, parse, read_words
from felloe.cli.recipe_flags import RecipeCommand
from felloe.errors import UsageError, suggest
from felloe.recipe.lookup import FILE_NAME, available_recipes


def bypass_invokes_parser(collection: Collection) -> None:
    """If the `invoke` program is loading tasks.py to run felloe's commands, parse and run them now.

    It returns only if something is left for invoke: one of its own flags, or a task that is not felloe's.
    """
    if "invoke.main" not in sys.modules:
        return
    program: Program = sys.modules["invoke.main"].program
    if not hasattr(program, "core"):  # It was imported, but is not running.
        return
    spare_the_collector()
    after_dashes = sys.argv[sys.argv.index("--") :] if "--" in sys.argv else []  # invoke sets these aside.
    if program.args.complete.value:
        others = {name: _flags_of(collection, name) for name in collection.task_names if name not in NAMES}
        print_candidates(after_dashes[2:], others)
        sys.exit(0)
    words, topic = program.core.unparsed, program.args.help.value
    if topic in NAMES:
        words = [topic, "--help"]
    elif topic or not words or (words[0] in collection.task_names and words[0] not in NAMES):
        return
    else:
        words = [*words, *after_dashes]
    code = exit_code_of(lambda: _run_tasks(program, collection, words), as_json="--json" in words)
    if code or not program.core.unparsed:
        sys.exit(code)


def _flags_of(collection: Collection, task: str) -> list[str]:
    return [
        flag_for(argument.name) for argument in collection[task].get_arguments() if not argument.positional
    ]


def _run_tasks(program: Program, collection: Collection, words: Sequence[str]) -> int:
    """Run the commands at the start of `words`, once all have parsed, and leave the rest to invoke."""
    if words[0] not in NAMES:
        raise UsageError(f"Unknown command '{words[0]}'.", suggest(words[0], collection.task_names))
    calls: list[tuple[str, dict[str, Any]]] = []
    program.core.unparsed = []
    while words and words[0] in NAMES:
        command = load_command(words[0])
        end = 1 + _next_task(command, words[1:], collection.task_names)
        own, words = words[1:end], words[end:]
        if asks_for_help(command, own):
            print(help_of(command, own, "invoke"), end="")
            return 0
        calls.append((command.name, parse(command, own)))
    program.update_config()
    Executor(collection, program.config, program.core).execute(*calls)
    program.core.unparsed = [*words]
    return 0


def _next_task(command: Command, words: Sequence[str], tasks: Container[str]) -> int:
    """Return where the next task begins. A file or recipe of a task's name is the command's, if it fits."""
    slots = command.positionals
    before_dashes = words[: words.index("--")] if "--" in words else words
    found = list(read_words(command, before_dashes))
    for count, word in enumerate(word for word in found if not word.flag):
        name = word.value or ""
        needed = count < sum(needs_positional(slot, found) for slot in slots)
        has_room = count < len(slots) or any(slot.kind is list for slot in slots)
        if name in tasks and not needed and not (has_room and _exists(name, command)):
            return word.place
    return len(words)


def _exists(name: str, command: Command) -> bool:
    path = os.path.join(name, FILE_NAME) if isinstance(command, RecipeCommand) else name
    return os.path.exists(path) or name in available_recipes()
