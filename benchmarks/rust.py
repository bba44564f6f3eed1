"""A build of rpds-py beside `pip wheel` with the same Rust. Run it as `./invoke bench rust`.

Each has its tools and crates at hand and nothing compiled. felloe's time is the whole command's, with the
repair and the test. pip has no network, and links with the machine's compiler.
"""

import argparse
import json
import resource
import subprocess
import tarfile
import tempfile
import time
import tomllib
from pathlib import Path

from benchmarks.builds import forget_results, medians, report
from felloe.system.files import remove, remove_matches
from tests.support.cli import FELLOE, environment
from tests.support.isolation import NO_NETWORK

PACKAGE = ("--package=rpds-py==2026.12.2", "--no-binary=rpds-py")


def timed(words, folder, env):
    """The wall time of a command, the CPU time of all its processes, and its output."""

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, used = time.monotonic(), cpu()
    done = subprocess.run(words, cwd=folder, env=environment(env), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.monotonic() - start, cpu() - used, done.stdout


def build(folder, python, *words):
    command = [*FELLOE, "build", *PACKAGE, f"--python={python}", "--json", *words]
    wall, cpu, output = timed(command, folder, {"FELLOE_CACHE": folder / "cache"})
    return wall, cpu, next(iter(json.loads(output)["artifacts"]), None)


def forget_crates(folder):
    forget_results(folder)
    remove_matches(folder, ["cache/work/*-crates-*"])


def ready_pip(folder):
    """Return the command and its variables, with felloe's Rust, Python, maturin and sdist."""
    (rust,) = folder.glob("cache/store/rust-*/files")
    (python,) = folder.glob("cache/store/python-*/files/bin/python3.13")
    pins = [
        pin for group in tomllib.loads((folder / "felloe.lock").read_text())["pins"] for pin in group["files"]
    ]
    (folder / "files").mkdir()
    for file, sha256 in {(pin.get("file", ""), pin["sha256"]) for pin in pins}:
        if file.startswith(("maturin-", "rpds_py-")) and (folder / "cache/downloads" / sha256).exists():
            (folder / "files" / file).symlink_to(folder / "cache/downloads" / sha256)
    (sdist,) = folder.glob("files/*.tar.gz")
    env = {"PATH": f"{rust}/bin:/usr/bin:/bin", "CARGO_HOME": folder / "cargo"}
    with tarfile.open(sdist) as archive:
        archive.extractall(folder / "source", filter="data")
    (manifest,) = folder.glob("source/*/Cargo.toml")
    timed([rust / "bin/cargo", "fetch", f"--manifest-path={manifest}"], folder, env)
    timed([python, "-m", "venv", folder / "env"], folder, {})
    pip = [folder / "env/bin/pip", "wheel", "--no-cache-dir", "--no-index", "--find-links=files", sdist]
    return [*NO_NETWORK, *pip, "--wheel-dir=by-pip"], {**env, "CARGO_NET_OFFLINE": "true"}


def main(folder, count):
    build(folder, "3.13,3.14", "--until=provision")
    pip, env = ready_pip(folder)
    rounds = []
    for _ in range(count):
        forget_crates(folder)
        remove(folder / "by-pip")
        first, theirs, second = build(folder, "3.13"), timed(pip, folder, env), build(folder, "3.14")
        rounds.append([*first[:2], *theirs[:2], *second[:2]])
    first_wall, first_cpu, pip_wall, pip_cpu, second_wall, second_cpu = medians(rounds)
    report("rpds-py", first_wall, pip_wall, "pip wheel")
    report("rpds-py, CPU time", first_cpu, pip_cpu, "pip wheel")
    report("a second Python", second_wall, first_wall, "the first")
    report("a second Python, CPU time", second_cpu, first_cpu, "the first")
    report("crates compiled for it", second[2]["compiled"], first[2]["compiled"], "the first", " ")
    for _, _, artifact in (first, second):
        print(f"  steps: { {step['name']: round(step['seconds'], 1) for step in artifact['steps']} }")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().rounds)
