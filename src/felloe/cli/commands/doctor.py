"""The doctor command."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from felloe.cli.command import Value, flag_for
from felloe.cli.output import print_json, print_table, printable, report_findings, styled
from felloe.cli.recipe_flags import RecipeFlags, recipe_command
from felloe.errors import UsageError
from felloe.findings import Finding, errors_in
from felloe.targets import parse_platform


@recipe_command(
    "doctor tensorflow-text --tf 2.8",
    "doctor --env .venv",
    "doctor --constraints --tf 2.9 --platform macos-arm64 > constraints.txt",
    shared=("set", "release", "source", "bazel", "bazel_from", "bazel_flag", "offline", "locked"),
    recipes="optional",
    passes_on=("tf",),
    recipe="Check that this machine can build this recipe. Without one, an environment is checked.",
    env=Value(
        "DIR", "The environment to check, or a folder that pip installed into. Default: the active one."
    ),
    constraints="Print a pip constraints file of versions that work with --tf.",
    tf=Value(
        "VERSION",
        "With --constraints, or a recipe that has this parameter: the TensorFlow release, such as 2.9.",
    ),
    platform=Value("PLATFORM", "Such as macos-arm64. Default: the environment's, or else this machine's."),
    python=Value(
        "VERSION", "The Python to build for. With --constraints: refuse a release that has no wheel for it."
    ),
)
def doctor(
    flags: RecipeFlags,
    *,
    env: str | None = None,
    constraints: bool = False,
    tf: str = "",
    platform: str = "",
    python: str = "",
    json: bool = False,
) -> int:
    """Check that this machine can build a recipe, or find what is wrong in a Python environment."""
    if flags.recipe:
        if constraints or env is not None:
            raise UsageError("--env and --constraints do not go with a recipe.", "Run doctor once for each.")
        settings = [*flags.set, *([f"tf={tf}"] if tf else [])]
        return _check_recipe(replace(flags, set=settings, python=python, platform=platform), json)
    if given := [*flags.parameters, *(name for name, value in vars(flags).items() if value)]:
        raise UsageError(f"{flag_for(given[0])} goes with a recipe.", "Name one: felloe doctor RECIPE")
    if constraints:
        if env is not None:
            raise UsageError("--constraints does not read an environment.", "Leave out --env.")
        return _print_constraints(tf, platform, python, json)
    if tf or python:
        raise UsageError("--tf and --python describe a constraints file.", "Add --constraints.")
    return _check_environment(env, platform, json)


def _check_environment(env: str | None, platform: str, json: bool) -> int:
    from felloe.diagnose.doctor import examine
    from felloe.targets import host_platform
    from felloe.wheels.installed.environment import active_environment, read_environment

    if env == "":
        raise UsageError("--env is empty.", "Name an environment, or leave it out for the active one.")
    chosen = str(parse_platform(platform, host_platform())) if platform else ""
    environment = read_environment(Path(env) if env else active_environment(), chosen)
    details = filter(None, (f"{len(environment.distributions)} packages", environment.platform))
    result = examine(environment)
    if not json:
        print(printable(result.scope()))
    return report_findings(f"{environment.path} ({', '.join(details)})", result.findings, json)


def _check_recipe(flags: RecipeFlags, json: bool) -> int:
    from felloe.cli.selection import request_of
    from felloe.orchestration.planning import Workload
    from felloe.pipeline.readiness import Readiness
    from felloe.system.report import Reporter

    workload = Workload(request_of(flags))
    options, (plans, _) = workload.request.options, workload.recipe_plans()
    findings: list[Finding] = []
    with workload.fetcher(Reporter()) as fetcher:
        readiness = Readiness(workload.host, fetcher)
        for plan in plans:
            checks = readiness.of(plan, options.source)
            findings += [finding for check in checks for finding in check.findings]
            if not json:
                print(styled(printable(plan.title), "bold"))
                print_table(_check_row(check.name, check.detail, check.findings) for check in checks)
    return report_findings(plans[0].loaded.recipe.name, list(dict.fromkeys(findings)), json)


def _check_row(name: str, detail: str, findings: Sequence[Finding]) -> tuple[str, ...]:
    if not findings:
        return "", "ok", name, detail
    verdict = "error" if errors_in(findings) else "warning"
    return "", verdict, name, f"see {', '.join(dict.fromkeys(finding.id for finding in findings))} below"


def _print_constraints(tf: str, platform: str, python: str, json: bool) -> int:
    from felloe.frameworks.registry import FRAMEWORKS
    from felloe.targets import host_platform

    if not tf:
        raise UsageError("--constraints needs a TensorFlow release.", "Add one: --tf 2.9")
    lines = FRAMEWORKS["tensorflow"].constraints(
        tf, parse_platform(platform, host_platform()) if platform else host_platform(), python
    )
    if json:
        print_json({"constraints": [line for line in lines if not line.startswith("#")]})
    else:
        print("\n".join(lines))
    return 0
