"""Small projects, built by each backend with felloe's toolchain."""

import hashlib
import json
import shutil
import uuid
from pathlib import Path

import msgspec
import pytest

from felloe.recipe.toml_text import toml_value
from felloe.store.lock_file import read_lock, write_lock
from tests.support.backends import EXPECTED, assert_a_bundle_gives_the_same_bytes, build
from tests.support.cli import ROOT, felloe
from tests.support.plain import sha256, write_files
from tests.support.server import serving, tar_of

BACKENDS = {
    "setuptools": ("setuptools", "setuptools.build_meta"),
    "cmake": ("scikit-build-core", "scikit_build_core.build"),
    "meson": ("meson-python", "mesonpy"),
}
OPENSSL = 'libraries.conda = ["openssl"]'
CALL = f"import digest; assert digest.sha256('a') == '{hashlib.sha256(b'a').hexdigest()}'"
SETUP = "from setuptools import *; setup(py_modules=[], ext_modules=[{}])"
SPEEDUPS = '#include <Python.h>\nstatic PyModuleDef it = {PyModuleDef_HEAD_INIT, "digest"};\n'
SPEEDUPS += "PyMODINIT_FUNC PyInit_digest(void) { return PyModuleDef_Init(&it); }\n"


def project(backend="setuptools", settings=OPENSSL, files=(), call=CALL):
    """Writes the recipe `digest`, which lists no requirement."""
    source, (package, module) = Path("source"), BACKENDS[backend]
    shutil.copytree(ROOT / "tests/projects/digest", source, dirs_exist_ok=True)
    pyproject = f'project = {{ name = "digest", version = "1.0" }}\nbuild-system.requires = ["{package}"]\n'
    write_files(
        source, {"pyproject.toml": f'{pyproject}build-system.build-backend = "{module}"', **dict(files)}
    )
    (archive := Path("digest.tar.gz").absolute()).write_bytes(tar_of(source))
    lines = [
        'schema = 3\nname = "digest"\npython = ["3.13", "3.14"]\nreleases = [{ version = "1.0" }]',
        f'source = [{{ url = "{archive.as_uri()}", sha256 = "{sha256(archive.read_bytes())}" }}]',
        f"test.commands = {toml_value([['python', '-c', call]])}",
    ]
    write_files(Path("recipes/digest"), {"recipe.toml": "\n".join([*lines, settings])})


def failure(*words, code=1, **options):
    return felloe("build", "digest", "--python=3.14", "--no-retry", *words, code=code, **options).err


def test_what_setup_py_asks_for_is_pinned_and_objects_are_shared_between_pythons():
    setup = """
        from setuptools import Extension, setup
        module = Extension("digest", ["m.c", "plain.c"], extra_compile_args=["-march=native"])
        setup(ext_modules=[module], py_modules=[], setup_requires=["six"])
    """
    new = f"int new_{uuid.uuid4().hex}(void);\n"
    plain = "#ifdef __SSE3__\n#error Not for every CPU.\n#endif\n"
    project(
        settings="",
        files={"setup.py": setup, "m.c": new + SPEEDUPS, "plain.c": new + plain},
        call="import digest",
    )
    first = build("digest", python="3.13")
    assert "Dropped -march=native" in first["err"]
    assert [it["name"] for it in first["record"]["tools"]["backend-packages"]] == ["setuptools", "six"]
    assert "six-" in Path("felloe.lock").read_text()
    assert (first["compiled"], build("digest")["compiled"]) == (2, 1)
    again = build("digest", "linux-x86_64", "--locked", "--offline", python="3.13")
    assert {step["status"] for step in again["steps"]} == {"cached"}
    assert "Dropped -march=native" in again["err"]


def test_a_download_is_refused_and_named():
    with serving({"/data.zip": b""}) as server:
        url = f"{server.url}/data.zip"
        project(settings="", files={"setup.py": f"import urllib.request; urllib.request.urlopen('{url}')"})
        said = failure()
    assert f"tried to download {url}, and has no network" in said
    assert f'source = [{{ url = "{url}", sha256' in said
    assert "cause [network-unreachable]: The build tries to download a file" in said
    assert "build-script-error" not in said
    assert server.requests == []


@pytest.mark.slow
@pytest.mark.parametrize("platform", EXPECTED)
@pytest.mark.parametrize("backend", BACKENDS)
def test_each_backend_links_and_bundles_the_targets_library(backend, platform):
    project(backend)
    record = build("digest", platform)["record"]
    # On Linux, a small library of felloe's has OpenSSL find the system's certificates.
    bundled = ["felloe", "openssl"] if platform.startswith("linux") else ["openssl"]
    assert sorted(entry["name"] for entry in record["third_party"] if "member" in entry) == bundled
    asked = {it["name"] for it in record["tools"]["backend-packages"]}
    assert {"cmake": {"cmake"}, "meson": {"ninja"}}.get(backend, {"setuptools"}) <= asked


@pytest.mark.slow
def test_a_bundle_of_a_cmake_project_gives_the_same_bytes_offline():
    project("cmake")
    assert_a_bundle_gives_the_same_bytes(build("digest"), "digest")


