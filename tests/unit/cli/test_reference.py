"""docs/reference/commands.md and the other generated docs say what the source does."""

import re

import pytest

from docs.generate import generated
from felloe.cli.commands import NAMES, load_command
from felloe.recipe.schema import recipe_schema
from tests.support.cli import ROOT
from tests.support.released_interface import RECORDS

PAGE = (ROOT / "docs/reference/commands.md").read_text()


def variables_in(*paths):
    texts = (path.read_text() for path in paths if path.is_file() and path.suffix != ".pyc")
    return {name for text in texts for name in re.findall(r"\bFELLOE_[A-Z_]*[A-Z]\b", text)}


def documented_keys(command):
    """The words in code spans in the command's rows, and in the objects that recur."""
    section = PAGE.partition("## JSON keys")[2]
    shared, _, table = section.partition("| Command |")
    rows = [rows for rows in re.split(r"\n(?=\| `)", table) if f"`{command}" in rows.split("|")[1]]
    return set(re.findall(r'[`"](\w+)[`"]', shared + "".join(rows))) if rows else set()


def test_the_generated_docs_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]
    assert not stale, "Run: ./invoke docs"


def test_every_table_of_a_recipe_is_in_the_reference():
    page = (ROOT / "docs/reference/recipes.md").read_text()
    listed = re.findall(r"<!-- generated: keys of (\w+) -->", page)
    assert sorted(listed) == sorted(["Recipe", *recipe_schema()["$defs"]])


def test_every_variable_of_felloes_is_listed_and_no_other():
    section = PAGE.partition("## Environment variables")[2].partition("\n## ")[0]
    read = variables_in(
        *(ROOT / "src").rglob("*.py"), ROOT / "invoke", ROOT / "tasks.py", ROOT / "tests/conftest.py"
    )
    assert set(re.findall(r"`(FELLOE_\w+)`", section)) == read


def test_every_setting_of_the_gitlab_template_is_listed():
    assert variables_in(ROOT / "ci/gitlab/felloe.yml") <= variables_in(ROOT / "docs/how-to/ci.md")


@pytest.mark.parametrize(
    "name", [n for n in NAMES if any(it.name == "json" for it in load_command(n).arguments)]
)
def test_every_promised_json_key_is_listed(name):
    answers = (item for record in RECORDS for item in record["answers"].items())
    paths = [
        path for line, it in answers if line.startswith(name) and "--json" in line for path in it["keys"]
    ]
    documented = documented_keys(name)
    assert documented
    assert {key for path in paths for key in re.findall(r"\w+", path)} <= documented
