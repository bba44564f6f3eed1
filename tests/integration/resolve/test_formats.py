"""Each format means what its own tool says. Where uv is that tool, it writes the file."""

import hashlib
import json
import sys
from pathlib import Path

import pytest

from tests.support.cli import felloe
from tests.support.plain import write_files
from tests.support.sets import commit, lacking, project, reading, refusal, requirements, uv
from tests.support.small_index import source_tree

LINUX, WINDOWS = "py3-none-manylinux_2_17_x86_64", "py3-none-win_amd64"


def poetry_lock(version, *packages, end=""):
    tables = "".join(
        f'[[package]]\nname = "{name}"\nversion = "{release}"\n'
        f'optional = false\npython-versions = "*"\n{rest}\n'
        for name, release, rest in packages
    )
    metadata = f'[metadata]\nlock-version = "{version}"\npython-versions = "^3.9"\ncontent-hash = "0"\n'
    Path("poetry.lock").write_text(tables + metadata + end)


def test_uvs_conflicts_groups_and_workspace(index, env):
    index.sdist("user", requires=["core"])
    for version in ("1.0", "2.0"):
        index.sdist("core", version, ["math"])
    for name in ("math", "tester", "linter", "of-member"):
        index.sdist(name)
    project(["of-member"], folder="member", name="member")
    tables = """
        [project.optional-dependencies]
        old = ["core<2", "user"]
        new = ["core>=2", "user"]
        [dependency-groups]
        test = ["tester"]
        [tool.uv]
        dev-dependencies = ["linter"]
        default-groups = ["test"]
        conflicts = [[{ extra = "old" }, { extra = "new" }]]
        workspace.members = ["member"]
    """
    project([], tables)
    old = ["core==1.0", "math==1.0", "tester==1.0", "user==1.0"]
    assert lacking(env, "pyproject.toml[old]") == old
    assert not Path("uv.lock").exists()
    uv(env, "lock")
    Path("pyproject.toml").write_text(f'{Path("pyproject.toml").read_text()}required-version = "<0.1"')
    assert lacking(env, "uv.lock[old]") == old
    assert lacking(env, "uv.lock[dev]", "--no-dev") == ["linter==1.0"]
    assert lacking(env, "member/pyproject.toml", "--no-dev") == ["of-member==1.0"]
    assert "incompatible" in refusal(env, "uv.lock[old,new]")


def test_a_package_comes_from_the_index_that_it_is_tied_to(index, env, hosted):
    own = hosted("own")
    own.sdist("private")
    own.sdist("public", "9.0")
    own.wheel("torch", "1.0+cpu", tag=WINDOWS)
    index.sdist("private", "9.0", static=False)
    index.sdist("public")
    index.wheel("torch", tag=LINUX)
    tables = f"""
        [tool.uv]
        sources.private.index = "own"
        sources.torch = [{{ index = "own", marker = "sys_platform == 'win32'" }}]
        index = [{{ name = "own", url = "{own.url}", explicit = true }}]
    """
    project(["private", "public", "torch"], tables)
    assert lacking(env, "pyproject.toml") == ["private==1.0", "public==1.0"]
    uv(env, "lock")
    assert lacking(env, "uv.lock", "--platform=linux-x86_64,windows-x86_64")[::2] == [
        "private==1.0",
        "public==1.0",
    ]


def test_uv_export_stands_for_the_projects_requirements(index, env):
    index.sdist("core")
    project(["core"], '[build-system]\nrequires = []\nbuild-backend = "none"\n')
    uv(env, "export", "-o", "requirements.txt")
    assert "-e ." in Path("requirements.txt").read_text()
    assert lacking(env) == ["core==1.0"]


def test_the_lock_of_a_script(index, env):
    index.sdist("core")
    Path("job.py").write_text('# /// script\n# requires-python = ">=3.9"\n# dependencies = ["core"]\n# ///\n')
    uv(env, "lock", "--script", "job.py")
    assert lacking(env, "job.py.lock") == ["core==1.0"]


def test_uv_toml_steers_a_requirements_file(index, env, hosted):
    own = hosted("own")
    own.sdist("private", requires=["core<2"])
    index.sdist("private", "9.0")
    index.sdist("core")
    index.sdist("core", "2.0")
    Path("uv.toml").write_text(f'override-dependencies = ["core>=2"]\n[pip]\nextra-index-url = ["{own.url}"]')
    requirements("private")
    assert lacking(env) == ["core==2.0", "private==1.0"]


