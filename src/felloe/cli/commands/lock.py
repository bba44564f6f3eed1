"""The lock command."""

import sys
from dataclasses import replace

from felloe.cli.command import Value
from felloe.cli.output import counted, print_json
from felloe.cli.recipe_flags import CELL_FLAGS, SET_FLAGS, RecipeFlags, recipe_command
from felloe.cli.selection import options_of
from felloe.cli.workload import Workload


@recipe_command(
    "lock psycopg2 --python 3.14 --host linux-x86_64,linux-aarch64,macos-arm64",
    "lock -r requirements.txt --python 3.14 --host macos-arm64",
    shared=(*SET_FLAGS, *CELL_FLAGS, "source", "bazel", "bazel_from", "refresh"),
    recipes="many",
    host=Value("PLATFORMS", "The machines that will build. Default: this one."),
)
def lock(flags: RecipeFlags, *, host: str = "", json: bool = False) -> int:
    """Write into felloe.lock the pins that `build --locked` will need, on this machine or on others."""
    from contextlib import redirect_stdout

    from felloe.cli.outcomes import Summary
    from felloe.cli.progress import Console
    from felloe.pipeline.locking import pin_cell
    from felloe.pipeline.session import Session
    from felloe.recipe.matrix import named_platforms
    from felloe.store.lock_file import LOCK_NAME
    from felloe.targets import host_platform

    hosts, options = named_platforms(host, host_platform()), options_of(flags)
    workloads = [Workload(replace(flags, platform=flags.platform or str(it)), it) for it in hosts]
    plans, summary = [workload.plan_recipes(options) for workload in workloads], Summary(as_json=False)
    with Console() as console, workloads[0].fetcher(console) as fetcher, redirect_stdout(sys.stderr):
        for workload, recipes in zip(workloads, plans, strict=True):
            planned = workload.with_sets(recipes, options, fetcher)
            works = dict.fromkeys(planned.graph, pin_cell)
            summary.add(
                planned, Session(options, workload.host, fetcher).run(planned.graph, works, builds=())
            )
            for resolution in (it.resolution for it in planned.sets):
                from felloe.resolve.installing import python_need

                python_need(resolution, workload.host).pin(fetcher, {})
        code, count = summary.finish(), sum(len(group.files) for group in fetcher.pins.used.values())
    if json:
        print_json({"complete": code == 0, "hosts": [*map(str, hosts)], "pins": count})
    elif code == 0:
        print(f"{LOCK_NAME} has {counted(count, 'pin')} for {', '.join(map(str, hosts))}.")
    return code
