import gzip
import random
from pathlib import Path

import pytest

from felloe.diagnose.explain import explain_file
from tests.support.cli import felloe
from tests.support.logs import (
    CAUSED,
    COMPOSED,
    KILLED,
    causes,
    first,
)


@pytest.mark.more
def test_a_real_log_gives_its_cause_and_quotes_its_line():
    for log in CAUSED:
        found = explain_file(log)
        assert (found[0].id if found else "none") == log.name.split(".")[0], log.name
        for cause in found:
            assert cause.text.strip(".") in log.read_text().split("\n")[cause.line - 1], log.name


def test_composed_wordings():
    assert [(want, text) for want, texts in COMPOSED.items() for text in texts if first(text) != want] == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_the_quoted_line_keeps_its_letters(encoding):
    line = "/home/José/a.c:1:10: fatal error: zlib.h: No such file or directory"
    assert causes(f"{line}\ncompilation terminated.\n".encode(encoding))[0].text == line


def test_a_probe_that_fails_is_no_cause_once_the_build_succeeds():
    probe = "probe.c:1:10: fatal error: yaml.h: No such file or directory\n"
    assert first(probe) == "header-missing"
    assert first(probe + "Successfully installed demo-1.0") == "none"


def test_a_general_rule_gives_way_to_one_that_knows_the_line():
    found = causes("a.c:1:10: fatal error: Python.h: No such file or directory")
    assert [cause.id for cause in found] == ["python-headers-missing"]


def test_a_hint_that_replaces_a_general_rule_keeps_its_rank():
    assert (
        first(f"git: symbol lookup error: a.so: undefined symbol: frob\n{KILLED}") == "abi-undefined-symbol"
    )


def test_a_terminal_may_wrap_inside_a_word():
    assert first("gcc: fatal error: Killed sig\nnal terminated program cc1plus") == "compiler-oom"


def test_a_paste_that_lost_its_line_ends():
    assert first(f"WARNING: the cache is cold {KILLED}") == "compiler-oom"


def test_the_first_cause_leads_and_each_is_given_once():
    log = f"x\nenv: python: No such file or directory\n{KILLED}\nenv: python: No such file or directory\n"
    assert [(cause.id, cause.line) for cause in causes(log)] == [
        ("python-command-missing", 2),
        ("compiler-oom", 3),
    ]


def test_a_guess_says_so_and_gives_way_to_anything_better():
    log = "terminate called after throwing an instance of 'std::bad_alloc'\n"
    assert causes(log)[0].message.startswith("A guess: ")
    assert [cause.id for cause in causes(log + "No space left on device")] == ["disk-full"]
    assert causes(log + "Successfully installed demo-1.0") == []


def test_a_guess_comes_after_the_kind_of_the_error():
    found = causes("a.c:2:3: error: 'z_stream' has no member named 'frob'")
    assert [cause.id for cause in found] == ["compile-error", "library-api-changed"]


def test_one_cause_gets_the_fix_that_fits_its_wording():
    assert "numpy<2" in causes("AttributeError: _ARRAY_API not found")[0].fix
    assert "upgrade numpy" in causes("module compiled against API version 0x10 but this is 0xf")[0].fix


def test_a_later_success_withdraws_a_hint_from_an_earlier_block():
    log = "Server terminated abruptly\n" + "compiling a.cc\n" * 50_000
    assert first(log) == "compiler-oom"
    assert first(log + "INFO: Build completed successfully") == "none"


@pytest.mark.parametrize(
    "content", [b"", b"\0" * 10**6, random.Random(1).randbytes(10**6), b"\xff\xfea"], ids=len
)
@pytest.mark.more
def test_nothing_is_found_in_what_is_no_log(content, tmp_path):
    (tmp_path / "log").write_bytes(content)
    assert felloe("explain", "log", "--json").json == {"causes": []}


def test_the_messages_inside_a_program_are_no_causes():
    Path("program").write_bytes(Path("/bin/ls").read_bytes() + f"\n{KILLED}\n".encode())
    assert felloe("explain", "program", "--json").json == {"causes": []}


def test_the_command_prints_cause_line_and_fix():
    out = felloe("explain", "-", stdin=f"one\n{KILLED}\x07\n".encode()).out
    assert "cause [compiler-oom]" in out
    assert f"line 2: {KILLED}\\x07" in out
    assert "--jobs 2" in out
    assert "No known cause" in felloe("explain", "-", stdin=b"all is well").out


def test_json_and_gzip(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(KILLED.encode()))
    (cause,) = felloe("explain", "log.gz", "--json").json["causes"]
    assert set(cause) == {"id", "line", "text", "message", "fix", "remedies", "guess", "library"}
    assert (cause["id"], cause["line"], cause["text"]) == ("compiler-oom", 1, KILLED)


@pytest.mark.parametrize("name", ["absent.log", ".", "cut.gz"])
def test_an_unreadable_log_is_a_wrong_request(name, tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(KILLED.encode())[:20])
    assert f"Cannot read {name}" in felloe("explain", name, code=2).err
