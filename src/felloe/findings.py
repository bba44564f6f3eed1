"""What `check`, `doctor` and `lint` report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    """One fault, with its fix. The id is a promise to users."""

    id: str
    severity: Severity
    path: str
    message: str
    fix: str


@dataclass(frozen=True)
class Check:
    """One subject that was looked at before a build: what was seen, and what is wrong with it."""

    name: str
    detail: str
    findings: Sequence[Finding] = ()


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]
