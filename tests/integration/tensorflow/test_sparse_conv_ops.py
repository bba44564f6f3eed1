"""The bundled recipe of a real op package, from upstream's sdist."""

import zipfile

import pytest

from felloe.wheels.formats.registry import read_binary
from tests.support.cli import felloe
from tests.support.published import published_wheel
from tests.support.services import path_with_qemu
from tests.support.tensorflow import requirements_of

pytestmark = pytest.mark.slow


def built(tf, platform, **options):
    words = ("tensorflow-sparse-conv-ops", "--tf", tf, "--python=3.9", "--platform", platform, "--json")
    result = felloe("build", *words, **options)
    assert "warning" not in result.err
    (artifact,) = result.json["artifacts"]
    with zipfile.ZipFile(artifact["path"]) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith((".so", ".whl")))
        (library,) = read_binary(wheel.read(name))
    assert library.platform == platform
    assert any(line.startswith(f"tensorflow>={tf}.0") for line in requirements_of(artifact["path"]))
    return artifact, library


@pytest.mark.parametrize("tf", ["2.8", "2.16"])
def test_upstreams_test_passes_on_what_was_compiled(tf):
    artifact, _ = built(tf, "linux-x86_64")
    assert (artifact["verified"], artifact["compiled"]) == ("tested", 6)
    assert "manylinux2014_x86_64" in artifact["path"]


def test_it_runs_on_aarch64_under_qemu():
    artifact, _ = built("2.8", "linux-aarch64", env={"PATH": path_with_qemu()})
    assert artifact["verified"] == "emulated"


def test_every_symbol_resolves_on_apple_silicon():
    artifact, library = built("2.8", "macos-arm64")
    tensorflow = published_wheel("tensorflow-macos==2.8.0", "macos-arm64")
    felloe("check", "--strict", artifact["path"], "--against", tensorflow)
    assert {library.bound_to.get(name) for name in library.imports} == {
        "@rpath/libtensorflow_framework.2.dylib",
        "/usr/lib/libc++.1.dylib",
        "/usr/lib/libSystem.B.dylib",
    }
