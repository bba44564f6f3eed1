"""Messages, findings and JSON, as people and programs read them."""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TextIO

from felloe.findings import Finding, errors_in
from felloe.system.redact import redact, redact_document

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_CI_COMMAND = re.compile(r"(^\s*:(?=:)|##(?=\[))(.)", re.MULTILINE)
# What a program opens or passes on, and so must get as it is.
_VERBATIM = frozenset({"path", "manifest", "log", "bundle", "page", "flags"})


def printable(text: str) -> str:
    """Return the text without secrets, and with nothing that could steer a terminal or a CI runner."""
    text = redact(text)
    return _CI_COMMAND.sub(r"\1\\\2", _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text))


def styled(text: str, style: str, stream: TextIO | None = None) -> str:
    if (
        (stream or sys.stdout).isatty()
        and not os.environ.get("NO_COLOR")
        and os.environ.get("TERM") != "dumb"
    ):
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
    return text


def print_json(document: object) -> None:
    # The same JSON, with nothing that a CI runner would take for a command.
    print(json.dumps(redact_document(document, _VERBATIM), indent=2).replace("##[", "##\\u005b"))


def print_problem(label: str, message: str, fix: str = "", stream: TextIO | None = None) -> None:
    stream = stream or sys.stderr
    colour = {"warning": "yellow", "note": "dim"}.get(label.split()[0], "red")
    print(f"{styled(label + ':', colour, stream)} {_indented(message)}", file=stream)
    if fix:
        print(f"  {styled('fix:', 'bold', stream)} {_indented(fix)}", file=stream)


def print_findings(findings: Iterable[Finding], stream: TextIO | None = None) -> None:
    for finding in findings:
        where = f"{finding.path}: " if finding.path else ""
        label = f"{finding.severity} [{finding.id}]"
        print_problem(label, where + finding.message, finding.fix, stream or sys.stdout)


def report_findings(subject: str, findings: list[Finding], as_json: bool) -> int:
    """Print the findings with a verdict, and return the exit code."""
    if as_json:
        print_json({"findings": [asdict(finding) for finding in findings]})
    else:
        print_findings(findings)
        print(printable(f"{subject}: {tally(findings, 'nothing wrong was found')}."))
    return 1 if errors_in(findings) else 0


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def tally(findings: Sequence[Finding], if_none: str = "no faults") -> str:
    """Count the findings of each severity, such as "1 error, 2 warnings"."""
    errors = len(errors_in(findings))
    counts = {"error": errors, "warning": len(findings) - errors}
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count) or if_none


def print_table(rows: Iterable[Iterable[str]], stream: TextIO | None = None) -> None:
    table = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(map(str.ljust, row, widths)).rstrip(), file=stream or sys.stdout)


def wrapped(text: str, lead: str = "") -> list[str]:
    """Split the text into lines that fit the terminal. The first begins with `lead`, and the rest hang."""
    width = max(shutil.get_terminal_size().columns - 1, len(lead) + 20)
    return textwrap.wrap(
        printable(text), width, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )


def _indented(text: str) -> str:
    return printable(text).replace("\n", "\n    ")
