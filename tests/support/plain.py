"""Recipes that need no Bazel, for tests of everything around it."""

import hashlib
import textwrap
from pathlib import Path

HEAD = """\
schema = 3
name = "plain"
python = ["3.12", "3.13"]
"""
SYSTEM_COMPILER = f'include = ["{Path(__file__).parents[1] / "projects" / "system-compiler.toml"}"]\n'
RELEASE = '[[releases]]\nversion = "1.0"\n'
SOURCE = '[[source]]\nurl = "http://127.0.0.1:1/plain.tar.gz"\n'
TEST = '[test]\ncommands = [["python", "-c", "import plain"]]\n'


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        )
    return folder


def write_recipe(
    folder, more="", *, head=HEAD + SYSTEM_COMPILER, releases=RELEASE, source=SOURCE, test=TEST, files=None
):
    tables = "\n".join(map(textwrap.dedent, (head, releases, source, test, more)))
    return write_files(folder / "plain", {"recipe.toml": tables, **(files or {})})


def patched_tree(cache):
    """The one tree that `build --until patch` left in a new cache."""
    (tree,) = cache.glob("store/patch-*/files")
    return tree
