"""The faults that a wheel can have. The ids are a promise to users: see docs/reference/wheels.md."""

from collections.abc import Callable, Iterable
from typing import Literal

from felloe.errors import FelloeError
from felloe.findings import Finding

FaultId = Literal[
    "archive-unreadable",
    "archive-limit",
    "file-name",
    "member-path",
    "member-duplicate",
    "member-symlink",
    "member-encoding",
    "member-case",
    "member-name",
    "metadata-missing",
    "metadata-invalid",
    "metadata-mismatch",
    "record-hash",
    "record-unlisted",
    "record-stale",
    "requirement-invalid",
    "requirement-conflict",
    "entry-point-invalid",
    "tag-mismatch",
    "tag-unusable",
    "tag-unchecked",
    "binary-malformed",
    "native-in-pure-wheel",
    "wrong-architecture",
    "wrong-python",
    "init-missing",
    "executable-stack",
    "segment-misaligned",
    "page-size",
    "cpu-level",
    "rpath-duplicate",
    "zero-fill-offset",
    "strings-misaligned",
    "glibc-version",
    "libstdcxx-version",
    "macos-version",
    "macos-minor-version",
    "signature-missing",
    "signature-stale",
    "build-path",
    "library-missing",
    "library-unreachable",
    "symbol-missing",
    "cxx11-abi",
]

# Even as a warning, such a fault keeps `retag` from writing a tag that the user chose.
UNMET_PROMISES: tuple[FaultId, ...] = ("macos-version",)
# An error of these kinds that is left after a repair means that the repair failed.
REPAIRED: tuple[FaultId, ...] = (
    "library-missing",
    "library-unreachable",
    "signature-missing",
    "signature-stale",
    "executable-stack",
    "rpath-duplicate",
    "zero-fill-offset",
)

Warn = Callable[[str, str], None]  # Takes a message and its fix.


class WheelError(FelloeError):
    """A fault that stops the reading of a wheel."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(f"{finding.path}: {finding.message}", finding.fix)
        self.finding = finding


def fault(id: FaultId, path: str, message: str, fix: str, *, fatal: bool = True) -> Finding:
    return Finding(id, "error" if fatal else "warning", path, message, fix)


def warning(id: FaultId, path: str, message: str, fix: str) -> Finding:
    return fault(id, path, message, fix, fatal=False)


def ignore(message: str, fix: str) -> None:
    """The `Warn` of a caller that shows no warnings."""


def refuse(findings: Iterable[Finding]) -> None:
    """Raise the first error, if there is one."""
    for finding in findings:
        if finding.severity == "error":
            raise WheelError(finding)


def some_of(names: Iterable[str], limit: int = 3) -> str:
    """Return the first few names for a message, and how many more there are."""
    ordered = sorted(names)
    rest = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return ", ".join(ordered[:limit]) + rest
