"""The `make` and `ninja` of a build: a parallel run takes its jobs from the jobserver, whatever its -j says.

A run that the project wants serial stays so, since its rules may depend on their order.
"""

from __future__ import annotations

import os
import signal
import sys

_FIRST_CLIENTS = {"make": (4, 4), "ninja": (1, 13)}
_AUTH = "--jobserver-auth="
# What MAKEFLAGS was before Ninja was given the jobserver in it.
_BEFORE = "FELLOE_MAKEFLAGS"
_MAKE_FAILED = 2


def without_jobs(words: list[str]) -> tuple[list[str], str | None]:
    """Return the other words, and the value of the last -j: empty for any number, and None if absent."""
    kept, asked, rest = [], None, words[::-1]
    while rest:
        word = rest.pop()
        if word == "--":
            kept += [word, *rest[::-1]]
            break
        if word in ("-j", "--jobs"):
            asked = rest.pop() if rest and rest[-1].isdecimal() else ""
        elif word.startswith("-j") and word[2:].isdecimal():
            asked = word[2:]
        elif word.startswith("--jobs=") and word[7:].isdecimal():
            asked = word[7:]
        else:
            kept.append(word)
    return kept, asked


def _is_client(kind: str, program: str) -> bool:
    import re
    import shlex

    with os.popen(f"{shlex.quote(program)} --version") as said:
        version = re.search(r"(\d+)\.(\d+)", said.read())
    return bool(version and (int(version[1]), int(version[2])) >= _FIRST_CLIENTS[kind])


def _run_with_free_jobs(program: str, words: list[str], fifo: str, most: int) -> int:
    """Run a release that cannot ask the jobserver, with the jobs that are free now."""
    tokens = os.open(fifo, os.O_RDWR | os.O_NONBLOCK)
    try:
        held = os.read(tokens, most - 1)
    except BlockingIOError:
        held = b""
    try:
        return _run(program, [f"-j{len(held) + 1}", *words])
    finally:
        os.write(tokens, held)


def _run(program: str, words: list[str], env: dict[str, str] | None = None) -> int:
    code = os.spawnve(os.P_WAIT, program, [program, *words], env or os.environ)
    return code if code >= 0 else 128 - code


def main(*, kind: str, program: str, fifo: str, jobs: int) -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the rules would inherit that.
        signal.signal(number, signal.SIG_DFL)
    before, auth = os.environ.pop(_BEFORE, None), f"{_AUTH}fifo:{fifo}"
    # Below Ninja, a plain `make` would otherwise turn parallel.
    if before is not None and auth in os.environ.get("MAKEFLAGS", ""):
        os.environ["MAKEFLAGS"] = before
    flags = os.environ.get("MAKEFLAGS", "")
    words, asked = without_jobs(sys.argv[1:])
    if kind == "make":
        if asked is None and _AUTH not in flags:
            asked = without_jobs(flags.split())[1]
        is_parallel = asked not in (None, "1")
    else:
        is_parallel = asked != "1" and not any(word.startswith(("-t", "--version")) for word in words)
    if not (is_parallel and os.path.exists(fifo)):
        os.execv(program, [program, *sys.argv[1:]])
    if _is_client(kind, program):
        # Single letters come first in this variable, and assignments last, after "--".
        options, dashes, assignments = f"{flags} ".partition("-- ")
        env = {**os.environ, "MAKEFLAGS": f"{options}-j{jobs} {auth} {dashes}{assignments}".rstrip()}
        code = _run(program, words, {**env, _BEFORE: flags} if kind == "ninja" else env)
    else:
        code = _run_with_free_jobs(program, words, fifo, min(jobs, int(asked or 0) or jobs))
    # There -j may be felloe's, by CMAKE_BUILD_PARALLEL_LEVEL, and reach an external project's serial rules.
    if code == _MAKE_FAILED and kind == "make" and os.path.exists("CMakeCache.txt"):
        print("felloe: make failed, and goes on with one job.", file=sys.stderr, flush=True)
        code = _run(program, ["-j1", *words])
    sys.exit(code)
