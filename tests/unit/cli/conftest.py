import runpy
import sys

import pytest
from invoke.program import Program

from felloe.cli import invoke_adapter, program
from tests.support.cli import ROOT, Result


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a line of `felloe` or `invoke` in this process, which is much cheaper than starting either."""
    for module in (program, invoke_adapter):
        monkeypatch.setattr(module, "spare_the_collector", lambda: None)
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("COLUMNS", "80")

    def run_line(name, *words, code=0, root=ROOT):
        if name == "invoke":
            monkeypatch.setattr("invoke.main.program", Program(name="Invoke", binary="invoke"))
            words = ("--search-root", root, *words)
        monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
        try:
            runpy.run_module(name, run_name="__main__")
            ended = 0
        except SystemExit as done:
            ended = done.code
        result = Result(ended, *capsys.readouterr())
        assert result.code == code, result.text
        return result

    return run_line
