"""Random changes to a tree, diffed by real programs, give the same tree back through a recipe's patch."""

import os
import random
import subprocess

import pytest

from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import every_cell
from felloe.sources.patching import apply_patch
from felloe.system.files import remove
from tests.support.cli import felloe
from tests.support.plain import patched_tree, write_recipe
from tests.support.trees import contents, git

# For a longer search, raise the number by the variable.
SEEDS = range(int(os.environ.get("FELLOE_TEST_SEEDS", "8")))
# A name may be a file in one tree and a folder in the next.
PARTS = ["a", "b", "src", "x.c", "two words", "b c", "ß", 'q"\\', "tab\t", "-dash"]
LINES = [
    b"a",
    b"b",
    b"",
    b" ",
    b"-- x",
    b"++ y",
    b"- ",
    b"@@ -1 +1 @@",
    b"\\ z",
    b"caf\xe9",
    b"\x0c",
    b"diff --git",
]
USE = '[[patches]]\nfile = "random.patch"'


class Trees:
    """Makes trees at random. Unless `for_git`, they differ only in ways that `diff -Nru` can express."""

    def __init__(self, seed, for_git):
        self.random, self.for_git = random.Random(seed), for_git

    def text(self, least=1):
        ends = self.random.choice([[b"\n"], [b"\n"], [b"\r\n"], [b"\n", b"\r\n"]])
        count = self.random.randint(least, 30)
        text = b"".join(self.random.choice(LINES) + self.random.choice(ends) for _ in range(count))
        return text + self.random.choice([b"", b"", b"end"])

    def file(self):
        if not self.for_git:
            return "file", self.text()
        binary = b"\0" + self.random.randbytes(self.random.randint(0, 300))
        others = [("program", self.text()), ("file", b""), ("file", binary), ("link", self.name().encode())]
        return self.random.choice([("file", self.text()), self.random.choice(others)])

    def name(self):
        folders = self.random.choices(PARTS[:5], k=self.random.randint(0, 2))
        return "/".join([*folders, self.random.choice(PARTS) + ("" if self.for_git else ".txt")])

    def add(self, tree, file):
        name = self.name()
        for other in [*tree]:
            if other.startswith(f"{name}/") or name.startswith(f"{other}/"):
                del tree[other]
        tree[name] = file

    def edited(self, content):
        lines = content.splitlines(keepends=True)
        for _ in range(self.random.randint(1, 3)):
            start = self.random.randint(0, len(lines))
            added = self.text().splitlines(keepends=True)[: self.random.randint(0, 3)]
            lines[start : start + self.random.randint(0, 2)] = added
        return b"".join(lines)

    def changed(self, before):
        tree = dict(before)
        for name, (kind, content) in before.items():
            action = self.random.choice(["keep", "edit", "edit", "delete", "move", "copy", "replace", "mode"])
            if action in ("delete", "move"):
                tree.pop(name, None)
            if action in ("move", "copy"):
                is_edited = kind != "link" and self.random.random() < 0.5
                self.add(tree, (kind, content + b"more\n" if is_edited else content))
            elif name in tree and action == "replace":
                tree[name] = self.file()
            elif name in tree and action == "edit" and kind != "link":
                tree[name] = kind, self.edited(content) or b"1"
            elif name in tree and action == "mode" and kind != "link" and self.for_git:
                tree[name] = "program" if kind == "file" else "file", content
        for _ in range(12 - len(tree) // 2):
            self.add(tree, self.file())
        return tree


def write_tree(folder, tree):
    remove(folder)
    for name, (kind, content) in tree.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if kind == "link":
            path.symlink_to(content.decode())
        else:
            path.write_bytes(content)
            path.chmod(0o755 if kind == "program" else 0o644)
    return folder


def history(folder, trees):
    """A repository with a commit for each tree."""
    git(folder, "init", "-q", "repository")
    for tree in trees:
        words = ["--work-tree", write_tree(folder / "work", tree)]
        git(folder / "repository", *words, "add", "--all")
        git(folder / "repository", *words, "commit", "-qm", "Mend the café\n\n- One.\n+ Two.")
    return folder / "repository"


def through_a_recipe(folder, tree, diff):
    loaded = load_recipe(str(write_recipe(folder, USE, files={"random.patch": diff})))
    (patch,) = make_plan(loaded, next(iter(every_cell(loaded)))).patches
    assert apply_patch(patch, write_tree(folder / "patched", tree)) == []
    return contents(folder / "patched"), patch.reason


@pytest.mark.parametrize("seed", SEEDS)
def test_what_git_writes(tmp_path, seed):
    maker = Trees(seed, for_git=True)
    trees = [maker.changed({})]
    for _ in range(2):
        trees.append(maker.changed(trees[-1]))
    repository = history(tmp_path, trees)
    options = [[], ["-C", "-C"], ["--no-prefix"], ["--no-renames", "-U1"]][seed % 4]
    diff = git(repository, "diff", "--binary", *options, "HEAD~2", "HEAD")
    assert through_a_recipe(tmp_path, trees[0], b"Why.\n" + diff) == (trees[2], "Why.")
    mails = git(repository, "format-patch", "--stdout", *options, "HEAD~2")
    assert through_a_recipe(tmp_path, trees[0], mails) == (trees[2], "Mend the café - One. + Two.")


@pytest.mark.parametrize("seed", SEEDS)
def test_what_diff_writes(tmp_path, seed):
    maker = Trees(seed, for_git=False)
    before = maker.changed({})
    after = maker.changed(before)
    write_tree(tmp_path / "old", before)
    write_tree(tmp_path / "new-1.0", after)
    env = {**os.environ, "TZ": ["UTC0", "PST8", "IST-5:30"][seed % 3]}
    diff = subprocess.run(["diff", "-Nru", "old", "new-1.0"], env=env, capture_output=True).stdout
    assert through_a_recipe(tmp_path, before, b"Why.\n" + diff) == (after, "Why.")


def test_a_build_arrives_at_the_same_tree(tmp_path):
    maker = Trees("build", for_git=True)
    before = maker.changed({})
    after = maker.changed(before)
    mail = git(history(tmp_path, [before, after]), "format-patch", "--stdout", "-1")
    recipe = write_recipe(tmp_path, USE, files={"random.patch": mail})
    source, cache = write_tree(tmp_path / "source", before), tmp_path / "cache"
    felloe("build", recipe, "--source", source, "--until", "patch", env={"FELLOE_CACHE": cache})
    assert contents(patched_tree(cache)) == after
