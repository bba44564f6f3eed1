"""Declares a command by a typed function, which returns the exit code.

Parameters before `*` are positional and the rest are flags. `bool` makes a switch, `Sequence[str]` a
repeatable flag or several positionals, and anything else stays text, so that 2.10 never becomes 2.1.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

Body = Callable[..., int]


class Value(NamedTuple):
    """The help of a flag that takes a value, with the placeholder that stands for the value."""

    metavar: str
    help: str
    short: str = ""


class Argument(NamedTuple):
    """A flag or a positional. `name` is its Python name, and `kind` is `bool`, `str` or `list`.

    A positional that is `required` may still be left out beside one of the flags in `unless`.
    """

    name: str
    kind: type
    help: str
    metavar: str = ""
    positional: bool = False
    required: bool = False
    unless: tuple[str, ...] = ()
    short: str = ""

    @property
    def flag(self) -> str:
        return flag_for(self.name)

    @property
    def takes_value(self) -> bool:
        return self.kind is not bool

    @property
    def takes_a_flag(self) -> bool:
        """Whether its value is another program's flag, and so the next word whatever that looks like."""
        return self.metavar == "FLAG"


def flag_for(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def argument_for(name: str, annotation: object, help: str | Value) -> Argument:
    """Return the flag that a parameter or field of this type stands for."""
    kinds: dict[object, type] = {bool: bool, Sequence[str]: list}
    metavar, text, short = help if isinstance(help, Value) else (name.upper(), help, "")
    return Argument(name, kinds.get(annotation, str), text, metavar, short=short)


class Command:
    """A command: its function, its arguments and the text of its help."""

    def __init__(self, function: Body, examples: Sequence[str], arguments: Sequence[Argument]) -> None:
        self.function, self.examples, self.arguments = function, examples, arguments
        self.name, self.description = function.__name__, inspect.getdoc(function) or ""
        self.summary = self.description.partition("\n")[0]
        self.positionals = [argument for argument in arguments if argument.positional]

    def arguments_for(self, *subjects: str | None) -> Sequence[Argument]:
        """Return the command's arguments, with the flags that the recipes named as `subjects` bring."""
        return self.arguments

    def call(self, values: Mapping[str, Any]) -> int:
        """Run the command with the values that the command line gave, by argument name."""
        return self.function(**values)


def arguments_of(parameters: Sequence[inspect.Parameter], helps: Mapping[str, str | Value]) -> list[Argument]:
    helps = {"json": "Print one JSON object; progress goes to standard error.", **helps}
    return [
        argument_for(parameter.name, parameter.annotation, helps[parameter.name])._replace(
            positional=parameter.kind is not parameter.KEYWORD_ONLY,
            required=parameter.default is parameter.empty,
        )
        for parameter in parameters
    ]


def command(*examples: str, **helps: str | Value) -> Callable[[Body], Command]:
    """Declare a command: its examples (without the program's name), then the help of each parameter."""

    def declare(function: Body) -> Command:
        parameters = [*inspect.signature(function).parameters.values()]
        return Command(function, examples, arguments_of(parameters, helps))

    return declare
