"""Reports how the cells ended: to a person, to a program, and to a CI job's summary."""

import glob
import html
import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from felloe.cli.failures import remember_failures
from felloe.cli.output import (
    command_lines,
    counted,
    print_json,
    print_problem,
    print_table,
    printable,
    shortened,
    width_of,
)
from felloe.cli.progress import duration, say
from felloe.diagnose.wording import in_brief
from felloe.errors import FelloeError
from felloe.execution.logs import CommandFailed, error_excerpt
from felloe.orchestration.planning import SkippedCell
from felloe.orchestration.report import CellReport, Event, Report, SetReport, Skipped, UnplannedWheel
from felloe.pipeline.graph import Node
from felloe.pipeline.manifest import manifest_path
from felloe.pipeline.plan import Plan
from felloe.pipeline.runner import Artifact
from felloe.pipeline.session import Outcome
from felloe.recipe.cell import Cell, title_of
from felloe.recipe.matrix import cell_flags
from felloe.recipe.model import Recipe
from felloe.resolve.cells import start_line
from felloe.resolve.resolution import MissingWheel
from felloe.system.redact import redact
from felloe.system.report import listed
from felloe.targets import PLATFORMS
from felloe.tools.emulators.choice import emulator_of
from felloe.tools.pythons import PythonTarget

# With its quotes, and after its flag if it has one.
_SHELL_WORD = re.compile(r"""(?:-\S+ (?!-))?(?:[^\s'"]|'[^']*'|"[^"]*")+""")


def cell_keys(recipe: Recipe, cell: Cell) -> dict[str, Any]:
    return {
        "recipe": recipe.name,
        "release": cell.release.version,
        "parameters": dict(cell.parameters),
        "python": cell.python,
        "platform": str(cell.platform),
    }


def package_keys(project: str, version: str, target: PythonTarget) -> dict[str, Any]:
    """Return the keys of `cell_keys` for a package of a set that has no cell."""
    cell = {"recipe": project, "release": version, "parameters": {}, "python": target.python}
    return {**cell, "platform": str(target.platform)}


def report_skipped(skipped: Sequence[SkippedCell]) -> list[dict[str, Any]]:
    """Print a note for each reason, and return the cells as the JSON has them."""
    titles: dict[tuple[str, str], list[str]] = {}
    for item in skipped:
        titles.setdefault((item.recipe.name, item.reason), []).append(title_of(item.recipe, item.cell))
    for (_, reason), (first, *others) in titles.items():
        more = f" and {counted(len(others), 'more cell')}" if others else ""
        print_problem("note", f"Skipping {first}{more}: {reason}")
    return [{**cell_keys(item.recipe, item.cell), "reason": item.reason} for item in skipped]


