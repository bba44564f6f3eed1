"""Follows the tutorial on recipes to the letter: its commands run, and the output it shows must appear."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from felloe.pipeline.manifest import manifest_path
from felloe.targets import LINUX_X86_64, host_platform
from tests.support.cli import ROOT, environment
from tests.support.sources import GIT_IDENTITY
from tests.support.tiny import edit

GUIDE = ROOT / "docs/tutorials/first-recipe.md"


def run_session(block):
    path = f"{Path(sys.executable).parent}:{environment()['PATH']}"
    env = environment({**GIT_IDENTITY, "CHECKOUT": ROOT, "PATH": path})
    for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = entry.splitlines()
        done = subprocess.run(
            ["bash", "-c", command], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert done.returncode == any(line.startswith("error:") for line in shown), done.stdout
        for line in shown:
            pattern = ".*".join(map(re.escape, line.split("...")))
            pattern = re.sub(r"(\\ )+", " +", pattern)  # A column's width depends on what is cached.
            assert re.search(f"^{pattern}$", done.stdout, re.MULTILINE), f"{line}\nis not in\n{done.stdout}"


@pytest.mark.skipif(host_platform() != LINUX_X86_64, reason="The guide shows this platform's output.")
@pytest.mark.slow
def test_the_guide_leads_from_new_to_a_tested_wheel():
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", GUIDE.read_text(), re.MULTILINE | re.DOTALL):
        if kind == "console":
            run_session(block)
        elif kind == "toml":
            assert block in Path("recipes/roman/recipe.toml").read_text()
        elif kind == "diff":
            header, old, new = block.splitlines()
            edit(Path(header.removeprefix("--- ")), old[1:], new[1:])
    (wheel,) = Path("dist").glob("*.whl")
    assert "roman/_roman.so" in zipfile.ZipFile(wheel).namelist()
    assert json.loads(manifest_path(wheel).read_text())["verified"] == "tested"
