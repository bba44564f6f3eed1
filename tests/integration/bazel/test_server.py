"""The Bazel server of a build step, and what a project's own scripts may do to it."""

import psutil
import pytest

from felloe.store.cache import Cache
from tests.support.isolation import processes_in
from tests.support.tiny import Tiny, edit

BUILD = "build //:_tiny.so"


def assert_builds_and_leaves_no_process(folder, script):
    tiny = Tiny(folder)
    edit(tiny.toml, "[build]", f"[build]\ncommands = [['bash', '-ec', '{script}']]")
    assert tiny.build()["verified"] == "tested"
    assert not psutil.wait_procs(processes_in(Cache().area("work")), timeout=2)[1]


def test_all_calls_share_one_server_which_ends_with_the_step(tmp_path):
    script = "a=$(bazel info server_pid); b=$(bazel info server_pid); test $a = $b"
    assert_builds_and_leaves_no_process(tmp_path, script)


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        f"bazel shutdown; bazel {BUILD}",
        f"bazel clean --expunge; bazel {BUILD}",
        f"bazel --host_jvm_args=-Xmx1g {BUILD}; bazel {BUILD}",
        f"echo startup --host_jvm_args=-Xmx1g >> ../bazelrc; bazel {BUILD}",
        f"bazel clean; bazel {BUILD} --disk_cache= --spawn_strategy=sandboxed",
    ],
    ids=["shutdown", "expunge", "startup-option", "edited-rc", "sandbox"],
)
def test_a_script_may_call_bazel_in_its_own_way(tmp_path, script):
    assert_builds_and_leaves_no_process(tmp_path, script)
