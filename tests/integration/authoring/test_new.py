"""`new` on real sources."""

import tomllib
from pathlib import Path

import pytest

from felloe.authoring.lint import lint_recipe
from felloe.net import apt
from felloe.recipe.lookup import bundled_folder
from tests.support.backends import build
from tests.support.cli import felloe


def test_the_real_labmaze_sdist_gives_what_its_recipe_was_found_to_need():
    felloe("new", "labmaze", "--release", "1.0.6")
    written, known = (
        tomllib.loads(Path("recipes/labmaze/recipe.toml").read_text()),
        tomllib.loads((bundled_folder() / "labmaze/recipe.toml").read_text()),
    )
    assert written["releases"][0]["sha256"] == known["source"][0]["sha256"]
    modules = [f"labmaze.cc.python.{name}" for name in ("_defaults", "_random_maze")]
    assert written["wheel"] == {"native": True, "modules": modules}
    for key in ("version", "stubs", "downloads"):
        assert written["bazel"][key] == known["bazel"][key]
    assert set(written["include"]) == {"skylib", *known["include"]}
    assert written["bazel"]["fetch"] == [f"//labmaze/cc/python:{it}" for it in ("_defaults", "_random_maze")]
    assert lint_recipe("recipes/labmaze").findings == []


@pytest.mark.slow
@pytest.mark.skipif(not apt.mirrors(), reason="Its repositories come from Debian's mirror.")
@pytest.mark.parametrize(
    "words",
    [("labmaze", "--release", "1.0.6"), ("google-benchmark", "--debian", "benchmark")],
    ids=lambda words: words[0],
)
def test_a_new_recipe_builds_as_it_is(words):
    felloe("new", *words)
    assert tomllib.loads(Path("recipes", words[0], "recipe.toml").read_text())["bazel"]["downloads"] is False
    (artifact,) = felloe("build", words[0], "--python", "3.13", "--json").json["artifacts"]
    assert artifact["verified"] == "tested"


@pytest.mark.slow
@pytest.mark.skipif(not apt.mirrors(), reason="Its source comes from Debian's mirror.")
def test_a_recipe_from_a_debian_source_builds():
    felloe("new", "markupsafe", "--debian", "markupsafe")
    (source,) = tomllib.loads(Path("recipes/markupsafe/recipe.toml").read_text())["source"]
    assert source == {"debian": "markupsafe", "file": "markupsafe_{{ release }}.orig.tar.gz"}
    assert build("markupsafe")["record"]["sources"][0]["origin"].startswith("debian:markupsafe/")
