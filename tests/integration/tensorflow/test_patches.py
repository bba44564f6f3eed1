"""The three quirks: each fault shows in the stand-in's scripts, and is gone once they are patched."""

import os
import shutil
import subprocess
import zipfile

import pytest

from felloe.errors import FelloeError
from felloe.sources.patching import apply_patch
from felloe.system.files import write_script
from tests.support.published import published_wheel
from tests.support.tensorflow import MINORS, TEXTOPS, plan

# Fakes of a Mac's sed and grep: GNU's, less the extensions that BSD's do not have.
SED, GREP = shutil.which("sed"), shutil.which("grep")
FAKE_BSD_TOOLS = {
    "sed": f'[ "$1" = -i ] && echo "invalid command code" >&2 && exit 1\nexec {SED} --posix "$@"',
    "grep": f'case $1 in -*P*) echo "invalid option -- P" >&2; exit 2;; esac\nexec {GREP} "$@"',
}


@pytest.fixture
def tree(tmp_path):
    return shutil.copytree(TEXTOPS, tmp_path / "tree")


def patch_named(name, tf="2.8", platform="macos-arm64"):
    return next(patch for patch in plan(tf, platform).patches if patch.name == f"{name}.toml")


def prepare(tree, git_version, tools=None):
    """Source prepare_tf_dep.sh as run_build.sh does, with a fake Python that answers for TensorFlow."""
    python = f"case $2 in *git_version*) echo {git_version};; *) echo 2.8.0;; esac"
    for name, text in {"python": python, **(tools or {})}.items():
        write_script(tree.parent / "bin" / name, f"#!/bin/sh\n{text}\n")
    command = ["bash", "-c", "source oss_scripts/prepare_tf_dep.sh; echo went on"]
    env = {"PATH": f"{tree.parent / 'bin'}:{os.defpath}"}
    return subprocess.run(command, cwd=tree, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("tf", "platform", "names"),
    [
        ("2.7", "linux-aarch64", []),
        ("2.7", "macos-arm64", ["arm64.toml"]),
        ("2.8", "linux-aarch64", ["git-version.toml"]),
        ("2.8", "macos-arm64", ["arm64.toml", "bsd-sed.toml", "git-version.toml"]),
        ("2.16", "macos-x86_64", ["arm64.toml", "git-version.toml"]),
    ],
)
def test_each_patch_is_limited_to_the_cells_that_need_it(tf, platform, names):
    assert [patch.name for patch in plan(tf, platform).patches] == names


def test_bsd_sed(tree):
    assert "invalid command code" in prepare(tree, "v2.8.0-1-gabc1234", FAKE_BSD_TOOLS).stderr

    assert apply_patch(patch_named("bsd-sed"), tree) == []

    assert prepare(tree, "v2.8.0-1-gabc1234", FAKE_BSD_TOOLS).stdout == "went on\n"
    assert '__version__ = "2.8.0"' in (tree / "tensorflow_text/__init__.py").read_text()
    assert "archive/abc1234.zip" in (tree / "WORKSPACE").read_text()


def test_git_version(tree):
    pinned = (tree / "WORKSPACE").read_text()
    silent_failure = prepare(tree, "unknown")
    assert (silent_failure.returncode, silent_failure.stdout, silent_failure.stderr) == (1, "", "")
    prepare(tree, "v2.8.0-1-gabc1234")
    assert "sha256" not in (tree / "WORKSPACE").read_text()
    (tree / "WORKSPACE").write_text(pinned)

    assert apply_patch(patch_named("git-version"), tree) == []

    for git_version in ("unknown", "v2.8.0-1-gabc1234"):
        assert prepare(tree, git_version).stdout == "went on\n"
        assert (tree / "WORKSPACE").read_text() == pinned


@pytest.mark.parametrize(
    ("platform", "tag"), [("macos-arm64", "macosx_11_0_arm64"), ("macos-x86_64", "macosx-10.9-x86_64")]
)
def test_arm64_platform_name(platform, tag, tree):
    assert apply_patch(patch_named("arm64", "2.7", platform), tree) == []
    assert f'--plat-name {tag}"' in (tree / "oss_scripts/pip_package/build_pip_package.sh").read_text()


def test_only_an_edit_that_the_build_needs_can_stop_it(tree):
    for script in tree.glob("oss_scripts/**/*.sh"):
        script.write_text("# Rewritten.\n")
    assert all(apply_patch(patch_named(name), tree) for name in ("bsd-sed", "git-version"))
    (miss,) = apply_patch(patch_named("arm64", "2.7"), tree)
    assert "build_pip_package.sh" in miss

    with pytest.raises(FelloeError, match=r"tftext\.bzl has 0 match"):
        apply_patch(patch_named("arm64"), tree)


@pytest.mark.parametrize(
    "tf", [pytest.param(tf, marks=() if tf == "2.8" else pytest.mark.slow) for tf in MINORS]
)
def test_arm64_turns_upstreams_linux_modules_into_its_macos_ones(tf, tree):
    """The official wheels hold upstream's Python files as they are at each release."""
    requirement = f"tensorflow-text=={plan(tf).cell.release.version}"
    shutil.rmtree(tree / "tensorflow_text/python")
    with (
        zipfile.ZipFile(published_wheel(requirement)) as linux,
        zipfile.ZipFile(published_wheel(requirement, "macos-x86_64")) as macos,
    ):
        modules = [name for name in linux.namelist() if name.endswith(".py")]
        linux.extractall(tree, modules)
        assert any(linux.read(name) != macos.read(name) for name in modules)

        apply_patch(patch_named("arm64", tf), tree)

        assert [name for name in modules if (tree / name).read_bytes() != macos.read(name)] == []