def test_a_plain_project_with_an_own_extra_behind_a_marker(index, env):
    index.sdist("cuda")
    index.sdist("linter")
    extras = """optional-dependencies = { gpu = ["cuda"], all = ["app[gpu]; sys_platform == 'linux'"] }"""
    project([], f'{extras}\n[dependency-groups]\ndev = ["linter"]')
    assert lacking(env, "pyproject.toml[all]", "--platform=linux-x86_64") == ["cuda==1.0", "linter==1.0"]
    assert lacking(env, "pyproject.toml[all]", "--platform=macos-arm64", "--no-dev") == []
    assert (
        "is for Python >=3.9, not 3.8"
        in felloe("missing", "-r", "pyproject.toml", "--python=3.8", code=2).err
    )


def test_a_pylock_gives_addresses_and_needs_no_index(index, env, hosted):
    own = hosted("own")
    own.wheel("web", requires=["core"])
    own.sdist("core")
    requirements("web")
    uv(env, "pip", "compile", "requirements.txt", "--index", own.url, "-o", "pylock.toml")
    assert lacking(env, "pylock.toml") == ["core==1.0"]


def test_markers_on_the_micro_version_and_on_darwins_release(index, env):
    here, micro = "{}.{}".format(*sys.version_info), sys.version_info.micro
    needs = [
        f"early; python_full_version < '{here}.{micro + 1}'",
        "new; platform_release >= '9.0' and sys_platform == 'darwin'",
    ]
    index.wheel("app", requires=[*needs, "gone; platform_release < '21.0' and sys_platform == 'darwin'"])
    for name in ("early", "new", "gone"):
        index.sdist(name)
    requirements("app")
    assert lacking(env, python=here) == ["early==1.0"]
    assert lacking(env, python=f"{here}.{micro + 1}") == []
    assert lacking(env, "requirements.txt", "--platform=macos-arm64", python="3.20") == ["new==1.0"]
    assert lacking(env, "requirements.txt", "--platform=macos-arm64", "--macos=11", python="3.20") == [
        "gone==1.0",
        "new==1.0",
    ]
    requirements('new==1.0 ; python_full_version == "3.13.2"')
    assert lacking(env) == ["new==1.0"]


def test_pips_choice_of_releases(index, env):
    index.sdist("beta")
    index.sdist("beta", "2.0b1")
    index.sdist("capped")
    index.wheel("capped", "2.0", python="<3.13")
    index.sdist("pulled")
    index.wheel("pulled", yanked=True)
    requirements("--only-final :all:", "--all-releases beta", "beta", "capped", "pulled>=1")
    assert lacking(env) == ["beta==2.0b1", "capped==1.0", "pulled==1.0"]


def test_hashes_of_every_kind_and_of_every_package(index, env):
    index.wheel("web", requires=["core"])
    core = index.sdist("core")
    web = hashlib.sha512(next(index.folder.glob("simple/web/*.whl")).read_bytes()).hexdigest()
    requirements(f"web==1.0 --hash=sha512:{web}", f"core==1.0 --hash=sha256:{core}")
    assert lacking(env) == ["core==1.0"]
    requirements(f"web==1.0 --hash=sha512:{'0' * 128}", f"core==1.0 --hash=sha256:{core}")
    assert "line 1: no file of web==1.0" in refusal(env, code=1)
    requirements("--require-hashes", f"web==1.0 --hash=sha512:{web}")
    assert "core==1.0, for web" in refusal(env)


def test_git_folder_and_archive_lines_need_building(index, env):
    index.sdist("deep")
    commit(source_tree(Path("repository/py"), "in-git", "1.2", ["deep"]).parent, "v1.2")
    source_tree(Path("vendor/lib"), "in-folder", "3.0")
    index.sdist("in-archive", "4.0")
    archive = next(index.folder.glob("simple/in-archive/*.gz"))
    requirements(
        f"git+{Path('repository').absolute().as_uri()}@v1.2#subdirectory=py", "-e vendor/lib", str(archive)
    )
    assert lacking(env) == ["deep==1.0", "in-archive==4.0", "in-folder==3.0", "in-git==1.2"]


def test_a_lock_of_poetry_2_holds_an_extra_against_all_that_are_chosen(index, env):
    for version in ("1.0", "2.0"):
        index.sdist("core", version)
    index.sdist("linter")
    releases = [("core", "1.0", "!="), ("core", "2.0", "==")]
    packages = [
        (name, own, f"""groups = ["main"]\nmarkers = 'extra {sign} "new"'""") for name, own, sign in releases
    ]
    poetry_lock("2.1", *packages, ("linter", "1.0", 'groups = ["dev"]'), end='[extras]\nnew = ["core"]')
    assert lacking(env, "poetry.lock[new]") == ["core==2.0", "linter==1.0"]
    assert lacking(env, "poetry.lock", "--no-dev") == ["core==1.0"]


