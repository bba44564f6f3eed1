"""The three commands as users run them."""

import subprocess
import sys
from pathlib import Path

from tests.support.cli import felloe
from tests.support.native import HOST
from tests.support.packed import pack_wheel
from tests.support.wheel_samples import (
    ARCH,
    CALLS_HELPER,
    MODULE,
    PLAIN,
    TAGS,
    library,
    linked_to,
    module,
    wheel_for,
)


def test_check_fails_on_errors_and_with_strict_on_warnings():
    core = module(HOST, PLAIN, "-Wl,-rpath,/home/builder")
    wheel = wheel_for(HOST, {MODULE: core, "demo/again/_core.so": core})
    result = felloe("check", wheel)
    assert f"warning [build-path]: {MODULE} and 1 more:" in result.out
    assert result.out.endswith(": 2 warnings\n")
    findings = felloe("check", wheel, "--strict", "--json", code=1).json["findings"]
    assert [set(finding) for finding in findings] == [
        {"id", "severity", "path", "message", "fix", "wheel"}
    ] * 2
    felloe("check", wheel_for(HOST, {MODULE: module(HOST, CALLS_HELPER)}), code=1)


def test_repair_then_check_against_the_provider():
    helper = library(HOST)
    provider = pack_wheel(
        "providers", {"provider/libhelper.so": helper}, f"py3-none-{TAGS[HOST]}", name="provider"
    )
    wheel_for(HOST, {MODULE: module(HOST, CALLS_HELPER, *linked_to(helper))}, f"linux_{ARCH}")
    felloe("repair", "in", code=3)
    (written,) = felloe("repair", "in", "--exclude", "libhelper*", "--json").json["wheels"]
    assert felloe("check", written["path"], "--against", provider, "--strict").out.endswith(": no faults\n")
    assert "Bundled demo.libs/libhelper-" in felloe("repair", "in", "--library-path", helper.parent).err


def test_one_bad_wheel_in_a_folder_does_not_stop_the_rest():
    pack_wheel("in", {}, name="one").write_text("broken")
    pack_wheel("in", {}, name="two")
    assert "two-1.0-py3-none-any.whl: no faults" in felloe("check", "in", code=1).out
    result = felloe("retag", "in", "--python-tag", "py311", "--out", "a/b", "--json", code=1).json
    assert [Path(entry["wheel"]).name for entry in result["errors"]] == ["one-1.0-py3-none-any.whl"]
    assert [path.name for path in Path("a/b").iterdir()] == ["two-1.0-py311-none-any.whl"]


def test_no_result_replaces_an_input_or_another_result():
    wheels = [pack_wheel("in", {"demo/a": tag}, f"{tag}-none-any") for tag in ("py2", "py3")]
    before = [wheel.read_bytes() for wheel in wheels]
    for out in ("in", "out"):
        assert "would replace" in felloe("retag", "in", "--python-tag", "py3", "--out", out, code=2).err
    assert [wheel.read_bytes() for wheel in wheels] == before
    assert sorted(Path("in").iterdir()) == wheels


def test_wrong_requests():
    wheel = pack_wheel("in", {}, requires=["tensorflow"])
    Path("empty").mkdir()
    assert f"Did you mean {wheel}?" in felloe("check", "in/demo-1.1-py3-none-any.whl", code=2).err
    assert "no wheel in empty" in felloe("check", "empty", code=2).err
    assert "not a folder" in felloe("retag", wheel, "--out", wheel, code=2).err
    assert "NAME=REQUIREMENT" in felloe("retag", wheel, "--requires", "tensorflow==2.8", code=2).err
    assert "is not a tag" in felloe("retag", wheel, "--platform-tag", "../x", code=2).err
    assert "Did you mean tensorflow?" in felloe("retag", wheel, "--requires", "tensorflw=").err


def test_check_can_be_told_of_a_library_that_is_left_to_the_machine():
    wheel = wheel_for(HOST, {MODULE: module(HOST, CALLS_HELPER, *linked_to(library(HOST)))})
    assert "--exclude libhelper.so" in felloe("check", wheel, code=1).out
    felloe("check", wheel, "--strict", "--exclude", "libhelper*")


def test_a_warning_names_its_wheel_and_is_in_the_json():
    wheel = wheel_for(HOST, {MODULE: module(HOST, CALLS_HELPER, *linked_to(library(HOST)))}, f"linux_{ARCH}")
    pack_wheel("in", {}, name="pure")
    result = felloe("retag", "in", "--platform-tag", "auto", "--json")
    assert f"warning: {wheel.name}: The tag is linux_{ARCH}" in result.err
    assert [len(written["warnings"]) for written in result.json["wheels"]] == [1, 0]
    assert f"{MODULE} needs libhelper.so" in result.json["wheels"][0]["warnings"][0]["message"]


def test_retag_loads_nothing_that_only_builds_and_repairs_need():
    """Its speed is mostly the time that its imports take."""
    words = ["retag", wheel_for(HOST, {MODULE: module(HOST)}), "--build-number", "1", "--out", "out"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "felloe", *words],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "felloe.wheels.repair.retag" in loaded
    assert loaded & {"felloe.execution", "felloe.recipe", "felloe.targets", "packaging.requirements"} == set()
