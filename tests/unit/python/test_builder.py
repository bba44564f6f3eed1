import pytest

from felloe.host.machine import Host
from felloe.pipeline.plan import make_plan
from felloe.python.requirements import FurtherRequirements
from felloe.recipe.cell import BuildTarget
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.store.lock_file import Pin
from felloe.targets import LINUX_X86_64
from tests.support.cli import felloe
from tests.support.plain import HEAD, write_files, write_recipe

SCHEMA_1 = HEAD.replace("schema = 3", "schema = 1")


def builder_of(recipe, platform=""):
    loaded = load_recipe(str(recipe))
    return make_plan(loaded, expand(loaded, Request(platform=platform), Host(LINUX_X86_64)).cells[0]).builder


@pytest.mark.parametrize(
    ("head", "platform", "supplied", "online"),
    [
        (SCHEMA_1, "", False, True),
        (SCHEMA_1, "linux-aarch64", True, True),
        (HEAD, "", True, False),
        (HEAD + "compiler.native = 'system'", "", False, False),
        (HEAD + "compiler.native = 'system'", "macos-arm64", True, False),
        (HEAD + "build = { env.CC = 'icx', network = true }", "", False, True),
    ],
)
def test_which_builds_get_felloes_compiler_and_the_network(tmp_path, head, platform, supplied, online):
    recipe = write_recipe(tmp_path, head=head)
    other_schema = 3 if head == SCHEMA_1 else 1
    heir = write_files(tmp_path / "heir", {"recipe.toml": f'schema = {other_schema}\nextends = "{recipe}"'})
    for builder in (builder_of(recipe, platform), builder_of(heir, platform)):
        assert (bool(builder.toolchains), builder.packager.build.network) == (supplied, online)


def test_the_plan_of_a_cross_build_with_maturin_has_the_targets_rust(tmp_path):
    recipe = write_recipe(tmp_path, head=HEAD + "build.requires = ['Maturin>=1']")
    assert "rust-std-x86_64-apple-darwin" in felloe("plan", recipe, "--platform=macos-x86_64", "--json").out


def test_a_cross_build_with_the_recipes_own_rust_is_refused_when_it_is_planned(tmp_path):
    recipe = write_recipe(tmp_path, head=HEAD + "build.requires = ['Maturin>=1']\ntools.conda = ['rust']")
    assert "own Rust cannot compile for" in felloe("plan", recipe, "--platform=macos-x86_64", code=2).err


def test_the_recipe_has_the_last_word_on_what_it_lists():
    further = FurtherRequirements("plain", BuildTarget("3.14t", LINUX_X86_64, LINUX_X86_64), ("NumPy>=2",))
    lines = [
        "numpy==1.19",
        "wheel",
        "packaging>=25",
        "tomli; python_version < '3.11'",
        "ninja; os_name == 'posix'",
    ]
    installed = tuple(Pin(*it.split(), sha256="0" * 64) for it in ("numpy 2.3", "wheel 0.45", "packaging 24"))
    assert further.unmet(lines, installed) == ["ninja", "packaging>=25"]
