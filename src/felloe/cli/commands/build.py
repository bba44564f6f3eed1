"""The build command."""

from functools import partial
from pathlib import Path

from felloe.cli.command import Value
from felloe.cli.recipe_flags import BUILD_FLAGS, SET_FLAGS, RecipeFlags, recipe_command
from felloe.cli.selection import options_of
from felloe.cli.workload import Workload


@recipe_command(
    "build labmaze --python 3.13",
    "build tensorflow-text --tf 2.8,2.9 --platform linux-x86_64,linux-aarch64",
    "build -r requirements.txt --python 3.14",
    shared=(*SET_FLAGS, *BUILD_FLAGS, "build_number"),
    recipes="many",
    out=Value("DIR", "The folder for the artifacts. Default: dist."),
    until=Value("STEP", "Stop after this step: fetch, patch, provision, build, repair, verify or publish."),
    bundle=Value("FILE", "Load this bundle, written by `fetch --bundle`, first."),
)
def build(
    flags: RecipeFlags,
    *,
    out: str = "dist",
    until: str = "publish",
    bundle: str = "",
    json: bool = False,
) -> int:
    """Build proven wheels: of recipes, or of all that a set of requirements lacks."""
    from felloe.cli.outcomes import Summary
    from felloe.cli.progress import Console
    from felloe.pipeline.session import Session

    workload, options, summary = Workload(flags), options_of(flags, out, until), Summary(as_json=json)
    planned = workload.plan_recipes(options)
    with Console() as console, workload.fetcher(console) as fetcher:
        if bundle:
            from felloe.pipeline.offline import load_bundle

            load_bundle(Path(bundle), fetcher)
        planned = workload.with_sets(planned, options, fetcher)
        ended = summary.add(planned, Session(options, workload.host, fetcher).build(planned.graph))
        for found in planned.sets if until == "publish" else ():
            from felloe.resolve.installing import install_set

            built = {gap: it for gap, node in found.nodes.items() if (it := ended[node].artifact)}
            install = partial(install_set, found.resolution, built, options.out, workload.host, fetcher)
            summary.add_install(found.resolution, install)
    return summary.finish()
