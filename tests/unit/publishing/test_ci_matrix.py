import shlex

import pytest
import yaml

from felloe.errors import MissingError, UsageError
from felloe.host.machine import Host
from felloe.net.pypi import IndexSettings
from felloe.publishing import remote_index as published
from felloe.publishing.ci_matrix import GITHUB, GITLAB, jobs_that_fit, make_jobs
from felloe.publishing.index import write_index
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand, whole_request
from felloe.system.report import Reporter
from felloe.targets import LINUX_X86_64
from tests.support.cli import felloe
from tests.support.index_samples import HOSTILE, hosting, recipe, wheel
from tests.support.server import serving

PLATFORMS = ["linux-x86_64", "linux-aarch64", "macos-arm64", "macos-x86_64"]


def cells_of(folder):
    loaded = load_recipe(str(folder))
    request = whole_request(loaded.recipe, Request())
    return loaded, expand(loaded, request, Host(LINUX_X86_64), native="always").cells


def test_flags_narrow_it_and_pythons_group():
    words = ["--tf", "2.8", "--platform", "macos-arm64", "--runner", "osx-arm64=my-mac", "--group"]
    rows = felloe("matrix", "tensorflow-text", *words).out.splitlines()
    assert rows[1:] == ["my-mac  --set tf=2.8 --release 2.8.2 --python 3.8,3.9 --platform macos-arm64"]


def test_a_program_has_one_job_for_each_platform(tmp_path):
    folder = recipe(tmp_path / "demo", 'product = "program"', '[build]\nartifact = "demo"')
    cells = felloe("matrix", folder, "--format", "json").json["cells"]
    assert [cell["platform"] for cell in cells] == PLATFORMS
    assert all("," not in cell["python"] for cell in cells)
    assert "builds a program" in felloe("matrix", folder, "--missing", code=2).err


def test_hostile_values_stay_text_for_both_services(tmp_path):
    folder = recipe(tmp_path / "demo", tables='[parameters.bundle]\nhelp = "Named like a flag of build."')
    value = f"--{HOSTILE}\n::error::d\r\x1b[0K" + "e" * 300
    words = ["matrix", folder, "--python", "3.9", f"--set=bundle={value}", "--format"]
    github, gitlab = felloe(*words, "github"), felloe(*words, "gitlab")
    assert github.out.count("\n") == 1
    assert "##[" not in github.text + gitlab.err
    assert "\n::" not in github.text + gitlab.text
    jobs, pipeline = github.json["include"], yaml.safe_load(gitlab.out)
    assert shlex.split(jobs[0]["flags"])[:2] == ["--set", f"bundle={value}"]
    assert len({job["id"] for job in jobs}) == 4
    assert len(pipeline) == 3
    assert "GitLab hosts no macos-x86_64 runner" in gitlab.err
    assert all(name.isprintable() and len(name) <= 255 for name in pipeline)
    first = next(iter(pipeline.values()))
    assert first["variables"]["FELLOE_CELL"] == {"value": jobs[0]["flags"], "expand": False}


