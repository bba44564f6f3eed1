"""Real projects from the package index, for Python 3.14 and for TensorFlow 2.8."""

import json
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tomlkit
from uv import find_uv_bin

from felloe.net.pypi import PackageIndex
from felloe.system.report import Reporter
from tests.support.cli import FELLOE, environment, felloe
from tests.support.index_samples import hosting
from tests.support.isolation import NO_NETWORK
from tests.support.services import conda_prefix, path_with_qemu

pytestmark = pytest.mark.slow

NATIVE = """
    psycopg2 mysqlclient crcmod gssapi pycairo python-ldap chroma-hnswlib pykerberos fasttext evdev fastdtw
    webrtcvad lightfm
"""
ORDINARY = """
    requests urllib3 certifi idna click flask jinja2 werkzeug itsdangerous markupsafe attrs six
    python-dateutil pytz packaging pyyaml tomlkit rich pygments tqdm typing-extensions pydantic httpx
    httpcore anyio h11 sqlalchemy alembic redis pytest pluggy iniconfig coverage platformdirs filelock
    psutil lxml pillow cryptography cffi pycparser msgpack simplejson regex tabulate colorama cachetools
    more-itertools toolz wrapt
"""
SET = ["-r", "requirements.txt", "--python", "3.14"]


@pytest.fixture
def names():
    Path("requirements.txt").write_text("\n".join((NATIVE + ORDINARY).split()))
    return NATIVE.split(), ORDINARY.split()


def gaps(*words):
    keys = ("project", "version", "route")
    return [[gap[key] for key in keys] for gap in felloe("missing", *words, "--json", code=1).json["missing"]]


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_as_printed(result, python):
    """With pip, in an environment of the test's own. Returns its Python."""
    run(conda_prefix(f"python{python}", [f"python={python}", "pip"]) / "bin/python", "-m", "venv", "env")
    run("env/bin/python", "-m", *shlex.split(result.json["installs"][0]["command"]))
    return "env/bin/python"


def test_missing_names_what_pip_cannot_get_as_wheels(names):
    def pip_gets(projects):
        pip = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--python-version=3.14"]
        return subprocess.run([*pip, "-d", projects[0], *projects], capture_output=True).returncode == 0

    native, ordinary = names
    with ThreadPoolExecutor(2) as pool:
        assert [*pool.map(pip_gets, [ordinary, *([name] for name in native)])] == [True] + [False] * 13
    assert [project for project, *_ in gaps(*SET)] == sorted(native)


def test_the_lock_files_of_uv_and_poetry_give_the_same_answer(names, index):
    """So that neither tool runs a setup.py, each sdist is listed beside an empty wheel for Windows."""
    expected, upstream = gaps(*SET), PackageIndex(Reporter())
    for project, version, _ in expected:
        index.wheel(project, version, tag="cp314-cp314-win_amd64")
        sdist = next(file for found, file in upstream.sdists(project) if str(found) == version)
        with (index.folder / "simple" / project / "index.html").open("a") as page:
            page.write(f'<a href="{sdist.url}#sha256={sdist.sha256}">{sdist.name}</a>')
    run(sys.executable, "-m", "venv", "poetry")
    run("poetry/bin/pip", "install", "poetry")
    with hosting(index.folder) as server:
        source = {"name": "sdists", "url": f"{server.url}/simple/"}
        project = {"name": "ours", "version": "0", "requires-python": ">=3.14,<3.15"}
        tools = {
            "uv": {"index": [source]},
            "poetry": {
                "source": [source, {"name": "PyPI"}],
                "dependencies": {it: {"source": "sdists"} for it in names[0]},
            },
        }
        document = {"project": {**project, "dependencies": [*names[0], *names[1]]}, "tool": tools}
        Path("pyproject.toml").write_text(tomlkit.dumps(document))
        python = conda_prefix("python3.14", ["python=3.14", "pip"]) / "bin"
        env = {"UV_SYSTEM_CERTS": 1, "UV_NO_CACHE": 1, "POETRY_CACHE_DIR": Path("cache").absolute()}
        env = environment({**env, "PATH": f"{python}:/usr/bin:/bin", "POETRY_KEYRING_ENABLED": "false"})
        run(find_uv_bin(), "lock", "--no-build", env=env)
        run(find_uv_bin(), "export", "--frozen", "--output-file=pylock.toml", env=env)
        run("poetry/bin/poetry", "lock", env=env)
        for file in ("uv.lock", "poetry.lock", "pylock.toml", "pyproject.toml"):
            assert gaps("-r", file, "--python=3.14") == expected, file


