"""The shell command."""

from felloe.cli.command import Value
from felloe.cli.recipe_flags import TOOL_FLAGS, RecipeFlags, recipe_command
from felloe.errors import UsageError
from felloe.system.home import expand_home


@recipe_command(
    "shell labmaze --python 3.13",
    "shell labmaze --command 'bazel build //labmaze/cc/python:_defaults'",
    "shell labmaze --save include-cstdint --reason 'GCC 13 no longer includes it by the way.'",
    shared=(*TOOL_FLAGS, "jobs"),
    command=Value("COMMAND", "Run this with /bin/sh instead, and exit with its code."),
    save=Value("NAME", "On leaving, save the edits as a patch of this name, and list it in the recipe."),
    reason=Value("TEXT", "With --save: why the patch is needed."),
    resume=Value("FILE", "Begin with the unsaved edits that an earlier shell kept in this file."),
)
def shell(
    flags: RecipeFlags,
    *,
    command: str | None = None,
    save: str | None = None,
    reason: str = "",
    resume: str = "",
) -> int:
    """Open a shell in the patched tree, with the build's environment and its `bazel`."""
    from felloe.authoring.new_patch import NewPatch
    from felloe.authoring.shell import Shell, ShellRequest
    from felloe.cli.progress import Console
    from felloe.cli.selection import request_of
    from felloe.orchestration.planning import Workload

    workload = Workload(request_of(flags))
    options, (plans, _) = workload.request.options, workload.recipe_plans()
    if len(plans) > 1:
        raise UsageError(
            f"A shell is for one cell, and this asks for {len(plans)}.", "Give each flag one value."
        )
    if reason and save is None:
        raise UsageError("--reason belongs to a patch.", "Add --save NAME.")
    patch = None if save is None else NewPatch(plans[0].loaded, save, reason)
    request = ShellRequest(command, patch, expand_home(resume) if resume else None)
    with Console(every_step=True) as console, workload.fetcher(console) as fetcher:
        return Shell(plans[0], options, workload.host, fetcher, request).run()
