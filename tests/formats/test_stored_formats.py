"""data/N holds a sample of each format at schema N. Samples are never edited: users have such files.

data/1 was written by felloe 4fe99e6, and data/2/built by 1c48dae. Each bundle holds only its recipe's source.
"""

import io
import json
import shutil
import tarfile
import tomllib
from pathlib import Path

import msgspec
import pytest

from felloe.errors import UsageError
from felloe.pipeline.manifest import read_manifest
from felloe.recipe.loader import load_recipe
from felloe.recipe.proofs import published_records
from felloe.store.cache import Cache
from felloe.store.lock_file import read_lock
from felloe.store.pins import Pins
from felloe.system.report import Reporter
from felloe.targets import LINUX_X86_64, MACOS_ARM64, host_platform
from felloe.tools.fetcher import Fetcher
from felloe.tools.pythons import PythonTarget, python_spec
from tests.support.cli import felloe
from tests.support.plain import patched_tree

SAMPLES = Path(__file__).with_name("data") / "1"
SECOND = SAMPLES.with_name("2") / "built"
THIRD = SAMPLES.with_name("3") / "built"
EVERY_SCHEMA = pytest.mark.parametrize("samples", [SAMPLES, SECOND, THIRD], ids="123")


def plain(value):
    return json.loads(msgspec.json.encode(value))


def test_recipe():
    (cell,) = felloe("plan", SAMPLES / "recipe", "--host", "linux-x86_64", "--json").json["cells"]
    assert cell["requires"] == ["tensorflow==2.8.*", "setuptools", "wheel"]
    assert (cell["notices"], cell["proof"], cell["test_requires"]) == (
        ["Noticed sample 1.0."],
        "stand-in",
        ["pytest"],
    )
    assert "build --cxxopt=-std=c++17 --copt=-DABI=0 --copt=-DB5" in cell["bazelrc"]


def test_bundle_with_its_recipe_and_patches(tmp_path):
    words = ["--until", "patch", "--offline", "--locked", "--bundle", SAMPLES / "sample.bundle"]
    felloe("build", SAMPLES / "recipe", *words, env={"FELLOE_CACHE": tmp_path / "cache"})
    assert (patched_tree(tmp_path / "cache") / "words.txt").read_text() == "1\n2w\n3\n"


def test_bundle_of_schema_2(tmp_path):
    words = ["--until", "patch", "--offline", "--locked", "--bundle", SECOND / "sample.bundle"]
    felloe("build", SECOND / "recipe", *words, env={"FELLOE_CACHE": tmp_path / "cache"})
    assert "#define VALUE ANSWER" in (patched_tree(tmp_path / "cache") / "sample.c").read_text()


def test_bundle_of_schema_3_brings_its_remedies(tmp_path):
    words = ["--until", "patch", "--offline", "--locked", "--bundle", THIRD / "sample.bundle"]
    done = felloe("build", THIRD / "recipe", *words, env={"FELLOE_CACHE": tmp_path / "cache"})
    assert "sample is built with yaml" in done.err
    assert "yaml_get_version_string" in (patched_tree(tmp_path / "cache") / "sample.c").read_text()


@EVERY_SCHEMA
def test_lock_file_opens_whole(samples):
    stored = tomllib.loads((samples / "felloe.lock").read_text())["pins"]
    assert plain(list(read_lock(samples / "felloe.lock").values())) == stored


@EVERY_SCHEMA
def test_lock_file_still_answers_its_requests(tmp_path, samples):
    """A request's wording is part of the format: with another, --locked would refuse an old lock file."""
    shutil.copy(samples / "felloe.lock", "felloe.lock")
    fetcher = Fetcher(
        cache := Cache(tmp_path), Reporter(), Pins(cache, Reporter(), Path("felloe.lock"), locked=True)
    )
    target = PythonTarget("3.13", LINUX_X86_64, (2, 28))
    assert fetcher.package_pins(["setuptools"], target)[0].name == "setuptools"
    platform, only = (MACOS_ARM64, "python") if samples == SAMPLES else (LINUX_X86_64, "")
    pins = fetcher.conda_pins([python_spec("3.13")], platform, only=only)
    assert ("python", platform.conda_subdir) in [(pin.name, pin.subdir) for pin in pins]


@pytest.mark.slow
@pytest.mark.skipif(host_platform() != LINUX_X86_64, reason="The sample's pins are for this host.")
def test_what_the_second_release_locked_still_builds():
    shutil.copy(SECOND / "felloe.lock", "felloe.lock")
    words = ["--locked", "--bundle", SECOND / "sample.bundle", "--json"]
    (artifact,) = felloe("build", SECOND / "recipe", *words).json["artifacts"]
    assert artifact["verified"] == "tested"
    assert Path("felloe.lock").read_bytes() == (SECOND / "felloe.lock").read_bytes()


@EVERY_SCHEMA
def test_manifest_opens_whole(samples):
    assert plain(read_manifest(samples / "manifest.json")) == json.loads(
        (samples / "manifest.json").read_text()
    )


@pytest.mark.parametrize("path", sorted(SECOND.parent.rglob("proof.toml")), ids=lambda path: path.parent.name)
def test_record_of_proof_opens_whole(path):
    records = published_records(load_recipe(str(path.parent)))
    assert plain(records) == tomllib.loads(path.read_text())["builds"]
    assert records


def test_newer_formats_are_refused_by_name():
    Path("manifest.json").write_text('{"schema": 2}')
    with pytest.raises(UsageError, match="manifest of schema 2"):
        read_manifest(Path("manifest.json"))

    with tarfile.open("newer.bundle", "w") as bundle:
        member = tarfile.TarInfo("felloe-bundle.json")
        member.size = 13
        bundle.addfile(member, io.BytesIO(b'{"schema": 4}'))
    assert "bundle of schema 4" in felloe("cache", "--load", "newer.bundle", code=2).err

    Path("felloe.lock").write_text("schema = 4\nnovelty = true\n")
    assert "lock file of schema 4" in felloe("build", "labmaze", code=2).err
    assert "novelty" in Path("felloe.lock").read_text()


def test_damaged_bundles(tmp_path):
    env = {"FELLOE_CACHE": tmp_path / "cache"}
    whole = (SAMPLES / "sample.bundle").read_bytes()
    Path("changed").write_bytes(whole.replace(b"BZh", b"BAD"))
    assert "does not match its sha256" in felloe("cache", "--load", "changed", env=env, code=1).err
    assert not list(tmp_path.glob("cache/downloads/*"))
    Path("cut").write_bytes(whole[: whole.index(b"BZh") + 10])
    assert "not a whole felloe bundle" in felloe("cache", "--load", "cut", env=env, code=1).err
