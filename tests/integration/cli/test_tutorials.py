"""Follows the README and the tutorials to the letter.

Each command of a `console` block runs, and the lines that it shows must appear in that order. A `diff` block
is an edit to make, and a `toml` block must be in a recipe. An `sh` block needs what cannot be had here, such
as a Mac: tests/unit/test_manual.py checks that its flags exist.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from felloe.pipeline.job import STEPS
from felloe.store.cache import Cache
from felloe.targets import LINUX_X86_64, host_platform
from tests.support.cli import ROOT, environment
from tests.support.isolation import forget_results
from tests.support.sources import GIT_IDENTITY
from tests.support.tiny import edit

pytestmark = pytest.mark.skipif(host_platform() != LINUX_X86_64, reason="They show this platform's output.")

TUTORIALS = ROOT / "docs/tutorials"
# What differs between machines and days, and what may stand in its place.
VARYING = {
    r"\.\.\.": ".*",
    r"\b\d+(?:\.\d|m\d\d)s\b": r"[\d.m]+s",
    r"(?<=glibc )2\.\d+": r"2\.\d+",
    r"\d+(?= packages| wheels)": r"\d+",
    r" +": " +",
}


def pattern_for(line):
    if step := re.match(f"  ({'|'.join(STEPS)}) ", line):
        return f"{step[0]}.*"  # Whether it has work to do depends on what is cached.
    patterns = [*VARYING.values()]

    def translate(piece):
        return patterns[piece.lastindex - 1] if piece.lastindex else re.escape(piece[0])

    return re.sub("".join(f"({varying})|" for varying in VARYING) + ".", translate, line)


def first_missing(shown, output):
    """Return the first of the lines that does not appear after those before it."""
    lines = iter(output.splitlines())
    for line in shown:
        if line != "..." and not any(re.fullmatch(pattern_for(line), printed) for printed in lines):
            return line
    return None


class Reader:
    """Types commands into what seems one shell: `$?` and an exported PATH carry over."""

    def __init__(self):
        path = f"{Path(sys.executable).parent}:{environment()['PATH']}"
        self.env, self.code = environment({**GIT_IDENTITY, "CHECKOUT": ROOT, "PATH": path}), 0

    def follow(self, page):
        blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        assert "console" in dict(blocks)
        for kind, block in blocks:
            if kind == "console":
                self.type(block)
            elif kind == "toml":
                assert any(block in path.read_text() for path in Path("recipes").glob("*/recipe.toml")), block
            elif kind == "diff":
                header, old, new = block.splitlines()
                edit(Path(header.removeprefix("--- ")), old[1:], new[1:])

    def type(self, block):
        entries = re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]
        for entry, following in zip(entries, [*entries[1:], ""], strict=True):
            command, *shown = entry.splitlines()
            output = self.run(command)
            fails = following.startswith("echo $?") or any(line.startswith("error:") for line in shown)
            assert self.code == fails, output
            assert first_missing(shown, output) is None, output

    def run(self, command):
        script = f"trap 'printf %s \"$PATH\" >.path' EXIT; (exit {self.code}); {command}"
        words = ["bash", "-o", "pipefail", "-c", script]
        done = subprocess.run(
            words, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self.code, self.env["PATH"] = done.returncode, Path(".path").read_text()
        print(f"$ {command}\n{done.stdout}", end="")
        return done.stdout


def test_output_must_have_each_line_in_order_but_for_its_times():
    shown = ["a  tested  1.0s  a...whl", "...", "done."]
    assert first_missing(shown, "note\na tested 2m03s a-1.whl\ndone.") is None
    assert first_missing(shown, "a failed 1.0s a-1.whl\ndone.") == shown[0]
    assert first_missing(shown, "done.\na tested 1.0s a-1.whl") == "done."


def test_tensorflow_text_as_far_as_it_needs_no_mac():
    Reader().follow(TUTORIALS / "tensorflow-text.md")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", *sorted(set(TUTORIALS.glob("*.md")) - {TUTORIALS / "tensorflow-text.md"})],
    ids=lambda page: page.stem,
)
def test_each_command_prints_what_the_page_shows(page):
    if "$ python3.11 " in page.read_text() and not shutil.which("python3.11"):
        pytest.skip("It installs into a Python 3.11.")
    forget_results(Cache().plain_root)
    Reader().follow(page)
