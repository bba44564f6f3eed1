"""What check, retag and repair share: finding the wheels, and writing each result."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from felloe.cli.command import Value
from felloe.cli.output import print_json, print_problem, printable
from felloe.errors import FelloeError, UsageError, suggest

WHEEL_HELP = "A wheel, or a folder of wheels."
OUT_HELP = Value("DIR", "The folder to write into. Default: wheelhouse.")
EXCLUDE_HELP = Value(
    "LIBRARY", "A library that another package or the machine supplies, by file name or glob. Repeatable."
)
REQUIRES_HELP = Value(
    "NAME=REQUIREMENT", "Replaces what the wheel requires of NAME; NAME= drops it. Repeatable."
)


def find_wheels(words: Sequence[str]) -> list[Path]:
    """The wheels that the words name, each once. A folder stands for the wheels in it."""
    found = []
    for path in map(Path, words):
        if not path.exists():
            nearby = [str(other) for other in sorted(path.parent.glob("*.whl"))][:20]
            fix = (
                suggest(str(path), nearby)
                if nearby
                else "Give the path of a wheel, or of a folder of wheels."
            )
            raise UsageError(f"{path} does not exist.", fix)
        inside = sorted(filter(Path.is_file, path.glob("[!.]*.whl"))) if path.is_dir() else [path]
        if not inside:
            raise UsageError(f"There is no wheel in {path}.", "Give a wheel, or the folder that holds it.")
        found += inside
    return list(dict.fromkeys(found))


def requirement_pairs(words: Sequence[str]) -> list[tuple[str, str]]:
    for word in words:
        if "=" not in word:
            raise UsageError(
                f"--requires {word} has no '='.",
                "Write NAME=REQUIREMENT to replace a requirement, or NAME= to drop it.",
            )
    return [(name.strip(), requirement) for name, _, requirement in (word.partition("=") for word in words)]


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
    import tempfile

    from felloe.wheels.repair.output import Destinations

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
    from felloe.wheels.metadata import DistInfo
    from felloe.wheels.requirements import name_of
    from felloe.wheels.zip.archive import Archive

    with Archive(wheel) as archive:
        present = [name_of(line) for line in DistInfo(archive).requirements]
    for name in dict.fromkeys(name for name, _ in requires if name_of(name) not in present):
        message = f"{wheel.name} did not require {name}, so nothing was replaced."
        print_problem("warning", message, suggest(name, present) if present else "")
