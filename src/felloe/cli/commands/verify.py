"""The verify command."""

from pathlib import Path

from felloe.cli.command import Value
from felloe.cli.recipe_flags import CELL_FLAGS, RecipeFlags, recipe_command


@recipe_command(
    "verify labmaze --wheel dist/labmaze-1.0.6-cp313-cp313-macosx_11_0_arm64.whl",
    shared=(*CELL_FLAGS, "source", "offline", "locked", "no_sandbox"),
    wheel=Value("FILE", "The wheel. Its name, and its manifest if one lies beside it, say which cell it is."),
)
def verify(flags: RecipeFlags, *, wheel: str = "", json: bool = False) -> int:
    """Run a recipe's checks and tests on an existing wheel, and record the result in its manifest."""
    from felloe.cli.failures import remembering_errors
    from felloe.cli.outcomes import Summary
    from felloe.cli.progress import Console
    from felloe.cli.selection import request_of
    from felloe.orchestration import actions

    summary = Summary(as_json=json)
    with remembering_errors(), Console() as console:
        report = actions.verify(request_of(flags), Path(wheel), console, console.making_room(summary.show))
    summary.finish(report)
    return report.exit_code
