"""Rules of the source that import-linter cannot see."""

import ast
from pathlib import Path

import pytest

import felloe

PACKAGE = Path(felloe.__file__).parent


@pytest.fixture(scope="module")
def nodes():
    trees = {str(path.relative_to(PACKAGE)): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
    return [(name, node) for name, tree in trees.items() for node in ast.walk(tree)]


def test_each_class_has_a_docstring(nodes):
    classes = [(file, node) for file, node in nodes if isinstance(node, ast.ClassDef)]
    assert [f"{file}: {node.name}" for file, node in classes if not ast.get_docstring(node)] == []


def test_only_the_registry_asks_whether_a_recipe_uses_bazel(nodes):
    readers = {
        file
        for file, node in nodes
        if isinstance(node, ast.Attribute)
        and node.attr == "bazel"
        and ast.unparse(node.value).endswith(("recipe", "spec"))
    }
    readers.discard("diagnose/remedies.py")  # It edits that table.
    assert {file for file in readers if not file.startswith("bazel/")} == {"pipeline/builder.py"}


@pytest.mark.parametrize(("word", "home"), [("bazel", "bazel/"), ("tensorflow", "frameworks/tensorflow/")])
def test_nothing_outside_its_package_compares_with_its_name(nodes, word, home):
    files = {
        file
        for file, node in nodes
        if isinstance(node, ast.Compare | ast.MatchValue)
        and any(isinstance(part, ast.Constant) and word in str(part.value).lower() for part in ast.walk(node))
    }
    files -= {
        "cli/commands/completion.py",
        "store/cache.py",
        "recipe/document.py",
        "recipe/upgrade.py",
    }  # Names.
    assert {file.startswith(home) for file in files} == {True}, files
