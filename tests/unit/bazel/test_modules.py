"""What is known of a Bzlmod build without running Bazel."""

import re

import pytest

from felloe.bazel.generated import write_from_templates
from felloe.bazel.mode import Mode, mode_of, mode_options
from felloe.bazel.modules import plain_name
from felloe.bazel.rc_files import build_options
from felloe.bazel.reach import loads_in
from felloe.bazel.root_module import add_lines, without_additions
from felloe.errors import UsageError
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import every_cell
from felloe.system.syntax import Script
from tests.support.plain import HEAD, write_files, write_recipe

BOTH = {"MODULE.bazel": 'module(name = "a")', "WORKSPACE": 'workspace(name = "a")'}


def builder(tmp_path, more, version="7.7.1", schema=3):
    table = f'[bazel]\nversion = "{version}"\ndownloads = false\n{more}'
    head = HEAD.replace("schema = 3", f"schema = {schema}")
    loaded = load_recipe(str(write_recipe(tmp_path, table, head=head)))
    return make_plan(loaded, next(iter(every_cell(loaded)))).builder.stage


@pytest.mark.parametrize(
    ("files", "version", "stated", "rc", "mode"),
    [
        (BOTH, "7.7.1", None, "", "bzlmod"),
        (BOTH, "6.5.0", None, "", "workspace"),
        ({"WORKSPACE": ""}, "8.7.0", None, "", "workspace"),
        ({"MODULE.bazel": ""}, "6.5.0", None, "", "bzlmod"),
        (BOTH, "7.7.1", None, "build --noenable_bzlmod\ncommon --enable_bzlmod", "workspace"),
        (BOTH, "7.7.1", None, "build:old --noenable_bzlmod  # common --noenable_bzlmod", "bzlmod"),
        (BOTH, "7.7.1", "bzlmod", "common --noenable_bzlmod", "bzlmod"),
    ],
)
def test_the_mode(tmp_path, files, version, stated, rc, mode):
    assert mode_of(write_files(tmp_path, files), version, stated, build_options(rc, tmp_path)) == mode


@pytest.mark.parametrize(("workspace", "is_off"), [('workspace(name = "a")', True), ("deps()", False)])
def test_bazel_7_reads_a_workspace_beside_modules_only_if_it_declares_something(tmp_path, workspace, is_off):
    tree = write_files(tmp_path, {**BOTH, "WORKSPACE": workspace})
    assert ("--noenable_workspace" in mode_options(Mode.BZLMOD, "7.7.1", tree)) == is_off


@pytest.mark.parametrize(
    ("more", "version", "problem"),
    [
        ('mode = "bzlmod"', "7.1.2", "too old"),
        ('mode = "workspace"', "9.0.0", "too new"),
        ('registries = ["ftp://example.org"]', "7.7.1", "is not a registry"),
        ('registries = [""]', "7.7.1", "is not a registry"),
        ('registries = ["https://me:sesame@example.org"]', "7.7.1", "an address holds a login"),
        ('modules.Zlib.path = "z"', "7.7.1", "bazel.modules"),
        ('modules.zlib.files."../BUILD" = ""', "7.7.1", "bazel.modules.zlib.files: '../BUILD' leads out"),
    ],
)
def test_a_wrong_table_is_refused_in_the_plan(tmp_path, more, version, problem):
    with pytest.raises(UsageError, match=problem):
        builder(tmp_path, more, version)


def test_modules_need_schema_2(tmp_path):
    with pytest.raises(UsageError, match="needs schema 2"):
        builder(tmp_path, "modules.zlib = {}", schema=1)


def test_a_repository_goes_over_the_module_of_its_name_key_by_key(tmp_path):
    tables = """
modules.abseil-cpp = { repo_name = "absl", path = "copy", files = { BUILD = "old", a = "a" } }
repositories.absl.files.BUILD = "new"
"""
    (found,) = builder(tmp_path, tables).dependencies.values()
    assert (found.name, found.module, found.content.path) == ("absl", "abseil-cpp", "copy")
    assert found.content.files == {"BUILD": "new", "a": "a"}


def test_a_registry_in_a_folder_outside_the_tree_is_an_input(tmp_path):
    tree = write_files(tmp_path / "tree", {".bazelrc": "common --registry file://%workspace%/../theirs"})
    found = builder(tmp_path, f'registries = ["inside", "{tmp_path}/my own"]').outside_inputs(tree)
    assert [path.resolve() for path in found] == [tmp_path / "my own", tmp_path / "theirs"]


def test_plain_names():
    names = ("zlib", "zlib~", "zlib+", "zlib+1.3", "rules~~pip~zlib", "+_repo_rules+zlib", "_main~ext~zlib")
    assert set(map(plain_name, names)) == {"zlib"}


@pytest.mark.parametrize("text", [b"", b"module()", b"module()\r\n", b"# \xff\n\n"])
def test_felloes_lines_come_out_of_module_bazel_without_a_trace(tmp_path, text):
    path = write_files(tmp_path, {"MODULE.bazel": text, "MODULE.bazel.lock": "{}"}) / "MODULE.bazel"
    add_lines(tmp_path, ["one()", "two()"])
    added = path.read_bytes()
    with without_additions(tmp_path):
        assert {it.name: it.read_bytes() for it in tmp_path.iterdir()} == {"MODULE.bazel": text}
    assert (path.read_bytes(), (tmp_path / "MODULE.bazel.lock").read_text()) == (added, "{}")


@pytest.mark.parametrize("name", ["felloe_toolchain", "felloe_python"])
def test_for_bazel_9_no_built_in_cxx_rule_is_used(tmp_path, name):
    """These files cannot be loaded here, for want of its rules_cc."""
    names = {"toolchains": [], "constraints": "{}", "python": "3.13", "bzlmod": True, "on_mac": True}
    write_from_templates(tmp_path / name, own_rules=False, own_library=False, **names)
    for path in (*(tmp_path / name).rglob("*.bzl"), *(tmp_path / name).rglob("BUILD")):
        script = Script(text := path.read_text())
        loaded = {symbol for _, symbols in loads_in(script) for symbol in symbols}
        used = re.findall(
            r"(?<![\w\"])(?:native\.)?(?:cc_common|cc_(?:library|toolchain\w*)(?=\()|Cc\w*Info|xcode_config)",
            text,
        )
        assert script.is_readable, path
        assert set(used) <= loaded, path
