"""Fortran by each build system, for both Linuxes, with the gfortran that felloe supplies."""

import shutil
from pathlib import Path

import pytest

from felloe.recipe.toml_text import toml_value
from tests.support.backends import assert_a_bundle_gives_the_same_bytes, build, run_with
from tests.support.cli import ROOT, felloe
from tests.support.packed import members_of
from tests.support.plain import sha256, write_files
from tests.support.server import tar_of

pytestmark = pytest.mark.slow

# The requirements, the backend, and the file that only it reads.
BACKENDS = {
    "meson": (["meson-python"], "mesonpy", "meson.build"),
    "cmake": (["scikit-build-core"], "scikit_build_core.build", "CMakeLists.txt"),
    "f2py": (["setuptools", "meson", "ninja"], "setuptools.build_meta", "setup.py"),
}
CALL = "import norm; assert norm.lengths.length([3.0, 4.0, 12.0]) == b'  13.000'"
LINUXES = ["linux-x86_64", "linux-aarch64"]


def project(backend, edit=str):
    """Writes the recipe `norm`, which says nothing of Fortran."""
    requires, module, script = BACKENDS[backend]
    files = {name: (ROOT / "tests/projects/norm" / name).read_text() for name in ("norm.f90", script)}
    files[script] = edit(files[script])
    files["pyproject.toml"] = f"""
        project = {{ name = "norm", version = "1.0", dependencies = ["numpy"] }}
        build-system = {{ requires = {toml_value([*requires, "numpy"])}, build-backend = "{module}" }}
    """
    (archive := Path("norm.tar.gz").absolute()).write_bytes(tar_of(write_files(Path("source"), files)))
    shutil.rmtree("source")
    recipe = f"""
        schema = 3
        name = "norm"
        python = ["3.13"]
        releases = [{{ version = "1.0" }}]
        source = [{{ url = "{archive.as_uri()}", sha256 = "{sha256(archive.read_bytes())}" }}]
        libraries.conda = ["openblas"]
        test = {{ requires = ["numpy"], commands = {toml_value([["python", "-c", CALL]])} }}
    """
    write_files(Path("recipes/norm"), {"recipe.toml": recipe})


@pytest.mark.parametrize("platform", LINUXES)
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_module_that_calls_openblas(backend, platform):
    project(backend)
    artifact = build("norm", platform, "--no-retry", python="3.13")
    members = members_of(artifact["wheel"])
    bundled = [Path(name).name.partition("-")[0] for name in members if name.startswith("norm.libs/")]
    assert (bundled.count("libgfortran"), bundled.count("libopenblas")) == (1, 1)
    licences = b"".join(text for name, text in members.items() if "/licenses/" in name and "gfortran" in name)
    assert b"GCC RUNTIME LIBRARY EXCEPTION" in licences
    assert b"GNU GENERAL PUBLIC LICENSE" in licences
    assert b"GNU LESSER GENERAL PUBLIC LICENSE" in licences


@pytest.mark.parametrize("platform", LINUXES)
def test_a_published_package_with_openmp_and_no_recipe(platform):
    artifact = build("--package=py3nj==0.2.1", platform, "--no-binary=py3nj", python="3.13")
    assert "without a licence" not in artifact["err"]
    # The Clebsch-Gordan coefficient that couples two spins of 1/2 to 0, and the 6j symbol of six ones.
    code = """import py3nj
assert abs(py3nj.clebsch_gordan(1, 1, 0, 1, -1, 0) - 0.5**0.5) < 1e-12
assert abs(py3nj.wigner6j(2, 2, 2, 2, 2, 2) - 1 / 6) < 1e-12"""
    felloe("new", "py3nj", "--release", "0.2.1")
    run_with(artifact, code, ["numpy"])


def test_the_same_bytes_in_another_cache():
    project("cmake")  # It names sources by their whole paths, which gfortran puts into its messages.
    assert_a_bundle_gives_the_same_bytes(build("norm", "linux-x86_64", "--no-retry", python="3.13"), "norm")


def test_fortran_that_the_source_does_not_show_is_added_as_a_remedy():
    project(
        "meson", lambda text: text.replace(", 'fortran')", ")\nif true\n  add_languages('fortran')\nendif")
    )
    artifact = build("norm", python="3.13")
    assert [remedy["value"] for remedy in artifact["remedies"]] == [["fortran"]]


@pytest.mark.parametrize("platform", ["macos-arm64", "windows-x86_64"])
def test_a_cross_build_for_another_system_is_refused_before_any_compiler_is_fetched(platform):
    project("meson")
    result = felloe("build", "norm", "--python=3.13", f"--platform={platform}", code=2)
    assert f"The source has Fortran, which felloe cannot compile for {platform}" in result.err
