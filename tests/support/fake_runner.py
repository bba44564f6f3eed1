"""Stands in for the services' runners: it runs the templates' own scripts, and none of their actions."""

import json
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.cli import ROOT, environment

WORKFLOW_PATH, GITLAB = ROOT / "ci/github/felloe.yml", ROOT / "ci/gitlab"
WORKFLOW = yaml.safe_load(WORKFLOW_PATH.read_text())
PARENT = yaml.safe_load((GITLAB / "felloe.yml").read_text())


def _bash(script, variables):
    # Where the install is left out, the scripts find the felloe that is being tested.
    variables = {"PATH": f"{Path(sys.executable).parent}:{environment()['PATH']}", **variables}
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, env=environment(variables), capture_output=True, text=True)


def _pairs(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


class FakeGitHubJob:
    def __init__(self, name, temp, inputs, matrix=None, env=None, secrets=None):
        declared = WORKFLOW[True]["workflow_call"]  # YAML reads `on` as true.
        inputs = {**{key: table.get("default", "") for key, table in declared["inputs"].items()}, **inputs}
        secrets = {name: (secrets or {}).get(name, "") for name in declared["secrets"]}
        self.context = {"inputs": inputs, "matrix": matrix, "secrets": secrets}
        self.steps = {step["name"]: step for step in WORKFLOW["jobs"][name]["steps"] if "run" in step}
        temp.mkdir()
        self.files = {f"GITHUB_{kind}": temp / kind for kind in ("OUTPUT", "ENV", "PATH", "STEP_SUMMARY")}
        for path in self.files.values():
            path.touch()
        self.env = {**self.files, "RUNNER_TEMP": temp, "GITHUB_ACTIONS": "true", **(env or {})}

    def run(self, name, code=0):
        def value(match):
            found = self.context[match[1]][match[2]]
            return found if isinstance(found, str) else json.dumps(found)

        step = self.steps[name]
        own = {
            key: re.sub(r"\$\{\{ (\w+)\.([\w-]+) \}\}", value, text)
            for key, text in {**WORKFLOW["env"], **step.get("env", {})}.items()
        }
        added = self.files["GITHUB_PATH"].read_text().split()
        path = {"PATH": ":".join([*added, environment()["PATH"]])} if added else {}
        done = _bash(step["run"], {**_pairs(self.files["GITHUB_ENV"]), **self.env, **own, **path})
        assert done.returncode == code, done.stdout + done.stderr
        return done

    @property
    def outputs(self):
        return _pairs(self.files["GITHUB_OUTPUT"])


def run_gitlab_job(pipeline, name, variables, *, install=False, code=0):
    job, own = {}, {}
    while name:
        job, own = {**pipeline[name], **job}, {**pipeline[name].get("variables", {}), **own}
        name = pipeline[name].get("extends")
    own = {
        key: value["value"] if isinstance(value, dict) else value.replace("$CI_PROJECT_DIR", str(Path.cwd()))
        for key, value in own.items()
    }
    script = "\n".join(line for line in job["script"] if install or "install.sh" not in line)
    defaults = {**PARENT["variables"], "FELLOE_TEMPLATE": GITLAB, "GITLAB_CI": "true"}
    done = _bash(script, {**defaults, **own, **variables})
    assert done.returncode == code, done.stdout + done.stderr
    return done
