"""felloe's own workflow, as far as it can be checked without GitHub."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

from felloe.store.lock_file import read_lock
from tests.support.cli import ROOT, felloe
from tests.support.plain import write_files
from tests.support.services import conda_prefix

WORKFLOW = ROOT / ".github/workflows/felloe.yml"


def test_it_passes_actionlint():
    tools = conda_prefix("actionlint", ["actionlint=1.7", "shellcheck"]) / "bin"
    env = {**os.environ, "PATH": f"{tools}:{os.environ['PATH']}"}
    done = subprocess.run(["actionlint", WORKFLOW], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_cell_that_it_proves_exists_and_has_the_runner_that_matrix_gives_it():
    job = yaml.safe_load(WORKFLOW.read_text())["jobs"]["prove"]
    matrix = job["strategy"]["matrix"]
    command = next(step["run"] for step in job["steps"] if "invoke build" in step.get("run", ""))
    for tf in matrix["tf"]:
        words = shlex.split(re.sub(r"\$\{\{.*\}\}", tf, command))[2:]
        jobs = felloe("matrix", *words, "--format", "github").json["include"]
        assert sorted(job["runner"] for job in jobs) == sorted(matrix["runner"])


def test_each_push_builds_2_8_on_two_macs_and_both_linuxes_whatever_becomes_of_the_tests():
    workflow = yaml.safe_load(WORKFLOW.read_text())
    job = workflow["jobs"]["headline"]
    assert workflow[True]["push"] is None  # YAML reads `on` as true. No branch or tag is left out.
    assert "needs" not in job
    runners = job["strategy"]["matrix"]["runner"]
    assert runners == ["ubuntu-24.04", "ubuntu-24.04-arm", "macos-15", "macos-26"]
    assert any("./invoke build tensorflow-text --tf 2.8\n" in step.get("run", "") for step in job["steps"])


def test_a_release_gets_each_wheel_with_its_own_manifest_and_one_lock_file_for_all():
    for runner, platform in {"macos-15": "mac", "macos-26": "mac", "ubuntu-24.04": "linux"}.items():
        pins = f'schema = 2\n[[pins]]\nkind = "conda"\nrequest = {{ subdir = "{platform}" }}\nfiles = []'
        files = {f"{platform}.whl": runner, f"{platform}.whl.json": runner, "felloe.lock": pins}
        write_files(Path("built", f"headline-{runner}"), files)
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["release"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("name") == "Gather")
    script = script.replace(".venv/bin/python", sys.executable)
    subprocess.run(script, shell=True, check=True, cwd=ROOT, env={"RUNNER_TEMP": os.getcwd()})
    assert {path.name: path.read_text().strip() for path in Path("release").glob("*.whl*")} == {
        "linux.whl": "ubuntu-24.04",
        "linux.whl.json": "ubuntu-24.04",
        "mac.whl": "macos-26",
        "mac.whl.json": "macos-26",
    }
    assert len(read_lock(Path("release/felloe.lock"))) == 2
