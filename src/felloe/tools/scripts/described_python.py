"""The interpreter that uv is given. It describes itself as the target's, and will run nothing else."""

from __future__ import annotations

import contextlib
import io
import json
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main(*, executable: str, description: dict[str, Any]) -> None:
    *flags, code = sys.argv[1:] or [""]
    # uv asks about an interpreter in isolated mode, and runs a build backend without it.
    if "-I" not in flags or not code.endswith("from python.get_interpreter_info import main; main()"):
        sys.exit("felloe does not let uv run a package's code.")
    with contextlib.redirect_stdout(io.StringIO()) as answer:
        exec(code, {})
    own = dict.fromkeys(("sys_executable", "sys_base_executable"), executable)
    print(json.dumps({**json.loads(answer.getvalue()), **own, **description}))
