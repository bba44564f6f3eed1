"""`missing`, with the real uv on an index of tiny projects."""

import shlex
from pathlib import Path

import pytest

from tests.support.cli import felloe
from tests.support.plain import write_files
from tests.support.server import serving
from tests.support.small_index import SmallIndex, sdist_recipe

LINUX, MAC = "cp313-cp313-manylinux2014_x86_64", "cp313-cp313-macosx_11_0_arm64"


def missing(index, text, *words, code=1):
    Path("requirements.txt").write_text(text)
    return felloe(
        "missing", "-r", "requirements.txt", "--python=3.13", "--json", *words, env=index.env, code=code
    )


def found(result):
    return {gap["project"]: (gap["version"], gap["route"]) for gap in result.json["missing"]}


def test_each_gap_has_its_route_who_needs_it_and_the_releases_with_wheels(index, tmp_path):
    index.wheel("app", requires=["native<2", "elsewhere[fast]", "windows; os_name == 'nt'"])
    index.sdist("native", "1.0", ["deep"], before=f"open({str(tmp_path / 'ran')!r}, 'w')")
    index.wheel("native", "2.0", tag=LINUX)
    index.wheel("elsewhere", tag=MAC, requires=["cooked; extra == 'fast'"])
    index.sdist("deep")
    sdist_recipe(tmp_path, "cooked", index.sdist("cooked", "0.9"), version="0.9")
    index.sdist("cooked", "1.0")
    result = missing(index, "# ours\nApp\n", "--platform=linux-x86_64")
    assert found(result) == {
        "cooked": ("1.0", "recipe"),
        "deep": ("1.0", "sdist"),
        "elsewhere": ("1.0", "none"),
        "native": ("1.0", "sdist"),
    }
    gaps = {gap["project"]: gap for gap in result.json["missing"]}
    assert (gaps["native"]["needed_by"], gaps["deep"]["needed_by"]) == (["app"], ["native"])
    assert "wheel of 2.0" in gaps["native"]["reason"]
    assert "written for 0.9" in gaps["cooked"]["reason"]
    assert not {"ran", "felloe.lock", "dist"} & {path.name for path in tmp_path.iterdir()}


def test_the_newest_release_is_taken_and_prefer_binary_holds_no_other_package_back(index):
    index.wheel("lagging", "1.0")
    index.sdist("lagging", "2.0")
    index.wheel("app", "1.0")
    index.wheel("app", "2.0", ["native"])
    index.sdist("native")
    assert found(missing(index, "lagging\napp\n")) == {
        "lagging": ("2.0", "sdist"),
        "native": ("1.0", "sdist"),
    }
    for text, words in (("--prefer-binary\nlagging\napp\n", []), ("lagging\napp\n", ["--prefer-binary"])):
        result = missing(index, text, *words)
        assert found(result) == {"native": ("1.0", "sdist")}
        assert "so 1.0 is taken" in result.err


def test_code_runs_only_without_static_metadata_announced_and_with_no_network(index, tmp_path):
    with serving({"/": b""}) as server:
        before = f"""
            import contextlib, urllib.request
            with contextlib.suppress(OSError):
                urllib.request.urlopen("{server.url}/", timeout=5)
        """
        index.sdist("old", requires=["deep"], static=False, before=before)
        index.sdist("deep")
        result = missing(index, "old")
        assert not server.requests
    assert found(result).keys() == {"old", "deep"}
    assert "old-1.0.tar.gz has no static metadata" in result.err
    again = missing(index, "old")
    assert (found(again).keys(), "no static metadata" in again.err) == ({"old", "deep"}, False)


