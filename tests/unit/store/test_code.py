import shutil
from pathlib import Path

import grimp
import pytest

import felloe
from felloe.bazel.install import install
from felloe.frameworks.registry import FRAMEWORKS
from felloe.store import code
from felloe.toolchains import gcc, macos_stubs
from felloe.tools.fetcher import Fetcher
from felloe.tools.framework_wheel import FrameworkWheel

PACKAGE = Path(felloe.__file__).parent
MAKERS = {
    "gcc": gcc._finish,
    "conda": Fetcher.conda_install,
    "stubs": macos_stubs.install_stubs,
    "bazel": install,
    "tensorflow": FRAMEWORKS["tensorflow"].read,
    "framework": FrameworkWheel._unpacked,
}


def forget():
    for function in vars(code).values():
        getattr(function, "cache_clear", lambda: None)()


@pytest.fixture
def copy(tmp_path, monkeypatch):
    folder = shutil.copytree(PACKAGE, tmp_path / "felloe", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code, "_PACKAGE", folder)
    yield folder
    forget()


def hashes():
    forget()
    return {"steps": code.all_code(), **{name: code.code_behind(maker) for name, maker in MAKERS.items()}}


def test_imports_are_followed_as_far_as_import_linter_follows_them():
    graph = grimp.build_graph("felloe", cache_dir=None)
    for module in graph.modules:
        found = {f"felloe.{name}".removesuffix(".py").replace("/", ".") for name in code.files_behind(module)}
        found = {name.removesuffix(".__init__") for name in found}
        assert graph.find_upstream_modules(module) <= found, module


def test_any_change_rekeys_the_steps_and_the_tools_that_it_can_reach(copy):
    for file, changed in {
        "toolchains/iostream_init.cc": {"gcc", "stubs"},
        "frameworks/tensorflow/wheel.py": {"tensorflow"},
        "bazel/install.py": {"bazel"},
        "tools/conda.py": set(MAKERS) - {"tensorflow"},
        "pipeline/job.py": set(),
        "a_new_file.py": set(),
    }.items():
        before = hashes()
        with (copy / file).open("a") as text:
            text.write("\n")
        assert {name for name, value in hashes().items() if value != before[name]} == {"steps", *changed}, (
            file
        )
