import tomllib
from pathlib import Path

import pytest

from felloe.authoring.lint import lint_recipe
from felloe.bazel.survey import survey_bazel
from felloe.drafting.survey import survey_modules, survey_project
from felloe.system.syntax import Script
from tests.support.cli import felloe
from tests.support.plain import sha256, write_files
from tests.support.server import serving, tar_of
from tests.support.sources import commit, git, only_index, serve_sdist
from tests.support.tiny import Tiny, edit

WORKSPACE = """
load("//third_party:deps.bzl", "deps")
VERSION = "1.2"
http_archive(name = "pinned", urls = ["https://example.org/pinned-%s.zip" % VERSION], sha256 = "ab")
new_local_repository(name = "py.h", path = "/usr/include/python3.7", build_file_content = "# {{ x }} {% y")
deps()
"""
DEPS = """
def deps():
    maybe(git_repository, name = "loose", remote = "https://example.org/loose.git", tag = "v1")
"""
SETUP = """
open("{marker}", "w")
REQUIRED = ["numpy>=1.20"]
subprocess.run(["bazel", "build", "//demo:_fast"])
setuptools.setup(description='It says "hi"', install_requires=REQUIRED + ["absl-py"],
    python_requires=">=3.12")
"""


def recipe(name="demo"):
    return tomllib.loads(Path("recipes", name, "recipe.toml").read_text())


def planned(*words):
    return felloe("plan", *words, "--json").json["cells"]


@pytest.mark.more
def test_an_sdist_is_pinned_and_read_without_being_run(tmp_path):
    files = {"WORKSPACE": WORKSPACE, "third_party/deps.bzl": DEPS, ".bazelversion": "6.1.0\n"}
    files |= {"setup.py": SETUP.format(marker=tmp_path / "ran"), "demo/__init__.py": ""}
    source = write_files(tmp_path / "source", files)
    with serving() as server:
        serve_sdist(server, source, "demo", "1.9")
        sha256 = serve_sdist(server, source, "demo", "1.10")
        serve_sdist(server, source, "demo", "2.0rc1")
        serve_sdist(server, source, "demo", "1.11", "data-yanked")
        env = only_index(server)
        assert "1.9, 1.10" in felloe("new", "demo", "--release", "7", env=env, code=2).err
        assert "--git" in felloe("new", "absent", env=env, code=3).err
        assert not Path("recipes").exists()
        result = felloe("new", "demo", "--json", env=env).json
    assert [(it["name"], it["origin"], it["pin"]) for it in result["repositories"]] == [
        ("pinned", "https://example.org/pinned-1.2.zip", "ab"),
        ("py.h", "/usr/include/python3.7", ""),
        ("loose", "https://example.org/loose.git", ""),
    ]
    assert any("No pin in the source for loose." in note for note in result["notes"])
    written = recipe()
    assert (written["schema"], written["releases"]) == (3, [{"version": "1.10", "sha256": sha256}])
    # A release that is added later gets its own source, and not this one's pin.
    Tiny.append(Path("recipes/demo/recipe.toml"), '[[releases]]\nversion = "2.0"')
    assert [(it["source"], it["source_pin"]) for it in planned("demo", "--release", "all")] == [
        ("pypi:demo==1.10", sha256),
        ("pypi:demo==2.0", None),
    ]
    edit(Path("recipes/demo/recipe.toml"), '[[releases]]\nversion = "2.0"', "")
    assert (written["summary"], written["python"]) == ('It says "hi"', ["3.12", "3.13", "3.14", "3.14t"])
    assert (written["bazel"]["version"], written["bazel"]["fetch"]) == ("6.1.0", ["//demo:_fast"])
    assert not {"targets", "downloads"} & set(written["bazel"])
    assert written["test"]["requires"] == ["numpy>=1.20", "absl-py"]
    assert lint_recipe("demo").findings == []
    assert not (tmp_path / "ran").exists()


