"""Help, the list of commands and Tab completion, through both `felloe` and `invoke`."""

import itertools
import re
import shlex
import subprocess
import sys

import pytest

from felloe import __version__
from felloe.cli.commands import NAMES, load_command
from felloe.cli.parser import parse
from tests.support.cli import ROOT
from tests.support.completions import COMPLETIONS
from tests.support.plain import write_recipe


def test_every_module_of_commands_is_listed():
    assert {path.stem for path in (ROOT / "src/felloe/cli/commands").glob("[!_]*.py")} == {
        *NAMES,
        "completion",
    }


@pytest.mark.parametrize("name", NAMES)
def test_help_fits_the_terminal_and_has_examples_that_parse(name, run):
    shown = run("felloe", name, "--help").out
    assert run("invoke", name, "--help").out == shown.replace("usage: felloe", "usage: invoke")
    assert max(map(len, shown.splitlines())) <= 80
    examples = shown.partition("\nexamples:\n")[2].replace("\\\n", "").splitlines()
    assert [shlex.split(example)[1:] for example in examples] == [
        *map(shlex.split, load_command(name).examples)
    ]
    for example in examples:
        words = list(itertools.takewhile(lambda word: word not in ("<", ">", "|"), shlex.split(example)))
        assert words[:2] == ["felloe", name]
        parse(load_command(name), words[2:])


@pytest.mark.parametrize("words", [[], ["--list"], ["plan", "--help"]])
@pytest.mark.parametrize("columns", [50, 120])
def test_help_follows_the_terminals_width(words, columns, run, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    assert columns * 0.7 < max(map(len, run("felloe", *words).out.splitlines())) <= columns


def test_a_recipes_help_is_shown_as_text(run, tmp_path):
    folder = write_recipe(tmp_path, '[parameters.level]\nhelp = "100% or %(prog)s \\u001b[2J"')
    assert "100% or %(prog)s \\x1b[2J" in run("felloe", "build", folder, "-h").out


@pytest.mark.parametrize("name", ["test", "style", "docs", "bench"])
def test_the_development_tasks_have_examples(name, run):
    assert f"Example: invoke {name}" in run("invoke", "--help", name).out


@pytest.mark.parametrize("program", ["felloe", "invoke"])
def test_commands_are_listed_and_help_may_come_first(program, run):
    assert set(NAMES) <= set(re.findall(r"^  (\w+) ", run(program, "--list").out, re.MULTILINE))
    assert "--tf" in run(program, "--help", "build").out


def test_the_flags_that_come_first(run):
    assert run("felloe", "-V").out == run("felloe", "--version").out == f"felloe {__version__}\n"
    assert run("felloe", "-l", "-F", "nested", "-D", "1").out == run("felloe", "--list").out
    assert run("felloe", "--help=lint").out == run("felloe", "lint", "-h").out
    assert "Put flags after the command" in run("felloe", "--json", "cache", code=2).err
    assert "Unknown flag" in run("felloe", "--vers", code=2).err
    assert "Did you mean build?" in run("felloe", "--help", "bild", code=2).err
    assert "flat, nested, json" in run("felloe", "--list", "--list-format=xml", code=2).err
    assert "bash, fish, zsh" in run("felloe", "--print-completion-script", "tcl", code=2).err


@pytest.mark.parametrize(("line", "expected"), COMPLETIONS.items())
def test_completion(line, expected, run):
    candidates = run("felloe", "--complete", "--", "felloe", *line.split()).out.split()
    assert [word for word in candidates if word.startswith(line.split(" ")[-1])] == expected.split()


@pytest.mark.parametrize(("words", "loaded"), [(["--help"], NAMES), (["cache"], ["cache"])])
@pytest.mark.more
def test_a_run_imports_neither_invoke_nor_more_than_it_needs(words, loaded, tmp_path, monkeypatch):
    monkeypatch.setenv("FELLOE_CACHE", str(tmp_path))
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import felloe.__main__"
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=True)
    modules = set(done.stdout.splitlines()[-1].split())
    assert not modules & {"invoke", "requests", "jinja2", "rich"}
    assert {name for name in NAMES if f"felloe.cli.commands.{name}" in modules} == set(loaded)