def test_a_recipe_states_what_a_release_requires_and_takes_parameters_from_the_set(index, tmp_path):
    for version in ("1.0", "2.0"):
        index.wheel("frame-slim", version)
    index.sdist("deep")
    recipe = """
        schema = 3
        name = "ops"
        python = ["3.13"]
        parameters.frame = { help = "", kind = "version", installed = ["frame", "frame-slim"] }
        releases = [
            { version = "1.5", selected_by.frame = "1" },
            { version = "2.5", selected_by.frame = "2" },
        ]
        source = [{ url = "http://127.0.0.1:1/ops.tar.gz" }]
        wheel.requires = ["deep", "frame"]
        repair.requires.frame = ["frame=={{ frame }}.*"]
        test.commands = [["true"]]
    """
    write_files(tmp_path / "recipes/ops", {"recipe.toml": recipe})
    result = missing(index, "frame-slim==1.0\nops\n")
    assert found(result) == {"deep": ("1.0", "sdist"), "ops": ("1.5", "recipe")}
    assert result.json["missing"][1]["parameters"] == {"frame": "1.0"}


def test_a_conflict_names_its_lines(index):
    index.wheel("app", requires=["shared<1"])
    index.wheel("shared", "0.5")
    index.wheel("shared", "2.0")
    message = missing(index, "helper\napp\nshared>=2\n", code=2).json["error"]["message"]
    assert "line 2: app" in message
    assert "line 3: shared>=2" in message
    assert "line 1" not in message
    index.wheel("modern", python=">=3.14")
    assert "Python version (3.13) does not" in missing(index, "modern", code=2).err
    assert "line 1: hepler" in missing(index, "hepler", code=2).json["error"]["message"]


def test_hashes_choose_among_the_files_and_a_wrong_one_stops_all(index, tmp_path):
    wheel, sdist = index.wheel("both"), index.sdist("both")
    assert missing(index, f"both==1.0 --hash=sha256:{wheel}", code=0).json == {"missing": []}
    assert found(missing(index, f"both==1.0 \\\n  --hash=sha256:{sdist}")) == {"both": ("1.0", "sdist")}
    index.sdist("old", static=False, before=f"open({str(tmp_path / 'ran')!r}, 'w')")
    message = missing(index, f"\nold==1.0 --hash=sha256:{wheel}").json["error"]["message"]
    assert message.startswith("requirements.txt, line 2: no file of old==1.0")
    assert not Path("ran").exists()


@pytest.mark.parametrize("way", ["-f wheels", "--index wheels"])
def test_a_folder_of_wheels_fills_a_gap(index, way):
    index.sdist("native")
    index.wheel("other")
    index.wheel("native", tag=MAC)
    Path("wheels").mkdir()
    next(index.folder.glob("simple/native/*.whl")).rename(f"wheels/native-1.0-{MAC}.whl")
    (index.folder / "simple/native/index.html").unlink()
    index.sdist("native")
    line, words = (way, []) if way.startswith("-f") else ("", way.split())
    result = missing(index, f"{line}\nnative", "--platform=macos-arm64,linux-aarch64", *words)
    assert [gap["platform"] for gap in result.json["missing"]] == ["linux-aarch64"]


def test_a_wheel_that_was_built_counts_for_a_line_with_hashes_only_by_index(index, tmp_path):
    line = f"native==1.0 --hash=sha256:{index.sdist('native')}"
    ours = SmallIndex(tmp_path / "ours")
    ours.wheel("native")
    assert found(missing(index, f"--extra-index-url {ours.url}\n{line}")) == {"native": ("1.0", "sdist")}
    assert found(missing(index, line, "--index", ours.url, code=0)) == {}


def test_matrix_has_a_job_for_each_platform_that_lacks_a_wheel(index):
    index.sdist("native")
    index.wheel("native", tag=MAC)
    words = ["--package", "native>=1", "--python", "3.13", "--platform", "macos-arm64,linux-aarch64"]
    (job,) = felloe("matrix", *words, "--format=github", env=index.env).json["include"]
    assert job["runner"] == "ubuntu-24.04-arm"
    (cell,) = felloe("plan", *shlex.split(job["flags"]), "--json", env=index.env).json["cells"]
    assert (cell["recipe"], cell["platform"], cell["source"]) == (
        "native",
        "linux-aarch64",
        "pypi:native==1.0",
    )
    assert not Path("felloe.lock").exists()
