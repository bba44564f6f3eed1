"""Bzlmod, on real Bazels. Every recipe names a registry on loopback, so no other is asked."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from felloe.store.cache import Cache
from felloe.system.files import remove
from tests.support.isolation import NO_NETWORK
from tests.support.modules import PUBLIC, Small, integrity, module_file, publish
from tests.support.packed import members_of
from tests.support.plain import sha256, write_files
from tests.support.server import serving, tar_of
from tests.support.sources import commit
from tests.support.tiny import Tiny, allow, edit

pytestmark = pytest.mark.slow


def pins_of(kind):
    groups = tomllib.loads(Path("felloe.lock").read_text())["pins"]
    return {pin["name"]: pin for group in groups if group["kind"] == kind for pin in group["files"]}


@pytest.mark.parametrize("version", ["7.7.1", "8.7.0", "9.0.0"])
def test_a_bundle_builds_from_an_empty_cache_with_the_registry_stopped(tmp_path, version):
    is_compiled = version != "9.0.0"  # Its C++ rules are in a rules_cc that only its registry has.
    with serving() as server:
        small = Small(tmp_path, server, version, compiled=is_compiled)
        here = small.build()
        small.run("--bundle", "small.bundle", command="fetch")
    files = {f"{name}/1.0/{file}" for name in ("leaf", "middle") for file in ("MODULE.bazel", "source.json")}
    assert set(pins_of("bazel-registry")) == {*files, "bazel_registry.json"}
    assert set(pins_of("bazel-downloads")) == {"leaf", "middle"}
    licensed = {name.split("/")[3] for name in members_of(here["path"]) if "/third-party/" in name}
    assert ({"leaf", "middle"} <= licensed) == is_compiled

    lock, env = Path("felloe.lock").read_bytes(), {"FELLOE_CACHE": tmp_path / "empty"}
    there = small.build("--locked", "--offline", "--bundle", "small.bundle", env=env, prefix=NO_NETWORK)
    assert (there["compiled"], there["sha256"]) == (3 if is_compiled else 0, here["sha256"])
    assert Path("felloe.lock").read_bytes() == lock


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture
def small(tmp_path, server):
    return Small(tmp_path, server, "7.7.1", compiled=False)


def refusal(small, *words, code):
    return " ".join(small.run("--until", "provision", *words, code=code).err.split())


def expect(small, number):
    small.toml.write_text(re.sub(r"== \d+", f"== {number}", small.toml.read_text()))


def test_modules_are_patched_and_replaced_and_one_outside_the_graph_is_left_alone(small, server, tmp_path):
    publish(
        server, tmp_path, "extra", {"BUILD": f'filegroup(name = "extra", srcs = ["a"], {PUBLIC})', "a": "7"}
    )
    server.files["/other.tar.gz"] = other = tar_of(
        write_files(
            tmp_path / "other", {"BUILD": f'filegroup(name = "leaf", srcs = ["a"], {PUBLIC})', "a": "100"}
        )
    )
    # The patch of `middle` brings a further module into the graph.
    patch = """
reason = "A test."
edits = [
  { files = "BUILD", find = '["@leaf"]', replace = '["@leaf", "@extra"]' },
  { files = "BUILD", find = "cat $<", replace = "paste -d+ $(SRCS)" },
  { files = "MODULE.bazel", pattern = '\\Z', replace = 'bazel_dep(name = "extra", version = "1.0")' },
]
"""
    write_files(small.toml.parent, {"middle.toml": patch})
    tables = f"""
