"""The check command."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import groupby

from felloe.cli.command import Value, command
from felloe.cli.output import print_findings, print_json, printable, tally
from felloe.cli.wheel_files import EXCLUDE_HELP, WHEEL_HELP, find_wheels
from felloe.findings import Finding, errors_in

_SHOWN = 5


@command(
    "check dist",
    "check tensorflow_text-2.8.2-*.whl --against tensorflow-2.8.4-*.whl",
    "check mpi4py-*.whl --exclude 'libmpi.so*'",
    wheel=WHEEL_HELP,
    against=Value("WHEEL", "The wheel of a package that supplies libraries or symbols. Repeatable."),
    exclude=EXCLUDE_HELP,
    strict="Fail on warnings too.",
)
def check(
    wheel: Sequence[str],
    *,
    against: Sequence[str] = (),
    exclude: Sequence[str] = (),
    strict: bool = False,
    json: bool = False,
) -> int:
    """Find what would stop a wheel from installing or loading, without running it."""
    from felloe.frameworks.registry import TWINS
    from felloe.wheels.check.wheel import check_wheel

    providers, everything = find_wheels(against), []
    documents: list[dict[str, str]] = []
    for path in find_wheels(wheel):
        findings = check_wheel(path, providers, exclude, twins=TWINS)
        everything += findings
        documents += ({**asdict(finding), "wheel": str(path)} for finding in findings)
        if not json:
            _print_briefly(findings)
            print(f"{printable(path.name)}: {tally(findings)}")
    if json:
        print_json({"findings": documents})
    return 1 if errors_in(everything) or (strict and everything) else 0


def _print_briefly(findings: Sequence[Finding]) -> None:
    """Print one entry for the members that share a fault, and only a few entries of each kind."""
    from felloe.wheels.faults import some_of

    for (_, id), alike in groupby(findings, lambda finding: (finding.severity, finding.id)):
        paths: dict[Finding, list[str]] = {}
        for finding in alike:
            paths.setdefault(replace(finding, path=""), []).append(finding.path)
        entries = list(paths.items())
        print_findings(replace(finding, path=some_of(members, 1)) for finding, members in entries[:_SHOWN])
        if hidden := sum(len(members) for _, members in entries[_SHOWN:]):
            print(f"... and {hidden} more [{id}]; --json lists them all.")
