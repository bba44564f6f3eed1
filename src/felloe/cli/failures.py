"""Records a command's failures for `felloe report`, and tells the user of that command."""

import json
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from felloe.cli.progress import say
from felloe.diagnose.last_failure import mask_for_report, record_failure
from felloe.errors import FelloeError, UsageError
from felloe.pipeline.plan import Plan
from felloe.pipeline.session import Outcome
from felloe.store.cache import Cache
from felloe.store.lock_file import LOCK_NAME
from felloe.system.formats import read_text
from felloe.system.redact import redact_document

_HINT = "To ask for help, attach the archive that this writes: felloe report"
_LARGEST_FILE = 16 << 20


def remember_failures(title: str, failures: Sequence[Mapping[str, Any]], cells: Sequence[Outcome]) -> None:
    """Record a command whose cells or sets failed. `failures` are as its JSON has them."""
    if _record(title, failures, cells):
        say(_HINT)


@contextmanager
def remembering_errors() -> Iterator[None]:
    """Record an error that stops the whole command, unless it only says that the request is wrong."""
    try:
        yield
    except FelloeError as error:
        failure = {"message": error.message, "fix": error.fix}
        if not isinstance(error, UsageError) and _record(error.message.partition("\n")[0], [failure], ()):
            error.add_note(_HINT)
        raise


def _record(title: str, failures: Sequence[Mapping[str, Any]], cells: Sequence[Outcome]) -> bool:
    """Return whether the record was written. A cache that cannot take it must not hide the failure itself."""
    files = {"failure.json": _json({"command": shlex.join(sys.argv[1:]), "failures": [*failures]})}
    files |= _readable({LOCK_NAME: Path(LOCK_NAME)})
    logs = {}
    for number, cell in enumerate(cells, 1):
        plan = cell.node.plan
        folder = f"{number}-{plan.spec.name}"
        files |= {f"{folder}/{name}": text for name, text in _files_of(plan).items()}
        if cell.log:
            logs[f"{folder}/build.log"] = cell.log
    try:
        record_failure(Cache(), title, files, logs)
    except (OSError, FelloeError):
        return False
    return True


def _files_of(plan: Plan) -> dict[str, str]:
    """Return a cell's recipe as it was written and as it was rendered, and its builder's configuration."""
    sources = [file.path for file in plan.loaded.merged.files]
    names = (re.sub(r"[^\w.-]", "_", f"{path.absolute().parent.name}-{path.name}") for path in sources)
    files = _readable(
        {f"recipe/{number}-{name}": sources[number - 1] for number, name in enumerate(names, 1)}
    )
    files["plan.json"] = _json({"cell": plan.title, "recipe": msgspec.to_builtins(plan.spec)})
    if configuration := plan.builder.stage.configuration(with_remote=True):
        files["bazelrc"] = configuration
    return files


def _readable(paths: Mapping[str, Path]) -> dict[str, str]:
    texts = {}
    for name, path in paths.items():
        with suppress(UsageError):  # There may be no lock file, and an sdist's recipe need not be a file.
            texts[name] = read_text(path, _LARGEST_FILE)
    return texts


def _json(document: object) -> str:
    # Masked before it is encoded, since escapes would disguise a secret.
    return json.dumps(redact_document(document, mask=mask_for_report), indent=2, ensure_ascii=False) + "\n"
