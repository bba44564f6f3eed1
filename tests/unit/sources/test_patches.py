"""Patches as programs write them and as people edit them."""

import codecs
import difflib
import random
from pathlib import Path

import pytest

from felloe.errors import FelloeError, UsageError
from felloe.recipe.model import Edit, Location, Overlay
from felloe.recipe.patches import Patch, load_patch, read_diff
from felloe.sources.patching import apply_patch, series_of
from felloe.store.entries import digest
from tests.support.plain import write_files
from tests.support.trees import contents, git

LINES = ["a\n", "b\n", "\n", "-- c\n", "++ d\n", "@@ e\n", "\\f\n", "é\x0c\n"]


def patch_of(content, required=True):
    Path("fix.patch").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_diff(Path("fix.patch"), required)


def change(name, old, new):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


def patched(files, content):
    tree = write_files(Path("tree"), files)
    apply_patch(patch_of(content), tree)
    return {name: content for name, (_, content) in contents(tree).items()}


def test_applies_what_difflib_writes():
    chance = random.Random(0)

    def lines():
        return chance.choices(LINES, k=chance.randint(0, 25))

    cases = [(lines(), lines(), chance.randint(0, 3)) for _ in range(300)]
    before = {str(name): "".join(old).encode() for name, (old, _, _) in enumerate(cases)}
    after = {str(name): "".join(new).encode() for name, (_, new, _) in enumerate(cases)}
    diff = "".join(
        "".join(difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", n=context))
        for name, (old, new, context) in enumerate(cases)
    )
    assert patched(before, diff) == after


BLANK_CONTEXT = "Why.\n--- a/f\n+++ b/f\n@@ -1,4 +1,4 @@\n é\n \n-a\n+b\n \n"


@pytest.mark.parametrize("end", [b"\n", b"\r\n"], ids=["unix file", "dos file"])
@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(BLANK_CONTEXT.encode(), id="clean"),
        pytest.param(BLANK_CONTEXT.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(BLANK_CONTEXT.replace("\n", "\r").encode(), id="cr"),
        pytest.param(codecs.BOM_UTF8 + BLANK_CONTEXT.encode(), id="bom"),
        pytest.param(BLANK_CONTEXT.replace("\n", "\r\n").encode("utf-16"), id="utf-16"),
        pytest.param(BLANK_CONTEXT.replace("\n \n", "\n\n").encode(), id="blank context stripped"),
        pytest.param(BLANK_CONTEXT.rstrip().encode(), id="end stripped"),
        pytest.param((BLANK_CONTEXT + " more context\n\nThanks.\n").encode(), id="words below"),
        pytest.param(BLANK_CONTEXT.replace("a/f", "f.orig").replace("b/f", "f").encode(), id="no prefix"),
        pytest.param(BLANK_CONTEXT.replace("-1,4 +1,4", "-31,4 +7,4").encode(), id="wrong numbers"),
        pytest.param(b"Why.\n--- a/f\n+++ b/f\n@@ -2,2 +2,2 @@\n \r\n-a\r\n+b\r\n", id="of a dos file"),
    ],
)
def test_a_diff_applies_however_it_was_saved_and_the_file_keeps_its_line_ends(saved, end):
    lines = [b"\xff", "é".encode(), b"", b"a", b"", b"z", b""]
    assert patched({"f": end.join(lines)}, saved) == {"f": end.join(lines).replace(b"a" + end, b"b" + end)}
    assert patch_of(saved).reason == "Why."


def test_a_hunk_without_context_moves_with_the_one_before_it():
    diff = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-one\n+ONE\n@@ -2,0 +3 @@\n+new\n@@ -3 +4 @@\n-x\n+y\n"
    assert patched({"f": "x\nx\nx\none\ntwo\nx\n"}, diff) == {"f": b"x\nx\nx\nONE\ntwo\nnew\ny\n"}


@pytest.mark.parametrize(
    "header",
    [
        "--- src/f.orig\n+++ src/f\n",
        "diff --git src/f src/f\n--- src/f\n+++ src/f\n",
        "--- x/src/f\n+++ x/src/f\n",
    ],
)
def test_the_first_folder_is_a_prefix_unless_the_tree_has_it(header):
    assert patched({"src/f": "a\n"}, header + "@@ -1 +1 @@\n-a\n+b\n") == {"src/f": b"b\n"}


def test_a_hunk_is_sought_only_below_the_one_before_it():
    diff = "--- a/f\n+++ b/f\n@@ -2 +2 @@\n-one\n+ONE\n@@ -3 +3 @@\n-x\n+y\n"
    gap = "new\n" * 20
    assert patched({"f": f"x\none\n{gap}x\n"}, diff) == {"f": f"x\nONE\n{gap}y\n".encode()}
    with pytest.raises(FelloeError, match="the hunk at line 3 does not match"):
        patched({"f": f"x\none\n{gap}"}, diff)


