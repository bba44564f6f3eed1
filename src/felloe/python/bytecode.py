"""setuptools' bytecode, compiled once for all builds. Each call of the backend would compile it anew."""

import zipfile
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from felloe.execution.executor import Executor
from felloe.execution.logs import CommandFailed
from felloe.system.files import remove
from felloe.tools.fetcher import Fetcher


def supply_bytecode(wheels: Mapping[str, Path], python: Path, environment: Path, fetcher: Fetcher) -> None:
    """Add it to a new environment that has these wheels. `python` is the one that it was made from.

    Each file carries the hash of its source, so Python ignores it once that has changed.
    """
    for name, wheel in wheels.items():
        if name.startswith("setuptools-"):
            make = partial(_compile, wheel, python)
            folder = fetcher.store.ensure("bytecode", [wheel.name, str(python)], make).path
            site = next(environment.glob("lib/python*/site-packages"))
            for file in folder.rglob("*.pyc"):
                cache = site / file.parent.relative_to(folder) / "__pycache__"
                if cache.parent.is_dir():
                    cache.mkdir(exist_ok=True)
                    (cache / file.name).write_bytes(file.read_bytes())


def _compile(wheel: Path, python: Path, folder: Path) -> None:
    """Compiling runs none of the wheel's code. What does not compile is left for the build to report."""
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if name.endswith(".py") and "/tests/" not in name]
        sources = [Path(archive.extract(name, folder)) for name in names]
    with suppress(CommandFailed):
        Executor().run([python, "-I", "-m", "compileall", "--invalidation-mode=checked-hash", folder], env={})
    for source in sources:
        remove(source)
    # The store does not watch over what lies in a __pycache__.
    for file in list(folder.rglob("__pycache__/*.pyc")):
        file.rename(file.parent.with_name(file.name))
