"""The git that Bazel's repository rules find on PATH."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from felloe.builders.workspace import Workspace
from felloe.execution.git import machines_git
from felloe.system.files import write_script
from felloe.tools.git import git_for, is_git_cached

# By these git finds the user's credentials and rewritten addresses.
_FOR_REACHING = (
    *("HOME", "PATH", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM"),
    *("GIT_ASKPASS", "GIT_SSH", "SSH_AUTH_SOCK"),
)
# The user's settings that would change a checkout's bytes.
_OVERRULED = (
    *("core.autocrlf=false", "core.eol=lf", "core.symlinks=true"),
    *(f"core.hooksPath={os.devnull}", f"core.attributesFile={os.devnull}"),
    *("filter.lfs.smudge=", "filter.lfs.process=", "filter.lfs.required=false"),
)


def git_at_hand(workspace: Workspace) -> str | None:
    """Return a git that takes no download, and that the sandbox can see."""
    program = machines_git()
    if program and workspace.may_read(program):
        return program
    return supplied_git(workspace) if is_git_cached(workspace.fetcher) else None


def supplied_git(workspace: Workspace) -> str:
    return git_for(workspace.fetcher).supply()


def provide_git(workspace: Workspace) -> None:
    """Put one on the build's PATH if that has none: a rule may patch with it."""
    if not shutil.which("git", path=workspace.env["PATH"]) and (program := git_at_hand(workspace)):
        (workspace.folder / "bin" / "git").symlink_to(program)


def _users_variables(workspace: Workspace) -> dict[str, str]:
    """In a sandbox, only those that lead to something which the recipe lets the build read."""
    variables = {name: os.environ[name] for name in _FOR_REACHING if name in os.environ}
    if not workspace.policy.sandbox:
        return variables
    allowed = [*workspace.policy.read, *workspace.policy.write]
    named = [path for path in allowed if not path.is_relative_to(workspace.fetcher.cache.plain_root)]
    return {
        name: value
        for name, value in variables.items()
        if any(path.is_relative_to(value) or Path(value).is_relative_to(path) for path in named)
    }


@contextmanager
def fetching_with(program: str | None, workspace: Workspace) -> Iterator[None]:
    """Within this, the build's git reaches remotes as the user's does. Without a program, it fails."""
    script = workspace.folder / "bin" / "git"
    if program:
        variables = [f"{name}={value}" for name, value in _users_variables(workspace).items()]
        settings = [word for setting in _OVERRULED for word in ("-c", setting)]
        words = ["/usr/bin/env", *variables, "GIT_TERMINAL_PROMPT=0", program, *settings]
        write_script(script, f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    else:
        write_script(script, "#!/bin/sh\necho 'git: not yet installed' >&2\nexit 127\n")
    try:
        yield
    finally:
        script.unlink(missing_ok=True)
        provide_git(workspace)
