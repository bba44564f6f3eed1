"""A wrong request or recipe gets exit 2, its place, and the nearest valid names."""

import pytest

from tests.support.cli import felloe
from tests.support.plain import HEAD, write_recipe


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["bild", "labmaze"], "Did you mean build?"),
        (["build", "labmase"], "Did you mean labmaze?"),
        (["build"], "needs a RECIPE"),
        (["build", "labmaze", "--pyton", "3.13"], "Did you mean --python?"),
        (["build", "labmaze", "--python"], "needs a value"),
        (["build", "labmaze", "--python", "2.7"], "not a Python version"),
        (["build", "labmaze", "--python", "3.1"], "--python 3.9"),
        (["build", "labmaze", "--release", "9"], "Choose from: 1.0.6"),
        (["build", "labmaze", "--platform", "windows-x86_64"], "linux-x86_64"),
        (["build", "labmaze", "--until", "bulid"], "Did you mean build?"),
        (["build", "labmaze", "--jobs", "0"], "whole number"),
        (["build", "labmaze", "--set", "tf=2.8"], "no parameter 'tf'"),
        (["build", "labmaze", "--bazel", "7.4.1"], ">=4.2,<6"),
        (["build", "labmaze", "--source", "nowhere"], "is not a folder"),
        (["build", "labmaze", "--remote-cache", "ftp://127.0.0.1"], "grpc"),
        (["build", "labmaze", "--offline", "--refresh"], "cannot go with"),
        (
            ["plan", "labmaze", "--host", "macos-arm64", "--platform", "linux-x86_64"],
            "it builds for macos-arm64",
        ),
    ],
)
def test_wrong_request(words, expected):
    assert expected in felloe(*words, code=2).err


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ({"more": "[build]\nrequire = []"}, ["build: unknown key 'require'", "Did you mean requires?"]),
        ({"more": '[[patches]]\nfile = "a"\nwhen = { sytem = "x", oss = "linux" }'}, ["patches[0].when"]),
        ({"head": 'schema = 3\nname = "plain"\npython = 3.10'}, ["python is the number 3.10", '"3.10"']),
        ({"head": 'schema = 3\nname = "plain"\npython = ["3.9", 3.10]'}, ["python[1] is the number 3.10"]),
        ({"head": 'schema = 4\nname = "plain"\nnovelty = true'}, ["recipe of schema 4", "Upgrade felloe"]),
        ({"head": 'name = "plain"'}, ["schema = 3"]),
        ({"head": HEAD + "summary = “curly”"}, ["not valid TOML", "line 4", "left double quotation mark"]),
        ({"test": ""}, ["missing key 'test'"]),
        ({"source": '[[source]]\nurl = "a"\ngit = "b"'}, ["source[0]", "exactly one of"]),
        ({"source": '[[source]]\nurl = "a"\nsha256 = "abc"'}, ["source.sha256", "not a sha256"]),
        ({"source": '[[source]]\nurl = "{{ relase }}"'}, ["source[0].url", "Did you mean release?"]),
        ({"source": '[[source]]\nurl = "{{ release"'}, ["source[0].url", "line 1"]),
        ({"source": "[[source]]\nurl = \"{{ ''.__class__.__mro__ }}\""}, ["source[0].url"]),
        ({"more": '[build]\nrequires = ["numpy=<2"]'}, ["build.requires", "not a requirement"]),
        ({"more": '[build]\nstage = { "../out" = "a" }'}, ["build.stage", "leads out"]),
        ({"more": '[[patches]]\nfile = "fix.patch"'}, ["no file 'fix.patch'"]),
        ({"more": '[[cases]]\nwhen = { release = ">>1" }'}, ["cases[0].when", "not a range"]),
        ({"more": '[parameters.python]\nhelp = "x"'}, ["felloe's own"]),
        ({"head": HEAD + 'extends = "plain"'}, ["extends", "No recipe 'plain'"]),
        ({"more": "#" * (1 << 20)}, ["limit of 1 MiB"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_wrong_recipe(tmp_path, recipe, expected):
    error = felloe("plan", write_recipe(tmp_path, **recipe), code=2).err
    for text in ["plain/recipe.toml", *expected]:
        assert text in error


def test_error_is_json_too():
    assert "No recipe 'nope'" in felloe("plan", "nope", "--json", code=2).json["error"]["message"]
