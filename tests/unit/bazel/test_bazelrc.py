import pytest

from felloe.host.machine import Host
from felloe.pipeline.plan import make_plan
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.targets import LINUX_X86_64, MACOS_ARM64, MACOS_X86_64
from tests.support.plain import write_files, write_recipe


def builder(tmp_path, more="", host=LINUX_X86_64, version="5.4.1"):
    loaded = load_recipe(
        str(write_recipe(tmp_path, f'[bazel]\nversion = "{version}"\ndownloads = false\n{more}'))
    )
    return make_plan(loaded, expand(loaded, Request(), Host(host)).cells[0]).builder.stage


@pytest.mark.parametrize(
    ("host", "version", "cpu"),
    [
        (MACOS_ARM64, "4.2.2", "darwin_arm64"),
        (MACOS_X86_64, "5.4.1", "darwin"),
        (MACOS_X86_64, "6.5.0", "darwin_x86_64"),
    ],
)
def test_a_mac_has_felloes_toolchain_for_host_and_target(tmp_path, host, version, cpu):
    words = builder(tmp_path, host=host, version=version).configuration().split()
    assert {
        f"--cpu={cpu}",
        f"--host_cpu={cpu}",
        "--host_crosstool_top=@felloe_toolchain//:host_suite",
    } <= set(words)


@pytest.mark.parametrize(("host", "is_xcodes"), [(MACOS_ARM64, True), (LINUX_X86_64, False)])
def test_a_recipe_can_opt_for_xcodes_toolchain_on_a_mac(tmp_path, host, is_xcodes):
    text = builder(tmp_path, '[compiler]\nmacos = "xcode"\nminimum_macos = "12.0"', host).configuration()
    assert ("--macos_minimum_os=12.0" in text, "felloe_toolchain" not in text) == (is_xcodes, is_xcodes)


@pytest.mark.parametrize("workspace_rc", [True, False])
def test_files_outside_the_tree_that_a_bazelrc_imports_are_inputs(tmp_path, workspace_rc):
    files = {
        "tree/.bazelrc": "try-import %workspace%/tools/more.rc  # Inside.\nimport %workspace%/.bazelrc",
        "tree/tools/more.rc": f"build --copt='open\ntry-import '{tmp_path}/my rc'",
        "my rc": f"import \\\n {tmp_path}/deeper.rc",
    }
    write_files(tmp_path, files)
    found = builder(tmp_path, f"workspace_rc = {str(workspace_rc).lower()}").outside_inputs(tmp_path / "tree")
    assert found == ([tmp_path / "my rc", tmp_path / "deeper.rc"] if workspace_rc else [])
