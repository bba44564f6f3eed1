"""`recipes` shows what builds have recorded."""

import shutil
import tomllib
from pathlib import Path

import pytest

from tests.support.cli import felloe
from tests.support.plain import write_files, write_recipe
from tests.support.server import serving, tar_of

RECIPE = """
[parameters.flavour]
help = "Any."
default = "sweet"
[build]
stage = { plain = "plain" }
[wheel]
native = false
"""
TEST = """[test]\ncommands = [["python", "-c", "import plain, os; assert not os.path.exists('{}')"]]\n"""


@pytest.fixture
def recipe(tmp_path):
    source = write_files(tmp_path / "source", {"plain/__init__.py": ""})
    with serving({"/plain.tar.gz": tar_of(source)}) as server:
        location = f'[[source]]\nurl = "{server.url}/plain.tar.gz"\n'
        more = f'{RECIPE}[sandbox]\nread = ["{tmp_path}"]\n'
        yield write_recipe(tmp_path, more, source=location, test=TEST.format(tmp_path / "spoil"))


def proven(recipe):
    (listed,) = felloe("recipes", recipe, "--json").json["recipes"]
    return [
        (*cells["python"], cells["parameters"]["flavour"], cells["proof"], cells["host"], cells["own"])
        for cells in listed["cells"]
        if cells["proof"] != "not run"
    ]


def test_a_build_shows_as_ones_own_until_it_is_recorded_for_others_and_a_failure_withdraws_it(recipe):
    assert proven(recipe) == []
    (artifact,) = felloe("build", recipe, "--python=3.13", "--json").json["artifacts"]
    host = artifact["platform"]
    felloe("build", recipe, "--python=3.13", "--set=flavour=sour", "--source=source", "--out=dist/sour")
    sweet, sour = ("3.13", "sweet", "tested", host), ("3.13", "sour", "stand-in", host)
    assert proven(recipe) == [(*sweet, True), (*sour, True)]
    assert f"Your own build. Built on {host}." in felloe("recipes", recipe).out
    assert proven(shutil.copytree(recipe, "unrecorded")) == []

    assert "Recorded 2 builds" in felloe("recipes", recipe, "--record", "dist").err
    elsewhere = shutil.copytree(recipe, "elsewhere")
    assert proven(elsewhere) == [(*sweet, False), (*sour, False)]
    assert felloe("plan", elsewhere, "--python=3.13", "--json").json["cells"][0]["proof"] == "tested"
    derived = write_files(Path("derived"), {"recipe.toml": f'schema = 3\nextends = "{recipe}"\n'})
    assert proven(derived) == []

    Path("spoil").touch()
    (toml := recipe / "recipe.toml").write_text(
        toml.read_text().replace("import plain,", "import plain, sys,")
    )
    felloe("verify", recipe, "--wheel", artifact["path"], code=1)
    shutil.rmtree("dist/sour")
    felloe("recipes", recipe, "--record", "dist")
    assert "tested" not in [level for _, _, level, *_ in proven(recipe)]
    builds = tomllib.loads((recipe / "proof.toml").read_text())["builds"]
    assert artifact["sha256"] not in [build["sha256"] for build in builds]


def test_only_a_manifest_that_is_beside_its_file_is_recorded(recipe):
    assert "holds no build of plain" in felloe("recipes", recipe, "--record", "dist", code=2).err
    (artifact,) = felloe("build", recipe, "--python=3.13", "--json").json["artifacts"]
    Path(artifact["path"]).write_bytes(b"other")
    assert "is not beside it" in felloe("recipes", recipe, "--record", "dist", code=2).err
    assert not (recipe / "proof.toml").exists()