@pytest.mark.slow
def test_a_clone_by_cmake_is_refused_and_named_and_builds_once_it_is_pinned():
    with serving() as server:
        url = f"{server.url}/dep.git"
        fetch = f"include(FetchContent)\nFetchContent_Declare(dep GIT_REPOSITORY {url})\n"
        fetch += "FetchContent_MakeAvailable(dep)\n"
        files = {"CMakeLists.txt": (ROOT / "tests/projects/digest/CMakeLists.txt").read_text() + fetch}
        project("cmake", files=files)
        said = failure()
        assert f"tried to download {url}, and has no network" in said
        assert f'source = [{{ git = "{url}", commit' in said
        (dep := Path("dep.tar.gz").absolute()).write_bytes(
            tar_of(write_files(Path("dep"), {"CMakeLists.txt": ""}))
        )
        pinned = f"""
overlays = [{{ into = "deps/dep", source = [{{ url = "{dep.as_uri()}" }}] }}]
build.config_settings."cmake.define.FETCHCONTENT_SOURCE_DIR_DEP" = "{{{{ paths.source }}}}/deps/dep"
"""
        project("cmake", OPENSSL + pinned, files)
        build("digest")
    assert server.requests == []


@pytest.mark.slow
def test_a_socket_of_the_projects_own_reaches_nothing():
    with serving() as server:
        request = f"http.client.HTTPConnection('127.0.0.1', {server.server_port}).request('GET', '/')"
        project(settings="", files={"setup.py": f"import http.client; {request}"})
        assert "ConnectionRefusedError" in failure()
    assert server.requests == []


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_this_machines_library_is_not_seen_and_the_failure_gives_the_line_to_add(backend):
    assert Path("/usr/include/openssl/sha.h").exists()
    project(backend, settings="")
    assert 'under [libraries], add: conda = ["openssl"]' in failure()


@pytest.mark.slow
def test_this_machines_library_is_bundled_only_where_the_recipe_asks():
    module = "Extension('digest', ['m.c'], extra_link_args=['-Wl,--no-as-needed', '-lyaml'])"
    files = {"setup.py": SETUP.format(module), "m.c": SPEEDUPS}
    project(settings='compiler.native = "system"', files=files, call="import digest")
    assert 'system = ["libyaml-0.so.2"]' in failure(code=3)
    project(
        settings='compiler.native = "system"\nlibraries.system = ["libyaml*"]',
        files=files,
        call="import digest",
    )
    (artifact,) = felloe("build", "digest", "--python=3.14", "--json").json["artifacts"]
    (bundled,) = json.loads(Path(artifact["manifest"]).read_text())["third_party"]
    assert bundled["purl"].startswith("pkg:deb/")


@pytest.mark.slow
def test_the_library_and_symbol_that_raised_the_tag_are_named():
    module = "Extension('digest', ['m.c'], libraries=['icuuc'])"
    setup = SETUP.format(module)
    settings = 'libraries.conda = ["icu 73.*"]\nrepair.exclude = ["libstdc++*"]'
    project(settings=settings, files={"setup.py": setup, "m.c": SPEEDUPS}, call="import digest")
    result = felloe("build", "digest", "--python=3.14")
    assert "is not manylinux2014: digest.libs/libicuuc" in result.err
    assert "needs _ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE of GLIBCXX_3.4.30" in result.err


@pytest.mark.slow
def test_a_hidden_failure_to_compile_is_shown():
    setup = """
        from setuptools import Extension, setup
        try:
            setup(ext_modules=[Extension("fast", ["m.c"])], py_modules=["digest"])
        except SystemExit:
            setup(py_modules=["digest"])
    """
    files = {"setup.py": setup, "m.c": "#include <yaml.h>", "digest.py": ""}
    project(settings="", files=files, call="import digest")
    said = failure()
    assert "fell back to pure Python" in said
    assert 'conda = ["yaml"]' in said
    project(settings="wheel.native = false", files=files, call="import digest")
    assert "py3-none-any" in felloe("build", "digest", "--python=3.14").out


@pytest.mark.slow
def test_a_library_that_the_target_lacks_stops_the_build_before_any_compile():
    project(settings='libraries.conda = ["openssl", "keyutils"]')  # It wraps a part of the Linux kernel.
    result = felloe("build", "digest", "--python=3.14", "--platform=macos-arm64", "--json", code=3)
    assert "no keyutils for macos-arm64. It has it for linux-x86_64, linux-aarch64." in result.err
    assert "openssl" not in result.err.partition("error:")[2]
    assert result.json["failures"][0]["step"] == "provision"


@pytest.mark.slow
def test_a_build_does_without_the_tools_that_a_mirror_lacks():
    project("meson")
    felloe("build", "digest", "--python=3.14", "--until=provision")
    lock = Path("felloe.lock")
    groups = read_lock(lock)
    (key,) = (key for key, group in groups.items() if "ccache" in (pin.name for pin in group.files))
    write_lock(lock, {**groups, key: msgspec.structs.replace(groups[key], files=())})
    artifact = build("digest", "linux-x86_64", "--locked")
    assert (artifact["compiled"], "build-tools" in artifact["record"]["tools"]) == (2, False)
