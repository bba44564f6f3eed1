"""`felloe report`, after commands that really failed."""

import json
import zipfile
from pathlib import Path

import pytest
import yaml

from felloe.diagnose.last_failure import mask_for_report, read_last_failure, record_failure
from felloe.diagnose.report_archive import LOG_HEAD_BYTES, LOG_TAIL_BYTES, write_report
from felloe.store.cache import Cache
from tests.support.cli import ROOT, felloe
from tests.support.plain import write_recipe

HINT = "felloe report"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FELLOE_CACHE", str(tmp_path / "cache"))


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name.partition("/")[2]: archive.read(name).decode() for name in archive.namelist()}


def test_without_a_failure_it_says_so():
    assert "No failure is recorded" in felloe("report", code=2).err
    assert HINT not in felloe("build", "absent", code=2).err
    felloe("report", code=2)
    assert not list(Path().glob("*.zip"))


def test_a_failed_build_names_it_and_the_archive_has_no_secret(tmp_path):
    tables = '[parameters.key]\nhelp = "A."\n[build]\nrequires = ["setuptools"]\n'
    tables += (
        'env = { DEPLOY_TOKEN = "made-up-1", MIRROR = "https://me:made-up-2@127.0.0.1:1/", KEPT = "yes" }'
    )
    source = '[[source]]\nurl = "http://127.0.0.1:1/plain.tar.gz?key={{ key }}"\n'
    recipe = write_recipe(tmp_path, tables, source=source)
    Path("felloe.lock").write_text("schema = 2\npins = []\n")
    failed = felloe("build", recipe, "--python=3.12,3.13", "--key=made-up-3", "--offline", code=1)
    assert failed.err.count(HINT) == 1

    written = felloe("report", "--json").json
    assert Path(written["path"]).parent == Path.cwd()
    files = members(written["path"])
    assert sorted(files) == written["files"]
    assert "made-up" not in "".join(files.values())
    failure = json.loads(files["failure.json"])
    assert [cell["python"] for cell in failure["failures"]] == ["3.12", "3.13"]
    assert "--offline" in failure["command"]
    assert json.loads(files["2-plain/plan.json"])["recipe"]["build"]["env"]["KEPT"] == "yes"
    assert 'KEPT = "yes"' in files["1-plain/recipe/1-plain-recipe.toml"]
    assert files["felloe.lock"].startswith("schema = 2")
    assert "\nuv==" in files["machine.txt"]


def test_an_error_that_stops_the_command_replaces_the_earlier_record():
    record_failure(Cache(), "earlier", {}, {})
    failed = felloe("build", "--package=absent", "--offline", "--json", code=3)
    assert failed.err.rstrip().endswith(HINT)
    files = members(felloe("report", "--json").json["path"])
    assert json.loads(files["failure.json"])["failures"] == [failed.json["error"]]


def test_a_long_log_keeps_its_ends_and_a_pruned_one_is_named():
    filler = "x" * 999 + "\n"
    log = Path("a b.log")
    log.write_text(f"first\n{filler * ((LOG_HEAD_BYTES + LOG_TAIL_BYTES) // 900)}PASSWORD=made-up last\n")
    record_failure(Cache(), "demo", {}, {"long.log": log, "pruned.log": Path("absent")})
    files = members(write_report(read_last_failure(Cache()), Path())[0])
    assert files["long.log"].startswith("first\n")
    assert files["long.log"].endswith("PASSWORD=*** last\n")
    assert "bytes are left out" in files["long.log"]
    assert len(files["long.log"]) < LOG_HEAD_BYTES + LOG_TAIL_BYTES + 100
    assert "can no longer be read" in files["pruned.log"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('API_KEY = "made up"', 'API_KEY = "***"'),
        ('{"db_password": "made-up", "a": 1}', '{"db_password": "***", "a": 1}'),
        ("--set token=bWFkZQ== --json", "--set token=*** --json"),
        ("Authorization: Bearer made-up", "Authorization: ***"),
        ("echo ghp_" + "a" * 30, "echo ***"),
        ("echo from-the-environment", "echo ***"),
        ("/home/someone/src and /home/someone-else", "~/src and /home/someone-else"),
        ("tokenizer.cc:12: error: Token::Next", "tokenizer.cc:12: error: Token::Next"),
    ],
)
def test_what_is_masked(text, expected, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    monkeypatch.setenv("CI_JOB_TOKEN", "from-the-environment")
    assert mask_for_report(text) == expected


def test_the_issue_template_requires_the_archive():
    form = yaml.safe_load((ROOT / ".github/ISSUE_TEMPLATE/failed-build.yml").read_text())
    (required,) = [field for field in form["body"] if field.get("validations", {}).get("required")]
    assert HINT in required["attributes"]["description"]
