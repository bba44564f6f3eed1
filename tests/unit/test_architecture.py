"""Rules of the source that import-linter cannot see."""

import ast
import re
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


def test_only_the_builder_asks_whether_a_recipe_uses_bazel(nodes):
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


def os_names_in(nodes):
    """Each place that names a system, reads which one it has, or imports one's own module or target."""
    # A recipe's `when.os` is only handed to the target.
    name = re.compile(r"(?i)(many|musl)?linux|macosx?|osx|darwin|win(dows|32)?")
    reads = re.compile(r"(?!condition\.).+\.os|sys\.platform|os\.name|platform\.system")
    imports = re.compile(r"felloe\.targets\.(linux|macos|musl\w*|windows)|LINUX_\w+|MACOS_(ARM|X86_)64")
    for file, node in nodes:
        match node:
            case ast.Constant(str(text)) if name.fullmatch(text):
                yield f"{file}: {text}"
            case ast.Attribute() if reads.fullmatch(ast.unparse(node)):
                yield f"{file}: {ast.unparse(node)}"
            case ast.ImportFrom(module, names):
                words = [module, *(alias.name for alias in names)]
                yield from (f"{file}: {word}" for word in words if imports.fullmatch(word))


def test_only_targets_toolchains_and_binary_formats_know_a_systems_name(nodes):
    owners = ("targets/", "toolchains/", "wheels/formats/")
    assert {place for place in os_names_in(nodes) if not place.startswith(owners)} == {
        "frameworks/tensorflow/framework.py: macos",  # Half of a package's name, tensorflow-macos.
        "system/uname.py: sys.platform",  # Handed to targets unread.
    }


@pytest.mark.parametrize(
    "code", ['x == "Darwin"', "a.b.os in y", "sys.platform", "from felloe.targets import MACOS_ARM64"]
)
def test_that_rule_sees_each_way_to_break_it(code):
    assert list(os_names_in(("file", node) for node in ast.walk(ast.parse(code))))


def test_nothing_but_the_executor_starts_a_program_through_the_os_module(nodes):
    starts = re.compile(
        r"os\.(system|popen|fork\w*|exec\w+|(posix_)?spawn\w*)|(pty|asyncio)\.\w*(spawn|subproc)\w*"
    )
    files = {
        file
        for file, node in nodes
        if isinstance(node, ast.Attribute) and starts.fullmatch(ast.unparse(node))
    }
    # The scripts run inside a build.
    assert {file for file in files if not file.startswith(("execution/", "tools/scripts/"))} == set()


def test_a_function_imports_only_what_is_slow_to_load(nodes):
    wrappers = ("net.http", "net.pypi", "net.reach", "tools.conda", "tools.uv_resolver")  # requests, rattler
    imported = set()
    for file, function in nodes:
        if isinstance(function, ast.FunctionDef) and not file.startswith(
            ("cli/commands/", "cli/recipe_flags")
        ):
            for node in ast.walk(function):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("felloe"):
                    imported |= {f"{file}: {node.module}.{alias.name}" for alias in node.names}
    assert sorted(line for line in imported if not any(f"felloe.{name}" in line for name in wrappers)) == []
