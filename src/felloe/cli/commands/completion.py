"""Tab completion: the command behind `--complete`, and the shells' scripts that call it.

Those scripts pass the words so far and filter the answer by prefix, but do not say whether the last word
is finished. It is taken to be when it is itself one of the candidates for its place.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from felloe.cli.commands import NAMES, load_command
from felloe.cli.parser import subjects_of
from felloe.errors import FelloeError, UsageError, suggest

_CORE_FLAGS = ("--help", "--list", "--print-completion-script", "--version")
SHELLS = ("bash", "fish", "zsh")


def print_script(shell: str) -> None:
    if shell not in SHELLS:
        raise UsageError(f"There is no completion for '{shell}'.", suggest(shell, SHELLS))
    from invoke.completion.complete import print_completion_script

    print_completion_script(shell, ["felloe"])


def print_candidates(line: Sequence[str], other_tasks: Mapping[str, Sequence[str]]) -> None:
    """Print the words that may come next. `line` has those after the program's name.

    `other_tasks` holds the flags of each task that is not one of felloe's commands.
    """
    words = [word for word in line if word not in ("", "=")]  # bash splits --tf=2.8 in three.
    last = words[-1] if words else ""
    found = _candidates(other_tasks, words[:-1], last.startswith("-"))
    if last in found:
        found = _candidates(other_tasks, words, wants_flag=False)
    for candidate in found:
        print(candidate)


def _candidates(
    other_tasks: Mapping[str, Sequence[str]], before: Sequence[str], wants_flag: bool
) -> list[str]:
    """Return the candidates for the word after `before`. Where there are none, the shell offers files."""
    if before == ["--print-completion-script"]:
        return list(SHELLS)
    if not before or before == ["--help"]:
        return list(_CORE_FLAGS) if wants_flag else sorted([*NAMES, *other_tasks])
    name, *words = before
    if name not in NAMES:
        return [*other_tasks[name], "--help"] if name in other_tasks else []
    command = load_command(name)
    subjects, arguments = subjects_of(command, words), command.arguments
    subject = next(iter(subjects), None)
    with suppress(FelloeError):  # A recipe that does not load is not the Tab key's to report.
        arguments = command.arguments_for(*subjects)
    flags = {argument.flag: argument for argument in arguments if not argument.positional}
    takes_recipe = [argument.name for argument in command.positionals] == ["recipe"]
    if wants_flag:
        return [*flags, "--help"]
    if before[-1] in (argument.short for argument in arguments):
        return []
    if before[-1] in flags and flags[before[-1]].takes_value:
        return _values(before[-1][2:], subject if takes_recipe else None)
    if takes_recipe and not subject:
        from felloe.recipe.lookup import available_recipes

        return list(available_recipes())
    return [*flags, "--help"] if takes_recipe or not command.positionals else []


def _values(flag: str, recipe_name: str | None) -> list[str]:
    if flag in ("platform", "host"):
        from felloe.targets import COMPILED, PLATFORMS

        return [str(platform) for platform in (PLATFORMS if flag == "host" else COMPILED)]
    if flag == "until":
        from felloe.pipeline.job import STEPS

        return list(STEPS)
    if flag == "bazel-from":
        from felloe.bazel.request import ROUTES

        return list(ROUTES)
    if not recipe_name:
        return []
    from felloe.recipe.loader import load_recipe

    try:
        recipe = load_recipe(recipe_name).recipe
    except FelloeError:
        return []
    name, releases = flag.replace("-", "_"), recipe.releases
    if name == "release":
        return [release.version for release in releases]
    if name == "python":
        return list(
            dict.fromkeys(python for release in releases for python in release.python or recipe.python)
        )
    if name not in recipe.parameters:
        return []
    selectors = (release.selected_by[name] for release in releases if name in release.selected_by)
    return list(dict.fromkeys(recipe.parameters[name].choices or selectors))
