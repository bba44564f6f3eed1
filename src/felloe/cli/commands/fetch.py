"""The fetch command."""

import sys
from functools import partial
from pathlib import Path

from felloe.cli.command import Value
from felloe.cli.output import print_json
from felloe.cli.recipe_flags import SET_FLAGS, TOOL_FLAGS, RecipeFlags, recipe_command
from felloe.cli.selection import options_of
from felloe.cli.workload import Workload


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
    from contextlib import redirect_stdout

    from felloe.cli.outcomes import Summary
    from felloe.cli.progress import Console
    from felloe.pipeline.offline import gather, write_bundle
    from felloe.pipeline.session import Session

    workload, options, summary = Workload(flags), options_of(flags), Summary(as_json=False)
    planned = workload.plan_recipes(options)
    with Console() as console, workload.fetcher(console) as fetcher:
        planned = workload.with_sets(planned, options, fetcher)
        works = dict.fromkeys(planned.graph, partial(gather, for_bundle=bool(bundle)))
        # A build system cannot say what it needs until the products that it is run with are there.
        running = Session(options, workload.host, fetcher).run(planned.graph, works, builds=("build", "link"))
        with redirect_stdout(sys.stderr):
            summary.add(planned, running)
            code = summary.finish()
        for found in planned.sets:
            from felloe.resolve.installing import gather_set

            gather_set(found.resolution, workload.host, fetcher)
        written = bundle if code == 0 and bundle else None
        if written:
            write_bundle(Path(written), fetcher)
        files = len(fetcher.downloads.used)
    if json:
        print_json({"complete": code == 0, "files": files, "bundle": written})
    elif code == 0:
        print(f"{files} files are in the cache" + (f" and in {written}." if written else "."))
    return code
