"""Runs a command line."""

import sys
from collections.abc import Sequence
from typing import NoReturn

from felloe.cli.commands import load_command
from felloe.cli.exit_codes import exit_code_of, spare_the_collector
from felloe.cli.help import help_of
from felloe.cli.overview import run_overview
from felloe.cli.parser import asks_for_help, parse


def main() -> NoReturn:
    spare_the_collector()
    words = sys.argv[1:]
    sys.exit(exit_code_of(lambda: _dispatch(words), as_json="--json" in words))


def _dispatch(words: Sequence[str]) -> int:
    if not words or words[0].startswith("-"):
        return run_overview(words)
    command, rest = load_command(words[0]), words[1:]
    if asks_for_help(command, rest):
        print(help_of(command, rest, "felloe"), end="")
        return 0
    return command.call(parse(command, rest))
