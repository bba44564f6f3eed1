"""The text of --help, laid out by argparse. The words of a command line are read by parser.py."""

import argparse
import textwrap
from collections.abc import Sequence
from typing import Any

from felloe.cli.command import Argument, Command
from felloe.cli.output import printable
from felloe.cli.parser import subjects_of


def help_of(command: Command, words: Sequence[str], program: str) -> str:
    """Return a command's help, with the parameters of the recipes that the words name as its flags."""
    examples = "".join(f"\n  felloe {example}" for example in command.examples)
    arguments = command.arguments_for(*subjects_of(command, words))
    return format_help(
        f"{program} {usage_of(command)}", command.description, arguments, f"examples:{examples}"
    )


def usage_of(command: Command) -> str:
    words = [command.name]
    for argument in command.positionals:
        label = f"{argument.metavar}..." if argument.kind is list else argument.metavar
        words.append(label if argument.required and not argument.unless else f"[{label}]")
    return " ".join([*words, "[options]"])


def format_help(usage: str, description: str, arguments: Sequence[Argument], epilog: str = "") -> str:
    layout = argparse.ArgumentParser(
        usage=usage,
        description=description,
        epilog=epilog or None,
        formatter_class=_Formatter,
        add_help=False,
    )
    for argument in arguments:
        names = [argument.name] if argument.positional else filter(None, (argument.flag, argument.short))
        value: dict[str, Any] = (
            {"metavar": argument.metavar} if argument.takes_value else {"action": "store_true"}
        )
        layout.add_argument(*names, help=printable(argument.help).replace("%", "%%"), **value)
    return layout.format_help()


class _Formatter(argparse.HelpFormatter):
    """Wraps to the terminal, but never inside a flag or an indented line, which people copy."""

    def _split_lines(self, text: str, width: int) -> list[str]:
        return textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        lines: list[str] = []
        for line in text.splitlines():
            if line.startswith("  "):
                lines.append(" \\\n      ".join(_shell_lines(line, width - 8)))
            else:
                lines += self._split_lines(line, width) or [""]
        return "\n".join(lines)


def _shell_lines(example: str, width: int) -> list[str]:
    """Split an example into pieces that fit, each but the first beginning with a flag."""
    first, *flags = example.split(" --")
    lines = [first]
    for flag in flags:
        if len(f"{lines[-1]} --{flag}") > width:
            lines.append(f"--{flag}")
        else:
            lines[-1] += f" --{flag}"
    return lines
