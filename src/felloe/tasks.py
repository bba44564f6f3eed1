"""felloe's commands as invoke tasks, for a tasks.py of your own.

    from invoke import task
    from felloe.tasks import namespace

    @task
    def wheels(c):
        namespace["build"](c, "tensorflow-text", tf="2.8", python=["3.9", "3.10"])

A task takes its command's positionals as arguments, and its flags and a recipe's parameters as keywords.
It returns if the command succeeds, and otherwise raises invoke's `Exit` with the exit code.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, nullcontext
from typing import Any

from invoke.collection import Collection
from invoke.context import Context
from invoke.exceptions import Exit
from invoke.parser.argument import Argument
from invoke.tasks import Task

from felloe.cli.command import Command, flag_for
from felloe.cli.commands import NAMES, load_command
from felloe.cli.exit_codes import exit_code_of
from felloe.cli.parser import parse
from felloe.errors import UsageError

__all__ = ["namespace"]


class _CommandTask(Task[Any]):
    """The task that runs one command."""

    def __init__(self, command: Command) -> None:
        def body(context: Context, /, *positionals: object, **flags: object) -> None:
            code = exit_code_of(
                lambda: _run(command, context, positionals, flags), as_json=bool(flags.get("json"))
            )
            if code:
                raise Exit(code=code)

        examples = "".join(f"\n  invoke {example}" for example in command.examples)
        body.__name__, body.__doc__ = command.name, f"{command.description}\n\nExamples:{examples}"
        super().__init__(body, name=command.name, positional=(), auto_shortflags=False)
        self.command = command

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        return [
            Argument(
                name=argument.flag.removeprefix("--"),
                attr_name=argument.name
                if "_" in argument.name
                else None,  # An alias of itself sends invoke in circles.
                kind=str
                if argument.required
                else argument.kind,  # To invoke, a positional is one required word.
                default=None if argument.takes_value else False,
                help=argument.help,
                positional=argument.required,
            )
            for argument in self.command.arguments_for(None)
        ]


def _run(
    command: Command, context: Context, positionals: Sequence[object], flags: Mapping[str, object]
) -> int:
    if context.config.run.dry:
        raise UsageError("felloe's commands have no dry run.", "To preview a build: invoke plan RECIPE")
    words = [word for name, value in flags.items() for word in _flag_words(command, name, value)]
    words += ["--", *(text for value in positionals for text in _texts("An argument", value))]
    folder = os.path.expanduser(context.cwd.replace("\\ ", " "))  # invoke keeps it as a shell's word.
    with chdir(folder) if folder else nullcontext():
        return command.call(parse(command, words))


def _flag_words(command: Command, name: str, value: object) -> list[str]:
    """Spell a keyword as it would be typed, so that it is checked as the command line is."""
    flag = flag_for(name)
    kind = next((argument.kind for argument in command.arguments if argument.flag == flag), str)
    if kind is bool:
        if not isinstance(value, bool | None):
            raise UsageError(f"{name} cannot be {value!r}.", "Give True or False.")
        return [flag] if value else []
    texts = list(_texts(name, value))
    return [f"{flag}={text}" for text in (texts if kind is list or not texts else [",".join(texts)])]


def _texts(name: str, value: object) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        yield os.fspath(value)
    elif isinstance(value, Mapping):
        yield from (f"{key}={','.join(_texts(key, item))}" for key, item in value.items())
    elif isinstance(value, list | tuple | Iterator):
        yield from (text for item in value for text in _texts(name, item))
    elif type(value) is int:
        yield str(value)
    elif value is not None:
        raise UsageError(f"{name} cannot be {value!r}.", 'Give it as text: as a number, "3.10" would be 3.1.')


namespace = Collection(*(_CommandTask(load_command(name)) for name in NAMES))
