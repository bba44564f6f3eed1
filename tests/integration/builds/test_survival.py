"""Interrupted, killed and concurrent builds."""

import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from felloe.store.cache import Cache
from felloe.system.files import remove
from tests.support.cli import FELLOE, environment, felloe
from tests.support.isolation import cache_with_downloads, processes_in
from tests.support.plain import sha256
from tests.support.tiny import Tiny, allow, edit, steps_that_ran


def start(tiny, *words, env=None):
    command = [*FELLOE, *map(str, tiny.words()), "--json", *words]
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, cwd=tiny.folder, env=environment(env), stdout=pipe, stderr=pipe, text=True, process_group=0
    )


def wait_for(condition, what):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


def alive(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, processes))


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name
)
def test_signal_leaves_no_process(tmp_path, number):
    tiny = Tiny(tmp_path)
    tiny.append(
        tiny.source / "BUILD",
        f'genrule(name = "long", outs = ["never"], cmd = "touch {tmp_path}/began; sleep 600")',
    )
    edit(tiny.toml, "//:_tiny.so", "//:long")
    allow(tiny.toml, "write", tmp_path)
    with start(tiny) as build:
        wait_for(lambda: (tmp_path / "began").exists() or build.poll() is not None, "Bazel's action")
        family = psutil.Process(build.pid).children(recursive=True)
        assert len(family) >= 4  # The script, Bazel, its wrapper and the action, at least.
        build.send_signal(number)
        error = build.communicate()[1]
    if number == signal.SIGKILL:
        psutil.wait_procs(family, timeout=30)
    else:
        assert (build.returncode, error.splitlines()[-1]) == (130, "Interrupted.")
    assert not alive(family)
    assert not (tmp_path / "dist").exists()


@pytest.mark.slow
def test_killed_at_thirty_moments_and_resumed_to_the_same_bytes(tmp_path):
    tiny = Tiny(tmp_path, unique=False)
    tiny.build()
    cache = tmp_path / "cache"
    env = {"FELLOE_CACHE": cache_with_downloads(cache)}
    moments = random.Random(8)

    def forget(everything):
        for path in [*cache.glob("store/*"), cache / "bazel", tmp_path / "dist"]:
            if everything or not path.name.startswith(("gcc-", "bazel-", "python-")):
                remove(path)

    def timed():
        began = time.monotonic()
        return tiny.build(env=env)["sha256"], time.monotonic() - began

    expected, with_tools = timed()
    forget(everything=False)
    _, without_tools = timed()
    kills = 0
    while kills < 30:
        # Every sixth kill may land in the installation of a tool.
        forget(everything := kills % 6 == 0)
        with start(tiny, env=env) as build:
            time.sleep(moments.uniform(0, with_tools if everything else without_tools))
            if build.poll() is not None:
                continue
            family = psutil.Process(build.pid).children(recursive=True)
            os.killpg(build.pid, signal.SIGKILL)
            # Half of the time the whole machine dies, and half of the time only felloe.
            for process in family if kills % 2 else ():
                subprocess.run(["kill", "-9", str(process.pid)], capture_output=True)
            kills += 1
        assert {sha256(wheel.read_bytes()) for wheel in tmp_path.glob("dist/*.whl")} <= {expected}
        assert tiny.build(env=env)["sha256"] == expected
        assert len(list((tmp_path / "dist").iterdir())) == 3
    assert not processes_in(cache)


@pytest.mark.slow
def test_four_builds_and_a_pruning_share_a_cache(tmp_path):
    tiny = Tiny(tmp_path)
    tiny.run("--until", "provision")
    env = {"FELLOE_CACHE": cache_with_downloads(tmp_path / "cache")}
    builds = [start(tiny, *words, env=env) for words in ([], [], [], ["--greeting=other", "--out=other"])]
    wait_for(lambda: list(tmp_path.glob("cache/work/*/output")) or builds[0].poll() is not None, "Bazel")
    assert "running build" in felloe("cache", "--prune", env=env).err
    outputs = [build.communicate() for build in builds]
    assert [build.returncode for build in builds] == [0] * 4, outputs
    artifacts = [json.loads(out)["artifacts"][0] for out, _ in outputs]
    assert len({artifact["sha256"] for artifact in artifacts[:3]}) == 1
    assert sorted("build" in steps_that_ran(artifact) for artifact in artifacts) == [False, False, True, True]
    assert sum("Waiting for tiny 1.0" in error for _, error in outputs) == 2
    assert sha256(Path(artifacts[3]["path"]).read_bytes()) == artifacts[3]["sha256"]


@pytest.mark.slow
def test_damaged_entries_of_bazels_own_cache(tmp_path):
    tiny = Tiny(tmp_path)
    cas = Cache().area("bazel") / "actions" / "cas"
    first = tiny.build()
    mark = tiny.source.joinpath("answer.c").read_text().split('"')[1].encode()
    fresh = [path for path in cas.glob("*/*") if path.stat().st_size < 1 << 16 and mark in path.read_bytes()]
    assert fresh
    for path in fresh:
        path.chmod(0o644)
        path.write_bytes(path.read_bytes().replace(mark, mark[::-1]))
    (tiny.source / "NOTES").write_text("Enough to make the build step run again.")
    assert tiny.build()["sha256"] == first["sha256"]
