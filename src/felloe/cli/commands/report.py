"""The report command."""

import time
from pathlib import Path

from felloe.cli.command import command
from felloe.cli.output import print_json, printable


@command("report")
def report(*, json: bool = False) -> int:
    """Write an archive about the last failure, with secrets masked, to attach to an issue."""
    from felloe.diagnose.last_failure import read_last_failure
    from felloe.diagnose.report_archive import write_report
    from felloe.store.cache import Cache

    failure = read_last_failure(Cache())
    path, names = write_report(failure, Path())
    if json:
        print_json({"path": str(path.absolute()), "title": failure.title, "files": names})
        return 0
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(failure.time))
    print(printable(f"Wrote {path}, about the failure of {when}: {failure.title}"))
    print(*(printable(f"  {name}") for name in names), sep="\n")
    print("Secrets that felloe can recognise are masked. Read it through before you publish it.")
    return 0
