"""The git program, run through GitPython with only the settings that felloe chooses."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from felloe.errors import FelloeError, MissingError
from felloe.execution.executor import Executor

# The first that can be told to read none of the user's configuration files.
OLDEST = (2, 32)
# A hook or an alias that starts felloe leaves these set, for a repository that is not the one meant.
_OF_ANOTHER_REPOSITORY = re.compile(
    r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|NAMESPACE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES"
    r"|SHALLOW_FILE|ATTR_SOURCE|DIFF_OPTS|DEFAULT_HASH|\w+_PATHSPECS)"
)
_SETTINGS = (("core.attributesFile", os.devnull), ("core.hooksPath", os.devnull))


class GitFailed(FelloeError):
    """git refused. The message is its own."""


def machines_git() -> str | None:
    """The git on PATH, if it runs and is new enough."""
    program = shutil.which("git")
    return os.path.abspath(program) if program and _works(program) else None


@cache
def _works(program: str) -> bool:
    version = re.match(r"git version (\d+)\.(\d+)", Executor().capture([program, "--version"]) or "")
    return version is not None and (int(version[1]), int(version[2])) >= OLDEST


def _no_supply() -> str:
    raise MissingError("This machine has no working git.", f"Install git {OLDEST[0]}.{OLDEST[1]} or newer.")


@dataclass
class Git:
    """The machine's git, or else the program that `supply` gives. Neither is sought until it is needed."""

    supply: Callable[[], str] = _no_supply

    @cached_property
    def program(self) -> str:
        return machines_git() or self.supply()

    def run(
        self, folder: Path, *words: str | Path, env: Mapping[str, str], stdin: bytes = b""
    ) -> tuple[bytes, str]:
        """The command's output, and its messages. `env` is added to felloe's own variables."""
        # GitPython hands all of os.environ on, and runs a git as it is imported.
        for name in [*filter(_OF_ANOTHER_REPOSITORY.fullmatch, os.environ)]:
            del os.environ[name]
        os.environ["GIT_PYTHON_GIT_EXECUTABLE"] = self.program
        import git

        with tempfile.TemporaryFile() as istream:
            istream.write(stdin)
            istream.seek(0)
            status, output, messages = git.Git(folder).execute(
                [self.program, *map(str, words)],
                env=env,
                istream=istream,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                umask=0o022,
            )
        if status:
            raise GitFailed(messages.strip() or f"git {words[0]} exited with {status}.")
        return output, messages


def only_settings(settings: Iterable[tuple[str, str]] = ()) -> dict[str, str]:
    """Variables under which git has these settings, and none of the user's or the system's."""
    pairs = [*settings, *_SETTINGS]
    return {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_PARAMETERS": "",
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_TEMPLATE_DIR": "",
        "GIT_CONFIG_COUNT": str(len(pairs)),
        **{f"GIT_CONFIG_KEY_{number}": key for number, (key, _) in enumerate(pairs)},
        **{f"GIT_CONFIG_VALUE_{number}": value for number, (_, value) in enumerate(pairs)},
    }


def create_repository(folder: Path) -> None:
    """An empty repository, to be kept outside a tree, under which git takes the tree's bytes as they are."""
    for name in ("objects", "refs", "info"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    # This outranks the tree's own .gitattributes.
    (folder / "info" / "attributes").write_text("* -text -filter -ident !diff !working-tree-encoding\n")


def tree_variables(repository: Path, tree: Path) -> dict[str, str]:
    """Variables under which git works on `tree` with that repository, whatever checkout lies around it."""
    return {
        **only_settings([("core.protectNTFS", "false")]),
        "GIT_DIR": str(repository.absolute()),
        "GIT_WORK_TREE": str(tree.absolute()),
        "GIT_LITERAL_PATHSPECS": "1",
    }


def names_in(listing: bytes) -> list[str]:
    """The paths that git lists with -z."""
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]