def test_an_old_poetry_lock_alone_is_held_to_its_hashes_and_never_guessed_at(index, env):
    index.sdist("core")
    files = f'[metadata.files]\ncore = [{{ file = "core-1.0.tar.gz", hash = "sha256:{"0" * 64}" }}]'
    poetry_lock("1.1", ("core", "1.0", ""), end=files)
    assert "has one of its hashes" in refusal(env, "poetry.lock", code=1)
    poetry_lock("2.0", ("core", "1.0", ""), ("core", "2.0", ""))
    assert "pyproject.toml beside it" in refusal(env, "poetry.lock")


@pytest.mark.slow
def test_poetry_itself_reads_its_table_and_its_old_locks(hosted):
    index = hosted("usual")
    env = reading(index.url)
    index.sdist("core", "1.7", static=False, before="REQUIRES = ['deep']")
    index.sdist("core", "2.0")
    index.sdist("deep")
    index.wheel("web")
    index.wheel("plugin")
    table = '[tool.poetry]\nname = "app"\nversion = "1"\n[tool.poetry.dependencies]\npython = "^3.9"\n'
    Path("pyproject.toml").write_text(f'{table}core = "^1.2"')
    assert lacking(env, "pyproject.toml") == ["core==1.7", "deep==1.0"]
    Path("pyproject.toml").write_text(f'{table}web = "*"')
    by_python = """[{ version = "<2", python = "<3.12" }, { version = ">=2", python = ">=3.12" }]"""
    web, plugin = f'dependencies = {{ plugin = "*", core = {by_python} }}', 'dependencies.web = "*"'
    poetry_lock(
        "2.0", ("web", "1.0", web), ("plugin", "1.0", plugin), ("core", "1.7", ""), ("core", "2.0", "")
    )
    assert lacking(env, "poetry.lock", python="3.10") == ["core==1.7"]
    assert lacking(env, "poetry.lock") == ["core==2.0"]


def test_pipfile_lock(index, env, hosted):
    own = hosted("own")
    entry = {"version": "==1.0", "hashes": [f"sha256:{own.sdist('private')}"], "index": "own"}
    index.sdist("private", code="stranger")
    index.sdist("linter")
    sources = [{"name": "usual", "url": index.url}, {"name": "own", "url": own.url}]
    default = {"private": entry, "windows": {"version": "==1.0", "markers": "os_name == 'nt'"}}
    lock = {"_meta": {"sources": sources}, "default": default, "develop": {"linter": {"version": "==1.0"}}}
    Path("Pipfile.lock").write_text(json.dumps(lock))
    assert lacking(env, "Pipfile.lock") == ["private==1.0"]
    assert lacking(env, "Pipfile.lock[dev]") == ["linter==1.0", "private==1.0"]


def test_pdm_lock(index, env):
    text = '[metadata]\ngroups = ["default", "gpu", "lint"]\n'
    text += 'strategy = ["inherit_metadata"]\ncontent_hash = ""\n'
    for name, group in {"core": "default", "cuda": "gpu", "linter": "lint"}.items():
        files = f'[{{ file = "{name}-1.0.tar.gz", hash = "sha256:{index.sdist(name)}" }}]'
        text += f'[[package]]\nname = "{name}"\nversion = "1.0"\ngroups = ["{group}"]\nfiles = {files}\n'
    write_files(Path(), {"pdm.lock": text})
    project([], '[dependency-groups]\nlint = ["linter"]')
    assert lacking(env, "pdm.lock") == ["core==1.0", "cuda==1.0", "linter==1.0"]
    assert lacking(env, "pdm.lock[lint]") == ["core==1.0", "linter==1.0"]
    assert lacking(env, "pdm.lock[gpu]", "--no-dev") == ["core==1.0", "cuda==1.0"]


def test_a_lock_and_further_lines_make_one_set(index, env):
    index.sdist("core")
    index.sdist("more", requires=["core"])
    project(["core"])
    uv(env, "lock")
    index.sdist("core", "2.0")
    assert lacking(env, "uv.lock", "--package=more") == ["core==1.0", "more==1.0"]
    assert "cannot be met" in refusal(env, "uv.lock", "--package=core>=2")


def test_the_users_own_constraints_and_overrides_are_followed(index, env):
    index.sdist("web", requires=["core<2"])
    index.sdist("web", "2.0")
    for version in ("1.0", "2.0"):
        index.sdist("core", version)
    write_files(Path(), {"requirements.txt": "web", "limits.txt": "web<2", "overrides.txt": "core>=2"})
    assert lacking({**env, "PIP_CONSTRAINT": "limits.txt", "UV_OVERRIDE": "overrides.txt"}) == [
        "core==2.0",
        "web==1.0",
    ]
