import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from felloe.publishing.ci_matrix import github_matrix
from felloe.publishing.index import write_index
from felloe.system.report import Reporter
from tests.support.cli import ROOT, felloe
from tests.support.fake_runner import GITLAB, PARENT, WORKFLOW, WORKFLOW_PATH, FakeGitHubJob, run_gitlab_job
from tests.support.index_samples import HOSTILE, Page, hosting, pip_reads, wheel
from tests.support.services import conda_prefix
from tests.support.small_index import SmallIndex, sdist_recipe
from tests.support.tiny import Tiny

CHILD = yaml.safe_load((GITLAB / "jobs.yml").read_text())
NARROW = f"--platform linux-x86_64 --greeting {shlex.quote(HOSTILE)}"


def lint(*words, stdin=None):
    tools = conda_prefix("actionlint", ["actionlint=1.7", "shellcheck"]) / "bin"
    env = {**os.environ, "PATH": f"{tools}:{os.environ['PATH']}"}
    done = subprocess.run(words, env=env, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_workflow_and_the_call_in_the_docs_pass_actionlint(tmp_path):
    workflows = tmp_path / ".github/workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(WORKFLOW_PATH, workflows)
    (call,) = re.findall(r"```yaml\n(# \.github.*?)```", (ROOT / "docs/how-to/ci.md").read_text(), re.DOTALL)
    (workflows / "wheels.yml").write_text(call)
    lint("actionlint")


def test_the_gitlab_scripts_pass_shellcheck():
    scripts = [job["script"] for job in (*PARENT.values(), *CHILD.values()) if "script" in job]
    assert len(scripts) == 3
    lint("shellcheck", GITLAB / "install.sh")
    for script in scripts:
        lint("shellcheck", "--shell=bash", "--exclude=SC1091", "-", stdin="\n".join(script))


def test_a_gitlab_build_ends_in_time_to_save_its_cache():
    job = CHILD[".felloe-build"]
    assert job["variables"]["RUNNER_SCRIPT_TIMEOUT"] == "$FELLOE_TIMEOUT"
    hours, minutes = map(int, re.fullmatch(r"(\d+)h(\d+)m", PARENT["variables"]["FELLOE_TIMEOUT"]).groups())
    assert hours * 60 + minutes <= int(job["timeout"].removesuffix("h")) * 60 - 10
    assert job["cache"]["when"] == "always"


def test_no_expression_is_written_into_a_script():
    scripts = [step["run"] for job in WORKFLOW["jobs"].values() for step in job["steps"] if "run" in step]
    assert scripts
    assert not any("${{" in script for script in scripts)
    assert not any("$[[" in path.read_text() for path in GITLAB.iterdir())


def test_the_workflow_knows_an_empty_matrix_and_reads_only_keys_that_exist():
    assert WORKFLOW["jobs"]["build"]["if"].endswith(f"!= '{github_matrix([])}'")
    job = felloe("matrix", "labmaze", "--format", "github").json["include"][0]
    assert set(re.findall(r"\{\{ matrix\.(\w+)", WORKFLOW_PATH.read_text())) <= set(job)


@pytest.mark.parametrize("source", ["felloe", "", "--index-url=https://example.org"])
def test_felloe_is_never_installed_by_name(tmp_path, source):
    closed = {"PIP_NO_INDEX": "1"}
    job = FakeGitHubJob("matrix", tmp_path / "temp", {"felloe": source}, env=closed)
    assert "must be git+" in job.run("Install felloe", code=2).stdout
    done = run_gitlab_job(PARENT, "felloe-matrix", {"FELLOE_FROM": source, **closed}, install=True, code=2)
    assert "must be git+" in done.stderr


def test_publishing_on_github_needs_an_address(tmp_path):
    job = FakeGitHubJob("matrix", tmp_path / "temp", {"recipe": "labmaze", "publish": True})
    assert "needs url" in job.run("List the jobs", code=2).stdout


@pytest.fixture
def site(tmp_path):
    """Pages that have the tiny project's wheel for Python 3.12 already."""
    wheel(tmp_path / "www/site", "tiny", "cp312-cp312-manylinux2014_x86_64")
    write_index(tmp_path / "www/site", "", Reporter(), keep_published=False)
    with hosting(tmp_path / "www") as server:
        server.pages, server.pip = f"{server.url}/site", pip_reads(f"{server.url}/usual")
        yield server


def proofs(folder):
    return [(row.split()[0], row.split()[4]) for row in Page(folder / "index.html").texts("tr")[1:]]


def test_the_github_scripts_build_what_is_missing_and_keep_what_is_published(tmp_path, site):
    Tiny(tmp_path, unique=False)
    inputs = {"recipe": "./recipe", "url": site.pages, "publish": True, "matrix-flags": NARROW}
    inputs["build-flags"] = "--source src --until patch"
    first = FakeGitHubJob("matrix", tmp_path / "1", inputs, env=site.pip)
    first.run("List the jobs")
    (cell,) = json.loads(first.outputs["jobs"])["include"]
    built = FakeGitHubJob("build", tmp_path / "2", inputs, cell).run("Build")
    assert "$(touch pwned) `touch pwned` $HOME" in built.stderr
    assert "Python 3.13, linux-x86_64" in built.stderr
    FakeGitHubJob("publish", tmp_path / "3", inputs, env=site.pip).run("Write the index")
    assert proofs(tmp_path / "3/site") == [("3.12", "unproven")]
    assert not Path("pwned").exists()


def test_a_job_for_windows_builds_on_linux_and_hands_its_tests_to_a_windows_runner(tmp_path):
    flags = "--platform linux-x86_64,windows-x86_64 --python 3.12,3.13"
    inputs = {"recipe": "webrtcvad", "missing": False, "matrix-flags": flags, "build-flags": "--until fetch"}
    first = FakeGitHubJob("matrix", tmp_path / "1", inputs)
    first.run("List the jobs")
    _, build = json.loads(first.outputs["jobs"])["include"]
    (test,) = json.loads(first.outputs["windows"])["include"]
    assert (build["runner"], test["id"], test["python"]) == ("ubuntu-24.04", build["id"], "3.12\n3.13")
    FakeGitHubJob("build", tmp_path / "2", inputs, build).run("Build")
    shutil.move(tmp_path / "2/kit", "kit")
    assert (
        "no wheel to test" in FakeGitHubJob("test-windows", tmp_path / "3", inputs, test).run("Test").stdout
    )
    without = FakeGitHubJob("matrix", tmp_path / "4", {**inputs, "matrix-flags": ""})
    without.run("List the jobs")
    assert f"!= '{without.outputs['windows']}'" in WORKFLOW["jobs"]["test-windows"]["if"]


def test_the_github_jobs_reach_a_private_index_with_the_secret_login(tmp_path):
    login, usual = "me:made-up-pass", SmallIndex(tmp_path / "usual")
    SmallIndex(tmp_path / "private").sdist("ours")
    with hosting(tmp_path / "private", login) as server:
        address = server.url.replace("://", "://${FELLOE_LOGIN}@")
        Path("requirements.txt").write_text(f"--extra-index-url {address}/simple\nours\n")
        inputs = {"requirements": "requirements.txt", "build-flags": "--until fetch"}
        inputs["matrix-flags"] = "--python 3.13 --platform linux-x86_64"
        given = {"env": usual.env, "secrets": {"login": login}}
        first = FakeGitHubJob("matrix", tmp_path / "1", inputs, **given)
        first.run("List the jobs")
        (cell,) = json.loads(first.outputs["jobs"])["include"]
        built = FakeGitHubJob("build", tmp_path / "2", inputs, cell, **given).run("Build")
    assert "ours 1.0" in built.stderr
    assert "made-up-pass" not in first.outputs["jobs"] + built.stdout + built.stderr


def test_afresh_leaves_the_site_unread(tmp_path, site):
    words = {"recipe": "labmaze", "url": site.pages, "publish": True, "afresh": True}
    FakeGitHubJob("matrix", tmp_path / "1", words, env=site.pip).run("List the jobs")
    publish = FakeGitHubJob("publish", tmp_path / "2", words)
    wheel(tmp_path / "2/site")
    publish.run("Write the index")
    variables = {f"FELLOE_{key.upper()}": "true" if value is True else value for key, value in words.items()}
    wheel(tmp_path / "felloe-wheels")
    run_gitlab_job(gitlab_pipeline({**variables, **site.pip})[0], "felloe-pages", variables)
    assert set(site.paths) == {"/usual/labmaze/"}


def gitlab_pipeline(variables, **options):
    run_gitlab_job(PARENT, "felloe-matrix", variables, **options)
    pipeline = yaml.safe_load(Path("felloe-pipeline.yml").read_text())
    return pipeline, [name for name in pipeline if name not in CHILD]


def test_the_gitlab_scripts_build_what_is_missing_and_keep_what_is_published(tmp_path, site):
    Tiny(tmp_path, unique=False)
    variables = {
        "FELLOE_RECIPE": "./recipe",
        "FELLOE_PUBLISH": "true",
        "CI_PAGES_URL": site.pages,
        **site.pip,
    }
    variables |= {"FELLOE_MATRIX_FLAGS": NARROW, "FELLOE_BUILD_FLAGS": "--source src --until patch"}
    pipeline, (name,) = gitlab_pipeline(variables)
    built = run_gitlab_job(pipeline, name, variables)
    assert "$(touch pwned) `touch pwned` $HOME" in built.stderr
    assert "Python 3.13, linux-x86_64" in built.stderr
    run_gitlab_job(pipeline, "felloe-pages", variables)
    assert proofs(tmp_path / "felloe-wheels") == [("3.12", "unproven")]
    assert not Path("pwned").exists()
    # GitLab takes a pipeline without jobs for an error.
    pipeline, (name,) = gitlab_pipeline({**variables, "FELLOE_MATRIX_FLAGS": f"{NARROW} --python 3.12"})
    assert "Every wheel is published" in run_gitlab_job(pipeline, name, {}).stdout


@pytest.mark.slow
def test_the_gitlab_files_fit_gitlabs_schema_and_install_from_a_path(tmp_path):
    # A folder of this name, which pip would take for a project on the index.
    Path("felloe").symlink_to(ROOT)
    variables = {"FELLOE_FROM": "felloe", "FELLOE_RECIPE": "tensorflow-text", "FELLOE_MISSING": "false"}
    assert len(gitlab_pipeline({**variables, "TMPDIR": tmp_path}, install=True)[1]) > 20
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "-t", "tool", "check-jsonschema"], check=True
    )
    files = [GITLAB / "felloe.yml", tmp_path / "felloe-pipeline.yml"]
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.gitlab-ci", *files]
    subprocess.run(check, cwd="tool", check=True)