class Summary:
    """Shows each failure as it happens, and the whole report at the end."""

    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._document: dict[str, Any] = {"artifacts": [], "failures": [], "skipped": []}
        self._rows: list[list[str]] = []
        self._advice: list[str] = []
        self._installs: list[str] = []
        # Those of recipes, each of which gets a line that installs it.
        self._artifacts: list[tuple[Artifact, Plan]] = []
        self._failures: dict[Node, dict[str, Any]] = {}

    def show(self, event: Event) -> None:
        match event:
            case Skipped(cells):
                self._document["skipped"] += report_skipped(cells)
            case UnplannedWheel(error=error):
                print_problem("error", f"{_title_of(event)}: {error.message}", error.fix)
            case CellReport(outcome) if outcome.error:
                self._failures[outcome.node] = _report_failure(outcome, outcome.error)
            case SetReport(error=FelloeError() as error):
                print_problem("error", error.message, error.fix)

    def finish(self, report: Report, stream: TextIO | None = None) -> None:
        stream = stream or (sys.stderr if self._as_json else sys.stdout)
        for wheel in report.unplanned:
            keys = package_keys(*wheel.missing.package.release, wheel.target)
            self._add_failure(_title_of(wheel), keys, wheel.error, missing=wheel.missing)
        for cell in report.cells:
            self._add_cell(cell.outcome, cell.missing)
        self._rows += [
            [title_of(item.recipe, item.cell), "skipped", "", item.reason] for item in report.skipped
        ]
        for proof in report.sets:
            self._add_set(proof)
        is_single, columns = len(self._rows) <= 1 and not report.sets, width_of(stream)
        if not is_single:
            self._print_table(stream)
        next_steps = [
            "\n".join(_next_steps(artifact, plan, columns, with_proof=is_single))
            for artifact, plan in self._artifacts
        ]
        installs = [
            "\n".join(command_lines(_SHELL_WORD.findall(line), "", columns)) for line in self._installs
        ]
        for line in dict.fromkeys([*self._advice, *installs, *next_steps]):
            print(printable(line), file=stream)
        _write_job_summary(self._rows)
        if self._document["failures"]:
            title = "; ".join(row[0] for row in self._rows if row[1] == "failed")
            failed = [cell.outcome for cell in report.cells if cell.outcome.error]
            remember_failures(title, self._document["failures"], failed)
        if self._as_json:
            print_json(self._document)

    def _print_table(self, stream: TextIO) -> None:
        # A terminal has no room to give a name twice.
        named_below = {artifact.path.name for artifact, _ in self._artifacts if stream.isatty()}
        rows = [[*cells, "" if detail in named_below else detail] for *cells, detail in self._rows]
        print(file=stream)
        print_table([["cell", "result", "time", ""], *rows], stream)

    def _add_set(self, proof: SetReport) -> None:
        target, installed = proof.target, proof.installed
        title = f"the set, Python {target.python}, {target.platform}"
        installs = self._document.setdefault("installs", [])
        if proof.error:
            self._add_failure(title, {**package_keys("", "", target), "step": "install"}, proof.error)
        if proof.lacks:
            self._rows.append([title, "incomplete", "", f"it lacks {listed(proof.lacks)}, so it has no pins"])
        if installed:
            installs.append(asdict(installed))
            self._rows.append(
                [title, "installed", duration(proof.seconds), counted(installed.packages, "wheel")]
            )
            self._installs.append(installed.command)

    def _add_cell(self, outcome: Outcome, missing: MissingWheel | None) -> None:
        plan, artifact = outcome.node.plan, outcome.artifact
        keys = {**cell_keys(plan.spec, plan.cell), "steps": [asdict(step) for step in outcome.steps]}
        keys["log"] = outcome.log and str(outcome.log)
        progress = outcome.progress
        keys |= {"remedies": [entry.as_table() for entry in progress.applied], "attempts": progress.attempts}
        if progress.applied and (artifact or outcome.error):
            remedies = "; ".join(in_brief(entry.remedy) for entry in progress.applied)
            verb = "failed even" if outcome.error else "was built"
            self._advice.append(
                f"{plan.spec.name} {plan.cell.release.version} {verb} with remedies: {remedies}"
            )
        if progress.instead:
            keys["instead"] = progress.instead
            self._advice.append(progress.instead)
        seconds = duration(sum(step.seconds for step in outcome.steps))
        if outcome.error:
            keys |= self._failures[outcome.node]
            self._add_failure(plan.title, keys, outcome.error, seconds, missing if outcome.steps else None)
            return
        if not artifact:
            self._rows.append([plan.title, "done", seconds, ""])
            return
        manifest = manifest_path(artifact.path.absolute())
        paths = {
            "path": str(artifact.path.absolute()),
            "manifest": str(manifest) if manifest.exists() else None,
        }
        self._document["artifacts"].append({**keys, **asdict(artifact), **paths})
        self._rows.append([plan.title, artifact.verified, seconds, artifact.path.name])
        if not missing:
            self._artifacts.append((artifact, plan))

    def _add_failure(
        self,
        title: str,
        keys: dict[str, Any],
        error: FelloeError,
        seconds: str = "",
        missing: MissingWheel | None = None,
    ) -> None:
        failure = {
            "steps": [],
            "log": None,
            "step": None,
            "causes": [],
            "remedies": [],
            **keys,
            "message": redact(error.message),
            "fix": error.fix,
        }
        first, *rest = failure["message"].splitlines()
        detail = " ".join([first, *(rest[:1] if first.endswith(":") else ())])
        if missing and failure["causes"]:
            detail = failure["causes"][0]["message"].splitlines()[0]
        if missing and missing.route.kind != "recipe" and start_line(missing.package):
            failure["new"] = start_line(missing.package)
            self._advice.append(f"To start a recipe for {missing.package.project}: {failure['new']}")
        self._document["failures"].append(failure)
        self._rows.append([title, "failed", seconds, detail])


