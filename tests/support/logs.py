"""Sample logs for `explain`, and the ways in which real logs are untidy.

caused/ holds the output of real tools that were made to fail, cut to the lines around the failure, with paths
rewritten. A file's name starts with its cause. composed.toml was written for the tests.
"""

import io
import re
import textwrap
import tomllib

import tomlkit

from felloe.diagnose.explain import explain_stream
from tests.support.cli import ROOT

DATA = ROOT / "tests/unit/diagnose/data"
CAUSED = sorted((DATA / "caused").glob("*.log"))
COMPOSED = tomllib.loads((DATA / "composed.toml").read_text())
SAMPLES = [(log.name.split(".")[0], log.read_text()) for log in CAUSED] + [
    (cause, text) for cause, texts in COMPOSED.items() for text in texts
]
PRINTED = re.compile(r"In the recipe, under \[([\w.]+)\], (?:add|set): (.*)")
KILLED = "g++: fatal error: Killed signal terminated program cc1plus"


def causes(log):
    return explain_stream(io.BytesIO(log.encode() if isinstance(log, str) else log))


def first(log):
    return next((cause.id for cause in causes(log)), "none")


def following(advice, text):
    """The recipe after a reader has done as the lines say."""
    document = tomllib.loads(text)
    lines = PRINTED.findall(advice)
    assert lines, advice
    for name, line in lines:
        table = document
        for part in name.split("."):
            table = table.setdefault(part, {})
        for key, value in tomllib.loads(line).items():
            if isinstance(value, list):
                present = table.get(key, [])
                value = present + [item for item in value if item not in present]
            table[key] = value
    return tomlkit.dumps(document)


def wrapped(text, width):
    return "\n".join(part for line in text.split("\n") for part in textwrap.wrap(line, width) or [""])


def prefixed(text, prefix):
    return "\n".join(prefix + line for line in text.split("\n"))


DISGUISES = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "colour": lambda text: text.replace(" ", "\x1b[0m \x1b[1;31m"),
    "colour-without-escape": lambda text: text.replace(" ", "[0m [91m"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be-unmarked": lambda text: text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1", "ignore") + b"\n\xe9",
    "buildkit": lambda text: prefixed(text, "#12 34.56 "),
    "actions": lambda text: prefixed(text, "2026-01-02T03:04:05.1234567Z "),
    "gh-run-view": lambda text: prefixed(text, "build (arm64)\tRun pip\t2026-01-02T03:04:05.1234567Z "),
    "compose": lambda text: prefixed(text, "web_1  | "),
    "quoted": lambda text: prefixed(text, "> "),
}
WIDTHS = [40, 79, 120]
MARGINS = ["", "      ", "  │ ", "#8 1.25 ", "2026-01-02T03:04:05Z #8 1.25 "]
