"""What each released felloe wrote serves this one unchanged: its lock file, bundle, manifest and recipes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import ROOT, felloe
from tests.support.isolation import NO_NETWORK
from tests.support.server import serving, tar_of
from tests.support.tensorflow import TEXTOPS
from tests.support.tiny import Tiny, depend_on, edit

# Each with the schema of its recipes, lock files and bundles.
RELEASES = {"4fe99e6": 1, "1c48dae": 2}


@pytest.fixture(scope="module", params=[pytest.param("4fe99e6", marks=pytest.mark.slow), "1c48dae"])
def released(request, tmp_path_factory, test_cache):
    """Runs a command of the release, from this repository's history."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"This checkout does not have the commit {request.param}.")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)

    def run(*words):
        env = {**os.environ, "PYTHONPATH": str(folder / "src")}
        subprocess.run([sys.executable, "-m", "felloe", *map(str, words)], env=env, check=True)

    run.recipes, run.schema, run.folder = folder / "recipes", RELEASES[request.param], folder
    return run


def build_from_its_bundle(released, words, *more):
    """In an empty cache, with no network."""
    released("fetch", *words, "--bundle", "released.bundle")
    lock = Path("felloe.lock").read_text()
    assert f"\nschema = {released.schema}\n" in lock
    env = {"FELLOE_CACHE": Path("cache").absolute(), "FELLOE_RECIPES": released.recipes}
    flags = ["--locked", "--offline", "--bundle", "released.bundle", "--json", *more]
    result = felloe("build", *words, *flags, env=env, prefix=NO_NETWORK)
    # The lock file answers by itself too, and a build that may write to it leaves it alone.
    for mode in ("--locked", "--offline"):
        felloe("build", *words, mode, *more, env=env, prefix=NO_NETWORK)
    assert Path("felloe.lock").read_text() == lock
    return result.json["artifacts"]


def test_a_workspace_with_a_download(released, tmp_path):
    tiny = Tiny(tmp_path)
    with serving() as server:
        sha256 = depend_on(tiny, server, "plain")
        server.files["/tiny.tar.gz"] = tar_of(tiny.source)
        edit(tiny.toml, "schema = 3", f"schema = {released.schema}")
        edit(tiny.toml, "downloads = false", "")
        edit(tiny.toml, "http://127.0.0.1:1", server.url)
        (artifact,) = build_from_its_bundle(released, tiny.words(source=False)[1:])
    assert artifact["verified"] == "tested"
    assert [pin["sha256"] for pin in json.loads(Path(artifact["manifest"]).read_text())["downloads"]] == [
        sha256
    ]


@pytest.mark.slow
def test_its_labmaze_recipe_and_manifest(released):
    words = ["labmaze", "--python", "3.13"]
    assert [it["verified"] for it in build_from_its_bundle(released, words)] == ["tested"]

    released("build", *words, "--out", "old")
    (wheel,) = Path("old").glob("*.whl")
    manifest = Path(f"{wheel}.manifest.json")
    written = json.loads(manifest.read_text())
    felloe("verify", released.recipes / "labmaze", "--wheel", wheel, "--locked", "--offline")
    assert json.loads(manifest.read_text()) == written
    assert [it["verified"] for it in felloe("index", "old", "--json").json["wheels"]] == ["tested"]


@pytest.mark.slow
def test_its_tensorflow_text_recipe_on_the_stand_in(released):
    (recipe,) = released.folder.glob("tests/**/textops*/recipe.toml")  # Each release has its own place.
    words = [recipe.parent, "--source", TEXTOPS, "--tf", "2.8", "--python", "3.9"]
    assert [it["verified"] for it in build_from_its_bundle(released, words)] == ["tested"]
    # The recipe that is bundled now asks for nothing that the old lock file lacks.
    felloe("build", *words, "--locked", "--offline", "--until=provision", env={"FELLOE_CACHE": "cache"})


@pytest.mark.slow
def test_its_bazel_recipe_up_to_the_compile(released):
    words = ["bazel", "--release", "4.2.3"]
    build_from_its_bundle(released, words, "--until", "patch")
    (tree,) = Path("cache/store").glob("patch-*/files")
    assert (tree / "debian/patches/series").is_file()
    env = {"FELLOE_CACHE": "cache", "FELLOE_RECIPES": released.recipes}
    assert "all are pinned" in felloe("doctor", *words, "--locked", "--offline", env=env, code=None).out
