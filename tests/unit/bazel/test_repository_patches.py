"""What `plan`, `lint` and the build's key know of an external repository's patches."""

from pathlib import Path

import pytest

from felloe.authoring.lint import lint_recipe
from felloe.pipeline.keys import key_of
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import every_cell
from tests.support.cli import felloe
from tests.support.plain import write_files

HEAD = f"""\
schema = 3
name = "demo"
python = ["3.13"]
platforms = ["linux-x86_64"]
releases = [{{ version = "1.0" }}, {{ version = "2.0" }}]
source = [{{ url = "https://example.org/demo.tar.gz", sha256 = "{"a" * 64}" }}]
build.requires = ["setuptools"]
test.commands = [["true"]]
bazel.version = "5.4.1"
"""
TARGETS = 'bazel.targets = ["//:all"]\n'
USE = 'bazel.repositories.dep.patches = [{ file = "a.patch", when.release = "1" }]\n'
DIFF = "Why.\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n"


def write(text, diff=DIFF):
    write_files(Path("recipes/demo"), {"recipe.toml": HEAD + text, "patches/a.patch": diff})


def builder(release="1.0"):
    loaded = load_recipe("demo")
    return make_plan(
        loaded, next(it for it in every_cell(loaded) if it.release.version == release)
    ).builder.stage


def test_plan_lists_them_with_their_reasons():
    write(TARGETS + USE)
    cells = felloe("plan", "demo", "--release", "all", "--host", "linux-x86_64", "--json").json["cells"]
    assert [cell["patch_reasons"] for cell in cells] == [{"@dep:a.patch": "Why."}, {}]


@pytest.mark.parametrize("release", ["1.0", "2.0"])
@pytest.mark.parametrize(("more", "is_replaced"), [("", False), ('bazel.repositories.dep.path = "d"', True)])
def test_patches_alone_replace_nothing_even_where_none_applies(release, more, is_replaced):
    write(TARGETS + USE + more)
    assert ("--override_repository=dep=" in builder(release).configuration()) == is_replaced


def test_an_empty_table_still_replaces_the_repository():
    write(TARGETS + "bazel.repositories.dep = {}")
    assert "--override_repository=dep=" in builder().configuration()


def test_their_changes_are_in_the_key_and_their_reasons_are_not():
    keys = []
    for diff in (DIFF, DIFF.replace("Why", "Because"), DIFF.replace("+2", "+3")):
        write(TARGETS + USE, diff)
        keys.append(key_of(builder()))
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("text", "id", "words"),
    [
        (TARGETS + USE.replace("a.patch", "b.patch"), "missing-file", "dep.patches: no file 'b.patch'"),
        (TARGETS + USE.replace('"1"', '"3"'), "unused-patch", "dep.patches[0]: a.patch applies to no cell"),
        ("bazel.downloads = false\n" + USE, "render-error", "knows of no target"),
    ],
)
def test_lint_finds_their_faults(text, id, words):
    write(TARGETS + USE)
    assert lint_recipe("demo").findings == []
    write(text)
    (finding,) = lint_recipe("demo").findings
    assert finding.id == id
    assert words in finding.message
