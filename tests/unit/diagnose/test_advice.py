"""A fix uses what the log shows."""

import pytest

from tests.support.logs import DATA, causes, prefixed, wrapped

MISSING = "a.c:1:10: fatal error: {}: No such file or directory\n"
WERROR = "a.c:1:1: error: unused variable 'a' [-Werror=unused-variable]\n"


def told(log):
    cause = causes(log)[0]
    return f"{cause.message}\n{cause.fix}"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("header-missing.pip", "apt install portaudio19-dev"),
        ("header-missing.uv", "does not find graphviz/cgraph.h."),
        ("header-missing.clang", "apt-file search frob/widget.h"),
        ("library-missing.ld", "apt-file search libsnappy_c.so"),
        ("library-missing.cmake", "apt install libgsl-dev"),
        ("library-missing.cmake-config", "the library Arrow,"),
        ("library-missing.meson", "libgirepository1.0-dev"),
        ("library-too-old.meson", "another version of zlib than the 1.2"),
        ("shared-library-missing.import", "does not find libsndfile.so.9."),
        ("program-missing.swig", "apt install swig"),
        ("compiler-missing.cmake", "the compiler g++-99,"),
        ("compiler-flag-unsupported.gcc", "Take -mfpu=neon out"),
        ("common-symbols.gcc", "verbose is defined in several files"),
        ("new-warning-as-error.gcc", "-Wno-error=unused-variable"),
        ("stricter-c-compiler.pointer", "-Wno-error=incompatible-pointer-types"),
        ("language-standard-too-old.gcc", "-std=c++17"),
        ("cmake-too-old.cmake", "'cmake>=3.30'"),
        ("meson-too-old.meson", "'meson>=9.0'"),
        ("pyo3-python-too-new.cargo", "Or use Python 3.12,"),
        ("rust-target-missing.cargo", "rustup target add aarch64-apple-darwin"),
        ("build-requirement-missing.pip", "imports torch,"),
        ("setuptools-feature-removed.2to3", "echo 'setuptools<58'"),
        ("setuptools-feature-removed.feature", "uv pip install --build-constraints"),
        ("python-version-unsupported.pip", "(3.13.0): it needs <3.12."),
        ("cuda-architecture-unsupported.nvcc", "compile for compute_35:"),
        ("bazel-module-yanked.bazel7", "--allow_yanked_versions=zlib2@1.2"),
        ("executable-stack.dlopen", "--clear-execstack ./libdemo.so"),
        ("init-function-missing.import", "export PyInit_demo:"),
        ("abi-undefined-symbol.plain", "defines frob_init:"),
        ("abi-undefined-symbol.text29-tf28", "TensorFlow"),
    ],
)
def test_a_real_log_fills_its_fix(log, expected):
    assert expected in told((DATA / "caused" / f"{log}.log").read_text())


def test_a_name_keeps_its_case_through_wrapping_and_prefixes():
    log = prefixed(wrapped(MISSING.format("X11/Xlib.h"), 24), "#8 1.25 ")
    assert "X11/Xlib.h" in told(log)
    assert "libx11-dev" in told(log)


def test_the_system_of_the_log_chooses_the_package_manager():
    assert "brew install portaudio" in told("/Users/a/" + MISSING.format("portaudio.h"))
    assert "apt" not in told("cl.exe\nC1083: Cannot open include file: 'portaudio.h': No such file")


def test_the_build_system_of_the_log_chooses_how_to_pass_a_flag():
    assert "CFLAGS='-O2 -DNDEBUG -fno-strict-overflow -Wno-error=unused-variable'" in told(WERROR)
    assert "--host_copt=-Wno-error=unused-variable" in told(f"ERROR: /src/BUILD:1:1: Compiling\n{WERROR}")


@pytest.mark.parametrize(
    ("ending", "package"),
    [
        ("ERROR: Failed building wheel for PyYAML", "PyYAML"),
        ("Failed to build `pyyaml==5.4.1`", "pyyaml"),
        ("ERROR: Failed to build installable wheels for some projects", "PACKAGE"),
    ],
)
def test_the_fix_names_the_package_that_failed(ending, package):
    assert f"build.txt {package} " in told(f"AttributeError: cython_sources\n{ending}")


@pytest.mark.parametrize(
    "name", ["a;reboot", "$(reboot)", "a`reboot`", "a b;reboot", "a>reboot", "a'reboot'"]
)
def test_nothing_that_a_shell_acts_on_reaches_a_fix(name):
    for log in (MISSING.format(name), f"ld: cannot find -l{name}", f"fatal: unsafe repository ('{name}' is"):
        assert [cause.fix for cause in causes(log) if "reboot" in cause.fix] == []


def test_a_quoted_name_is_not_taken_for_the_start_of_another():
    assert causes("No such file or directory: 'cargo'")[0].id == "rust-missing"
    assert causes("No such file or directory: 'Cargo.toml'") == []
    assert causes("sh: 1: qmake: not found") == []