modules.middle.patches = [{{ file = "middle.toml" }}]
modules.leaf.source = [{{ url = "{server.url}/other.tar.gz", sha256 = "{sha256(other)}" }}]
modules.stranger.files."MODULE.bazel" = '''{module_file("stranger", nowhere="1.0")}'''
"""
    Tiny.append(small.toml, tables)
    expect(small, 109)
    small.run(command="fetch")
    assert not [path for path, _ in server.requests if "leaf" in path or "nowhere" in path]
    server.files.clear()
    manifest = json.loads(
        Path(small.build("--locked", "--offline", prefix=NO_NETWORK)["manifest"]).read_text()
    )
    assert [patch["name"] for patch in manifest["patches"]] == ["@middle:middle.toml"]


def test_a_registrys_patches_and_the_projects_overrides_are_served_offline(tmp_path, server):
    small = Small(tmp_path, server, "8.7.0", compiled=False, number=40 + 3 + 500 + 6000)
    patch = b"--- a.txt\n+++ a.txt\n@@ -1 +1 @@\n-40\n+41\n"
    source = json.loads(server.files["/modules/leaf/1.0/source.json"])
    source |= {"patches": {"one.patch": integrity(patch)}, "patch_strip": 0}
    server.files["/modules/leaf/1.0/source.json"] = json.dumps(source).encode()
    server.files["/modules/leaf/1.0/patches/one.patch"] = patch
    folders = {}
    for name, number in (("packed", 500), ("cloned", 6000)):
        build = f'filegroup(name = "{name}", srcs = ["a"], {PUBLIC})'
        files = {"MODULE.bazel": module_file(name), "BUILD": build, "a": f"{number}\n"}
        folders[name] = write_files(tmp_path / name, files)
    archive = server.files["/packed.tar.gz"] = tar_of(folders["packed"])
    remote, head = folders["cloned"].as_uri(), commit(folders["cloned"], {})
    allow(small.toml, "read", folders["cloned"])
    overrides = f"""
bazel_dep(name = "packed")
archive_override(
    module_name = "packed", urls = ["{server.url}/packed.tar.gz"], strip_prefix = "top",
    integrity = "{integrity(archive)}",
)
bazel_dep(name = "cloned")
git_override(module_name = "cloned", remote = "{remote}", commit = "{head}")
"""
    Tiny.append(small.source / "MODULE.bazel", overrides)
    edit(small.source / "MODULE.bazel", 'name = "small"', 'name = "zlib"')  # The fragment has one too.
    edit(small.source / "BUILD", '"@middle"', '"@middle", "@packed", "@cloned"')
    small.run(command="fetch")
    assert set(pins_of("bazel-downloads")) == {"leaf", "middle", "packed", "cloned+"}
    remove(folders["cloned"])
    remove(Cache().area("bazel") / "repositories")
    small.build("--locked", "--offline", prefix=NO_NETWORK)


EXTENSIONS = """
def _file(ctx):
    ctx.file("BUILD", "filegroup(name = 'n', srcs = ['n.txt'], visibility = ['//visibility:public'])")
    ctx.file("n.txt", ctx.attr.text) if ctx.attr.text else ctx.download("{0}/by-rule", "n.txt")

file = repository_rule(_file, attrs = {{"text": attr.string()}})

def _numbers(ctx):
    ctx.download("{0}/by-extension", "loose")
    ctx.download("{0}/hashed", "hashed", sha256 = "{1}")
    file(name = "told", text = ctx.read("loose") + ctx.read("hashed"))
    file(name = "loose")
    file(name = "replaced", text = "0")

