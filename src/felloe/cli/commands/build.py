"""The build command."""

from felloe.cli.command import Value
from felloe.cli.recipe_flags import BUILD_FLAGS, SET_FLAGS, RecipeFlags, recipe_command


@recipe_command(
    "build labmaze --python 3.13",
    "build tensorflow-text --tf 2.8,2.9 --platform linux-x86_64,linux-aarch64",
    "build -r requirements.txt --python 3.14",
    shared=(*SET_FLAGS, "wheelhouse", *BUILD_FLAGS, "build_number", "export_tests", "no_retry"),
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
    from felloe.cli.failures import remembering_errors
    from felloe.cli.outcomes import Summary
    from felloe.cli.progress import Console
    from felloe.cli.selection import request_of
    from felloe.orchestration import actions

    summary = Summary(as_json=json)
    with remembering_errors(), Console() as console:
        report = actions.build(
            request_of(flags, out=out, until=until, bundle=bundle), console, console.making_room(summary.show)
        )
    summary.finish(report)
    return report.exit_code
