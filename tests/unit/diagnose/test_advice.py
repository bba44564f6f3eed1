"""A fix uses what the log shows."""

import re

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
        ("pyo3-python-too-new.cargo", "Or use Python 3.12.\nDo not force it"),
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


ON_WINDOWS = 'File "C:\\Users\\a\\Python313\\Lib\\site-packages\\pip\\main.py", line 1\n'
ON_ALPINE = "creating build/lib.linux-x86_64-cpython-313/a.cpython-313-x86_64-linux-musl.so\n"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (ON_ALPINE + MISSING.format("ffi.h"), "apk add libffi-dev"),
        (ON_ALPINE + MISSING.format("linux/ethtool.h"), "apk add linux-headers"),
        (ON_ALPINE + MISSING.format("frob/widget.h"), "apk search frob"),
        (ON_ALPINE + MISSING.format("Python.h"), "apk add python3-dev"),
        (ON_ALPINE + "error: command 'gcc' failed: No such file or directory", "apk add build-base"),
        ("ImportError: Error loading shared library libpq.so.5: No such file", "apk add so:libpq.so.5"),
        ("a.c(1): fatal error C1083: Cannot open include file: 'zlib.h': No such file", "conda-forge zlib"),
        (
            "CMake Error at C:/Users/a/b.cmake:1 (message):\n Could NOT find GSL (missing: A)",
            "conda-forge gsl",
        ),
        (ON_WINDOWS + "AttributeError: cython_sources", "into build.txt"),
        ("ImportError: DLL load failed: A dynamic link library (DLL) initialization routine", "VCRedist"),
        ("ImportError: DLL load failed while importing _a: Le module est introuvable.", "Visual C++ runtime"),
        (
            "DLL load failed while importing _a: The specified procedure could not be found.",
            "Update the Visual",
        ),
        (
            f"{ON_WINDOWS}error: Microsoft Visual C++ 14.0 or greater is required.\nFailed to build annoy",
            "felloe build annoy --platform windows-x86_64 --python 3.13",
        ),
    ],
)
def test_windows_and_alpine_get_their_own_advice(log, expected):
    assert expected in told(log)
    assert not re.search(r"\b(apt|dnf|brew)\b", told(log))


@pytest.mark.more
@pytest.mark.parametrize("start", [ON_WINDOWS, ON_ALPINE])
def test_no_real_log_gets_apt_or_dnf_on_those_systems(start):
    logs = sorted((DATA / "caused").glob("*.log"))
    fixes = {
        path.name: " ".join(cause.fix for cause in causes(start + path.read_text(errors="replace")))
        for path in logs
    }
    found = [name for name, fix in fixes.items() if re.search(r"apt install|apt-file|dnf ", fix)]
    assert (len(logs) > 100, found) == (True, [])


def test_on_windows_variables_are_set_as_cmd_does():
    assert 'set "INCLUDE=FOLDER;%INCLUDE%"' in told(ON_WINDOWS + MISSING.format("frob.h"))


def test_a_list_of_other_systems_wheels_is_no_sign_of_the_logs_own():
    links = "Skipping link: a-1-cp313-cp313-win_amd64.whl, a-1-cp313-cp313-musllinux_1_2_x86_64.whl\n"
    assert "apt install libffi-dev" in told(links + MISSING.format("ffi.h"))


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