@pytest.mark.slow
def test_the_github_scripts_install_build_and_resume_from_what_is_cached(tmp_path, site):
    tiny = Tiny(tmp_path)
    inputs = {"felloe": str(ROOT), "recipe": "./recipe", "url": site.pages}
    inputs["build-flags"] = "--source src --json"
    (cell,) = felloe(
        "matrix", tiny.recipe, *("--python", "3.13", "--platform", "linux"), "--format=github"
    ).json["include"]
    job = FakeGitHubJob("build", tmp_path / "temp", inputs, cell)
    job.run("Install felloe")
    assert json.loads(job.run("Build").stdout)["artifacts"][0]["compiled"] > 0

    # The next run has only what the cache action kept.
    (kept,) = {
        step["with"]["path"]
        for step in WORKFLOW["jobs"]["build"]["steps"]
        if "cache/" in step.get("uses", "")
    }
    cache = tmp_path / "temp/felloe-cache"
    saved = cache.rename(tmp_path / "saved")
    for name in re.findall(r"felloe-cache/(\S+)", kept):
        if (saved / name).exists():
            os.renames(saved / name, cache / name)
    Path("felloe.lock").unlink()
    job.context["inputs"]["build-flags"] += " --offline"
    assert json.loads(job.run("Build").stdout)["artifacts"][0]["compiled"] == 0

    publish = FakeGitHubJob(
        "publish", tmp_path / "last", inputs, env={"PATH": f"{tmp_path}/temp/felloe/bin:/bin"}
    )
    shutil.copytree(tmp_path / "temp/wheels", tmp_path / "last/site")
    publish.run("Write the index")
    assert proofs(tmp_path / "last/site") == [("3.13", "tested"), ("3.12", "unproven")]


