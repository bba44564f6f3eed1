"""Asks felloe about sets of requirements, and has the real installers consume what it writes."""

import json
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

from uv import find_uv_bin

from tests.support.cli import environment, felloe
from tests.support.index_samples import pip_reads
from tests.support.plain import write_files


def reading(url, **more):
    """The variables of a user whose usual index is this one, and whose uv.toml files count."""
    return {**pip_reads(url), "UV_NO_CONFIG": None, "XDG_CONFIG_HOME": Path("config").absolute(), **more}


def lacking(env, file="requirements.txt", *words, python="3.13"):
    """What `missing` lists, as NAME==VERSION."""
    result = felloe("missing", "-r", file, f"--python={python}", "--json", *words, env=env, code=None)
    assert "missing" in result.json, result.text
    return sorted(f"{wheel['project']}=={wheel['version']}" for wheel in result.json["missing"])


def refusal(env, file="requirements.txt", *words, code=2, command="missing"):
    return felloe(command, "-r", file, "--python=3.13", *words, env=env, code=code).err


def build(env, *words, file="requirements.txt", python="3.13", code=0):
    return felloe("build", "-r", file, f"--python={python}", "--json", *words, env=env, code=code)


def requirements(*lines, name="requirements.txt"):
    write_files(Path(), {name: "\n".join(lines).encode()})


def project(dependencies=(), more="", folder=".", name="app"):
    head = f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.9"\n'
    write_files(
        Path(folder), {"pyproject.toml": f"{head}dependencies = {json.dumps(dependencies)}\n{more}".encode()}
    )


def run(*words, env=None, cwd=None):
    done = subprocess.run([*map(str, words)], env=environment(env), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def uv(env, *words):
    own = {"UV_PYTHON": sys.executable, "UV_CACHE_DIR": Path("uv-cache").absolute(), "UV_INDEX_URL": None}
    return run(find_uv_bin(), *words, env={**env, **own, "UV_DEFAULT_INDEX": env["PIP_INDEX_URL"]})


def install_as_printed(installed, env, *more):
    """Runs the pip line of one set, and returns the folder that it filled."""
    site = Path(f"site-{uuid.uuid4().hex[:6]}")
    run(
        sys.executable,
        "-m",
        *shlex.split(installed["command"]),
        "--no-cache-dir",
        "--target",
        site,
        *more,
        env=env,
    )
    return site


def commit(folder, tag):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", tag], ["tag", tag]):
        run("git", *words, cwd=folder)
    return run("git", "rev-parse", "HEAD", cwd=folder).strip()
