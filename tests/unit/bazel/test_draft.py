"""What `new` makes of a source's Bazel files."""

import re
import tomllib

import msgspec
import pytest

from felloe.bazel.draft import draft_bazel
from felloe.recipe.bazel_tables import Bazel
from tests.support.plain import write_files

ABSEIL = 'bazel_dep(name = "abseil-cpp", version = "20240116.2", repo_name = "absl")\n'
ARCHIVE = 'http_archive(name = "{}", url = "https://example.org/{}.tar.gz", sha256 = "' + "a" * 64 + '")\n'


def build_file(deps, more=""):
    return f'{more}\ncc_binary(name = "fast.so", linkshared = 1, deps = {deps})\n'


def drafted(tmp_path, files):
    draft = draft_bazel(write_files(tmp_path, files), [])
    return list(draft.includes), tomllib.loads("\n".join(draft.lines))["bazel"]


@pytest.mark.parametrize(
    ("files", "version", "mode"),
    [
        ({"MODULE.bazel": ABSEIL, "WORKSPACE": ""}, "7.7.1", "bzlmod"),
        ({"MODULE.bazel": "# As Bazel 7 writes it.", "WORKSPACE": ""}, "6.5.0", None),
        ({"MODULE.bazel": ABSEIL, "WORKSPACE": "", ".bazelversion": "6.4.0"}, "6.4.0", None),
        ({"MODULE.bazel": ABSEIL, ".bazelversion": "7.0.2"}, "7.7.1", "bzlmod"),
        ({"MODULE.bazel": 'module(bazel_compatibility = [">=8.0.0", "-8.1.0"])'}, "8.7.0", "bzlmod"),
        ({"WORKSPACE": "", ".bazelversion": "8.x"}, "8.7.0", "workspace"),
        ({"WORKSPACE": "", ".bazelversion": "9.0.0"}, "7.7.1", "workspace"),
        (
            {
                "MODULE.bazel": ABSEIL,
                ".bazelversion": "7.4.1",
                ".bazelrc": "common --enable_bzlmod=false\r\n",
            },
            "7.4.1",
            "workspace",
        ),
    ],
)
def test_the_bazel_and_the_mode_fit_the_source(tmp_path, files, version, mode):
    _, table = drafted(tmp_path, files)
    assert (table["version"], table.get("mode")) == (version, mode)


@pytest.mark.parametrize(
    ("module", "build", "includes"),
    [
        (ABSEIL, build_file('["@absl//absl/strings"]'), ["bazel-rules", "abseil-2024"]),
        (ABSEIL.replace("2024", "2025"), build_file('["@absl//absl/strings"]'), []),
        (ABSEIL + 'bazel_dep(name = "fmt", version = "1")', build_file([]), []),
        (
            'bazel_dep(name = "googletest", version = "1", dev_dependency = True)',
            build_file([], 'cc_test(name = "t", deps = ["@googletest//:gtest"])'),
            ["bazel-rules"],
        ),
        ('bazel_dep(name = "zlib", version = "1")', build_file('["@zlib"]'), []),
        ('bazel_dep(name = "rules_cc")', 'load("@rules_cc//cc:defs.bzl", "cc_binary")', ["bazel-rules"]),
        ('bazel_dep(name = "rules_python")', 'load("@rules_python//python:packaging.bzl", "py_wheel")', []),
        ('register_toolchains("@llvm//:all")', build_file([]), []),
        ("module()", build_file('[":p"]', 'cc_proto_library(name = "p")'), []),
        ("module()", build_file("DEPS", 'DEPS = ["@unknown"]'), []),
        ("module()", build_file('select({":with_cuda": ["@cuda"]})'), ["bazel-rules"]),
        ("module()", build_file('select({"//conditions:default": ["@cuda"]})'), []),
    ],
)
def test_fragments_are_included_only_if_they_have_all_that_is_needed(tmp_path, module, build, includes):
    found, table = drafted(tmp_path, {"MODULE.bazel": module, "BUILD": build})
    assert (found, table.get("downloads", True)) == (includes, not includes)


def test_a_workspace_gets_fragments_under_its_own_names_and_macros_that_do_nothing(tmp_path):
    workspace = ARCHIVE.format("abseil-cpp", "20200225.2") + ARCHIVE.format("linter", "1.0")
    workspace += 'load("@linter//setup:deps.bzl", "first", other = "second")'
    files = {"WORKSPACE": workspace, "BUILD": build_file('["//lib"]')}
    files["lib/BUILD"] = 'cc_library(name = "lib", deps = ["@abseil-cpp//absl/base"])'
    includes, table = drafted(tmp_path, files)
    assert (includes, table["modules"]) == (["abseil-2022"], {"abseil-cpp": {"repo_name": "abseil-cpp"}})
    macros = "def first(*_, **__): pass\ndef second(*_, **__): pass"
    assert table["repositories"] == {"linter": {"files": {"setup/BUILD": "", "setup/deps.bzl": macros}}}


def test_each_other_repository_gets_a_table_that_needs_only_to_be_uncommented(tmp_path):
    workspace = ARCHIVE.format("fmt", "11.0")
    workspace += (
        'git_repository(name = "json", remote = "https://example.org/j", tag = "v1", build_file = "//:j")'
    )
    draft = draft_bazel(write_files(tmp_path, {"WORKSPACE": workspace, "BUILD": build_file('["@fmt"]')}), [])
    text = re.sub(r"(?m)^# (?=\[|\w+ = )", "", "\n".join(draft.lines))
    found = msgspec.convert(tomllib.loads(text)["bazel"], Bazel).repositories
    assert (found["fmt"].source[0].url, found["fmt"].source[0].sha256) == (
        "https://example.org/11.0.tar.gz",
        "a" * 64,
    )
    assert (found["json"].source[0].tag, found["json"].build_file) == ("v1", "j")
