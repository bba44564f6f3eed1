"""The lock command."""

import sys

from felloe.cli.command import Value
from felloe.cli.output import counted, print_json
from felloe.cli.recipe_flags import CELL_FLAGS, SET_FLAGS, RecipeFlags, recipe_command


@recipe_command(
    "lock psycopg2 --python 3.14 --host linux-x86_64,linux-aarch64,macos-arm64",
    "lock -r requirements.txt --python 3.14 --host macos-arm64",
    shared=(*SET_FLAGS, *CELL_FLAGS, "source", "bazel", "bazel_from", "bazel_flag", "refresh", "no_sandbox"),
    recipes="many",
    host=Value("PLATFORMS", "The machines that will build. Default: this one."),
)
def lock(flags: RecipeFlags, *, host: str = "", json: bool = False) -> int:
    """Write into felloe.lock the pins that `build --locked` will need, on this machine or on others."""
    from felloe.cli.failures import remembering_errors
    from felloe.cli.outcomes import Summary
    from felloe.cli.progress import Console
    from felloe.cli.selection import request_of
    from felloe.orchestration import actions
    from felloe.recipe.matrix import named_platforms
    from felloe.store.lock_file import LOCK_NAME
    from felloe.targets import host_platform

    hosts, summary = named_platforms(host, host_platform()), Summary(as_json=False)
    with remembering_errors(), Console() as console:
        report = actions.lock(request_of(flags), hosts, console, console.making_room(summary.show))
    summary.finish(report, sys.stderr)
    if json:
        print_json({"complete": not report.errors, "hosts": [*map(str, hosts)], "pins": report.pins})
    elif not report.errors:
        print(f"{LOCK_NAME} has {counted(report.pins, 'pin')} for {', '.join(map(str, hosts))}.")
    return report.exit_code
