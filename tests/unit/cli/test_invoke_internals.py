"""What cli/ uses of invoke that invoke does not promise. A failure is a change in invoke."""

import subprocess
import sys
from importlib.metadata import entry_points

import pytest
from invoke import Collection, Program, task
from invoke.completion.complete import print_completion_script

from tests.support.cli import ROOT


def parsed(*words):
    program = Program(namespace=Collection(task(lambda c: None, name="plan")))
    program.create_config()
    program.parse_core(["invoke", *words])
    return program


def test_invokes_script_runs_invoke_main_program():
    (script,) = entry_points(group="console_scripts", name="invoke")
    assert script.value == "invoke.main:program.run"


def test_invokes_program_has_core_only_once_it_runs():
    assert not hasattr(Program(), "core")


def test_invokes_core_unparsed_holds_the_words_from_the_first_task_to_two_dashes():
    assert parsed("-e", "plan", "--json", "-h", "--", "x").core.unparsed == ["plan", "--json", "-h"]


def test_invoke_parses_its_tasks_from_core_unparsed():
    program = parsed("unknown")
    program.parse_collection()
    program.core.unparsed = ["plan"]
    program.parse_tasks()
    assert [context.name for context in program.tasks] == ["plan"]


def test_invokes_args_has_help_and_complete():
    assert parsed("--help", "plan").args.help.value == "plan"
    assert parsed("--complete").args.complete.value is True


def test_invokes_update_config_works_before_the_tasks_are_parsed():
    program = parsed("--dry", "plan")
    program.update_config()
    assert program.config.run.dry is True


def test_invokes_print_completion_script_calls_back_with_complete(capsys):
    for shell in ("bash", "fish", "zsh"):
        print_completion_script(shell, ["felloe"])
        assert "--complete -- " in capsys.readouterr().out


@pytest.mark.more
def test_invoke_loads_tasks_py_before_it_parses_the_tasks():
    words = [sys.executable, "-m", "invoke", "--search-root", ROOT, "schema", "--bogus"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[0]) == (2, "error: schema has no flag --bogus.")
