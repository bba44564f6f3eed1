"""Writes and reports the results of retag and repair, wheel by wheel."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from felloe.cli.output import print_json, print_problem, printable
from felloe.errors import FelloeError, UsageError, suggest
from felloe.wheels.metadata import DistInfo
from felloe.wheels.repair.output import Destinations
from felloe.wheels.requirements import name_of
from felloe.wheels.zip.archive import Archive


def write_each(
    wheels: Sequence[Path],
    out: Path,
    write: Callable[[Path, Path, Callable[[str, str], None]], tuple[Path, Sequence[str]]],
    requires: Sequence[tuple[str, str]],
    json: bool,
) -> int:
    """Write each wheel's result into `out`, report them, and return the exit code.

    One wheel's failure does not stop the rest, and no result replaces an input or another result.
    """
    written: list[dict[str, object]] = []
    failures: list[dict[str, str]] = []
    destinations, code = Destinations(out, wheels), 0
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is not a folder.", "Give --out the folder to write the wheel into.")
    warnings: list[tuple[str, str]] = []
    for wheel in wheels:
        warnings.clear()
        try:
            # The name of a result is known only once it is made, so it waits in a hidden folder.
            with tempfile.TemporaryDirectory(prefix=".felloe-", dir=_nearest_folder(out)) as waiting:
                result, bundled = write(wheel, Path(waiting), lambda *warning: warnings.append(warning))
                path = destinations.claim(result.name)
                out.mkdir(parents=True, exist_ok=True)
                result.replace(path)
        except FelloeError as error:
            if len(wheels) == 1:
                raise
            print_problem("error", f"{wheel}: {error.message.removeprefix(f'{wheel.name}: ')}", error.fix)
            failures.append({"wheel": str(wheel), "message": error.message, "fix": error.fix})
            code = max(code, error.exit_code)
            continue
        _warn_of_unknown_names(wheel, requires)
        for message, fix in warnings:
            print_problem("warning", f"{wheel.name}: {message}" if len(wheels) > 1 else message, fix)
        written.append(
            {
                "path": str(path),
                "source": str(wheel),
                "bundled": list(bundled),
                "warnings": [{"message": message, "fix": fix} for message, fix in warnings],
            }
        )
        for member in bundled:
            print(f"Bundled {printable(member)}", file=sys.stderr)
        if not json:
            print(path)
    if json:
        print_json({"wheels": written, "errors": failures})
    return code


def _nearest_folder(path: Path) -> Path:
    return next(folder for folder in (path, *path.absolute().parents) if folder.is_dir())


def _warn_of_unknown_names(wheel: Path, requires: Sequence[tuple[str, str]]) -> None:
    if not requires:
        return
    with Archive(wheel) as archive:
        present = [name_of(line) for line in DistInfo(archive).requirements]
    for name in dict.fromkeys(name for name, _ in requires if name_of(name) not in present):
        message = f"{wheel.name} did not require {name}, so nothing was replaced."
        print_problem("warning", message, suggest(name, present) if present else "")
