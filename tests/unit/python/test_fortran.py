"""When a build gets gfortran, and when it is refused."""

from pathlib import Path

import pytest

from felloe.diagnose.remedies import SetRecipeKey, is_safe
from felloe.errors import UsageError
from felloe.python.fortran import Fortran
from felloe.python.languages import languages_of
from felloe.recipe.cell import BuildTarget
from felloe.recipe.loader import load_recipe
from felloe.targets import LINUX_AARCH64, LINUX_X86_64, MACOS_ARM64, MACOS_X86_64
from tests.support.plain import write_files

MESON = {"meson.build": "project(\n  'demo',\n  ['c', 'fortran'],\n)"}


def recipe(settings=""):
    text = f"""schema = 3
        name = "demo"
        releases = [{{ version = "1.0" }}]
        source = [{{ pypi = "demo==1.0" }}]
        test.commands = [["true"]]
        python = ["3.13"]
        {settings}"""
    return load_recipe(str(write_files(Path("demo").absolute(), {"recipe.toml": text}))).recipe


def tree(files, source="src/a.F90"):
    return write_files(Path("tree"), {source: "end", **files})


def toolchain(platform, host, settings=""):
    target = BuildTarget(python="3.13", platform=platform, host=host)
    return [language.toolchain for language in languages_of(recipe(settings), target, tree(MESON))]


@pytest.mark.parametrize(
    ("name", "text", "is_used"),
    [
        ("meson.build", MESON["meson.build"], True),
        ("meson.build", "project('demo', 'c')\nadd_languages('fortran', native: false)", True),
        ("meson.build", "project('demo', 'c')\nadd_languages('fortran', required: false)", False),
        ("meson.build", "project('demo', 'c')  # Once 'fortran' too.", False),
        ("CMakeLists.txt", "PROJECT(demo LANGUAGES C Fortran)", True),
        ("CMakeLists.txt", "project(demo C)\nenable_language(Fortran)", True),
        ("CMakeLists.txt", "project(demo C)\nif(BINDINGS)\n  enable_language(Fortran)\nendif()", False),
        ("CMakeLists.txt", "project(FortranReader CXX)", False),
        ("eigen/blas/CMakeLists.txt", "enable_language(Fortran)", False),
        ("setup.py", "from numpy.distutils.core import setup", True),
        ("setup.py", "run(['gfortran', 'src/a.F90'])", True),
        ("setup.py", "from setuptools import setup", False),
    ],
)
def test_a_top_file_must_ask_for_it(name, text, is_used):
    assert Fortran.is_used(recipe(), tree({name: text})) is is_used


def test_there_must_be_a_source_to_build():
    files = {"setup.py": "from numpy.distutils.core import setup"}
    assert not Fortran.is_used(recipe(), tree(files, "tests/a.f"))


@pytest.mark.parametrize(
    "setting",
    [
        'compiler.native = "system"',
        'build.env.FC = "ifx"',
        'tools.programs = ["gfortran"]',
        'tools.conda = ["gfortran"]',
    ],
)
def test_a_recipe_that_brings_a_compiler_keeps_it(setting):
    assert toolchain(LINUX_X86_64, LINUX_X86_64, setting) == []
    with pytest.raises(UsageError, match="a compiler of its own"):
        toolchain(LINUX_X86_64, LINUX_X86_64, f'{setting}\ncompiler.languages = ["fortran"]')


@pytest.mark.parametrize(
    ("platform", "host", "package"),
    [
        (LINUX_X86_64, LINUX_X86_64, "gfortran_impl_linux-64 14.*"),
        (LINUX_AARCH64, LINUX_X86_64, "gfortran_impl_linux-aarch64 14.*"),
        (MACOS_ARM64, MACOS_ARM64, "gfortran_impl_osx-arm64 14.*"),
    ],
)
def test_the_compiler_runs_here_and_is_for_the_target(platform, host, package):
    ((need,),) = (found.needs() for found in toolchain(platform, host))
    assert (need.specs[0], need.platform) == (package, host)


@pytest.mark.parametrize("host", [LINUX_X86_64, MACOS_X86_64])
def test_a_cross_build_for_a_mac_is_refused_unless_the_recipe_does_without(host):
    with pytest.raises(UsageError, match="cannot compile for macos-arm64") as refusal:
        toolchain(MACOS_ARM64, host)
    assert "Build it on a macos-arm64 Mac" in refusal.value.fix
    assert toolchain(MACOS_ARM64, host, "compiler.languages = []") == []


@pytest.mark.parametrize(("languages", "safe"), [(("fortran",), True), ((), False), (("cobol",), False)])
def test_a_retry_may_ask_for_fortran_and_change_the_languages_in_no_other_way(languages, safe):
    assert is_safe(SetRecipeKey("compiler", "languages", languages)) is safe
