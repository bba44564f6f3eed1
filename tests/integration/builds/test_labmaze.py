"""The real package, whose setup.py calls Bazel by itself."""

import json
import os
import pwd
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from felloe.system.files import remove
from felloe.tools.pythons import python_spec
from tests.support.cli import ROOT, felloe
from tests.support.isolation import NO_NETWORK, cache_with_downloads
from tests.support.packed import members_of
from tests.support.published import published_wheel
from tests.support.services import buildbox_executor, conda_prefix, nginx_cache, path_with_qemu

MAZES = """
import labmaze
for seed in range(50):
    maze = labmaze.RandomMaze(height=21, width=31, max_rooms=5, objects_per_room=2, random_seed=seed)
    print(maze.entity_layer, maze.variations_layer)
    maze.regenerate()
    print(maze.entity_layer)
"""


def build(*words, python="3.13", **options):
    return felloe("build", "labmaze", "--python", python, "--json", *words, **options).json["artifacts"]


def mazes_of(wheel, python, folder):
    interpreter = conda_prefix("python", [python_spec(python)]) / "bin/python"
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([find_uv_bin(), "venv", "-q", "--no-cache", "--python", interpreter, folder], check=True)
    subprocess.run([*pip, "install", "-q", "--no-compile", wheel], check=True)
    return subprocess.check_output([folder / "bin/python", "-c", MAZES], text=True)


@pytest.mark.core
def test_tested_manylinux2014_wheel_with_the_official_mazes(tmp_path):
    (artifact,) = build()
    assert artifact["verified"] == "tested"
    assert artifact["path"].endswith("cp313-cp313-manylinux2014_x86_64.manylinux_2_17_x86_64.whl")
    shown = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", artifact["path"]], text=True)
    assert 'following platform tag: "manylinux_2_17_x86_64"' in " ".join(shown.split())
    members = members_of(artifact["path"])
    licensed = {name.split("/")[3] for name in members if "/licenses/third-party/" in name}
    assert licensed == {"com_google_absl", "pybind11", "libgcc-devel_linux-64", "libstdcxx-devel_linux-64"}
    assert not [
        name for name, content in members.items() if name.endswith(".so") and b".debug_info" in content
    ]
    components = json.loads(Path(artifact["path"] + ".cdx.json").read_text())["components"]
    assert {
        it["name"] for it in components if "properties" in it and it["version"] and it["purl"]
    } == licensed
    ours = mazes_of(artifact["path"], "3.13", tmp_path / "ours")
    assert len(set(ours.split("\n\n"))) >= 50
    assert ours == mazes_of(published_wheel("labmaze==1.0.6", python="3.12"), "3.12", tmp_path / "official")


@pytest.mark.slow
def test_every_platform_from_one_command():
    artifacts = build("--platform", "all", env={"PATH": path_with_qemu()})
    assert {
        artifact["platform"]: (artifact["verified"], artifact["path"].rpartition("-")[2])
        for artifact in artifacts
    } == {
        "linux-x86_64": ("tested", "manylinux2014_x86_64.manylinux_2_17_x86_64.whl"),
        "linux-aarch64": ("emulated", "manylinux2014_aarch64.manylinux_2_17_aarch64.whl"),
        "macos-arm64": ("inspected", "macosx_11_0_arm64.whl"),
        "macos-x86_64": ("inspected", "macosx_11_0_x86_64.whl"),
    }
    felloe("check", "--strict", "dist")


@pytest.mark.slow
def test_a_machine_without_qemu_runs_the_tests_for_aarch64_too():
    words = ["--python=3.13", "--platform=aarch64", "--json"]
    (artifact,) = felloe("build", "labmaze", *words, env={"PATH": "/nonexistent"}).json["artifacts"]
    assert artifact["verified"] == "emulated"
    assert "qemu-execve-aarch64" in Path("felloe.lock").read_text()


@pytest.mark.slow
def test_every_python():
    assert [artifact["verified"] for artifact in build(python="all")] == ["tested"] * 6


@pytest.mark.slow
def test_bundle_builds_the_same_bytes_offline_as_another_user():
    (here,) = build()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        felloe("fetch", "labmaze", "--python", "3.13", "--bundle", folder / "labmaze.bundle")
        prefix = [*NO_NETWORK, "sh", "-c", 'umask 027; exec "$@"', "sh"]
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            # It may read this Python and this checkout, wherever they lie, and do nothing else of root's.
            reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
            prefix += [
                "setpriv",
                f"--reuid={nobody.pw_uid}",
                f"--regid={nobody.pw_gid}",
                "--clear-groups",
                *reading,
            ]
        env = {"FELLOE_CACHE": folder / "cache", "HOME": folder, "TZ": "Pacific/Apia"}
        (there,) = build(
            "--offline", "--bundle", "labmaze.bundle", "--jobs", "3", cwd=folder, env=env, prefix=prefix
        )
        assert Path(there["path"]).stat().st_uid != 0
        assert there["compiled"] > 20
        assert (there["verified"], there["sha256"]) == ("tested", here["sha256"])
        remove(folder / "cache")


@pytest.mark.slow
def test_warm_remote_cache_runs_no_compile(tmp_path):
    (local,) = build()
    with nginx_cache(tmp_path / "nginx", token="sesame-open") as url:
        env = {"FELLOE_REMOTE_CACHE": url, "FELLOE_REMOTE_HEADERS": "Authorization=Bearer sesame-open"}
        cold, warm = (
            build(env={**env, "FELLOE_CACHE": cache_with_downloads(tmp_path / name)})[0]
            for name in ("a", "b/c")
        )
    assert cold["compiled"] > 20
    assert (warm["compiled"], warm["sha256"]) == (0, local["sha256"])
    assert "sesame" not in "".join(Path(warm[key]).read_text() for key in ("log", "manifest"))


@pytest.mark.slow
def test_compiles_run_on_the_remote_worker(tmp_path):
    (local,) = build()
    with buildbox_executor(tmp_path / "worker") as url:
        env = {"FELLOE_CACHE": cache_with_downloads(tmp_path / "cache")}
        # buildbox can deadlock as it forks for an action, and Bazel waits for it without end.
        (remote,) = build("--remote-executor", url, env=env, prefix=("timeout", "15m"))
    assert remote["compiled"] == remote["compiled_remotely"] > 20
    # The worker has a compiler and a linker of its own in /usr, which would give other bytes.
    assert remote["sha256"] == local["sha256"]


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_felloe_builds_from_an_empty_folder(tmp_path, origin):
    wanted = f"git+file://{ROOT}"
    if origin == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", tmp_path / "built", ROOT],
            check=True,
            capture_output=True,
        )
        wanted = next(tmp_path.glob("built/*.whl"))
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "-q", wanted], check=True)
    (tmp_path / "empty").mkdir()
    subprocess.run(
        [tmp_path / "venv/bin/felloe", "build", "labmaze", "--python", "3.13"],
        cwd=tmp_path / "empty",
        check=True,
    )
    assert len(list(tmp_path.glob("empty/dist/labmaze-1.0.6-cp313-*.whl"))) == 1