def test_the_set_is_built_though_killed_half_way_and_then_compiles_nothing(names):
    with subprocess.Popen([*FELLOE, "build", *SET], stderr=subprocess.DEVNULL) as build:
        while build.poll() is None and len(list(Path().glob("dist/*.whl"))) < 4:
            time.sleep(0.5)
        build.kill()
    assert build.returncode == -signal.SIGKILL
    finished = {path.name for path in Path().glob("dist/*.whl")}
    result = felloe("build", *SET, "--json", code=None)
    Path("build.log").write_text(result.err)
    artifacts, failures = result.json["artifacts"], result.json["failures"]
    assert len(artifacts) >= 11, result.err
    assert {it["verified"] for it in artifacts} == {"tested"}
    assert sorted(it["recipe"] for it in (*artifacts, *failures)) == sorted(names[0])
    assert all(it["new"] in result.err and it["message"] for it in failures)
    assert {Path(it["path"]).name for it in artifacts if not it["compiled"]} >= finished
    if failures:  # Such a set gets no pins, so go on without them.
        kept = [name for group in names for name in group if name not in (it["recipe"] for it in failures)]
        Path("requirements.txt").write_text("\n".join(kept))
        result = felloe("build", *SET, "--json")
    run(install_as_printed(result, "3.14"), "-c", "import psycopg2, ldap, cairo, hnswlib, fasttext, flask")
    again = felloe("build", *SET, "--json", "--locked", "--offline", code=result.code, prefix=NO_NETWORK)
    assert [it["compiled"] for it in again.json["artifacts"]] == [0] * len(artifacts)
    Path("again.log").write_text(again.err)


def test_tensorflow_text_gets_the_cell_of_the_tensorflow_beside_it():
    Path("requirements.txt").write_text("tensorflow-macos==2.8.0\ntensorflow-text==2.8.*\n")
    words = ["-r", "requirements.txt", "--python=3.9", "--platform=macos-arm64"]
    assert gaps(*words) == [["tensorflow-text", "2.8.2", "recipe"]]
    (cell,) = felloe("plan", *words, "--json").json["cells"]
    keys = ("recipe", "release", "parameters", "python", "platform")
    assert [cell[key] for key in keys] == ["tensorflow-text", "2.8.2", {"tf": "2.8.0"}, "3.9", "macos-arm64"]


def test_a_release_without_any_file_points_to_one_with_a_wheel():
    words = ["--package=ml-metadata==1.14.0", "--python=3.10", "--platform=macos-arm64", "--json"]
    found = {gap["project"]: gap for gap in felloe("missing", *words, code=1).json["missing"]}
    assert (found["ml-metadata"]["route"], "1.21.0" in found["ml-metadata"]["with_wheels"]) == ("none", True)


def test_an_op_package_is_built_for_the_tensorflow_of_the_set_and_installed_beside_it_alone():
    Path("requirements.txt").write_text("tensorflow-cpu==2.8.*\ntensorflow-sparse-conv-ops\n")
    result = felloe("build", "-r", "requirements.txt", "--python=3.10", "--json")
    (artifact,) = result.json["artifacts"]
    assert (artifact["parameters"], artifact["verified"]) == ({"tf": "2.8.4"}, "tested")
    python = install_as_printed(result, "3.10")
    run(python, "-c", "import tensorflow_sparse_conv_ops")
    installed = {
        it["name"].replace("_", "-") for it in json.loads(run(python, "-m", "pip", "list", "--format=json"))
    }
    assert installed & {"tensorflow", "tensorflow-cpu"} == {"tensorflow-cpu"}


def test_a_set_is_built_and_installed_for_other_platforms():
    words = ["--package=crcmod", "--package=pyyaml", "--python=3.14", "--platform=linux-aarch64,macos-arm64"]
    result = felloe("build", *words, "--json", env={"PATH": path_with_qemu()})
    assert [it["verified"] for it in result.json["artifacts"]] == ["emulated", "inspected"]
    assert [(it["platform"], it["packages"]) for it in result.json["installs"]] == [
        ("linux-aarch64", 2),
        ("macos-arm64", 2),
    ]
