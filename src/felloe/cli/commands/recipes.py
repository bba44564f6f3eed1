"""The recipes command."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from felloe.cli.command import Value, command, flag_for
from felloe.cli.output import counted, print_json, print_problem, print_table, printable, styled, wrapped
from felloe.errors import UsageError
from felloe.recipe.lookup import available_recipes
from felloe.targets import COMPILED

if TYPE_CHECKING:
    from felloe.recipe.coverage import Coverage, CoveredCells

_SCREEN_LINES = 23  # The prompt needs the last.
_LEVELS = {
    "tested": "built, and its tests passed on its own platform",
    "emulated": "built, and its tests passed under an emulator",
    "inspected": "built and checked, but never run",
    "stand-in": "built only from another source than upstream's pinned one",
    "not run": "never built",
}


@command(
    "recipes",
    "recipes tensorflow-text",
    "recipes labmaze --record dist",
    recipe="Show this one, by release, platform and Python.",
    record=Value("FOLDER", "First add the builds in this folder to the proof.toml beside the recipe."),
)
def recipes(recipe: str = "", *, record: str = "", json: bool = False) -> int:
    """List the recipes, and how far each has been proven."""
    from felloe.recipe.coverage import coverage_of
    from felloe.recipe.loader import load_recipe
    from felloe.store.cache import Cache

    if record:
        _record(recipe, Path(record))
    listed, code = [], 0
    for name, path in ({recipe: recipe} if recipe else available_recipes()).items():
        try:
            listed.append(coverage_of(load_recipe(str(path)), Cache()))
        except UsageError as error:
            if recipe:
                raise
            print_problem("error", f"{name}: {error.message}", error.fix)
            code = error.exit_code
    if json:
        print_json({"recipes": [asdict(coverage) for coverage in listed]})
    elif recipe:
        _print_detail(listed[0])
    elif listed:
        _print_overview(listed)
    return code


def _record(recipe: str, folder: Path) -> None:
    from felloe.pipeline.proof_records import record_folder
    from felloe.recipe.loader import load_recipe

    if not recipe:
        raise UsageError("--record is for one recipe.", f"felloe recipes NAME --record {folder}")
    path, count = record_folder(folder, load_recipe(recipe))
    print(printable(f"Recorded {counted(count, 'build')} in {path}"), file=sys.stderr)


def _print_overview(listed: Sequence["Coverage"]) -> None:
    """Print a paragraph for each recipe while they fit a screen, and then a line for each."""
    counts = [coverage.count_by_proof() for coverage in listed]
    levels = [level for level in _LEVELS if any(count[level] for count in counts)]
    paragraphs = []
    for coverage, count in zip(listed, counts, strict=True):
        proofs = ", ".join(f"{count[level]} {level}" for level in levels if count[level])
        paragraphs += [
            f"{styled(coverage.name, 'bold')} {printable(_span(coverage.releases))}",
            *wrapped(coverage.summary, "  "),
            *wrapped(f"{counted(count.total(), 'cell')}: {proofs or 'all are ruled out'}.", "  "),
            "",
        ]
    if len(paragraphs) + len(levels) + 2 <= _SCREEN_LINES:
        print(*paragraphs, sep="\n")
    else:
        rows = (
            (coverage.name, *(str(count[level] or "-") for level in levels))
            for coverage, count in zip(listed, counts, strict=True)
        )
        print_table([("cells of", *levels), *rows])
    print("A cell is one release, Python and platform. `felloe recipes NAME` shows each.")
    print_table(("", level, _LEVELS[level]) for level in levels)


def _span(releases: Sequence[str]) -> str:
    if len(releases) < 3:
        return ", ".join(releases)
    return f"{releases[0]} to {releases[-1]} ({len(releases)} releases)"


def _print_detail(coverage: "Coverage") -> None:
    print(styled(coverage.name, "bold"), *wrapped(coverage.summary, "  "), "", sep="\n")
    notes = list(dict.fromkeys(filter(None, map(_note, coverage.cells))))
    platforms: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for cells in coverage.cells:
        values = {**cells.selected_by, **cells.parameters}
        flags = "".join(f" ({flag_for(name)} {value})" for name, value in values.items())
        pythons = _pythons(cells.python) if coverage.product == "wheel" else "any"
        mark = f" [{notes.index(_note(cells)) + 1}]" if cells.note else ""
        platforms[cells.release + flags, pythons, cells.proof + mark].append(cells.platform)
    rows = (("", release, _platforms(names), *rest) for (release, *rest), names in platforms.items())
    print_table([("", "release", "platforms", "python", "proof"), *rows])
    for number, note in enumerate(notes, 1):
        print(*wrapped(note, f"  [{number}] "), sep="\n")


def _note(cells: "CoveredCells") -> str:
    return f"Your own build. {cells.note}" if cells.own else cells.note


def _pythons(versions: Sequence[str]) -> str:
    """List the versions, as a range such as "3.9-3.13" if there is no gap."""
    minors = [version.removeprefix("3.") for version in versions]
    gapless = all(map(str.isdecimal, minors)) and all(int(a) + 1 == int(b) for a, b in pairwise(minors))
    return f"{versions[0]}-{versions[-1]}" if gapless and len(versions) > 2 else ", ".join(versions)


def _platforms(names: Sequence[str]) -> str:
    """List the platforms, with one pattern in place of all those of a system."""
    globs = {str(platform): platform.system_glob for platform in COMPILED}
    partial = {glob for name, glob in globs.items() if name not in names}
    return ", ".join(dict.fromkeys(name if globs[name] in partial else globs[name] for name in names))
