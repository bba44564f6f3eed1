"""tests/projects/rehearsal through the tensorflow-text recipe itself. Each build takes minutes."""

import json
import zipfile
from pathlib import Path

import pytest

from felloe.wheels.formats.registry import read_binary
from tests.support.cli import felloe
from tests.support.fake_mac import make_fake_mac
from tests.support.isolation import NO_NETWORK
from tests.support.published import published_wheel
from tests.support.rehearsal import served_rehearsal
from tests.support.services import path_with_qemu

pytestmark = pytest.mark.slow
CELL = ("./recipe", "--tf", "2.12", "--python", "3.9", "--source", "rehearsal", "--json")
FOUNDATION = "/System/Library/Frameworks/Foundation.framework/Versions/C/Foundation"


def built(result):
    """The artifact of a build in which every patch applied."""
    (artifact,) = result.json["artifacts"]
    manifest = json.loads(Path(artifact["manifest"]).read_text())
    missed = {patch["name"]: patch["missed"] for patch in manifest["patches"]}
    assert "@flatbuffers:flatbuffers-span.toml" in missed
    assert not any(missed.values()), missed
    licences = {package["name"]: package.get("licence_files") for package in manifest["third_party"]}
    assert licences["icu"] == ["icu4c/LICENSE", "icu4c/license.html"]
    return artifact


def assert_is_sound_for_apple_silicon(wheel):
    assert wheel.endswith("-cp39-cp39-macosx_11_0_arm64.whl")
    felloe(
        "check", "--strict", wheel, "--against", published_wheel("tensorflow-macos==2.12.0", "macos-arm64")
    )
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if name.endswith((".dylib", ".so"))]
        binaries = {Path(name).name: read_binary(archive.read(name))[0] for name in names}
    assert binaries.pop("vocabulary_builder.so").bound_to["CFTimeZoneCopyDefault"] == FOUNDATION
    assert len(binaries) == 4
    for library in binaries.values():
        # No symbol is left to be looked up at run time, where nothing here could see it fail.
        assert set(library.imports) <= set(library.bound_to)


def test_it_runs_and_its_bundle_builds_the_same_bytes_from_an_empty_cache_with_no_network(tmp_path):
    with served_rehearsal(tmp_path):
        assert felloe("fetch", *CELL, "--bundle", "all.bundle").json["complete"]
        first = built(felloe("build", *CELL))
    assert first["verified"] == "tested"
    assert "manylinux2014_x86_64" in first["path"]

    flags = ("--bundle", "all.bundle", "--locked", "--offline", "--out", "again")
    again = built(felloe("build", *CELL, *flags, env={"FELLOE_CACHE": tmp_path / "cache"}, prefix=NO_NETWORK))
    assert again["compiled"] > 400
    assert (again["sha256"], again["verified"]) == (first["sha256"], "tested")


def test_it_runs_on_aarch64_under_qemu(tmp_path):
    with served_rehearsal(tmp_path):
        artifact = built(felloe("build", *CELL, "--platform=linux-aarch64", env={"PATH": path_with_qemu()}))
    assert artifact["verified"] == "emulated"
    assert "manylinux2014_aarch64" in artifact["path"]


def test_it_builds_for_macos_from_linux(tmp_path):
    with served_rehearsal(tmp_path):
        artifact = built(felloe("build", *CELL, "--platform=macos-arm64"))
    assert_is_sound_for_apple_silicon(artifact["path"])


def test_it_builds_on_the_fake_mac_with_clang_21(tmp_path):
    mac = make_fake_mac(tmp_path / "mac")
    with served_rehearsal(tmp_path):
        artifact = built(mac.felloe("build", *CELL))
    assert "clang version 21" in json.loads(Path(artifact["manifest"]).read_text())["compiler"]
    assert [program.name for program in mac.host_programs] == ["flatc", "protoc"]
    assert_is_sound_for_apple_silicon(artifact["path"])