def test_a_file_is_patched_through_a_link_and_twice_in_one_patch(tmp_path):
    write_files(tmp_path, {"tree/real/f": "a\n"})
    (tmp_path / "tree/link").symlink_to("real")
    diff = change("link/f", "a", "b") + change("real/f", "a", "b") + change("real/f", "b", "c")
    assert patched({}, diff) == {"real/f": b"c\n", "link": b"real"}


def test_a_new_file_needs_no_dev_null_and_may_fill_an_empty_one():
    diff = "--- a/new\n+++ b/new\n@@ -0,0 +1 @@\n+1\n--- /dev/null\n+++ b/empty\n@@ -0,0 +1 @@\n+2\n"
    assert patched({"empty": ""}, diff) == {"new": b"1\n", "empty": b"2\n"}


def test_a_file_dated_1970_is_not_taken_for_absent():
    diff = change("f\t1970-01-01 00:00:00.000000000 +0000", "a", "b")
    assert patched({"f": "a\n"}, diff) == {"f": b"b\n"}


def test_neither_a_checkout_around_the_tree_nor_any_git_setting_has_a_say(tmp_path, monkeypatch):
    git(tmp_path, "init", "-q")
    (tmp_path / "config").write_text("[core]\nautocrlf = true\n[apply]\nwhitespace = fix\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
    files = {"f": "a\n", ".gitattributes": "* text eol=crlf ident\n"}
    assert patched(files, "diff --git a/f b/f\n" + change("f", "a", "$Id$ "))["f"] == b"$Id$ \n"


def test_a_binary_file_is_deleted_by_its_hash_alone(tmp_path):
    upstream = write_files(tmp_path / "upstream", {"logo": b"\0\n\1", "f": "a\n"})
    git(upstream, "init", "-q")
    git(upstream, "add", ".")
    (upstream / "logo").unlink()
    diff = git(upstream, "diff")
    assert patched({"logo": b"\0\n\1", "f": "a\n"}, diff) == {"f": b"a\n"}
    with pytest.raises(FelloeError, match="does not apply"):
        patched({"logo": b"\0other"}, diff)


GIT_HEAD = "diff --git a/g b/g\n"
COMMIT = f"From {'0' * 40} Mon Sep 17 00:00:00 2001\n"


@pytest.mark.parametrize(
    ("last", "problem"),
    [
        (change("g", "a", "b"), "g: the hunk at line 1 does not match"),
        (change("absent", "a", "b"), "there is no file absent"),
        ("--- /dev/null\n+++ b/g\n@@ -0,0 +1 @@\n+1\n", "g exists already"),
        ("--- /dev/null\n+++ b/g/below\n@@ -0,0 +1 @@\n+1\n", ".*g/below"),
        (GIT_HEAD + "deleted file mode 100644\nindex e69de29..0000000\n", "removal patch leaves"),
        (change("g", "z\n\\ No newline at end of file", "b"), "g: the hunk at line 1 does not match"),
    ],
)
@pytest.mark.parametrize("between", ["", COMMIT], ids=["one commit", "two commits"])
def test_diff_that_misses_changes_nothing(tmp_path, between, last, problem):
    tree = write_files(tmp_path / "tree", {"f": "a\n", "g": "z\n", "only/one": "1\n"})
    (tree / "f").chmod(0o755)
    before = contents(tree), sorted(tree.rglob("*"))
    diff = (
        change("f", "a", "b") + "diff --git a/only/one b/new/one\nrename from only/one\nrename to new/one\n"
    )
    with pytest.raises(FelloeError, match=rf"Patch fix\.patch does not apply: {problem}"):
        apply_patch(patch_of(diff + between + last), tree)
    assert len(apply_patch(patch_of(diff + between + last, required=False), tree)) == 1
    assert (contents(tree), sorted(tree.rglob("*"))) == before


@pytest.mark.parametrize(
    ("rest", "problem"),
    [
        ("+extra\n", "line 6: the hunk does not have the lines"),
        (" context\n\n-extra\n", "line 8: the hunk does not have the lines"),
        ("--\n", "line 6: the hunk does not have the lines"),
        ("@@ -5,3 +5,3 @@\n-a\n+b\n", "line 9: the hunk does not have the lines"),
        ("\n@@ -5 +5 @@\n-a\n+b\n", "line 7: this hunk follows neither"),
        ("@@ five @@\n", "line 6: malformed hunk header"),
        ("--- a/g\n+++ b/g\n", "line 8: expected a hunk"),
        (GIT_HEAD, "line 7: expected the file's names"),
        ("Binary files a/g and b/g differ\n", "line 6: the binary file's content"),
        (GIT_HEAD + "index 1..2 100644\nBinary files a/g and b/g differ\n", "line 8: the binary file's"),
        (GIT_HEAD + "index 1..2 100644\nGIT binary patch\n", "line 9: the binary content is cut short"),
        (GIT_HEAD + "index 1..2 160000\n", "line 7: a patch cannot move a submodule"),
        ("File a/g is a directory while file b/g is a regular file\n", "line 6: `diff` could not"),
        ("diff --cc g\n", "line 6: a merge's"),
        ("*** a/g\n--- b/g\n***************\n", "line 8: it is a context diff"),
    ],
)
def test_a_change_that_would_be_passed_over_is_refused_as_the_file_is_read(rest, problem):
    with pytest.raises(UsageError, match=problem):
        patch_of(change("f", "a", "b") + rest)


def test_the_reason_is_no_part_of_the_content():
    first, reworded, changed = (
        digest(patch_of(reason + change("f", "a", new)).content)
        for reason, new in (("Why.\n", "b"), ("Because.\n", "b"), ("Why.\n", "c"))
    )
    assert first == reworded != changed


def test_a_quilt_series(tmp_path):
    files = {
        "src/f": "a\n",
        "patches/series": "# Ours.\none\nskipped\ntwo -p0 # Old.\n",
        "patches/one": "Description: x\n---\n f | 2 +-\n\nIndex: x/src/f\n" + change("src/f", "a", "b"),
        "patches/two": "--- src/f\n+++ src/f\n@@ -1 +1 @@\n-b\n+c\n",
    }
    tree = write_files(tmp_path / "tree", {name: text.encode() for name, text in files.items()})
    overlay = Overlay(source=(Location(url="x"),), into="patches", series="patches/series", skip=("skipped",))
    for patch in series_of(tree, overlay):
        apply_patch(patch, tree)
    assert (tree / "src/f").read_text() == "c\n"
    (tree / "patches/series").write_text("skipped\none -R\n")
    with pytest.raises(FelloeError, match="one is to be applied in reverse"):
        series_of(tree, overlay)


def test_edits_that_miss_change_nothing(tmp_path):
    write_files(tmp_path, {"f": "a\n"})
    edits = (Edit(files="**", find="a", replace="b"), Edit(files="f", find="z", replace="y"))
    with pytest.raises(FelloeError, match="f has 0 match"):
        apply_patch(Patch("p", "r", edits=edits), tmp_path)
    assert (tmp_path / "f").read_text() == "a\n"


@pytest.mark.parametrize("glob", ["**.py", "src/a**/b", "", ".", "/etc/*", "../*", r"a\u0000"])
def test_a_glob_that_cannot_match_is_refused_as_the_file_is_read(glob):
    Path("e.toml").write_text(f'reason = "r"\n[[edits]]\nfiles = "{glob}"\nfind = "a"\nreplace = "b"')
    with pytest.raises(UsageError, match=r"e\.toml: edits\[0\]\.files: "):
        load_patch(Path("e.toml"), True, cell=None)


@pytest.mark.parametrize(
    ("count", "fits"), [(3, True), (2, False), ("1+", True), ("4+", False), ("2-3", True), ("0-2", False)]
)
def test_edits_are_counted_over_all_files(tmp_path, count, fits):
    write_files(tmp_path, {"d/a.sh": "sed -i x\nsed -i y\n", "d/b.sh": "sed -i z\n"})
    edit = Edit(
        files="d/*.sh", pattern=r"^sed -i (\w)", replace=r"sed -i.bak \1", count=count, required=False
    )
    misses = apply_patch(Patch("p", "r", edits=(edit,)), tmp_path)
    assert (tmp_path / "d/b.sh").read_text() == ("sed -i.bak z\n" if fits else "sed -i z\n")
    assert ["d/*.sh has 3 match(es)" in miss for miss in misses] == ([] if fits else [True])


def test_plain_text_is_no_pattern(tmp_path):
    write_files(tmp_path, {"f": "a.* ab"})
    apply_patch(Patch("p", "r", edits=(Edit(files="f", find="a.*", replace=r"\1"),)), tmp_path)
    assert (tmp_path / "f").read_text() == r"\1 ab"


@pytest.mark.parametrize("name", ["../outside", "link"])
def test_patch_stays_in_the_tree(tmp_path, name):
    write_files(tmp_path, {"outside": "a\n", "tree/f": ""})
    (tmp_path / "tree/link").symlink_to("../outside")
    for patch in (
        patch_of(change(name, "a", "b")),
        Patch("p", "r", edits=(Edit(files=name, find="a", replace="b"),)),
    ):
        with pytest.raises(FelloeError, match="outside the source tree"):
            apply_patch(patch, tmp_path / "tree")
    assert (tmp_path / "outside").read_text() == "a\n"
