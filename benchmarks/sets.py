"""`build -r` on eight sdists, beside `pip wheel` with `auditwheel repair`, and beside fromager.

Each starts with its tools and all downloads at hand, and with nothing compiled. The peers compile with the
system's gcc, and do not test their wheels.
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.builds import forget_results, medians, report, step_seconds, timed
from felloe.net.pypi import PackageIndex
from felloe.system.files import remove
from felloe.system.report import Reporter
from felloe.tools.pythons import python_spec
from tests.support.cli import environment
from tests.support.isolation import NO_NETWORK
from tests.support.services import conda_prefix

PYTHON = "3.13"
# None has a wheel for this Python on Linux, or needs a library that the peers would have to be given.
SDISTS = {
    "annoy": "1.17.3",
    "chroma-hnswlib": "0.7.6",
    "crcmod": "1.7",
    "fasttext": "0.9.3",
    "netifaces": "0.11.0",
    "pycosat": "0.6.6",
    "python-geohash": "0.8.5",
    "webrtcvad": "2.0.10",
}
# What they need to build and to run, with all that these need in turn.
WHEELS = ["setuptools", "wheel", "pybind11", "numpy", "nose"]
ROUNDS = 3


def run(folder, *words):
    """The wall time of a peer's command."""
    start = time.monotonic()
    env = environment({"PATH": f"{folder}/peers/bin:/usr/bin:/bin", "UV_NATIVE_TLS": 1})
    done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return time.monotonic() - start


def set_up(folder):
    (folder / "requirements.txt").write_text("".join(f"{name}=={it}\n" for name, it in SDISTS.items()))
    run(folder, conda_prefix("python", [python_spec(PYTHON)]) / "bin/python", "-m", "venv", "peers")
    run(folder, "pip", "install", "auditwheel", "patchelf", "fromager")
    run(folder, "pip", "download", "--only-binary=:all:", "--dest=files", *WHEELS)
    index = PackageIndex(Reporter())
    for name, version in SDISTS.items():
        sdist = next(file for found, file in index.sdists(name) if str(found) == version)
        index.download(sdist.url, folder / "files" / sdist.name)
    # fromager would build these from source too.
    (settings := folder / "overrides/settings").mkdir(parents=True)
    for wheel in folder.glob("files/*.whl"):
        name = wheel.name.partition("-")[0].lower()
        (settings / f"{name}.yaml").write_text("variants: {cpu: {pre_built: true}}\n")
    run(folder, "fromager", "--network-isolation", "bootstrap", "--sdist-only", "-r", "requirements.txt")


def build(folder):
    seconds, output = timed(folder, "build", "-r", "requirements.txt", "--python", PYTHON, "--json")
    artifacts = json.loads(output)["artifacts"]
    assert [it["verified"] for it in artifacts] == ["tested"] * len(SDISTS)
    return seconds, artifacts


def with_felloe(folder):
    forget_results(folder)
    seconds, artifacts = build(folder)
    assert all(it["compiled"] for it in artifacts)
    print(" ", {it["recipe"]: round(sum(step_seconds(it).values()), 1) for it in artifacts}, flush=True)
    return seconds


def with_pip(folder):
    remove(folder / "built")
    options = ["--no-cache-dir", "--no-index", "--find-links=files", "--no-deps", "--wheel-dir=built"]
    seconds = run(folder, *NO_NETWORK, "pip", "wheel", *options, "-r", "requirements.txt")
    wheels = sorted(folder.glob("built/*-linux_*.whl"))
    assert len(wheels) == len(SDISTS)
    return seconds + run(folder, "auditwheel", "repair", "--wheel-dir=built/repaired", *wheels)


def with_fromager(folder):
    return run(folder, "fromager", "--network-isolation", "build-parallel", "--force", "work-dir/graph.json")


def main(folder):
    set_up(folder)
    build(folder)
    ours, pip, fromager = medians(
        [(with_felloe(folder), with_pip(folder), with_fromager(folder)) for _ in range(ROUNDS)]
    )
    report("build -r", ours, pip, "pip wheel, then auditwheel repair")
    report("", ours, fromager, "fromager build-parallel")
    pairs = [(build(folder)[0], timed(folder, "--list")[0]) for _ in range(9)]
    report("repeated build -r", *medians(pairs), "invoke --list")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