def test_too_many_cells_are_grouped_and_then_refused(tmp_path):
    folder = recipe(tmp_path / "demo", releases=[f"1.{number}" for number in range(65)])
    loaded, cells = cells_of(folder)

    def fitting(cells, service):
        return jobs_that_fit(
            lambda group: make_jobs(loaded.recipe, cells, service, group=group), service, group=False
        )

    assert len(fitting(cells[:256], GITHUB)) == 256
    assert len(fitting(cells[:257], GITHUB)) == 129
    assert len(fitting(cells[:200], GITLAB)) == 200
    with pytest.raises(UsageError, match="260 jobs"):
        fitting(cells, GITHUB)
    grouped = felloe("matrix", folder, "--format", "gitlab")
    assert len(yaml.safe_load(grouped.out)) == 195
    assert "each job builds several Pythons" in grouped.err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--format gitlub", "Did you mean"),
        ("--format github --json", "cannot go with"),
        ("--index dist", "goes with --missing"),
        ("--runner macos-arm64", "PLATFORM=LABEL"),
        ("--format gitlab --platform macos-x86_64", "--runner macos-x86_64=LABEL"),
    ],
)
def test_wrong_requests(words, said):
    assert said in felloe("matrix", "labmaze", *words.split(), code=2).err


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The cells that have a wheel, given pip's indexes and further ones."""

    def cells(*indexes, more=(), top=""):
        monkeypatch.setattr(published, "index_settings", lambda: IndexSettings(indexes))
        loaded, every = cells_of(recipe(tmp_path / "demo", top))
        files = published.published_wheels(loaded, every, more, Reporter())
        return {f"{cell.python} {cell.platform}" for cell, file in zip(every, files, strict=True) if file}

    return cells


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("demo-1.0-cp39-cp39-manylinux2014_x86_64.whl", ["3.9 linux-x86_64"]),
        ("Demo-1.0.0-2-cp312-cp312-manylinux_2_39_aarch64.whl", ["3.12 linux-aarch64"]),
        ("demo-1.0+cpu-cp39-cp39-macosx_14_0_arm64.whl", ["3.9 macos-arm64"]),
        ("demo-1.0-cp39-cp39-macosx_10_9_universal2.whl", ["3.9 macos-arm64", "3.9 macos-x86_64"]),
        ("demo-1.0-cp38-abi3-macosx_11_0_arm64.whl", ["3.9 macos-arm64", "3.12 macos-arm64"]),
        ("demo-1.0-cp310-abi3-macosx_11_0_arm64.whl", ["3.12 macos-arm64"]),
        ("demo-1.0-py3-none-manylinux1_x86_64.whl", ["3.9 linux-x86_64", "3.12 linux-x86_64"]),
        ("demo-1.0-py310-none-any.whl", [f"3.12 {platform}" for platform in PLATFORMS]),
        ("demo-1.0-cp39-cp39-musllinux_1_2_x86_64.whl", []),
        ("demo-1.0-cp312-cp312t-manylinux2014_x86_64.whl", []),
        ("demo-1.0-pp39-pypy39_pp73-manylinux2014_x86_64.whl", []),
        ("demo-1.0-cp39-cp39-win_amd64.whl", []),
        ("demo-1.0rc1-py3-none-any.whl", []),
        ("demo-1.0.1-py3-none-any.whl", []),
        ("demo_2-1.0-py3-none-any.whl", []),
        ("demo-1.0.tar.gz", []),
    ],
)
def test_which_cells_a_file_serves(served, tmp_path, name, expected):
    files = {"/demo/": f'<a href="{name}">x</a>'.encode(), f"/demo/{name}": wheel(tmp_path).read_bytes()}
    with serving(files) as server:
        assert served(server.url) == set(expected)


def test_yanked_wheels_shims_and_other_pythons_do_not_count(served, tmp_path):
    www = tmp_path / "www"
    yanked = wheel(www, tag="cp39-cp39-manylinux2014_x86_64")
    wheel(www, tag="cp39-cp39-macosx_11_0_arm64", shim=True)
    wheel(www, tag="py3-none-manylinux2014_aarch64", fields=["Requires-Python: >=3.12.1"])
    write_index(www, "", Reporter(), keep_published=False)
    page = www / "simple/demo/index.html"
    page.write_text(page.read_text().replace(f">{yanked.name}", f" data-yanked>{yanked.name}"))
    with hosting(www) as server:
        for place in (f"{server.url}/simple", server.url, (www / "simple").as_uri()):
            assert served(more=[place]) == {"3.12 linux-aarch64"}


def test_the_recipes_project_is_looked_up_and_a_folder_will_do(served, tmp_path):
    wheel(tmp_path / "dist", "demo", "cp39-cp39-macosx_11_0_arm64")
    wheel(tmp_path / "dist", "demo_linux", "py3-none-linux_x86_64")
    found = served(more=["dist"], top='project = "Demo.{{ platform.os }}"')
    assert found == {"3.9 linux-x86_64", "3.12 linux-x86_64"}


def test_an_index_that_refuses_is_not_taken_for_an_empty_one(served):
    with serving({"/good/demo/": b'<a href="demo-1.0-py3-none-any.whl">x</a>'}) as server:
        server.faults["/bad/simple/demo/"].append(401)
        private = server.url.replace("//", "//me:hunter2@") + "/bad/simple"
        with pytest.raises(MissingError, match="HTTP 401") as raised:
            served(f"{server.url}/good", more=[private])
    assert "hunter2" not in raised.value.message
