import shlex

import pytest

from felloe.bazel.bazelrc import users_settings
from felloe.bazel.failures import explaining_failures
from felloe.errors import UsageError
from felloe.execution.logs import CommandFailed, Tail, error_excerpt
from tests.support.cli import felloe


def explained(folder, code, lines=()):
    (folder / "bazel-exit-code").write_text(f"{code}\n")
    with pytest.raises(CommandFailed) as raised, explaining_failures(folder, "conda-forge"):
        raise CommandFailed(f"bazel exited with {code}.", lines)
    return raised.value


@pytest.mark.parametrize(("code", "is_crash"), [(1, False), (33, False), (37, True), (139, True)])
def test_only_a_crash_gets_another_route(code, is_crash, tmp_path):
    assert explained(tmp_path, code).fix.endswith("--bazel-from conda-forge") == is_crash


def test_errors_are_shown_however_long_bazel_went_on_after_them(tmp_path):
    tail = Tail()
    for name in "ab":
        tail.extend(
            [f"ERROR: /x/BUILD:1:2: Compiling {name}.c failed: (Exit 1)", f"{name}.c:1:1: error: why"]
        )
        tail.extend(f"[{done} / 900] Compiling other.c" for done in range(400))
    assert "a.c:1:1: error: why" in error_excerpt(tail.lines())
    assert explained(tmp_path, 1, tail.lines()).message.endswith(": Compiling a.c, Compiling b.c")


def test_the_users_flags_come_last_and_stay_whole():
    words = [
        "--bazel-flag",
        "--copt=-DNAME=a b",
        "--bazel-flag=--nokeep_going",
        "--bazel-flag",
        "-s",
        "--json",
    ]
    (cell,) = felloe("plan", "labmaze", "--python=3.13", *words).json["cells"]
    last = [shlex.split(line) for line in cell["bazelrc"].splitlines()[-3:]]
    assert last == [["build", "--copt=-DNAME=a b"], ["build", "--nokeep_going"], ["build", "-s"]]


@pytest.mark.parametrize("flag", ["", "copt=-w", "--jobs 4", "--copt=a\nstartup --batch", "//some:target"])
def test_what_is_not_one_flag_is_refused(flag):
    with pytest.raises(UsageError, match="one flag"):
        users_settings([flag])
