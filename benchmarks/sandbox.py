"""What the sandbox costs a build of labmaze. Run it as `./invoke bench sandbox`."""

import tempfile
from pathlib import Path

from benchmarks.builds import afresh, build, medians, report, timed

ROUNDS = 5


def main(folder):
    build(folder)
    rounds = []
    for number in range(ROUNDS):
        # Each goes first in turn, so that a drift of the machine favours neither.
        ways = [(), ("--no-sandbox",)][:: -1 if number % 2 else 1]
        seconds = {flags: afresh(folder, *flags)[0] for flags in ways}
        rounds.append([seconds[flags] for flags in sorted(ways)])
    report("confined build", *medians(rounds), "with --no-sandbox")
    print("  rounds:", ", ".join(f"{confined:.1f}/{free:.1f}" for confined, free in rounds))
    build(folder)
    pairs = [(build(folder)[0], timed(folder, "--list")[0]) for _ in range(15)]
    report("repeated build", *medians(pairs), "invoke --list")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