@pytest.mark.more
def test_a_git_source_takes_the_newest_release_tag_or_what_is_named(tmp_path):
    upstream, commits = tmp_path / "upstream", {}
    for tag in ("v1.9", "demo-1.10", "v2.0rc1", "nightly"):
        commits[tag] = commit(upstream, {"pyproject.toml": '[project]\nversion = "3.0.dev0"', "tag": tag})
        git(upstream, "tag", "--annotate", "--message=Tag", tag)
    for name, words in {"newest": [], "older": ["--release", "1.9"], "branch": ["--tag", "main"]}.items():
        felloe("new", name, "--git", "upstream", *words)
        assert lint_recipe(name).findings == []
    found = [cell for name in ("newest", "older", "branch") for cell in planned(name)]
    assert [(it["release"], it["source"].rpartition("@")[2], it["source_pin"]) for it in found] == [
        ("1.10", "demo-1.10", commits["demo-1.10"]),
        ("1.9", "v1.9", commits["v1.9"]),
        ("3.0.dev0", commits["nightly"], commits["nightly"]),
    ]
    assert "Did you mean v1.9?" in felloe("new", "x", "--git", "upstream", "--tag", "v1.8", code=2).err


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["taken"], 2, "exists already"),
        (["../up"], 2, "cannot be a recipe's name"),
        (["x", "--tag", "v1"], 2, "Add --git"),
        (["x", "--git", "http://me:secret@127.0.0.1:1/x.git"], 2, "credentials"),
        (["x", "--url", "http://me:secret@127.0.0.1:1/x.zip"], 2, "credentials"),
        (["x", "--url", "absent.zip"], 2, "neither an address nor a file"),
        (["x", "--url", "a", "--debian", "b"], 2, "one source"),
        (["x", "--git", "file:///absent/x.git"], 3, "Cannot reach"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, words, code, message):
    write_files(tmp_path, {"recipes/taken/recipe.toml": "mine"})
    result = felloe("new", *words, code=code)
    assert message in result.err
    assert "secret" not in result.text
    assert [path.read_text() for path in Path("recipes").glob("*/*")] == ["mine"]


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({"WORKSPACE": "", ".bazelversion": "# Pinned\r\n5.3.0\r\n"}, "5.3.0"),
        ({"WORKSPACE": "", ".bazelversion": "7.x"}, "7.7.1"),
        ({"WORKSPACE": "", ".bazelversion": "latest"}, "6.5.0"),
        ({"WORKSPACE": "", "a/BUILD": '"@bazel_tools//platforms:osx"'}, "5.4.1"),
        ({"MODULE.bazel": ""}, "7.7.1"),
    ],
)
def test_the_bazel_version_is_read_or_guessed(tmp_path, files, version):
    assert survey_bazel(write_files(tmp_path, files)).version == version


def test_modules_and_their_dependencies_are_found(tmp_path):
    build = """
pybind_extension(name = "fast")
cc_binary(name = "libhelper.so", linkshared = 1)
cc_binary(name = "fake.so", linkshared = 1, testonly = 1)
"""
    module = 'module(name = "demo")\nbazel_dep(name = "abseil-cpp", version = "20240116.2")'
    survey = survey_bazel(write_files(tmp_path, {"MODULE.bazel": module, "demo/BUILD.bazel": build}))
    assert survey.modules == ("//demo:fast.so",)
    assert [(it.name, it.origin) for it in survey.repositories] == [("abseil-cpp", "20240116.2")]


def test_broken_files_are_read_as_far_as_they_go(tmp_path):
    files = {"WORKSPACE": "def (", "setup.py": b"print 'old'\0\xff", "PKG-INFO": b"Summary: \xff\n"}
    write_files(
        tmp_path, {**files, "pyproject.toml": "project = 3\n[build-system]\nrequires = [1, '?', 'a']"}
    )
    assert survey_bazel(tmp_path).unreadable == ("WORKSPACE",)
    assert survey_project(tmp_path).build_requires == ["a"]


def test_a_constant_cannot_grow_without_limit():
    doubling = "\n".join(f"a{n + 1} = a{n} + a{n}" for n in range(60))
    constants = Script(f"a0 = 'x'\n{doubling}").constants
    assert (constants["a2"], constants["a60"]) == ("xxxx", None)


FAST = {"fast.c": "PyInit__fast"}
EXTENSION = "Extension('demo._fast', ['fast.c'])"


@pytest.mark.parametrize(
    ("files", "project", "modules"),
    [
        ({"lib/yaml/__init__.py": "", "tests/yaml/__init__.py": ""}, "PyYAML", ["yaml"]),
        ({"src/a.egg-info/top_level.txt": "MySQLdb\ntests\n"}, "mysqlclient", ["MySQLdb"]),
        (
            {
                "setup.py": f"it = dict(name='a', packages=['demo'], ext_modules=[{EXTENSION}])\nsetup(**it)",
                **FAST,
            },
            "a",
            ["demo"],
        ),
        ({"setup.py": f"if windows:\n  modules = [{EXTENSION}]", **FAST}, "a", []),
        ({"setup.py": f"modules = [{EXTENSION}]", "fast.c": "int for_ctypes;"}, "a", []),
    ],
)
def test_only_modules_that_are_certain_are_named(tmp_path, files, project, modules):
    assert survey_modules(write_files(tmp_path, files), project) == modules


def test_an_archive_gives_a_recipe_with_what_its_setup_py_takes_for_granted(tmp_path):
    setup = "import numpy, Cython.Build\nos.system('krb5-config --libs')\nsetup(name='demo')"
    archive = tar_of(write_files(tmp_path / "source", {"setup.py": setup, "demo/__init__.py": ""}))
    with serving({"/v0.0/demo-0.0.tar.gz": archive}) as server:
        felloe("new", "demo", "--url", f"{server.url}/v0.0/demo-0.0.tar.gz")
    written = recipe()
    assert written["source"] == [{"url": server.url + "/v{{ release }}/demo-{{ release }}.tar.gz"}]
    assert written["releases"] == [{"version": "0.0", "sha256": sha256(archive)}]
    assert written["build"]["requires"] == ["setuptools", "numpy", "cython"]
    assert written["libraries"] == {"conda": ["krb5"]}
    assert written["test"]["commands"] == [["python", "-c", "import demo"]]
