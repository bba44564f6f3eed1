"""Reports how the cells ended: to a person, to a program, and to a CI job's summary."""

import html
import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from felloe.cli.output import counted, print_json, print_problem, print_table, printable
from felloe.cli.progress import duration, say
from felloe.errors import FelloeError
from felloe.execution.logs import CommandFailed, error_excerpt
from felloe.pipeline.graph import Node
from felloe.pipeline.manifest import manifest_path
from felloe.pipeline.plan import Plan
from felloe.pipeline.runner import Artifact
from felloe.pipeline.session import Outcome
from felloe.recipe.cell import Cell, title_of
from felloe.recipe.matrix import Skipped, cell_flags
from felloe.recipe.model import Recipe
from felloe.system.redact import redact
from felloe.system.report import listed

if TYPE_CHECKING:
    from felloe.cli.workload import Planned
    from felloe.resolve.installing import Installed
    from felloe.resolve.resolution import Gap, Resolution


def cell_keys(recipe: Recipe, cell: Cell) -> dict[str, Any]:
    return {
        "recipe": recipe.name,
        "release": cell.release.version,
        "parameters": dict(cell.parameters),
        "python": cell.python,
        "platform": str(cell.platform),
    }


def report_skipped(skipped: Sequence[tuple[Recipe, Skipped]]) -> list[dict[str, Any]]:
    for recipe, item in skipped:
        print_problem("note", f"Skipping {title_of(recipe, item.cell)}: {item.reason}")
    return [{**cell_keys(recipe, item.cell), "reason": item.reason} for recipe, item in skipped]


class Summary:
    """Reports each failure as it happens, and the whole at the end."""

    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._document: dict[str, Any] = {"artifacts": [], "failures": [], "skipped": []}
        self._rows: list[list[str]] = []
        self._advice: list[str] = []
        self._codes: list[int] = []

    def add(self, planned: "Planned", running: Iterable[Outcome]) -> dict[Node, Outcome]:
        """Run the cells. They are listed in the graph's order, whichever ends first."""
        self._document["skipped"] += report_skipped(planned.skipped)
        for found in planned.sets:
            for gap, error in found.errors.items():
                self._add_unplanned(gap, found.resolution, error)
        gaps = {node: gap for found in planned.sets for gap, node in found.nodes.items()}
        ended = {it.node: (it, _report_failure(it, it.error) if it.error else {}) for it in running}
        for node in filter(ended.__contains__, planned.graph):
            self._add_outcome(*ended[node], gaps.get(node))
        self._rows += [
            [title_of(recipe, it.cell), "skipped", "", it.reason] for recipe, it in planned.skipped
        ]
        return {node: outcome for node, (outcome, _) in ended.items()}

    def add_install(self, resolution: "Resolution", install: Callable[[], "Installed"]) -> None:
        target, start = resolution.target, time.monotonic()
        title = f"the set, Python {target.python}, {target.platform}"
        installs = self._document.setdefault("installs", [])
        try:
            installed = install()
        except FelloeError as error:
            print_problem("error", error.message, error.fix)
            self._add_failure(title, {**package_keys("", "", resolution), "step": "install"}, error)
            return
        installs.append(asdict(installed))
        detail = counted(installed.packages, "wheel")
        detail += f", without {listed(installed.without)}" if installed.without else ""
        self._rows.append([title, "installed", duration(time.monotonic() - start), detail])
        self._advice.append(installed.command)

    def finish(self) -> int:
        """Returns the exit code."""
        stream = sys.stderr if self._as_json else sys.stdout
        if len(self._rows) > 1 or "installs" in self._document:
            print(file=stream)
            print_table([["cell", "result", "time", ""], *self._rows], stream)
        for line in dict.fromkeys(self._advice):
            print(printable(line), file=stream)
        _write_job_summary(self._rows)
        if self._as_json:
            print_json(self._document)
        is_one_cell = len(self._codes) == 1 and "installs" not in self._document
        return self._codes[0] if is_one_cell else int(any(self._codes))

    def _add_outcome(self, outcome: Outcome, failure: dict[str, Any], gap: "Gap | None") -> None:
        plan, artifact = outcome.node.plan, outcome.artifact
        keys = {**cell_keys(plan.spec, plan.cell), "steps": [asdict(step) for step in outcome.steps]}
        keys["log"] = outcome.log and str(outcome.log)
        seconds = duration(sum(step.seconds for step in outcome.steps))
        if outcome.error:
            self._add_failure(
                plan.title, {**keys, **failure}, outcome.error, seconds, gap if outcome.steps else None
            )
            return
        self._codes.append(0)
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
        self._advice += () if gap else ["\n".join(_next_steps(artifact, plan))]

    def _add_unplanned(self, gap: "Gap", resolution: "Resolution", error: FelloeError) -> None:
        keys, target = package_keys(*gap.package.release, resolution), resolution.target
        title = f"{gap.package.project} {gap.package.version}, Python {target.python}, {target.platform}"
        print_problem("error", f"{title}: {error.message}", error.fix)
        self._add_failure(title, keys, error, gap=gap)

    def _add_failure(
        self,
        title: str,
        keys: dict[str, Any],
        error: FelloeError,
        seconds: str = "",
        gap: "Gap | None" = None,
    ) -> None:
        failure = {
            "steps": [],
            "log": None,
            "step": None,
            "causes": [],
            **keys,
            "message": redact(error.message),
            "fix": error.fix,
        }
        first, *rest = failure["message"].splitlines()
        detail = " ".join([first, *(rest[:1] if first.endswith(":") else ())])
        if gap and failure["causes"]:
            detail = failure["causes"][0]["message"].splitlines()[0]
        if gap and gap.route.kind != "recipe":
            from felloe.resolve.cells import start_line

            failure["new"] = start_line(gap.package)
            self._advice.append(f"To start a recipe for {gap.package.project}: {failure['new']}")
        self._document["failures"].append(failure)
        self._rows.append([title, "failed", seconds, detail])
        self._codes.append(error.exit_code)


def package_keys(project: str, version: str, resolution: "Resolution") -> dict[str, Any]:
    """As `cell_keys`, for a package of a set that has no cell."""
    target = resolution.target
    cell = {"recipe": project, "release": version, "parameters": {}, "python": target.python}
    return {**cell, "platform": str(target.platform)}


def _report_failure(outcome: Outcome, error: FelloeError) -> dict[str, Any]:
    causes = []
    if isinstance(error, CommandFailed):
        from felloe.diagnose.explain import explain_file

        for line in error_excerpt(error.tail):
            say(f"  | {printable(line)}")
        causes = explain_file(outcome.log) if outcome.log else []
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


def _next_steps(artifact: Artifact, plan: Plan) -> Iterable[str]:
    path = shlex.quote(str(artifact.path))
    yield f"pip install {path}" if plan.spec.product == "wheel" else path
    if artifact.verified == "inspected":
        qemu = ", or install qemu here (sudo apt-get install qemu-user-static)"
        other_way = qemu if plan.cell.platform.os == "linux" else ""
        yield f"  Inspected, not run. Finish the proof on a {plan.cell.platform} machine{other_way}:"
        yield f"  felloe verify {plan.spec.name} {shlex.join(cell_flags(plan.cell))} --wheel {path}"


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
