"""The `make` and `ninja` of a build: a parallel run takes its jobs from the jobserver, whatever its -j says.

A run that the project wants serial stays so, since its rules may depend on their order.
"""

from __future__ import annotations

import os
import sys

_FIRST_CLIENTS = {"make": (4, 4), "ninja": (1, 13)}
_AUTH = "--jobserver-auth="
# What MAKEFLAGS was before Ninja was given the jobserver in it.
_BEFORE = "FELLOE_MAKEFLAGS"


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
        code = os.spawnv(os.P_WAIT, program, [program, f"-j{len(held) + 1}", *words])
    finally:
        os.write(tokens, held)
    return code if code >= 0 else 128 - code


def main(*, kind: str, program: str, fifo: str, jobs: int) -> None:
    if _BEFORE in os.environ:  # Below Ninja, a plain `make` would otherwise turn parallel.
        os.environ["MAKEFLAGS"] = os.environ.pop(_BEFORE)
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
    if not _is_client(kind, program):
        sys.exit(_run_with_free_jobs(program, words, fifo, min(jobs, int(asked or 0) or jobs)))
    if kind == "ninja":
        os.environ[_BEFORE] = flags
    # Single letters come first in this variable, and assignments last, after "--".
    options, dashes, assignments = f"{flags} ".partition("-- ")
    os.environ["MAKEFLAGS"] = f"{options}-j{jobs} {_AUTH}fifo:{fifo} {dashes}{assignments}".rstrip()
    os.execv(program, [program, *words])
