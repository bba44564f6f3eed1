"""The plan command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from felloe.cli.command import Value
from felloe.cli.output import print_json, print_problem, print_table, printable, styled
from felloe.cli.recipe_flags import BUILD_FLAGS, SET_FLAGS, RecipeFlags, recipe_command
from felloe.targets import parse_platform

if TYPE_CHECKING:
    from felloe.pipeline.graph import Node
    from felloe.pipeline.job import Options


@recipe_command(
    "plan tensorflow-text --tf 2.8 --platform macos-arm64",
    "plan -r requirements.txt --python 3.14",
    shared=(*SET_FLAGS, *BUILD_FLAGS),
    recipes="many",
    host=Value("PLATFORM", "Plan as if this were a machine of that platform."),
)
def plan(flags: RecipeFlags, *, host: str = "", json: bool = False) -> int:
    """Show what `build` would do, with the rendered bazelrc. It uses the network only to resolve -r."""
    from felloe.cli.outcomes import package_keys, report_skipped
    from felloe.cli.progress import Console
    from felloe.cli.selection import request_of
    from felloe.orchestration.actions import unplanned_wheels
    from felloe.orchestration.planning import Workload

    workload = Workload(request_of(flags), parse_platform(host) if host else None)
    options, native = workload.request.options, "never" if host else "if-needed"
    planned = workload.plan_recipes(native)
    if workload.requirements:
        with Console() as console, workload.fetcher(console, read_only=True) as fetcher:
            planned = workload.with_sets(planned, fetcher, native)
    skipped = report_skipped(planned.skipped)
    for wheel in unplanned_wheels(planned):
        release, reason = wheel.missing.package.release, wheel.error.message
        print_problem("note", f"Skipping {' '.join(release)}: {reason}")
        skipped.append({**package_keys(*release, wheel.target), "reason": reason})
    cells = [(node.plan.title, _describe(node, options)) for node in planned.graph]
    if json:
        print_json({"cells": [cell for _, cell in cells], "skipped": skipped})
    for title, cell in () if json else cells:
        _print_plan(title, cell)
    return 0


def _describe(node: "Node", options: "Options") -> dict[str, Any]:
    from felloe.cli.outcomes import cell_keys
    from felloe.pipeline.needs import needs_of
    from felloe.recipe.proofs import proof_of
    from felloe.sources.locations import origin_of
    from felloe.store.cache import Cache
    from felloe.store.lock_file import LOCK_NAME
    from felloe.store.pins import Pins
    from felloe.system.report import Reporter

    plan, checkout = node.plan, options.source if node.is_asked else None
    if tool := plan.builder.stage.tool_choice(Pins(Cache(), Reporter(), Path(LOCK_NAME))):
        plan = plan.with_facts({plan.builder.stage.NAME: {"version": tool.version}})
    first = plan.spec.source[0]
    return {
        **cell_keys(plan.spec, plan.cell),
        "host": str(plan.cell.host),
        "source": str(checkout or origin_of(first)),
        "source_pin": None if checkout else first.commit or first.sha256 or None,
        "patches": [patch.name for patch in plan.all_patches],
        "patch_reasons": {patch.name: patch.reason for patch in plan.all_patches},
        "bazel": tool and tool.version,
        "bazel_from": tool and tool.route,
        "bazel_reason": tool and tool.reason,
        "targets": list(plan.builder.stage.targets()),
        "needs": {need.name: need.describe() for need in needs_of(plan) if need.describe()},
        "depends": [
            {**cell_keys(it.plan.spec, it.plan.cell), "for": sorted(uses)} for it, uses in node.edges.items()
        ],
        "requires": list(plan.requires),
        "test_requires": list(plan.spec.test.requires),
        "tests": [list(words) for words in plan.spec.test.commands],
        "notices": list(plan.notices),
        "proof": proof_of(plan.loaded, plan.cell).level,
        "bazelrc": plan.builder.stage.configuration(with_remote=True),
    }


def _print_plan(title: str, cell: dict[str, Any]) -> None:
    import shlex

    pin = cell["source_pin"] or "no pin in the recipe"
    sections = {
        "built on": [cell["host"]],
        "proof": [cell["proof"]],
        "note": cell["notices"],
        "source": [f"{cell['source']} ({pin})"],
        "patches": [f"{name}: {reason}" for name, reason in cell["patch_reasons"].items()],
        "bazel": [f"{cell['bazel']} from {cell['bazel_from']} ({cell['bazel_reason']})"]
        if cell["bazel"]
        else [],
        "targets": cell["targets"],
        "needs": [f"{name}: {what}" for name, what in cell["needs"].items()],
        "depends": [
            f"{need['recipe']} {need['release']}, for {' and '.join(need['for'])}" for need in cell["depends"]
        ],
        "tests": [shlex.join(words) for words in cell["tests"]],
        "bazelrc": cell["bazelrc"].splitlines(),
    }
    print(styled(printable(title), "bold"))
    print_table(
        ("", "" if number else name, line)
        for name, lines in sections.items()
        for number, line in enumerate(lines)
    )
    print()
