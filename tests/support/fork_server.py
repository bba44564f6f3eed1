"""Starts felloe by forking a Python that has already imported it, which saves most of a short command's time.

As a program, it reads one request a line, and answers each with the command's exit code.
"""

import importlib
import json
import os
import runpy
import sys
import tempfile
import time
import traceback

# Nothing here may read the environment on import, since each command gets its own.
PRELOADED = (
    "git",
    "felloe.cli.program",
    "felloe.orchestration.actions",
    "felloe.net.pypi",
    "felloe.wheels.check.wheel",
    "felloe.wheels.repair.wheel",
    "felloe.diagnose.explain",
)


def become_felloe(request):
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    tempfile.tempdir = None
    time.tzset()
    for number, path in enumerate(request["streams"]):
        os.dup2(os.open(path, os.O_WRONLY if number else os.O_RDONLY), number)
    sys.argv = ["felloe", *request["words"]]
    try:
        runpy.run_module("felloe", run_name="__main__")
    except SystemExit as done:
        return done.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def serve():
    for name in PRELOADED:
        importlib.import_module(name)
    with open(os.dup(0)) as requests, open(os.dup(1), "w", buffering=1) as answers:
        for line in requests:
            if not (child := os.fork()):
                code = become_felloe(json.loads(line))
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(code)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=answers)


if __name__ == "__main__":
    serve()
