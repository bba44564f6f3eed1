"""A command line that begins with a flag: --help, --list, --version and completion."""

import json
from collections.abc import Iterable, Sequence

from felloe import __version__
from felloe.cli.command import Argument, Command
from felloe.cli.commands import GROUPS, NAMES, load_command
from felloe.cli.commands.completion import print_candidates, print_script
from felloe.cli.help import format_help, help_of
from felloe.cli.output import wrapped
from felloe.cli.parser import parse, read_words
from felloe.errors import FelloeError, UsageError, suggest

_SUMMARY = "Build the native Python wheel that upstream never shipped, and prove that it loads."
_LIST_FORMATS = ("flat", "nested", "json")
FLAGS = (
    Argument("help", bool, "Show this help, or that of the command which follows.", short="-h"),
    Argument("list", bool, "List the commands.", short="-l"),
    Argument("list_format", str, "With --list: flat, nested or json.", "FORMAT", short="-F"),
    Argument("version", bool, "Show felloe's version.", short="-V"),
    Argument("print_completion_script", str, "Print Tab completion for bash, fish or zsh.", "SHELL"),
)
_UNLISTED = (
    Argument("complete", bool, "What the completion scripts call."),
    Argument("list_depth", str, "A flag of invoke's, which means nothing in a flat list.", "N", short="-D"),
    Argument("words", list, "A command and its words.", "COMMAND", positional=True),
)


def run_overview(words: Sequence[str]) -> int:
    command = Command(felloe, (), (*FLAGS, *_UNLISTED))
    if words and words[0].startswith("--help="):
        words = [*words[0].split("=", 1), *words[1:]]
    first = next(read_words(command, words), None)
    if words and not (first and first.flag in (argument.flag for argument in command.arguments)):
        raise UsageError(f"Unknown flag '{words[0]}'.", "Put flags after the command; see --help.")
    return command.call(parse(command, words))


def felloe(
    words: Sequence[str] = (),
    *,
    help: bool = False,
    list: bool = False,
    list_format: str = "flat",
    list_depth: str = "",
    version: bool = False,
    print_completion_script: str = "",
    complete: bool = False,
) -> int:
    """Do what the flags in place of a command ask."""
    if version:
        print(f"felloe {__version__}")
    elif print_completion_script:
        print_script(print_completion_script)
    elif complete:
        print_candidates(words[1:], {})
    elif help and words:
        print(help_of(load_command(words[0]), words[1:], "felloe"), end="")
    elif list and not help:
        if words:
            raise FelloeError(f"There is no group of commands '{words[0]}'.", "Write --list alone.")
        _print_list(list_format)
    else:
        usage, summary, options = format_help("felloe COMMAND [options]", _SUMMARY, FLAGS).split("\n\n", 2)
        groups = (f"{title}:\n{_listing(names)}" for title, names in GROUPS.items())
        print(usage, summary, *groups, options, sep="\n\n", end="")
    return 0


def _print_list(format: str) -> None:
    if format not in _LIST_FORMATS:
        raise UsageError(f"--list-format cannot be '{format}'.", suggest(format, _LIST_FORMATS))
    if format == "json":  # As `invoke --list --list-format json` writes it.
        tasks = [{"name": name, "help": load_command(name).summary, "aliases": []} for name in sorted(NAMES)]
        print(json.dumps({"name": None, "help": None, "default": None, "tasks": tasks, "collections": []}))
    else:
        print(f"Subcommands:\n\n{_listing(sorted(NAMES))}\n")


def _listing(names: Iterable[str]) -> str:
    column = max(map(len, NAMES)) + 5
    leads = {name: f"  {name}".ljust(column) for name in names}
    return "\n".join(
        line for name, lead in leads.items() for line in wrapped(load_command(name).summary, lead)
    )
