"""What a build prints, on a terminal of 80 columns and into a pipe."""

import re
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from felloe.builders.workspace import progress_in
from felloe.cli import status
from felloe.cli.outcomes import Summary
from felloe.cli.output import print_problem, print_table
from felloe.cli.progress import Console
from felloe.host.machine import Host
from felloe.orchestration.report import CellReport, Report
from felloe.pipeline.graph import Node
from felloe.pipeline.job import STEPS
from felloe.pipeline.plan import make_plan
from felloe.pipeline.runner import Artifact
from felloe.pipeline.session import Outcome
from felloe.recipe.loader import load_recipe
from felloe.recipe.matrix import Request, expand
from felloe.system.report import Activity
from felloe.targets import LINUX_X86_64
from tests.support.terminal import COLUMNS, terminal

LONG_NAME = "tensorflow_text-2.8.2-cp310-cp310-manylinux2014_aarch64.manylinux_2_17_aarch64.whl"


@pytest.fixture(autouse=True)
def _quick_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", str(COLUMNS))
    for name in ("_SECONDS_BEFORE_DRAWING", "_SECONDS_BETWEEN_FRAMES"):
        monkeypatch.setattr(status, name, 0.01)


@contextmanager
def on_terminal():
    with terminal() as screen, redirect_stdout(screen.stream), redirect_stderr(screen.stream):
        yield screen


def wait_for(read, pattern):
    deadline = time.monotonic() + 30
    while not re.search(pattern, read()):
        assert time.monotonic() < deadline, read()
        time.sleep(0.01)


def run_cell(console, title, *, ran=(), note=""):
    console.cell_started(title)
    if note:
        console.note(note)
    for step in STEPS:
        console.step_started(step)
        detail = "dist" if step == "publish" and step in ran else ""
        console.step_finished(step, "ran" if step in ran else "cached", 1, detail)
    console.cell_finished()


def test_a_cached_cell_takes_one_line_and_any_other_shows_every_step(capsys):
    with Console() as console:
        run_cell(console, "a")
        run_cell(console, "b", ran=["publish"])
        run_cell(console, "c", ran=["repair"])
    first, second, heading, *steps = capsys.readouterr().err.splitlines()
    assert (first, second, heading) == ("a: up to date", "b: cached, copied to dist", "c")
    assert [line.split(maxsplit=1) for line in steps] == [
        [step, "1.0s" if step == "repair" else "up to date"] for step in STEPS
    ]


def test_a_note_is_said_once_and_under_its_cell(capsys):
    with Console() as console:
        for title in "ab":
            run_cell(console, title, note="Mind this.")
    assert capsys.readouterr().err == "a\nnote: Mind this.\n  up to date\nb: up to date\n"


def test_each_failure_says_what_is_tried_next(capsys):
    with Console() as console:
        for title in "ab":
            console.cell_started(title)
            console.step_started("build")
            console.step_finished("build", "failed", 1, "")
            console.cell_finished()
            console.note("Trying again.")
    assert capsys.readouterr().err.count("Trying again.") == 2


def test_cells_that_are_skipped_for_one_reason_share_a_note(run):
    words = [
        "tensorflow-text",
        "--tf",
        "2.6",
        "--python",
        "3.8,3.9",
        "--platform",
        "linux-x86_64,linux-aarch64",
    ]
    result = run("felloe", "plan", *words, "--json")
    (note,) = result.err.splitlines()
    assert "linux-aarch64 and 1 more cell: TensorFlow 2.6 was never published" in note
    assert len(result.json["skipped"]) == 2


def test_a_silent_step_says_what_it_does_and_keeps_its_clock():
    with on_terminal() as screen, Console() as console:

        def shown():
            return "\n".join(screen.lines)

        console.cell_started("a")
        console.step_started("repair")
        wait_for(shown, r"^a\n  repair +0:(?!00)\d\d bundling libraries")
        console.progress(1, 2, "files")
        wait_for(shown, r"\[={6} {6}\] 1/2 files$")
        console.note("Mind this.")
        console.progress(0, 0, "signing " + "x" * 200)
        wait_for(shown, "signing")
        assert max(map(len, screen.lines)) <= COLUMNS
        console.step_finished("repair", "ran", 2, "")
        console.cell_finished()
    assert b"0:00" not in screen.received.partition(b"0:01")[2]
    assert screen.lines == ["a", "note: Mind this.", "  repair     2.0s"]


def test_a_pipe_gets_a_line_now_and_then_with_each_running_cell(monkeypatch, tmp_path):
    monkeypatch.setattr(status, "_SECONDS_BETWEEN_LINES", 0.01)
    log = tmp_path / "log"
    with log.open("w") as stream, redirect_stderr(stream), Console() as console:
        building = Activity("build", time.monotonic() - 120).at(3, 9, "compiling a.c")
        console.cells_running(1, 3, [("a", building), ("b", Activity("patch"))])
        wait_for(
            log.read_text, r"1/3 cells done; a: build 2:\d\d 3/9 compiling a.c; b: patch 0:\d\d unpacking"
        )
    assert not re.search("[\x1b\r]", log.read_bytes().decode())


