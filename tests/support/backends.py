"""Real builds without Bazel, and further proof of their wheels."""

import json
import shutil
from pathlib import Path

from felloe.recipe.toml_text import toml_value, verbatim
from tests.support.cli import felloe
from tests.support.isolation import NO_NETWORK
from tests.support.plain import write_files
from tests.support.services import path_with_qemu

# For each platform, how far a build here is proven, and how its file's name ends.
EXPECTED = {
    "linux-x86_64": ("tested", "manylinux2014_x86_64.manylinux_2_17_x86_64.whl"),
    "linux-aarch64": ("emulated", "manylinux2014_aarch64.manylinux_2_17_aarch64.whl"),
    "macos-arm64": ("inspected", "macosx_11_0_arm64.whl"),
}
WINDOWS = "windows-x86_64"


def _path_for(platform):
    return {"PATH": path_with_qemu()} if platform == "linux-aarch64" else {}


def build(recipe, platform="linux-x86_64", *words, python="3.14", **options):
    """The artifact, with the command's `err`, its `wheel` as a path, and its manifest's `record`."""
    flags = [f"--python={python}", f"--platform={platform}", "--json", *words]
    result = felloe("build", recipe, *flags, env=_path_for(platform), **options)
    (artifact,) = result.json["artifacts"]
    proof, ending = {**EXPECTED, WINDOWS: ("emulated", "win_amd64.whl")}[platform]
    assert (artifact["verified"], artifact["path"][-len(ending) :]) == (proof, ending)
    record = json.loads(Path(artifact["manifest"]).read_text())
    return {**artifact, "err": result.err, "wheel": Path(artifact["path"]), "record": record}


def run_with(artifact, code, requires=(), flags=(), settings=""):
    """Run Python code in a new environment that has the wheel. Its own manifest stays as it is."""
    command = toml_value([["python", "-c", verbatim(code)]])
    recipe = f'schema = 3\nextends = "{artifact["recipe"]}"\ntest.commands = {command}'
    recipe += f"\ntest.requires = {toml_value(list(requires))}" if requires else ""
    folder = write_files(Path("further"), {"recipe.toml": f"{recipe}\n{settings}"})
    wheel = shutil.copy(artifact["wheel"], folder)
    result = felloe(
        "verify", "./further", "--wheel", wheel, *flags, "--json", env=_path_for(artifact["platform"])
    )
    assert result.json["artifacts"][0]["verified"] in ("tested", "emulated")


def assert_a_bundle_gives_the_same_bytes(artifact, recipe):
    """In an empty cache whose path has another length, with no network."""
    cell = [recipe, "--python", artifact["python"], "--platform", artifact["platform"]]
    felloe("fetch", *cell, "--bundle=all.tar")
    words = ["--offline", "--bundle=all.tar", "--out=again", "--json"]
    cache = Path("another-cache").absolute()
    again = felloe("build", *cell, *words, env={"FELLOE_CACHE": cache}, prefix=NO_NETWORK).json["artifacts"]
    assert again[0]["compiled"] > 0
    assert again[0]["sha256"] == artifact["sha256"]
    shutil.rmtree(cache)
    Path("all.tar").unlink()