numbers = module_extension(_numbers)
"""


@pytest.mark.parametrize("version", ["7.7.1", "8.7.0"])
def test_what_extensions_download_is_pinned_and_their_repositories_can_be_replaced(tmp_path, server, version):
    small = Small(tmp_path, server, version, compiled=False, number=42 + 1 + 20 + 300 + 4000 + 50000)
    upstream = write_files(
        tmp_path / "upstream", {"by-rule": "300\n", "by-extension": "1\n", "hashed": "20\n"}
    )
    allow(small.toml, "read", upstream)
    write_files(small.source, {"ext.bzl": EXTENSIONS.format(upstream.as_uri(), sha256(b"20\n"))})
    using = 'use_repo(use_extension("//:ext.bzl", "numbers"), "told", "loose", mine = "replaced")'
    Tiny.append(small.source / "MODULE.bazel", using)
    edit(
        small.source / "BUILD",
        '"@middle"',
        '"@middle", "@told//:n", "@loose//:n", "@mine//:n", "@undeclared//:n"',
    )
    for name, number in (("mine", 4000), ("undeclared", 50000)):
        build = f'filegroup(name = "n", srcs = ["n.txt"], {PUBLIC})'
        Tiny.append(
            small.toml, f"repositories.{name}.files = {{ BUILD = '{build}', 'n.txt' = \"{number}\\n\" }}"
        )
    warnings = small.run(command="fetch").err
    assert "//:ext.bzl%numbers has no hash" in warnings
    assert len([pin for pin in pins_of("bazel-downloads").values() if "file" in pin]) == 2

    upstream.rename(tmp_path / "gone")
    small.build("--locked", "--offline", prefix=NO_NETWORK)

    (tmp_path / "gone").rename(upstream)
    (upstream / "by-extension").write_text("2\n")
    Tiny.append(small.source / "ext.bzl", "# The rules must run again.")
    assert "//:ext.bzl%numbers does not match its pin" in refusal(small, code=1)


def test_a_module_that_no_registry_has(small, server, tmp_path):
    Tiny.append(small.source / "MODULE.bazel", 'bazel_dep(name = "rare", version = "1.0")')
    said = refusal(small, code=1)
    assert "cause [bazel-module-not-found]: No registry has the module rare@1.0" in said
    assert "bazel.registries" in said
    with serving() as second:
        publish(second, tmp_path, "rare", {"BUILD": ""})
        edit(small.toml, f'"{server.url}"', f'"{server.url}", "{second.url}/"')
        small.run(command="fetch")
    # That the first registry lacks it is pinned too.
    server.requests.clear()
    small.build("--locked")
    assert server.requests == []


def test_a_registry_that_is_down_gives_way_to_a_mirror_in_the_tree(tmp_path, server):
    with serving() as stopped:
        small = Small(tmp_path, server, "7.7.1", compiled=False)
    write_files(small.source, {".bazelrc": f"common --registry={stopped.url}\nbuild --lockfile_mode=error\n"})
    edit(small.toml, f'["{server.url}"]', "[]")
    said = refusal(small, code=3)
    assert f"Bazel cannot reach a registry: {stopped.url}/modules/middle/1.0/MODULE.bazel" in said
    assert "bazel.registries" in said
    mirror = {f"my mirror{path}": content for path, content in server.files.items() if "/modules/" in path}
    write_files(small.source, {**mirror, "MODULE.bazel.lock": "<<<<<<< A merge has broken it."})
    edit(small.toml, "registries = []", 'registries = ["my mirror"]')
    small.build()


def test_a_lock_that_no_longer_fits_and_a_registry_that_has_changed(small, server, tmp_path):
    small.run("--until", "provision")
    publish(
        server,
        tmp_path,
        "leaf",
        {"BUILD": f'filegroup(name = "leaf", srcs = ["a"], {PUBLIC})', "a": "50"},
        "2.0",
    )
    Tiny.append(small.source / "MODULE.bazel", 'bazel_dep(name = "leaf", version = "2.0")')
    for flag, code in (("--locked", 2), ("--offline", 3)):
        said = refusal(small, flag, code=code)
        assert (
            "felloe.lock no longer fits MODULE.bazel and the registries: it has no pin for leaf/2.0/" in said
        )
    expect(small, 52)
    small.build()

    pinned = pins_of("bazel-registry")["middle/1.0/source.json"]["sha256"]
    for copy in Cache().plain_root.glob(f"bazel/repositories/*/sha256/{pinned}"):
        remove(copy)
    (Cache().plain_root / "downloads" / pinned).unlink()
    server.files["/modules/middle/1.0/source.json"] += b" "
    Tiny.append(small.source / "BUILD", "# So that it is built again.")
    assert "middle/1.0/source.json does not match its pin" in refusal(small, code=1)
    small.run("--until", "provision", "--refresh")
    assert pins_of("bazel-registry")["middle/1.0/source.json"]["sha256"] != pinned


def test_a_registry_gets_the_users_login(small, server, tmp_path):
    small.run("--until", "provision")  # For the tools, while HOME is the real one.
    server.login = "me:sesame"
    home = write_files(tmp_path / "home", {".netrc": "machine 127.0.0.1 login me password sesame"})
    publish(server, tmp_path, "private", {"BUILD": ""})
    Tiny.append(small.source / "MODULE.bazel", 'bazel_dep(name = "private", version = "1.0")')
    assert "401" in refusal(small, code=3)
    assert "sandbox.read" in small.run("--until", "provision", env={"HOME": home}, code=3).err
    allow(small.toml, "read", "~/.netrc")
    small.run("--until", "provision", env={"HOME": home})
    assert "private/1.0/MODULE.bazel" in pins_of("bazel-registry")
    assert "sesame" not in Path("felloe.lock").read_text()


def test_a_recipe_without_downloads_is_refused_a_registrys_module(small):
    Tiny.append(small.toml, "downloads = false")
    assert "from a registry, and the recipe sets bazel.downloads = false" in refusal(small, code=2)


@pytest.mark.parametrize(("first", "fault"), [("7.7.1", "too old"), ("9.0.0", "too new")])
def test_a_bazel_that_the_module_rules_out(tmp_path, server, first, fault):
    small = Small(tmp_path, server, first, compiled=False)
    limits = 'name = "small", bazel_compatibility = [">=8.0.0", "<9.0.0"]'
    edit(small.source / "MODULE.bazel", 'name = "small"', limits)
    said = refusal(small, code=2)
    assert f"Bazel {first} is {fault} for this project" in said
    edit(small.toml, f'version = "{first}"', re.search(r'Set bazel\.(version = "[\d.]+")', said)[1])
    small.build()


# In place of rules_python, which no package registry has in a release with these rules.
HERMETIC = {
    "BUILD": "",
    "python/cc/rules.bzl": """
