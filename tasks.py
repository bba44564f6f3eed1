"""felloe's commands, plus those for working on felloe itself."""

import shlex
import subprocess
import sys
from pathlib import Path

from invoke.collection import Collection
from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import task

from felloe.cli.invoke_adapter import bypass_invokes_parser
from felloe.tasks import namespace as commands

ROOT = Path(__file__).parent
_NO_TEST_SELECTED = 5  # pytest's exit code


def _run(*words: str) -> int:
    program = Path(sys.executable).with_name(words[0])
    if not program.exists():
        raise Exit(f"{words[0]} is not installed. ./invoke installs it when this task comes first.", code=3)
    return subprocess.run([program, *words[1:]], cwd=ROOT).returncode


def _finish(code: int) -> None:
    """Stop on a failure. After a success, the next task on the command line runs."""
    if code:
        raise Exit(code=code)


@task(
    auto_shortflags=False,
    help={
        "quick": "Only the unit tests, which need no network.",
        "more": "In place of the usual ones, the further real builds that CI has time for.",
        "all": "Every test, slow real builds included.",
        "only": "A pytest -k expression.",
    },
)
def test(
    context: Context, quick: bool = False, more: bool = False, all: bool = False, only: str = ""
) -> None:
    """Run the unit tests and a few real builds.

    Example: invoke test --quick --only patch
    """
    # Real builds use every core already, so only the unit tests run side by side.
    unit = ["-m", "quick", "-n", "auto", "--dist", "worksteal", "--ignore", "tests/integration"]
    if all:
        runs = [unit, ["-m", "not quick"]]
    elif more:
        runs = [["-m", "not (quick or core or slow)"]]
    else:
        runs = [unit] if quick else [unit, ["-m", "core"]]
    codes = {_run("pytest", "-q", "-k", only, *selection) for selection in runs}
    _finish(max(codes - {_NO_TEST_SELECTED}, default=_NO_TEST_SELECTED))


@task
def style(context: Context) -> None:
    """Run ruff on everything, then strict mypy and import-linter on the source.

    Example: invoke style
    """
    checks = [("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports", "--no-logo")]
    _finish(max([_run(*check) for check in checks]))


@task
def docs(context: Context) -> None:
    """Regenerate the parts of docs/ that come from the source.

    Example: invoke docs
    """
    _finish(_run("python", "-m", "docs.generate"))


@task(help={"name": "A module of benchmarks/.", "words": "Its own arguments, as one text."})
def bench(context: Context, name: str, words: str = "") -> None:
    """Run a benchmark.

    Example: invoke bench wheels
    """
    _finish(_run("python", "-m", f"benchmarks.{name}", *shlex.split(words)))


namespace = Collection(*commands.tasks.values(), test, style, docs, bench)
bypass_invokes_parser(namespace)
