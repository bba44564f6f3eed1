"""The checks before a build. The Mac here is a fake: scripts that print what its programs print."""

import shutil

import pytest

from felloe.host.machine import Host
from felloe.pipeline.plan import make_plan
from felloe.pipeline.preflight import check_machine, default_jobs
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, every_cell, expand
from felloe.store.cache import Cache
from felloe.system.files import write_script
from felloe.targets import LINUX_X86_64, MACOS_ARM64, MACOS_X86_64
from felloe.toolchains.apple import AppleClang
from tests.support.cli import felloe
from tests.support.plain import write_recipe

FRAMEWORK = '[framework]\nkind = "tensorflow"\nrequirement = "tensorflow"\n'
XCODES_OWN = '[compiler]\nmacos = "xcode"\n'
COMMAND_LINE_TOOLS = {
    "sw_vers": "15.1",
    "xcode-select": "/Library/Developer/CommandLineTools",
    "xcodebuild": None,
    "sysctl": "0",
    "clang": "Apple clang version 16.0.0 (clang-1600.0.26.4)",
    "ld": "@(#)PROGRAM:ld PROJECT:ld-1115.7.3",
    "--show-sdk-path": "/Library/Developer/CommandLineTools/SDKs/MacOSX.sdk",
    "--show-sdk-version": "15.1",
}
XCODE = {"xcodebuild": "Xcode 16.1"}


@pytest.fixture
def fake_mac(tmp_path, monkeypatch):
    def make(answers):
        for program, answer in {**COMMAND_LINE_TOOLS, **answers}.items():
            write_script(
                tmp_path / "bin" / program, "#!/bin/sh\n" + (f"echo '{answer}'" if answer else "exit 1")
            )
        write_script(tmp_path / "bin" / "xcrun", '#!/bin/sh\nexec "${0%/*}/$3"')
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        monkeypatch.setenv("FELLOE_NO_TRIAL", "1")  # These compile nothing; tests/support/fake_mac does.

    return make


def plan_on(host, tmp_path, more=""):
    loaded = load_recipe(str(write_recipe(tmp_path, more)))
    return make_plan(loaded, expand(loaded, Request(), host).cells[0])


def faults(plan, tmp_path):
    checks = check_machine(plan, Host(plan.cell.host), Cache(tmp_path))
    return [f"{finding.severity} {finding.id}" for check in checks for finding in check.findings]


@pytest.mark.parametrize(
    ("answers", "bazel", "more", "expected"),
    [
        ({}, "4.2.2", "", []),
        ({"sw_vers": "26.0.1"}, "6.5.0", "", []),
        ({"sysctl": "1"}, "6.5.0", "", ["error x86-emulation"]),
        ({"xcode-select": None}, "6.5.0", "", ["error xcode-missing"]),
        ({"clang": None}, "6.5.0", "", ["error xcode-missing"]),
        ({"ld": "@(#)PROGRAM:ld  PROJECT:ld64-820.1"}, "5.3.0", "", ["error malformed-export-trie"]),
        ({"ld": "@(#)PROGRAM:ld  PROJECT:ld64-857.1"}, "5.3.0", "", []),
        ({"ld": "@(#)PROGRAM:ld  PROJECT:ld64-764"}, "5.3.0", "", []),
        (XCODE, "4.2.2", XCODES_OWN, []),
        ({}, "4.2.2", XCODES_OWN, ["error xcode-missing"]),
        ({}, "5.1.1", XCODES_OWN, []),
        ({**XCODE, "sw_vers": "26.0.1"}, "6.5.0", XCODES_OWN, ["error missing-lc-uuid"]),
        ({**XCODE, "sw_vers": "26.0.1"}, "4.2.2", XCODES_OWN, []),
        ({**XCODE, "sw_vers": "26.0.1"}, "6.6.0", XCODES_OWN, []),
    ],
)
def test_fake_mac(tmp_path, fake_mac, answers, bazel, more, expected):
    fake_mac(answers)
    recipe = f'{FRAMEWORK}{more}[bazel]\nversion = "{bazel}"\ndownloads = false'
    assert faults(plan_on(Host(MACOS_ARM64), tmp_path, recipe), tmp_path) == expected


@pytest.mark.parametrize("macos", ["13.6", "15.1", "26.0.1"])
@pytest.mark.more
def test_the_command_line_tools_serve_every_cell_of_the_bundled_wheels(tmp_path, fake_mac, mac_plans, macos):
    fake_mac({"sw_vers": macos})
    assert {plan.cell.platform for plan in mac_plans} == {MACOS_ARM64, MACOS_X86_64}
    for plan in mac_plans:
        assert faults(plan, tmp_path) == [], plan.title
        assert {type(toolchain) for toolchain in plan.builder.toolchains.values()} == {AppleClang}
        # So that neither Rosetta nor a compile of Bazel is needed, whatever conda-forge has.
        assert plan.builder.stage.request.routes[:2] == ["official", "conda-forge"], plan.title


@pytest.fixture(scope="module")
def mac_plans():
    recipes = map(load_recipe, ("labmaze", "tensorflow-text"))
    return [
        make_plan(loaded, cell)
        for loaded in recipes
        for cell in every_cell(loaded)
        if cell.host.os == "macos"
    ]


@pytest.mark.parametrize(("cores", "memory_mb", "jobs"), [(16, 65536, 16), (16, 8192, 3), (4, 1024, 1)])
def test_jobs_fit_both_cores_and_memory(tmp_path, cores, memory_mb, jobs):
    host = Host(LINUX_X86_64, cores, memory_mb)
    assert default_jobs(plan_on(host, tmp_path, "[needs]\nmemory_per_job_mb = 2048"), host) == jobs


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="It asks for Debian's packages.")
@pytest.mark.more
def test_all_that_is_missing_is_reported_before_any_download(tmp_path):
    more = """
        [needs]
        memory_mb = 999999999
        disk_mb = 999999999
        [tools]
        apt = ["dpkg", "felloe-absent-a", "felloe-absent-b"]
    """
    error = felloe(
        "build", write_recipe(tmp_path, more), env={"FELLOE_CACHE": tmp_path / "cache"}, code=3
    ).err
    for text in ("MiB of memory", "MiB of disk", "apt-get install felloe-absent-a felloe-absent-b"):
        assert text in error
    assert "fetch" not in error
