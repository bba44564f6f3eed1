"""Runs pip or Poetry many times, each in a fork of one Python that has imported it.

It reads one request a line, and answers each with the exit code and the output.
"""

import importlib
import json
import os
import runpy
import sys
import tempfile

PRELOADED = {
    "pip": ("pip._internal.commands.install", "pip._internal.resolution.resolvelib.resolver"),
    "poetry": (
        "poetry.console.application",
        "poetry.factory",
        "poetry.installation.installer",
        "poetry.puzzle.solver",
    ),
}


def become(tool, request, output):
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    for number in (1, 2):
        os.dup2(output.fileno(), number)
    sys.argv = [tool, *request["words"]]
    try:
        runpy.run_module(tool, run_name="__main__")
    except SystemExit as done:
        return done.code or 0
    return 0


def serve(tool):
    for name in PRELOADED[tool]:
        importlib.import_module(name)
    for line in sys.stdin:
        with tempfile.TemporaryFile("w+") as output:
            child = os.fork()
            if not child:
                code = 70
                try:
                    code = become(tool, json.loads(line), output)
                    sys.stdout.flush()
                finally:
                    os._exit(code)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            output.seek(0)
            print(json.dumps([code, output.read()]), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
