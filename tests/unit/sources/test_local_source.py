"""What --source takes from a folder."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from felloe.errors import FelloeError
from felloe.sources.local_source import LocalSource
from felloe.system.report import StderrReporter
from tests.support.folding import case_insensitive_folder, is_case_insensitive
from tests.support.plain import write_files
from tests.support.trees import contents, git

OUTPUTS = [
    *("build/lib/pk/old.py", "build/lib.linux-x86_64-cpython-313/pk/old.py", "build/bdist.linux-x86_64/a"),
    *("pk.egg-info/SOURCES.txt", "src/pk.egg-info/SOURCES.txt", "dist/pk-0.9.tar.gz", "build.log"),
    *("pk/_a.cpython-313-darwin.so", "pk/a.o", "out/CMakeCache.txt", "target/CACHEDIR.TAG", "v/pyvenv.cfg"),
]
LOOKALIKES = [
    *("setup.py", "build/tool.py", "pk/build/lib/a.py", "pk/dist/app.js", "pk/libvendored.so"),
    *("tests/data/a.egg-info/PKG-INFO", "tests/data/a.log", "bazel-rules/BUILD"),
]


def empty_files(folder, names):
    return write_files(folder, dict.fromkeys(names, ""))


def taken(root, **options):
    source, copy = LocalSource(root, **options), Path("copy")
    shutil.rmtree(copy, ignore_errors=True)
    source.copy_to(copy, source.digest())
    source.report(StderrReporter())
    return set(contents(copy))


def checkout(folder, files):
    git(write_files(folder, files), "init", "-q")
    git(folder, "add", "--force", ".")
    git(folder, "commit", "-qm", "First")
    return folder


@pytest.mark.parametrize("is_checkout", [False, True])
def test_old_outputs_are_left_out_and_named(tmp_path, capsys, is_checkout):
    root = empty_files(tmp_path / "src", [*OUTPUTS, *LOOKALIKES])
    (root / "bazel-out").symlink_to(tmp_path)
    (root / "pk/bazel-rules").symlink_to("../bazel-rules")
    if is_checkout:
        git(root, "init", "-q")
    assert taken(root) == {*LOOKALIKES, "pk/bazel-rules"}
    note = capsys.readouterr().err
    assert all(
        text in note for text in ("outputs: bazel-out, ", "build/lib/", "logs: build.log", "ments: v/")
    )


def test_a_checkout_gives_what_is_tracked_or_not_ignored(tmp_path, capsys):
    part = checkout(tmp_path / "part", {"inner.c": "", ".gitignore": "*.tmp\n"})
    tracked = [".gitignore", "setup.py", "kept.gen", "dist/app.js", "fixture/pyvenv.cfg", "CHANGES.log"]
    files = {**dict.fromkeys([*tracked, "deleted", "build/lib/old.py"], ""), ".gitignore": "*.gen\n.idea/\n"}
    root = checkout(tmp_path / "src", files)
    git(root, "submodule", "add", "-q", part, "part")
    (root / "deleted").unlink()
    new = ["new/é.py", "part/new.gen", "a.tmp"]
    empty_files(root, [*new, "new/a.gen", ".idea/a", "part/a.tmp"])
    assert taken(root) == {*tracked, *new, ".gitmodules", "part/inner.c", "part/.gitignore"}
    assert "ignored by git: .idea/, new/a.gen, part/a.tmp\n" in capsys.readouterr().err

    before = LocalSource(root).digest()
    write_files(root, {".idea/a": "changed", "more.gen": ""})
    assert LocalSource(root).digest() == before
    whole = LocalSource(root, takes_all=True).digest()
    write_files(root, {"more.gen": "changed"})
    assert LocalSource(root, takes_all=True).digest() != whole
    write_files(root, {"part/inner.c": "changed"})
    assert LocalSource(root).digest() != before

    git(root, "submodule", "deinit", "--force", "part")
    taken(root)
    assert "git submodule update --init" in capsys.readouterr().err


def test_a_folder_of_a_checkout_is_part_of_it_only_if_it_is_tracked(tmp_path):
    top = checkout(tmp_path / "top", {".gitignore": "*.gen\nunpacked/\n", "python/setup.py": ""})
    empty_files(top, ["python/a.gen", "unpacked/a.gen"])
    assert (taken(top / "python"), taken(top / "unpacked")) == ({"setup.py"}, {"a.gen"})


def test_an_sdist_keeps_its_list_of_files(tmp_path):
    names = {"setup.py", "PKG-INFO", "pk.egg-info/SOURCES.txt"}
    assert taken(empty_files(tmp_path / "src", names)) == names


def test_a_checkout_that_git_cannot_read_is_a_plain_folder(tmp_path, capsys):
    assert taken(write_files(tmp_path / "src", {".git": "gitdir: ../gone\n", "a": ""})) == {"a"}
    assert "taken as a plain folder" in capsys.readouterr().err


def test_felloes_own_results_are_left_out_though_they_lie_at_the_top(tmp_path):
    root = empty_files(tmp_path / "src", ["a", "felloe.lock", "a-1.whl", "a-1.whl.manifest.json", "cache/b"])
    assert taken(root, left_out=(root, root / "cache")) == {"a"}


def test_the_file_that_takes_felloes_output_is_left_out(tmp_path):
    root = empty_files(tmp_path / "src", ["a", "notes/output.txt"])
    saved = os.dup(sys.__stdout__.fileno())
    try:
        with (root / "notes/output.txt").open("w") as log:
            os.dup2(log.fileno(), 1)
        assert taken(root) == {"a"}
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def test_the_copy_is_the_folder_as_it_was_hashed(tmp_path):
    source = LocalSource(root := write_files(tmp_path / "src", {"grows": "one\n"}))
    expected = source.digest()
    write_files(root, {"grows": "one\ntwo\n", "later": ""})
    source.copy_to(tmp_path / "copy", expected)
    assert contents(tmp_path / "copy") == {"grows": ("file", b"one\n")}
    write_files(root, {"grows": "ONE\n"})
    with pytest.raises(FelloeError, match="grows changed while"):
        source.copy_to(tmp_path / "again", expected)


@pytest.mark.parametrize("other", ["build", "build/a"])
def test_names_that_the_cache_takes_for_one_are_both_named(tmp_path, other):
    if is_case_insensitive(tmp_path):
        pytest.skip("No folder here can hold both names.")
    source = LocalSource(write_files(tmp_path / "src", {"BUILD": "1", other: "2"}))
    with pytest.raises(FelloeError, match="both 'BUILD' and 'build"):
        source.copy_to(case_insensitive_folder(tmp_path), source.digest())
