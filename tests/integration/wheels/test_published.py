"""Wheels that work must pass, and the known faults of published wheels must be found."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from macholib.mach_o import LC_DYLD_CHAINED_FIXUPS
from macholib.MachO import MachO

from felloe.findings import errors_in
from felloe.wheels.check.wheel import check_wheel
from felloe.wheels.repair.retag import retag_wheel
from felloe.wheels.repair.wheel import repair_wheel
from tests.support.cli import felloe
from tests.support.packed import members_of
from tests.support.published import published_wheel
from tests.support.wheel_samples import faults
from tests.unit.wheels.test_readers import assert_agrees_with_macholib, assert_agrees_with_pyelftools

_PINS = """
numpy==2.4.6 scipy==1.17.1 pandas==3.1.2 pillow==13.0.0 cryptography==51.0.1 lxml==6.2.1 pyyaml==6.0.5
grpcio==1.86.1 pydantic-core==2.50.5 psycopg2-binary==2.9.13 pyzmq==27.3.0 h5py==3.16.0
matplotlib==3.11.2 scikit-learn==1.9.1 ruff==0.17.8 cffi==2.1.1 pyarrow==27.0.0 protobuf==7.37.1
"""
POPULAR = dict(pin.split("==") for pin in _PINS.split())
FRAMEWORK = ["libtensorflow_framework*"]
TENSORFLOW = {"linux-x86_64": "tensorflow-cpu", "macos-x86_64": "tensorflow"}


def popular(name, platform):
    return published_wheel(f"{name}=={POPULAR[name]}", platform, "3.11")


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["linux-x86_64", "linux-aarch64", "macos-arm64"])
@pytest.mark.parametrize("name", POPULAR)
def test_popular_wheels_have_no_error(name, platform):
    assert errors_in(check_wheel(popular(name, platform))) == []


@pytest.mark.slow
def test_the_elf_reader_agrees_with_pyelftools_on_libraries_that_patchelf_has_changed():
    members = members_of(popular("pillow", "linux-aarch64"))
    binaries = [content for content in members.values() if content.startswith(b"\x7fELF")]
    assert len(binaries) > 10
    for binary in binaries:
        assert_agrees_with_pyelftools(binary)


@pytest.mark.slow
def test_the_mach_o_reader_agrees_with_macholib_on_chained_fixups():
    members = members_of(popular("scipy", "macos-arm64"))
    path = Path("core.so")
    path.write_bytes(next(content for name, content in members.items() if "libquadmath" in name))
    assert LC_DYLD_CHAINED_FIXUPS in [command.cmd for command, _, _ in MachO(str(path)).headers[0].commands]
    assert_agrees_with_macholib(path)


@pytest.mark.slow
def test_tensorflow_cpu_has_no_error_and_survives_a_retag():
    wheel = published_wheel("tensorflow-cpu==2.8.4")
    assert faults(wheel) == {"build-path?", "tag-mismatch?"}
    result = retag_wheel(wheel, Path("out"), platform_tag="manylinux2014_x86_64")
    assert faults(result) == {"build-path?"}
    subprocess.run([sys.executable, "-m", "wheel", "unpack", result], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pyobjc-core", "pyobjc-framework-Quartz"])
def test_pyobjc_takes_symbols_from_what_its_frameworks_load(name):
    assert faults(published_wheel(f"{name}==13.1", "macos-arm64", "3.13")) == set()


@pytest.mark.slow
def test_the_scipy_that_macos_27_refuses_is_found_and_repaired():
    refused, loaded = (
        published_wheel(f"scipy=={version}", "macos-arm64", "3.13") for version in ("1.15.3", "1.16.3")
    )
    errors = errors_in(check_wheel(refused))
    assert [error.id for error in errors] == ["zero-fill-offset"] * 8
    assert any("_spropack" in error.path for error in errors)
    assert faults(loaded) == faults(repair_wheel(refused, Path("out")).path) == set()


@pytest.mark.slow
def test_the_three_macos_versions_of_tensorflow_macos():
    findings = check_wheel(published_wheel("tensorflow-macos==2.8.0", "macos-arm64"))
    messages = {finding.id: finding.message for finding in findings}
    assert re.search("macosx_12_0_arm64.*file name says.*macosx_11_0_arm64", messages["tag-mismatch"])
    assert "needs macOS 12.3" in messages["macos-version"]
    assert {finding.id for finding in errors_in(findings)} == {"macos-version"}


@pytest.mark.slow
@pytest.mark.parametrize("platform", TENSORFLOW)
def test_tensorflow_text_passes_on_its_own_tensorflow_and_fails_on_the_next(platform):
    text = published_wheel("tensorflow-text==2.8.2", platform)
    own, later = (
        published_wheel(f"{TENSORFLOW[platform]}=={version}", platform) for version in ("2.8.4", "2.9.3")
    )
    assert errors_in(check_wheel(text, [own])) == []
    errors = errors_in(check_wheel(text, [later]))
    assert len({error.path for error in errors}) == 17
    assert ("cxx11-abi" in {error.id for error in errors}) is (platform == "linux-x86_64")
    assert faults(repair_wheel(text, Path("out"), exclude=FRAMEWORK).path, own) == set()


def test_the_requirements_of_tensorflow_text_2_8_1_are_found_and_fixed():
    wheel = published_wheel("tensorflow-text==2.8.1")
    findings = felloe("check", wheel, "--json").json["findings"]
    conflicts = [finding["message"] for finding in findings if finding["id"] == "requirement-conflict"]
    assert any("tensorflow-macos<2.8.0" in message and "on macos-arm64" in message for message in conflicts)
    assert any("tensorflow-cpu<2.5" in message for message in conflicts)
    requires = [("tensorflow-macos", ""), ("tensorflow-cpu", "tensorflow-cpu>=2.8,<2.9")]
    assert faults(repair_wheel(wheel, Path("out"), exclude=FRAMEWORK, requires=requires).path) == {
        "library-missing?"
    }
