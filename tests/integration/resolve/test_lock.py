"""`lock`, for this machine and for others."""

import tomllib
from pathlib import Path

import pytest

from tests.support.cli import felloe
from tests.support.plain import SYSTEM_COMPILER
from tests.support.small_index import sdist_recipe

TAGS = {
    "linux-x86_64": "manylinux_2_28_x86_64",
    "linux-aarch64": "manylinux_2_28_aarch64",
    "macos-arm64": "macosx_14_0_arm64",
}


def wheels_in_lock():
    groups = tomllib.loads(Path("felloe.lock").read_text())["pins"]
    return {
        it["file"] for group in groups if group["kind"] != "conda" for it in group["files"] if "file" in it
    }


@pytest.fixture
def native_wheels(index):
    for tag in TAGS.values():
        index.wheel("native", tag=f"py3-none-{tag}")
    return {platform: f"native-1.0-py3-none-{tag}.whl" for platform, tag in TAGS.items()}


def test_each_host_gets_its_own_pins_and_nothing_is_built(index, tmp_path, native_wheels):
    path = sdist_recipe(tmp_path, "ours", "", 'build.requires = ["native"]') / "recipe.toml"
    # The channel at hand has felloe's own compiler for few hosts.
    path.write_text(path.read_text().replace("schema = 3", f"schema = 3\n{SYSTEM_COMPILER}"))
    index.sdist("ours", before="raise SystemExit(1)")
    felloe("lock", "ours", "--host", ",".join(TAGS), env=index.env)
    assert wheels_in_lock() == {*native_wheels.values()}
    assert all(f'subdir = "{it}"' in Path("felloe.lock").read_text() for it in ("linux-aarch64", "osx-arm64"))
    assert not Path("dist").exists()


@pytest.mark.slow
def test_a_locked_set_serves_a_newer_machine(index):
    index.sdist("ours")
    words = ["--package=ours", "--python=3.13"]
    felloe("lock", *words, env=index.env)
    before = Path("felloe.lock").read_text()
    assert 'system = "2.28"' in before
    index.sdist("ours", "2.0")
    assert (
        felloe("build", *words, "--locked", "--json", env=index.env).json["artifacts"][0]["release"] == "1.0"
    )
    assert (
        felloe("build", *words, "--refresh", "--json", env=index.env).json["artifacts"][0]["release"] == "2.0"
    )


@pytest.mark.slow
def test_what_a_backend_asks_for_here_is_pinned_for_a_mac(index, tmp_path, native_wheels):
    sdist_recipe(tmp_path, "ours", index.sdist("ours", builds_with=["native"]))
    felloe("lock", "ours", "--host=macos-arm64", "--refresh", env=index.env)
    assert wheels_in_lock() == {native_wheels["macos-arm64"]}


def test_a_set_that_1c48dae_locked_still_serves(env):
    Path("requirements.txt").write_text("docopt\nsix==1.17.0\n")
    request = 'digest = "aed2ef7f1a8294f2e5a1", python = "3.13", platform = "linux-x86_64", system = "2.17"'
    pin = f'name = "six", version = "1.17.0", file = "six-1.17.0-py3-none-any.whl", sha256 = "{"0" * 64}"'
    group = f'kind = "requirements"\nrequest = {{ {request} }}\nfiles = [{{ {pin} }}]'
    Path("felloe.lock").write_text(f"schema = 2\n[[pins]]\n{group}\n")
    words = ["-r", "requirements.txt", "--python=3.13", "--platform=linux-x86_64", "--locked"]
    assert "none of 1 package" in felloe("missing", *words, env=env).out
