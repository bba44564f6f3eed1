"""Messages, findings and JSON, as people and programs read them."""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import TextIO

from felloe.findings import Finding, errors_in
from felloe.system.redact import redact, redact_document

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_NARROWEST_COLUMN = 24
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_CI_COMMAND = re.compile(r"(^\s*:(?=:)|##(?=\[))(.)", re.MULTILINE)
# What a program opens or passes on, and so must get as it is.
_VERBATIM = frozenset({"path", "manifest", "log", "bundle", "page", "flags"})


def printable(text: str) -> str:
    """Return the text without secrets, and with nothing that could steer a terminal or a CI runner."""
    text = redact(text)
    return _CI_COMMAND.sub(r"\1\\\2", _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text))


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def width_of(stream: TextIO) -> int:
    """Return the columns of a terminal. A pipe or a file has no limit, so that each record is one line."""
    if not stream.isatty():
        return sys.maxsize
    return os.get_terminal_size(stream.fileno()).columns or shutil.get_terminal_size().columns


def styled(text: str, style: str, stream: TextIO | None = None) -> str:
    if is_terminal(stream or sys.stdout) and not os.environ.get("NO_COLOR"):
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
    return text


def print_json(document: object) -> None:
    # The same JSON, with nothing that a CI runner would take for a command.
    print(json.dumps(redact_document(document, _VERBATIM), indent=2).replace("##[", "##\\u005b"))


def print_problem(label: str, message: str, fix: str = "", stream: TextIO | None = None) -> None:
    stream = stream or sys.stderr
    colour = {"warning": "yellow", "note": "dim"}.get(label.split()[0], "red")
    text = "\n".join(_fitted(f"{label}: {_indented(message)}", width_of(stream)))
    print(styled(f"{label}:", colour, stream) + text.removeprefix(f"{label}:"), file=stream)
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
    """Print aligned columns. On a terminal the last is wrapped between words, beside its row or below it."""
    stream = stream or sys.stdout
    table, columns = [[printable(cell) for cell in row] for row in rows], width_of(stream)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for *cells, last in table:
        lead = "".join(f"{cell:<{width}}  " for cell, width in zip(cells, widths, strict=False))
        room = columns - len(lead)
        if len(last) <= room or not last.strip():
            lines = [lead + last]
        elif room >= max(_NARROWEST_COLUMN, *map(len, last.split())):
            lines = _fill(last, columns, lead, " " * len(lead))
        else:
            lines = [lead, *_fill(last, columns, "  ", "  ")]
        print("\n".join(line.rstrip() for line in lines), file=stream)


def command_lines(words: Sequence[str], lead: str, columns: int) -> list[str]:
    """Lay out words that are quoted for a shell, with a backslash wherever a line has to end."""
    if len(lead + " ".join(words)) <= columns:
        return [lead + " ".join(words)]
    lines = [lead + words[0]]
    for word in words[1:]:
        if len(f"{lines[-1]} {word} \\") <= columns:
            lines[-1] += f" {word}"
        else:
            lines[-1] += " \\"
            lines.append(f"{lead}  {word}")
    return lines


def shortened(wheel: str) -> str:
    """Return a wheel's name with `*` for all its platform tags but the last, as a shell would match it."""
    return re.sub(r"-[^-/]+\.([^-./]+\.whl)$", r"-*\1", wheel)


def wrapped(text: str, lead: str = "") -> list[str]:
    """Split the text into lines that fit the terminal. The first begins with `lead`, and the rest hang."""
    width = max(shutil.get_terminal_size().columns - 1, len(lead) + 20)
    return textwrap.wrap(
        printable(text), width, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )


def _fill(text: str, columns: int, first: str, rest: str) -> list[str]:
    """Wrap between words. A wheel's name that is longer than a line is shortened."""
    words = [shortened(word) if len(rest + word) > columns else word for word in text.split(" ")]
    return textwrap.wrap(
        " ".join(words),
        columns,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _fitted(message: str, columns: int) -> Iterator[str]:
    """Wrap a message's first line, and any that names a wheel. The others may be commands to copy."""
    for number, line in enumerate(message.split("\n")):
        if len(line) > columns and (number == 0 or ".whl" in line):
            yield from _fill(line, columns, "", "    ")
        else:
            yield line


def _indented(text: str) -> str:
    return printable(text).replace("\n", "\n    ")
