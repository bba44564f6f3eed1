"""Reads a command's words into values, or into an error with its fix.

argparse cannot do this: it takes a value such as -O2 for a flag, and it has to know every flag before it
can find the recipe, whose parameters are flags too.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from felloe.cli.command import Argument, Command
from felloe.errors import UsageError, suggest


class Word(NamedTuple):
    """A flag with its value, or a positional, which has no `flag`. `place` is its index in the line."""

    place: int
    flag: str
    value: str | None


def parse(command: Command, words: Sequence[str]) -> dict[str, Any]:
    """Return the values that the words give, by argument name. What they leave out is not there."""
    found = list(read_words(command, words))
    flags = [word for word in found if word.flag]
    arguments = {argument.flag: argument for argument in command.arguments}
    if any(word.flag not in arguments for word in flags):  # Only then is the recipe read for its parameters.
        arguments = {
            argument.flag: argument for argument in command.arguments_for(*subjects_of(command, words))
        }
    values: dict[str, Any] = {}
    for word in flags:
        if word.flag not in arguments:
            raise UsageError(f"{command.name} has no flag {word.flag}.", suggest(word.flag, arguments))
        _store(values, arguments[word.flag], word)
    see_help, free = f"See: {command.name} --help", list(command.positionals)
    for word in found:
        if word.flag:
            continue
        if not free:
            raise UsageError(f"{command.name} does not expect '{word.value}'.", see_help)
        _store(values, free[0] if free[0].kind is list else free.pop(0), word)
    for argument in command.positionals:
        if needs_positional(argument, found) and not values.get(argument.name):
            others = f"Or give {' or '.join(argument.unless)}. " if argument.unless else ""
            raise UsageError(f"{command.name} needs a {argument.metavar}.", others + see_help)
    return values


def _store(values: dict[str, Any], argument: Argument, word: Word) -> None:
    if not argument.takes_value:
        if word.value is not None:
            raise UsageError(f"{argument.flag} takes no value.", f"Write {argument.flag} alone.")
        values[argument.name] = True
    elif word.value is None:
        raise UsageError(
            f"{argument.flag} needs a value.", f"{argument.flag} {argument.metavar}: {argument.help}"
        )
    elif argument.kind is list:
        values.setdefault(argument.name, []).append(word.value)
    elif values.setdefault(argument.name, word.value) != word.value:
        name = word.flag or argument.metavar
        raise UsageError(f"{name} is given twice.", "Give it once; where it takes a list, use commas.")


def read_words(command: Command, words: Sequence[str]) -> Iterator[Word]:
    """Tell flags from positionals. Any flag but a switch has a value, unless another flag comes next."""
    switches = {"--help", *(argument.flag for argument in command.arguments if not argument.takes_value)}
    shorts = {"-h": "--help"} | {
        argument.short: argument.flag for argument in command.arguments if argument.short
    }
    passing_on = {argument.flag for argument in command.arguments if argument.takes_a_flag}
    rest = [*enumerate(words)][::-1]
    while rest:
        place, word = rest.pop()
        if word == "--":
            yield from (Word(place, "", text) for place, text in reversed(rest))
            return
        if word == "-" or not word.startswith("-"):
            yield Word(place, "", word)
            continue
        if word[:2] in shorts:
            word = shorts[word[:2]] + (f"={word[2:].removeprefix('=')}" if word[2:] else "")
        flag, equals, value = word.partition("=")
        value_follows = rest and (
            flag in passing_on or not (rest[-1][1].startswith("--") or rest[-1][1] == "-h")
        )
        if equals:
            yield Word(place, flag, value)
        elif value_follows and flag.startswith("--") and flag not in switches:
            yield Word(place, flag, rest.pop()[1])
        else:
            yield Word(place, flag, None)


def subjects_of(command: Command, words: Sequence[str]) -> list[str]:
    """Return the values of the first positional, which may also be given as a flag: --recipe labmaze."""
    if not command.positionals:
        return []
    first, found = command.positionals[0], list(read_words(command, words))
    subjects = [word.value or "" for flag in ("", first.flag) for word in found if word.flag == flag]
    return subjects if first.kind is list else subjects[:1]


def needs_positional(argument: Argument, found: Sequence[Word]) -> bool:
    """Return whether a positional has to be given, beside these words."""
    return argument.required and not any(word.flag in argument.unless for word in found)


def asks_for_help(command: Command, words: Sequence[str]) -> bool:
    return any(word.flag == "--help" and word.value is None for word in read_words(command, words))