@pytest.mark.slow
def test_both_templates_take_several_recipes_and_requirements(tmp_path):
    index = SmallIndex(tmp_path / "index")
    for name in ("one", "two"):
        sdist_recipe(tmp_path, name, index.sdist(name))
    index.sdist("native")
    Path("our requirements.txt").write_text("native\n")
    narrow = "--python 3.13 --platform linux-x86_64"
    inputs = {"recipe": "one ./recipes/two", "requirements": "our requirements.txt", "missing": False}
    inputs |= {"matrix-flags": narrow, "build-flags": "--until fetch"}
    first = FakeGitHubJob("matrix", tmp_path / "0", inputs, env=index.env)
    first.run("List the jobs")
    logs = [
        FakeGitHubJob("build", tmp_path / cell["id"], inputs, cell, index.env).run("Build").stderr
        for cell in json.loads(first.outputs["jobs"])["include"]
    ]
    assert [re.findall(r"::group::(\w+)", log) for log in logs] == [["one"], ["two"], ["native"]]
    variables = {
        f"FELLOE_{key.upper().replace('-', '_')}": value for key, value in inputs.items()
    } | index.env
    pipeline, names = gitlab_pipeline(variables)
    assert len(names) == 3
    assert "native 1.0" in run_gitlab_job(pipeline, names[2], variables).stderr
