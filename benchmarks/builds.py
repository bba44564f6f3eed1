"""What felloe adds to a build of labmaze, and what its caches save. Run it as `./invoke bench builds`.

`--words 'pythons --rounds 1'` takes one part, once.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from felloe.system.files import remove, remove_matches, walk_files
from tests.support.cli import ROOT, environment
from tests.support.services import buildbox_executor, nginx_cache

INVOKE = [Path(sys.executable).with_name("invoke"), "--search-root", ROOT]
RESULTS = ("patch", "build", "repair", "verify", "draft", "metadata", "purity", "install")
FOUR_PYTHONS = "3.11,3.12,3.13,3.14"

# As one would type it, in a tree and an environment that are ready: setup.py, calling Bazel with the same
# bazelrc. Bazel runs as it does by default, with one server for both calls and no tuning of its JVM.
BY_HAND = """
import pathlib, shutil, subprocess, sys, time
script = pathlib.Path(shutil.which("bazel"))
for ours in ("--batch", "--host_jvm_args=-XX:TieredStopAtLevel=1"):
    assert ours in script.read_text()
    script.write_text(script.read_text().replace(ours, ""))
start = time.monotonic()
subprocess.run([sys.executable, "setup.py", "bdist_wheel"], check=True, capture_output=True)
print("seconds", time.monotonic() - start)
subprocess.run(["bazel", "shutdown"], capture_output=True)
"""


def timed(folder, *words):
    """The wall time of a whole `invoke` process, and its output."""
    start = time.monotonic()
    env = environment({"FELLOE_CACHE": folder / "cache"})
    done = subprocess.run([*INVOKE, *words], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.monotonic() - start, done.stdout


def build(folder, *words, python="3.13"):
    seconds, output = timed(folder, "build", "labmaze", "--python", python, "--json", *words)
    return seconds, next(iter(json.loads(output)["artifacts"]), None)


def forget_results(folder, *, objects=True):
    """Tools and downloads stay."""
    for path in folder.glob("cache/store/*"):
        if path.name.rpartition("-")[0] in RESULTS:
            remove(path)
    remove_matches(folder / "cache/history", ["*.json", "*.seconds"])
    if objects:
        remove(folder / "cache/bazel/actions")
        remove(folder / "cache/ccache")


def afresh(folder, *words, python="3.13"):
    forget_results(folder)
    return build(folder, *words, python=python)


def by_hand(folder):
    forget_results(folder)
    command = shlex.join(["python", "-c", BY_HAND])
    output = timed(folder, "shell", "labmaze", "--python", "3.13", "--command", command)[1]
    return float(output.rpartition("seconds")[2])


def step_seconds(artifact):
    return {step["name"]: round(step["seconds"], 1) for step in artifact["steps"]}


def medians(rounds):
    return map(statistics.median, zip(*rounds, strict=True))


def report(name, ours, theirs, against, unit="s"):
    print(
        f"{name:<34} {ours:7.2f}{unit} / {theirs:7.2f}{unit} = {ours / theirs:5.2f}  ({against})", flush=True
    )


def from_an_empty_cache(folder, count):
    rounds = []
    for _ in range(count):
        remove(folder / "cache")
        remove(folder / "felloe.lock")
        empty, first = build(folder)
        size = sum(status.st_size for _, status in walk_files(folder / "cache"))
        present, second = afresh(folder)
        rounds.append((empty, present))
    report("from an empty cache", *medians(rounds), "with tools present")
    print(f"  steps: {step_seconds(first)}\n  with tools present: {step_seconds(second)}")
    print(f"the cache after it: {size / 2**30:.2f} GiB")


def with_caches(folder, count):
    first = afresh(folder)[1]
    pairs = [(build(folder)[0], timed(folder, "--list")[0]) for _ in range(5 * count)]
    report("repeated build", *medians(pairs), "invoke --list")
    second = build(folder, python="3.12")[1]
    report("compiles for 3.12", second["compiled"], first["compiled"], "for 3.13", " ")
    print(f"  steps: {step_seconds(second)}")


def cold(folder, count):
    build(folder, "--until", "provision")
    rounds = [(afresh(folder, "--until", "repair")[0], by_hand(folder)) for _ in range(count)]
    report("cold build, to the repaired wheel", *medians(rounds), "by hand, with Bazel's server")


def four_pythons(folder, count):
    timed(folder, "build", "labmaze", "--python", FOUR_PYTHONS, "--until", "provision")

    def wall_and_cpu(python):
        before = sum(os.times()[2:4])
        seconds = afresh(folder, python=python)[0]
        return seconds, sum(os.times()[2:4]) - before

    rounds = [(*wall_and_cpu(FOUR_PYTHONS), *wall_and_cpu("3.13")) for _ in range(count)]
    if rounds:
        four, four_cpu, one, one_cpu = medians(rounds)
        report("four Pythons", four, one, "one")
        report("  CPU", four_cpu, one_cpu, "one")


def with_remote_services(folder, count):
    def build_step(*flags):
        artifact = afresh(folder, *flags)[1]
        counts = f"{artifact['compiled']} compiles, {artifact['compiled_remotely']} remote"
        return step_seconds(artifact)["build"], counts

    local = statistics.median(build_step()[0] for _ in range(count))
    remove(folder / "nginx")
    remove(folder / "worker")
    with nginx_cache(folder / "nginx") as cache, buildbox_executor(folder / "worker") as executor:
        for name, *flags in (
            ("empty remote cache", "--remote-cache", cache),
            ("warm remote cache", "--remote-cache", cache),
            ("remote executor", "--remote-executor", executor),
        ):
            seconds, counts = build_step(*flags)
            report(f"build step, {name}", seconds, local, f"a local build step; {counts}")


PARTS = {
    "empty": from_an_empty_cache,
    "cached": with_caches,
    "cold": cold,
    "pythons": four_pythons,
    "remote": with_remote_services,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of {', '.join(PARTS)}. Default: all.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="A folder that keeps the tools for the next run.")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"There is no part {min(unknown)}.")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (arguments.keep or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        for name in arguments.parts or PARTS:
            PARTS[name](folder, arguments.rounds)
