"""The missing command."""

from typing import TYPE_CHECKING, Any

from felloe.cli.output import counted, print_json, print_table, printable, styled
from felloe.cli.recipe_flags import SET_FLAGS, RecipeFlags, recipe_command
from felloe.errors import UsageError

if TYPE_CHECKING:
    from felloe.resolve.resolution import MissingWheel, Resolution


@recipe_command(
    "missing -r requirements.txt --python 3.14 --platform macos-arm64",
    "missing --package tensorflow-macos==2.8.0 --package tensorflow-text --python 3.9 --platform macos-arm64",
    shared=(*SET_FLAGS, "set", "python", "platform", "offline", "locked", "no_sandbox"),
    recipes=None,
)
def missing(flags: RecipeFlags, *, json: bool = False) -> int:
    """List the requirements, direct or not, that have no wheel, and the way to build each."""
    from felloe.cli.progress import Console
    from felloe.cli.selection import request_of
    from felloe.orchestration.planning import Workload
    from felloe.system.report import listed

    if not (flags.requirement or flags.package):
        raise UsageError("missing needs requirements.", "Give -r FILE, or --package REQUIREMENT.")
    workload = Workload(request_of(flags))
    with Console() as console, workload.fetcher(console, read_only=True) as fetcher:
        found = [
            (it, [_describe(gap, it) for gap in it.gaps])
            for it in workload.resolutions(fetcher, pinned=False)
        ]
    if json:
        print_json({"missing": [gap for _, gaps in found for gap in gaps]})
    for resolution, gaps in () if json else found:
        verdict = f"{len(gaps) or 'none'} of {counted(len(resolution.packages), 'package')} without a wheel"
        print(styled(printable(f"{resolution.target}: {verdict}"), "bold"))
        rows = [
            ("", f"{it['project']} {it['version']}", it["route"], listed(it["needed_by"], 3), it["reason"])
            for it in gaps
        ]
        print_table([("", "package", "route", "needed by", ""), *rows] if rows else [])
    return 1 if any(gaps for _, gaps in found) else 0


def _describe(gap: "MissingWheel", resolution: "Resolution") -> dict[str, Any]:
    route, target = gap.route, resolution.target
    return {
        "project": gap.package.project,
        "version": gap.package.version,
        "python": target.python,
        "platform": str(target.platform),
        "route": route.kind,
        "reason": " ".join(resolution.reason(gap).split()),
        "needed_by": resolution.askers_of(gap.package),
        "with_wheels": resolution.with_wheels(gap),
        "recipe": route.loaded and route.loaded.recipe.name,
        "parameters": dict(route.cell.parameters) if route.cell else {},
    }