def _toolchain(ctx):
    headers = struct(providers_map = {"CcInfo": ctx.attr.headers[CcInfo]})
    return [platform_common.ToolchainInfo(py_cc_toolchain = struct(headers = headers))]

def _current(ctx):
    return ctx.toolchains["//python/cc:toolchain_type"].py_cc_toolchain.headers.providers_map.values()

py_cc_toolchain = rule(_toolchain, attrs = {"headers": attr.label()})
current_headers = rule(_current, toolchains = ["//python/cc:toolchain_type"])
""",
    "python/cc/BUILD": """
load(":rules.bzl", "current_headers", "py_cc_toolchain")
package(default_visibility = ["//visibility:public"])
toolchain_type(name = "toolchain_type")
current_headers(name = "current_py_cc_headers")
cc_library(name = "hermetic", hdrs = ["include/python3.11/Python.h"], includes = ["include/python3.11"])
py_cc_toolchain(name = "own", headers = "hermetic")
toolchain(name = "registered", toolchain = "own", toolchain_type = "toolchain_type")
""",
    "python/cc/include/python3.11/Python.h": "#error The hermetic Python's headers were used.\n",
    "MODULE.bazel": 'module(name = "rules_python")\nregister_toolchains("//python/cc:registered")\n',
}


def test_a_hermetic_pythons_headers_are_passed_over_or_refused(tmp_path, server):
    small = Small(tmp_path, server, "7.7.1")
    Tiny.append(small.toml, f'modules.rules_python.path = "{write_files(tmp_path / "rules", HERMETIC)}"')
    small.build()
    edit(small.source / "BUILD", ":current_py_cc_headers", ":hermetic")
    said = refusal(small, code=1)
    assert "cause [python-headers-mismatch]" in said
    assert "headers of Python 3.11 and the wheel is for Python 3.13" in said


def test_a_shells_patch_has_only_the_users_edits(small):
    command = """bazel build //:small && echo '# Mine.' >> MODULE.bazel"""
    said = small.run("--save", "mine", "--reason", "A test.", "--command", command, command="shell").err
    assert "A patch cannot hold" not in said
    patch = (small.toml.parent / "patches" / "mine.patch").read_text()
    assert re.findall(r"(?m)^\+.*", patch) == ["+++ b/MODULE.bazel", "+# Mine."]
    small.run("--until", "patch")


@pytest.mark.parametrize("version", ["7.7.1", "8.7.0"])
def test_a_workspace_project_builds(tmp_path, version):
    tiny = Tiny(tmp_path)
    edit(tiny.toml, "schema = 3", 'schema = 3\ninclude = ["bazel-rules"]')
    edit(tiny.toml, 'version = "5.4.1"\naccepts = ">=4.2,<7"', f'version = "{version}"')
    tiny.run(command="fetch")
    assert tiny.build("--offline", prefix=NO_NETWORK)["verified"] == "tested"
