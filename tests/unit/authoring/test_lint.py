import re
from pathlib import Path

import pytest

from felloe.authoring.lint import lint_recipe
from felloe.recipe.lookup import bundled_folder
from tests.support.cli import ROOT, felloe
from tests.support.plain import write_files

SOUND = f"""\
schema = 3
name = "demo"
python = ["3.12", "3.13"]
releases = [{{ version = "1.0" }}, {{ version = "2.0" }}]
source = [{{ url = "https://example.org/demo.tar.gz", sha256 = "{"a" * 64}" }}]
build.requires = ["setuptools"]
test.commands = [["true"]]
"""
DIFF = "Why.\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n"
EDITS = 'reason = "Why."\n[[edits]]\nfiles = "a"\nfind = "1"\nreplace = "2"\nwhen = { os = "linux" }\n'
FLAVOUR = 'parameters.flavour = { help = "", default = "a", choices = ["a", "b"] }\n'


def lint(text, files=None):
    write_files(Path("recipes/demo"), {"recipe.toml": text, **(files or {})})
    return lint_recipe("demo").findings


@pytest.mark.parametrize(
    ("extra", "files", "id", "words"),
    [
        ("sumary = ''", {}, "invalid-recipe", "unknown key 'sumary'"),
        ("= 1", {}, "invalid-recipe", "not valid TOML"),
        ("build.env.A = '{{ relase }}'", {}, "render-error", "'relase' is not defined"),
        ("build.env.A = '{{ x if cross and python == \"3.12\" }}'", {}, "render-error", "In 6 of 28 cells"),
        (FLAVOUR + "build.env.A = '{{ x if flavour == \"b\" }}'", {}, "render-error", "flavour b"),
        ("proof = [{ level = 'tested', when.release = '>>1' }]", {}, "render-error", "not a range"),
        ("patches = [{ file = 'a.patch' }]", {"a.patch": "words"}, "render-error", "no unified diff"),
        ("patches = [{ file = 'a.patch' }]", {}, "missing-file", "no file 'a.patch'"),
        ("test.files = ['smoke.py']", {}, "missing-file", "test.files: no file 'smoke.py'"),
        ("cases = [{ unsupported = 'Never.' }]", {}, "no-cells", "Never."),
        ("cases = [{ unsupported = 'No.', when.release = '1' }]", {}, "unused-release", "1.0"),
        ("cases = [{ notice = 'Old.', when.python = '3.8' }]", {}, "unused-condition", "cases[0]"),
        (
            "bazel = { version = '5.4.1', accepts = '>=6', downloads = false }",
            {},
            "bazel-not-accepted",
            ">=6",
        ),
        (
            "overlays = [{ into = 'x', source = [{ git = 'g', tag = 't' }] }]",
            {},
            "unpinned-source",
            "no commit",
        ),
        ("", {"patches/a.patch": DIFF}, "unused-patch", "No [[patches]] entry"),
        ("", {"../../patches/demo/a.toml": EDITS}, "unused-patch", "No [[patches]] entry"),
        ("patches = [{ file = 'a.diff', when.release = '3' }]", {"a.diff": DIFF}, "unused-patch", "no cell"),
        ("patches = [{ file = 'a.toml', when.os = 'macos' }]", {"a.toml": EDITS}, "unused-patch", "edits[0]"),
    ],
)
def test_each_fault_is_reported_once(extra, files, id, words):
    (finding,) = lint(f"{SOUND}{extra}\n", files)
    assert finding.id == id
    assert words in finding.message
    assert finding.fix


def test_a_wheel_needs_a_backend():
    assert [
        finding.id
        for finding in lint(SOUND.replace('requires = ["setuptools"]', "discover_requires = false"))
    ] == ["no-backend"]


def test_a_patch_for_a_value_that_only_the_user_can_give_is_not_unused():
    extra = "parameters.mode = { help = '', default = 'a' }\n"
    extra += "patches = [{ file = 'a.patch', when.parameters.mode = 'b' }]"
    assert lint(SOUND + extra, {"patches/a.patch": DIFF}) == []


def test_a_recipe_that_narrows_another_is_not_blamed_for_what_it_inherits():
    base = {"recipe.toml": SOUND + "patches = [{ file = 'a.patch', when.python = '3.12' }]", "a.patch": DIFF}
    write_files(Path("recipes/base"), base)
    assert lint("schema = 3\nextends = 'base'\npython = ['3.13']") == []


@pytest.mark.parametrize("path", sorted(bundled_folder().glob("*/recipe.toml")), ids=lambda p: p.parent.name)
@pytest.mark.more
def test_bundled_recipes_lack_nothing_but_unknown_hashes(path):
    linted = lint_recipe(str(path))
    assert linted.cells
    assert {(finding.id, finding.severity) for finding in linted.findings} <= {("unpinned-source", "warning")}


def test_exit_codes_and_json():
    lint(SOUND, {"a.patch": DIFF})
    assert "warning [unused-patch]: recipes/demo/a.patch" in felloe("lint", "demo").out
    (finding,) = felloe("lint", "demo", "--strict", "--json", code=1).json["findings"]
    assert set(finding) == {"id", "severity", "path", "message", "fix"}
    lint("schema = 3")
    felloe("lint", "demo", code=1)
    assert "Did you mean demo?" in felloe("lint", "dem", code=2).err


@pytest.mark.parametrize(
    "modules", [["authoring/lint", "python/packager", "bazel/stage"], ["pipeline/readiness"]]
)
def test_the_manual_lists_every_finding(modules):
    source = "".join((ROOT / "src" / "felloe" / f"{module}.py").read_text() for module in modules)
    ids = set(re.findall(r'(?:[fF]inding\(|_from_error\(|_failed\([^,]+,|id =)\s*"([a-z-]+)"', source))
    assert len(ids) > 5
    page = (ROOT / "docs/reference/recipe-checks.md").read_text()
    assert {id for id in ids if f"`{id}`" not in page} == set()
