"""Recipes and `doctor` read one catalogue, and any op package can use the fragment."""

from pathlib import Path

import pytest
from packaging.requirements import Requirement

from felloe.authoring.lint import lint_recipe
from felloe.errors import UsageError
from felloe.frameworks.registry import FRAMEWORKS
from felloe.host.machine import Host
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, every_cell, expand
from felloe.recipe.rendering import Renderer
from felloe.targets import LINUX_X86_64, MACOS_ARM64
from tests.support.plain import write_files
from tests.support.tensorflow import plan

OPS = f"""
schema = 3
name = "ops"
include = ["tensorflow-ops"]
python = ["3.9", "3.12"]
releases = [{{ version = "0.1", sha256 = "{"ab" * 32}" }}]
source = [{{ pypi = "ops=={{{{ release }}}}" }}]
parameters.tf.default = "2.8"
bazel.targets = ["//:ops"]
test.commands = [["python", "-c", "import ops"]]
"""


def constraints(tf, platform, python=""):
    lines = FRAMEWORKS["tensorflow"].constraints(tf, platform, python)
    return {Requirement(line).name: line for line in lines if not line.startswith("#")}


@pytest.mark.more
def test_doctor_and_the_recipe_give_the_same_pins_for_every_cell():
    loaded = load_recipe("tensorflow-text")
    recipe, cells = loaded.recipe, every_cell(loaded)
    assert len(cells) == 284
    for cell in cells:
        renderer, tf = Renderer(loaded, cell), cell.parameters["tf"]
        renderer.define_variables()
        pins = constraints(tf, cell.platform, cell.python)

        built_for = Requirement(renderer.value(recipe.framework.requirement, "framework.requirement"))
        version = pins.pop(built_for.name).partition("==")[2]
        assert version in built_for.specifier
        assert version.rpartition(".")[2] in renderer.context["published"].split()
        if built_for.name == "tensorflow-cpu":
            assert pins.pop("tensorflow") == f"tensorflow=={version}"

        # The recipe installs none of these, and from 2.16 nothing that needs pkg_resources.
        unused = {
            "tensorflow-text",
            "tensorflow-metal",
            "tf-keras",
            *(["setuptools"] if tf == "2.16" else []),
        }
        wanted = [line for name, line in pins.items() if name not in unused]
        assert list(renderer.value(recipe.test.requires, "test.requires")) == wanted, cell


@pytest.mark.parametrize(
    ("tf", "platform", "python", "pinned"),
    [
        ("2.8.0", LINUX_X86_64, "3.9", "tensorflow-cpu==2.8.0"),
        ("2.15.0", MACOS_ARM64, "3.9", "tensorflow-macos==2.15.0"),
        ("2.15.1", MACOS_ARM64, "3.9", "tensorflow==2.15.1"),
        ("2.13.1", MACOS_ARM64, "3.9", "tensorflow-macos==2.13.1"),
    ],
)
def test_both_keep_to_a_patch_release_that_is_named(tf, platform, python, pinned):
    assert plan(tf, str(platform), python).requires[0] == pinned
    assert pinned in constraints(tf, platform, python).values()


def test_without_a_python_the_constraints_suit_python_3_8():
    assert constraints("2.11", LINUX_X86_64)["tensorflow"] == "tensorflow==2.11.1"
    assert constraints("2.13", MACOS_ARM64)["tensorflow-macos"] == "tensorflow-macos==2.13.0"


def ops_plan(tf, platform="linux-x86_64", python="3.9"):
    loaded = load_recipe(str(write_files(Path("ops"), {"recipe.toml": OPS})))
    (cell,) = expand(loaded, Request({"tf": tf}, "", python, platform), Host(LINUX_X86_64)).cells
    return make_plan(loaded, cell)


@pytest.mark.parametrize(("tf", "platform"), [("2.8", "linux-aarch64"), ("2.13", "macos-arm64")])
def test_another_op_package_is_built_as_tensorflow_text_is(tf, platform):
    ops, text = ops_plan(tf, platform), plan(tf, platform)
    assert (ops.requires, ops.spec.compiler) == (text.requires, text.spec.compiler)
    assert ops.spec.repair.requires["tensorflow"] == text.spec.repair.requires["tensorflow"]
    assert ops.builder.stage.configuration().partition("# ops\n")[2] in text.builder.stage.configuration()
    assert ("with_xla_support" in ops.builder.stage.configuration()) == (tf == "2.13")


def test_another_op_package_passes_lint():
    assert lint_recipe(str(write_files(Path("ops"), {"recipe.toml": OPS}))).findings == []


@pytest.mark.parametrize(
    ("request_", "said"),
    [
        (("2.8", "linux-x86_64", "3.12"), "is for Python 3.7, 3.8, 3.9, 3.10, not 3.12"),
        (("2.8.1", "linux-aarch64"), "only 2.8.4"),
        (("2.6", "linux-aarch64"), "never published for linux-aarch64"),
        (("2.18",), "does not know how to build ops for TensorFlow 2.18"),
        (("3",), "does not know how to build ops for TensorFlow 3"),
    ],
)
def test_another_op_package_is_refused_what_cannot_exist(request_, said):
    with pytest.raises(UsageError, match=said):
        ops_plan(*request_)
