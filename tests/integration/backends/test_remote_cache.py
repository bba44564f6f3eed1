"""--remote-cache for builds without Bazel, with nginx as the cache."""

import shutil
import uuid
from pathlib import Path

import pytest

from tests.integration.backends.test_backends import OPENSSL, project
from tests.support.backends import build
from tests.support.cli import felloe
from tests.support.isolation import cache_with_downloads, forget_results
from tests.support.restricted import without
from tests.support.services import nginx_cache

TOKEN = "made-up-token"
LOGIN = f"--remote-header=Authorization=Bearer {TOKEN}"
pytestmark = pytest.mark.slow


def test_another_machine_compiles_nothing_and_gets_the_same_bytes(tmp_path):
    places = "/proc/self/environ /proc/$PPID/cmdline .. --exclude-dir=env"
    refuses_login = f"""["sh", "-c", "! grep -qrs made-up-toke[n] {places}"]"""
    project(settings=f"{OPENSSL}\nbuild.commands = [{refuses_login}]\nbuild.env.ROUND = '{uuid.uuid4()}'")
    with nginx_cache(tmp_path / "nginx", TOKEN) as url:
        first = build("digest", "linux-x86_64", f"--remote-cache={url}", LOGIN)
        other = cache_with_downloads(tmp_path / "a-cache" / "at-another-depth")
        words = ["build", "digest", "--python=3.14", f"--remote-cache={url}", LOGIN, "--json"]
        for flags, prefix in (([], []), (["--no-sandbox"], []), ([], without("namespaces"))):
            forget_results(other)
            shutil.rmtree(other / "ccache", ignore_errors=True)
            (second,) = felloe(*words, *flags, env={"FELLOE_CACHE": other}, prefix=prefix).json["artifacts"]
            assert next(step for step in second["steps"] if step["name"] == "build")["status"] == "ran"
            assert (second["compiled"], second["sha256"]) == (0, first["sha256"])
    shutil.rmtree(other)


def test_a_cache_that_refuses_or_is_not_http_is_named_and_the_build_goes_on(tmp_path):
    with nginx_cache(tmp_path / "nginx", TOKEN) as url:
        for address, warning in ((url, "HTTP 401"), (url.replace("http", "grpc"), "serves only Bazel")):
            project(settings=f"{OPENSSL}\nbuild.env.ROUND = '{uuid.uuid4()}'")
            assert warning in build("digest", "linux-x86_64", f"--remote-cache={address}")["err"]
    assert not Path("nginx/data").exists()
