"""Projects whose own folders, workspaces and addresses take part in the set."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from felloe.resolve.direct import version_of_commit, version_of_folder
from felloe.resolve.packages import Direct
from felloe.tools.fetcher import Fetcher
from tests.support.cli import felloe
from tests.support.index_samples import sha256
from tests.support.plain import write_files
from tests.support.sets import (
    build,
    commit,
    install_as_printed,
    lacking,
    project,
    reading,
    refusal,
    requirements,
    uv,
)
from tests.support.small_index import source_tree

HERE = "{}.{}".format(*sys.version_info)


def dynamic_project(folder, name, requires, more=""):
    """One whose version and requirements only its backend knows."""
    source_tree(Path(folder), name, "2.5", static=False, before=f"REQUIRES = {requires!r}")
    Path(folder, "PKG-INFO").unlink()
    table = f'[project]\nname = "{name}"\ndynamic = ["version", "dependencies"]\n{more}\n'
    Path(folder, "pyproject.toml").write_text(table + Path(folder, "pyproject.toml").read_text())


@pytest.mark.slow
def test_dynamic_metadata_of_a_uv_workspace_and_of_its_folders(index, env):
    index.sdist("of-member")
    index.sdist("of-folder")
    settings = '[tool.uv]\nworkspace.members = ["member"]\n'
    settings += 'sources = { member.workspace = true, lib.path = "../lib" }'
    dynamic_project("app", "app", ["member", "lib"], settings)
    dynamic_project("app/member", "member", ["of-member"])
    dynamic_project("lib", "lib", ["of-folder"])
    assert lacking(env, "app/pyproject.toml") == [
        "lib==2.5",
        "member==2.5",
        "of-folder==1.0",
        "of-member==1.0",
    ]
    assert sorted(path.name for path in Path("app").iterdir()) == [
        "app",
        "before.py",
        "member",
        "pyproject.toml",
        "tools",
    ]


@pytest.mark.slow
def test_the_own_project_is_pinned_by_what_it_requires(index, env):
    index.wheel("first")
    index.wheel("second")
    dynamic_project(".", "app", ["first"])
    requirements("-e .")
    assert build(env).json["installs"][0]["packages"] == 1
    Path("app/__init__.py").write_text("CHANGED = True")
    build(env, "--locked")
    Path("before.py").write_text("REQUIRES = ['first', 'second']")
    assert build(env).json["installs"][0]["packages"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("file", ["uv.lock", "pylock.toml", "pyproject.toml"])
def test_a_private_package_is_built_and_installed_from_another_checkout(index, hosted, file, monkeypatch):
    own, env = hosted("own"), reading(index.url)
    own.sdist("private", requires=["part"], code="import part; assert part.OURS")
    own.wheel("part", code="OURS = True")
    index.wheel("part", code="OURS = False")
    tied = "sources = { private.index = 'own', part.index = 'own' }"
    project(
        ["private", "part"],
        f'[tool.uv]\n{tied}\nindex = [{{ name = "own", url = "{own.url}", explicit = true }}]',
        "one",
    )
    monkeypatch.chdir("one")
    uv(env, "lock")
    uv(env, "export", "-o", "pylock.toml")
    felloe("lock", "-r", file, f"--python={HERE}", env=env)
    monkeypatch.chdir(shutil.copytree(".", "../other"))
    for path in Path(os.environ["FELLOE_CACHE"], "downloads").glob(
        sha256(next(own.folder.glob("simple/part/*.whl")))
    ):
        path.unlink()
    (installed,) = build(env, "--locked", file=file, python=HERE).json["installs"]
    assert "OURS = True" in (install_as_printed(installed, env) / "part.py").read_text()


@pytest.mark.slow
def test_poetrys_folder_and_git_dependencies(hosted):
    index = hosted("usual")
    index.sdist("deep")
    dynamic_project("lib", "lib", ["deep"])
    Path("lib/pyproject.toml").write_text(
        "[build-system]" + Path("lib/pyproject.toml").read_text().partition("[build-system]")[2]
    )
    Path("lib/setup.py").touch()
    commit(source_tree(Path("repository"), "in-git", "1.2", ["deep"]), "v1.2")
    git = f'{{ git = "{Path("repository").absolute().as_uri()}", tag = "v1.2" }}'
    table = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.9"\n'
    table += f'lib.path = "../lib"\nin-git = {git}'
    write_files(Path("app"), {"pyproject.toml": table.encode()})
    assert lacking(reading(index.url), "app/pyproject.toml") == ["deep==1.0", "in-git==1.2", "lib==2.5"]


def test_the_oldest_system_decides_which_wheels_count(index, env):
    index.sdist("native")
    index.wheel("native", tag="py3-none-manylinux_2_27_aarch64")
    requirements("native")
    found = [
        lacking(env, "requirements.txt", "--platform=linux-aarch64", f"--glibc={glibc}")
        for glibc in ("2.26", "2.27")
    ]
    assert found == [["native==1.0"], []]
    assert "--glibc cannot be '3'" in refusal(
        env, "requirements.txt", "--platform=linux-aarch64", "--glibc=3"
    )


def test_constraints_may_be_on_a_server(index, env, hosted):
    server = hosted("files")
    (server.folder / "simple" / "limits.txt").write_text("core<2")
    for version in ("1.0", "2.0"):
        index.sdist("core", version)
    requirements(f"-c {server.url}/limits.txt", "core")
    assert lacking(env) == ["core==1.0"]


def test_a_backend_that_would_ask_git_is_told_the_tag(tmp_path):
    folder = source_tree(tmp_path / "checkout/lib", "lib")
    (folder / "PKG-INFO").unlink()
    fetcher = Fetcher.standalone()
    assert version_of_folder(folder, fetcher) == "0.0.0"
    pinned = commit(folder.parent, "lib-v1.4.2")
    assert version_of_folder(folder, fetcher) == "1.4.2"
    assert version_of_commit(Direct("git", folder.parent.as_uri(), commit=pinned), fetcher) == "1.4.2"