def _title_of(wheel: UnplannedWheel) -> str:
    return f"{' '.join(wheel.missing.package.release)}, Python {wheel.target.python}, {wheel.target.platform}"


def _report_failure(outcome: Outcome, error: FelloeError) -> dict[str, Any]:
    causes = outcome.causes
    if isinstance(error, CommandFailed):
        for line in error_excerpt(error.tail):
            say(f"  | {printable(line)}")
    # A cell that never started has no heading above this.
    print_problem(
        "error",
        redact(
            error.message if outcome.log or outcome.steps else f"{outcome.node.plan.title}: {error.message}"
        ),
        error.fix,
    )
    for cause in causes[:1]:
        print_problem(f"cause [{cause.id}]", cause.message, cause.fix)
    if outcome.log:
        say(f"log: {outcome.log}")
    step = next((step.name for step in outcome.steps if step.status == "failed"), None)
    return {"step": step, "causes": [*map(asdict, causes)]}


def _next_steps(artifact: Artifact, plan: Plan, columns: int, *, with_proof: bool) -> Iterable[str]:
    """Yield how to install it and how far it is proven. That it never ran is said even beside a table."""
    if plan.spec.product == "wheel":
        yield from command_lines(["pip install", _for_shell(artifact.path, columns - 13)], "", columns)
    else:
        yield shlex.quote(str(artifact.path))
    platform = plan.cell.platform
    if artifact.verified == "inspected":
        yield f"  Inspected, not run. Finish the proof on a {platform} machine:"
    elif artifact.verified == "emulated" and with_proof:
        yield f"  Tested under an emulator. Finish the proof on a {platform} machine:"
    else:
        if with_proof:
            yield "  Tested: it passed its tests here, in a new environment."
        return
    if platform in PLATFORMS:
        words = [f"felloe verify {plan.spec.name}", *_SHELL_WORD.findall(shlex.join(cell_flags(plan.cell)))]
        yield from command_lines([*words, "--wheel", _for_shell(artifact.path, columns - 4)], "  ", columns)
    else:  # felloe does not run there.
        yield "  Build with --export-tests DIR, copy that there, and run: python DIR/run.py"
    emulator = emulator_of(plan.cell.target)
    if artifact.verified == "inspected" and emulator:
        yield f"  Or install {emulator.NAME} here, and build again:"
        yield f"  {emulator.INSTALL}"


def _for_shell(path: Path, room: int) -> str:
    """Quote a path. If it is too long, a pattern takes its place, provided that it matches nothing else."""
    whole = shlex.quote(str(path))
    for name in (path.name, shortened(path.name), re.sub(r"-[^-]+(_[^-_]+\.whl)$", r"-*\1", path.name)):
        parts = str(path.with_name(name)).split("*")
        quoted = "*".join(map(shlex.quote, parts))
        if len(quoted) <= room and glob.glob("*".join(map(glob.escape, parts))) == [str(path)]:
            return quoted
    return whole


def _write_job_summary(rows: Sequence[Sequence[str]]) -> None:
    def text(cell: str) -> str:
        markup = r"[|`*_\[\]\\~!\n:$@]|(?<=www)\."
        return re.sub(markup, lambda match: f"&#{ord(match[0])};", html.escape(printable(cell)))

    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        table = [["Cell", "Result", "Time", ""], ["---"] * 4, *([text(cell) for cell in row] for row in rows)]
        try:
            with open(path, "a", encoding="utf-8", errors="backslashreplace") as summary:
                summary.write("".join(f"| {' | '.join(row)} |\n" for row in table) + "\n")
        except OSError as error:
            print_problem("warning", f"Cannot write the job summary {path}: {error.strerror}.")
