"""The fetch command."""

import sys

from felloe.cli.command import Value
from felloe.cli.output import print_json
from felloe.cli.recipe_flags import SET_FLAGS, TOOL_FLAGS, RecipeFlags, recipe_command


@recipe_command(
    "fetch labmaze --python 3.13 --bundle labmaze.bundle",
    "fetch -r requirements.txt --python 3.14 --bundle wheels.bundle",
    shared=(*SET_FLAGS, *TOOL_FLAGS),
    recipes="many",
    bundle=Value(
        "FILE", "Also write it all into this one file, for `build --offline --bundle` on another machine."
    ),
)
def fetch(flags: RecipeFlags, *, bundle: str = "", json: bool = False) -> int:
    """Download and pin all that `build --offline` will need."""
    from felloe.cli.failures import remembering_errors
    from felloe.cli.outcomes import Summary
    from felloe.cli.progress import Console
    from felloe.cli.selection import request_of
    from felloe.orchestration import actions

    summary = Summary(as_json=False)
    with remembering_errors(), Console() as console:
        report = actions.fetch(request_of(flags, bundle=bundle), console, console.making_room(summary.show))
    summary.finish(report, sys.stderr)
    written = bundle if report.bundle else None
    if json:
        print_json({"complete": not report.errors, "files": report.files, "bundle": written})
    elif not report.errors:
        print(f"{report.files} files are in the cache" + (f" and in {written}." if written else "."))
    return report.exit_code
