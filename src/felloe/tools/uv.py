"""The one driver of uv, which never builds. `uv_resolver` asks it to resolve, and this to install."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from uv import find_uv_bin

from felloe.execution.executor import Executor, Word
from felloe.execution.logs import Log
from felloe.store.cache import Cache
from felloe.system.files import link_or_copy
from felloe.tools.pythons import PythonTarget


def run_uv(
    words: Sequence[Word],
    executor: Executor,
    env: Mapping[str, str],
    cwd: Path | None = None,
    on_line: Callable[[str], None] = lambda line: None,
) -> None:
    command = [find_uv_bin(), *words, "--no-python-downloads", "--color=never", "--no-progress"]
    executor.run(command, env=env, cwd=cwd, on_line=on_line)


def create_environment(
    folder: Path, python: Path, env: Mapping[str, str], log: Log, cache: Cache | None = None
) -> Path:
    """Make an empty virtual environment, and return its Python. With a cache, uv asks that only once."""
    words = [
        "venv",
        "--no-config",
        f"--cache-dir={cache.area('indexes') / 'uv'}" if cache else "--no-cache",
        "--quiet",
        "--no-project",
        f"--python={python}",
        str(folder),
    ]
    run_uv(words, Executor(log), env)
    return folder / "bin" / "python"


def install(
    wheels: Mapping[str, Path],
    python: Path,
    executor: Executor,
    env: Mapping[str, str],
    cache: Cache,
    foreign: PythonTarget | None = None,
    *,
    prefix: Path | None = None,
) -> None:
    """Install these wheels, given by their proper names, and nothing else: into `prefix`, if there is one.

    uv starts the environment's Python, which runs the .pth files of the packages that are there already.
    Unless there are none, `executor` must have a policy.
    """
    if not wheels:
        return
    words = ["pip", "install", f"--python={python}", "--no-config", "--offline"]
    words += ["--no-index", "--no-deps", "--no-build", *(f"./{name}" for name in wheels)]
    # A trial's files go with its folder, so uv need not remove those that it has unpacked.
    words += [f"--prefix={prefix}", f"--cache-dir={prefix}-cache"] if prefix else ["--no-cache"]
    if foreign:
        words.append(f"--python-platform={foreign.platform.uv_platform(foreign.oldest)}")
        env = {**env, **foreign.platform.uv_variables(foreign.oldest)}
    # These are hard links, so they must lie where a package cannot write.
    with cache.scratch("wheels") as scratch:
        for name, file in wheels.items():
            link_or_copy(file, scratch / name)
        if policy := executor.policy:
            executor = replace(executor, policy=policy.reading(scratch, Path(find_uv_bin())))
        run_uv(words, executor, env, scratch)
