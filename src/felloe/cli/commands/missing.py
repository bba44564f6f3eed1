"""The missing command."""

from typing import TYPE_CHECKING, Any

from felloe.cli.output import counted, print_json, print_table, printable, styled
from felloe.cli.recipe_flags import SET_FLAGS, RecipeFlags, recipe_command
from felloe.errors import UsageError

if TYPE_CHECKING:
    from felloe.resolve.resolution import MissingWheel, Resolution

_KINDS = {"pure": "pure", "native": "native", "other-machine": "other machine", "no-source": "no source"}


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

    if not (flags.requirement or flags.package):
        raise UsageError("missing needs requirements.", "Give -r FILE, or --package REQUIREMENT.")
    workload = Workload(request_of(flags))
    with Console() as console, workload.fetcher(console, read_only=True) as fetcher:
        found = {
            resolution: [_describe(wheel, resolution) for wheel in resolution.missing]
            for resolution in workload.resolutions(fetcher, pinned=False)
        }
    if json:
        print_json({"missing": [wheel for wheels in found.values() for wheel in wheels]})
    else:
        _print_grid(found)
    return int(any(found.values()))


def _print_grid(found: dict["Resolution", list[dict[str, Any]]]) -> None:
    from felloe.system.report import listed

    rows: dict[tuple[str, str], dict[Resolution, dict[str, Any]]] = {}
    for resolution, wheels in found.items():
        verdict = f"{len(wheels) or 'none'} of {counted(len(resolution.packages), 'package')} without a wheel"
        print(styled(printable(f"{resolution.target}: {verdict}"), "bold"))
        for wheel in wheels:
            rows.setdefault((wheel["project"], wheel["version"]), {})[resolution] = wheel
    if not rows:
        return
    targets = [resolution.target for resolution in found]
    table = [["package", *(str(target.platform) for target in targets), "needed by", ""]]
    if len({target.python for target in targets}) > 1:
        table.append(["", *(target.python for target in targets), "", ""])
    for (project, version), wheels_of in sorted(rows.items(), key=lambda row: row[0]):
        cells = [
            _KINDS[wheels_of[resolution]["kind"]] if resolution in wheels_of else "-" for resolution in found
        ]
        askers = [*dict.fromkeys(asker for wheel in wheels_of.values() for asker in wheel["needed_by"])]
        reason = next(iter(wheels_of.values()))["reason"]
        table.append([f"{project} {version}", *cells, listed(askers, 2), reason])
    print()
    print_table(table)


def _describe(wheel: "MissingWheel", resolution: "Resolution") -> dict[str, Any]:
    route, target, package = wheel.route, resolution.target, wheel.package
    return {
        "project": package.project,
        "version": package.version,
        "python": target.python,
        "platform": str(target.platform),
        "route": route.kind,
        "kind": resolution.kind_of(wheel),
        "reason": " ".join(resolution.reason(wheel).split()),
        "needed_by": resolution.askers_of(package),
        "with_wheels": [version for version in resolution.with_wheels(wheel) if version != package.version],
        "recipe": route.loaded and route.loaded.recipe.name,
        "parameters": dict(route.cell.parameters) if route.cell else {},
    }