@pytest.mark.parametrize(
    ("line", "progress"),
    [
        ("[1,024 / 2,048] Compiling a.cc; 3s local", (1024, 2048, "Compiling a.cc")),
        ("building 'demo._fast' extension", (0, 0, "building 'demo._fast' extension")),
        ("[ 50%] Linking CXX shared module a.so", (0, 0, "Linking CXX shared module a.so")),
        ("   Compiling pyo3 v0.22.0", (0, 0, "Compiling pyo3 v0.22.0")),
        ("cc -O2 -Isrc -c src/deep/a.cpp -o build/a.o", (0, 0, "compiling a.cpp")),
        ("copying a.py -> build/lib", None),
    ],
)
def test_a_builds_output_tells_what_it_is_at(line, progress):
    assert progress_in(line) == progress


def test_a_wheels_name_is_not_broken_in_a_table_or_a_message():
    name = LONG_NAME.replace("tensorflow_text", "demo")
    with on_terminal() as screen:
        print_table([["a cell with a long title, " * 2, "tested", wheel] for wheel in (name, LONG_NAME)])
        print_problem("warning", f"The file that is called {name} holds no native code.")
    assert max(map(len, screen.lines)) <= COLUMNS
    names = re.findall(r"\S+\.whl", "\n".join(screen.lines))
    assert names == [name, "tensorflow_text-2.8.2-cp310-cp310-*manylinux_2_17_aarch64.whl", name]


def test_a_pipe_gets_each_row_whole(capsys):
    print_table([["a cell with a long title", LONG_NAME]])
    assert capsys.readouterr().out == f"a cell with a long title  {LONG_NAME}\n"


def finish(level, platform, pythons="3.13"):
    """Sum up cells of labmaze whose wheels have a long name, and return their paths."""
    loaded, cells = load_recipe("labmaze"), []
    for cell in expand(loaded, Request(python=pythons, platform=platform), Host(LINUX_X86_64)).cells:
        wheel = Path("my dist", LONG_NAME.replace("310", cell.python.replace(".", "")))
        wheel.parent.mkdir(exist_ok=True)
        wheel.touch()
        node = Node(make_plan(loaded, cell), True)
        cells.append(CellReport(Outcome(artifact=Artifact(wheel, "", level), node=node)))
    Summary(as_json=False).finish(Report(cells=cells), sys.stdout)
    return [str(cell.outcome.artifact.path) for cell in cells]


def as_a_shell_reads(lines):
    script = 'pip() { printf \'%s\\n\' "$@"; }; felloe() { pip "$@"; }\n' + "\n".join(lines)
    return subprocess.run(
        ["sh", "-c", script], capture_output=True, text=True, check=True
    ).stdout.splitlines()


@pytest.mark.parametrize(
    ("level", "platform", "words"),
    [
        ("tested", "linux-x86_64", "Tested: "),
        ("emulated", "linux-aarch64", "Tested under an emulator. "),
        ("inspected", "macos-arm64", "Inspected, not run. "),
    ],
)
def test_a_single_build_ends_with_its_proof_and_commands_that_fit_and_work(level, platform, words):
    with on_terminal() as screen:
        (wheel,) = finish(level, platform)
    install, proof, *verify = screen.lines
    assert max(map(len, screen.lines)) <= COLUMNS
    assert as_a_shell_reads([install]) == ["install", wheel]
    assert proof.strip().startswith(words)
    expected = f"verify labmaze --release 1.0.6 --python 3.13 --platform {platform} --wheel '{wheel}'"
    assert as_a_shell_reads(verify) == ([] if level == "tested" else shlex.split(expected))


def test_a_name_is_not_shortened_to_a_pattern_that_matches_another_file():
    Path("my dist").mkdir()
    Path("my dist/tensorflow_text-2.8.2-cp313-cp313-manylinux_2_17_aarch64.whl").touch()
    with on_terminal() as screen:
        (wheel,) = finish("tested", "linux-x86_64")
    assert as_a_shell_reads(screen.lines[:-1]) == ["install", wheel]


def test_several_cells_have_their_proof_in_the_table_alone(capsys):
    wheels = finish("tested", "linux-x86_64", "3.12,3.13")
    lines = capsys.readouterr().out.splitlines()
    assert [line.split("  ")[1] for line in lines[2:4]] == ["tested", "tested"]
    assert lines[4:] == [f"pip install '{wheel}'" for wheel in wheels]
