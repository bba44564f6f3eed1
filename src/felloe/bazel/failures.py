"""What felloe can add to a failure of Bazel's, from what it knows of the run."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from felloe.bazel import launcher
from felloe.bazel.downloads import NOT_FETCHED_FIX
from felloe.execution.logs import CommandFailed
from felloe.system.report import listed

# Bazel's exit code for an internal error or a dead server, and a shell's for the signals of a crash.
_CRASHES = ("37", "132", "134", "135", "138", "139")
_FAILED_ACTION = re.compile(r"^ERROR: .*?:\d+:\d+: (.+?) failed: \(", re.MULTILINE)


@contextmanager
def explaining_failures(folder: Path, another_route: str) -> Iterator[None]:
    """Name all the actions that failed in the block, and a way out where Bazel itself is at fault."""
    try:
        yield
    except CommandFailed as failure:
        text = "\n".join(failure.tail)
        actions = list(dict.fromkeys(_FAILED_ACTION.findall(text)))
        if len(actions) > 1:
            failure.message += f"\nThe log has the errors of each action that failed: {listed(actions)}"
        if re.search(r"download is disabled|transport '\w+' not allowed", text):
            failure.fix = NOT_FETCHED_FIX
        elif another_route and not failure.fix and launcher.last_exit_code(folder) in _CRASHES:
            failure.fix = f"Bazel itself crashed. Take another build of it: --bazel-from {another_route}"
        raise
