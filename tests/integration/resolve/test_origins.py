"""Which index a package comes from, what its pins belong to, and what is written of logins."""

import re
import socket
import uuid
from pathlib import Path

import pytest

from tests.support.cli import felloe
from tests.support.server import serving
from tests.support.sets import build, install_as_printed, lacking, reading, refusal, requirements

MAC = "py3-none-macosx_11_0_arm64"


def locked_files(*words, env):
    felloe("lock", "-r", "requirements.txt", "--python=3.13", *words, env=env)
    return re.findall(r'file = "(.*?\.(?:whl|gz))"', Path("felloe.lock").read_text())


@pytest.mark.parametrize("version", ["0.0.1", "2.0", "99.0"])
def test_a_strangers_package_never_replaces_a_private_one(index, env, hosted, version):
    own = hosted("own")
    own.sdist("private", "2.0")
    index.wheel("private", version)
    requirements(f"--extra-index-url {own.url}", "private")
    assert lacking(env, "requirements.txt", "--prefer-binary") == ["private==2.0"]


def test_an_index_without_a_fitting_release_is_passed_over(index, env, hosted):
    own = hosted("own")
    own.wheel("core", "2.0", tag=MAC)
    index.sdist("core", "2.0")
    index.wheel("core", "1.0")
    own.sdist("old", "1.0")
    index.sdist("old", "2.0")
    requirements(f"--extra-index-url {own.url}", "core", "old>=2")
    assert lacking(env, "requirements.txt", "--platform=linux-x86_64") == ["core==2.0", "old==2.0"]
    requirements(f"--extra-index-url {own.url}", "core==2.0")
    assert lacking(env, "requirements.txt", "--platform=linux-x86_64") == ["core==2.0"]


def test_index_adds_wheels_and_hides_no_newer_release(index, env, hosted):
    ours = hosted("ours")
    ours.wheel("core", "1.0")
    ours.wheel("only-ours", requires=["deep"])
    ours.wheel("deep", "2.0", ["last"])
    index.sdist("core", "1.0")
    index.sdist("core", "2.0")
    index.wheel("deep")
    index.sdist("last")
    requirements("core", "only-ours")
    assert lacking(env, "requirements.txt", "--index", ours.url) == ["core==2.0", "last==1.0"]


def test_a_refused_login_stops_the_command(index, env):
    index.wheel("private", "0.0.1")
    with serving({}) as server:
        server.login = "me:current"
        requirements(f"--extra-index-url {server.url.replace('://', '://me:expired@')}/simple", "private")
        said = refusal(env, code=3)
    assert "401" in said
    assert "expired" not in said


def test_the_time_limit_reaches_the_resolver():
    requirements("core")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/simple"
        assert "timed out" in refusal(reading(url, FELLOE_HTTP_TIMEOUT=1, UV_HTTP_RETRIES=0), code=3)


def test_pins_take_the_highest_build_no_yanked_wheel_and_each_glibc(index, env):
    for number in ("1", "2"):
        index.wheel("core", build=number)
    index.wheel("core", tag="py3-none-manylinux_2_17_x86_64", yanked=True)
    for minor in (17, 39):
        index.wheel("native", tag=f"py3-none-manylinux_2_{minor}_x86_64")
    index.wheel("native", tag=MAC)
    requirements("core", "native")
    assert locked_files("--platform=linux-x86_64", env=env) == [
        "core-1.0-2-py3-none-any.whl",
        "native-1.0-py3-none-manylinux_2_17_x86_64.whl",
        "native-1.0-py3-none-manylinux_2_39_x86_64.whl",
    ]


def test_pins_belong_to_their_indexes_and_hold_no_path(index, env, hosted, tmp_path):
    own = hosted("own")
    own.wheel("core", "1.0")
    index.wheel("core", "9.0")
    own.wheel("local")
    next(own.folder.glob("simple/local/*.whl")).rename("local-1.0-py3-none-any.whl")
    requirements("core", "./local-1.0-py3-none-any.whl")
    assert "core-9.0-py3-none-any.whl" in locked_files(env=env)
    assert str(tmp_path) not in Path("felloe.lock").read_text()
    requirements(f"--extra-index-url {own.url}", "core", "./local-1.0-py3-none-any.whl")
    assert "--locked forbids" in refusal(env, "requirements.txt", "--locked")
    assert "core-1.0-py3-none-any.whl" in locked_files(env=env)


@pytest.mark.slow
def test_one_projects_index_does_not_pick_anothers_build_tool(index, env, hosted, monkeypatch):
    own, tool = hosted("own"), f"tool{uuid.uuid4().hex[:8]}"
    own.wheel(tool, "9.0")
    index.wheel(tool, "1.0")
    index.sdist("core", builds_with=[tool])
    requirements(f"--extra-index-url {own.url}", "core")
    assert f"{tool}-9.0-py3-none-any.whl" in locked_files(env=env)
    Path("other").mkdir()
    monkeypatch.chdir("other")
    requirements("core")
    assert f"{tool}-1.0-py3-none-any.whl" in locked_files(env=env)


@pytest.mark.slow
def test_a_build_requirement_may_ask_for_a_late_micro_version(index, env):
    index.wheel("tool", python=">=3.13.2")
    index.sdist("ours", builds_with=["tool"])
    requirements("ours")
    assert "tool-1.0-py3-none-any.whl" in locked_files("--refresh", env=env)


@pytest.mark.slow
def test_a_token_in_an_address_stays_a_variable(index, hosted):
    own, env = hosted("Xk3madeUp9Qz"), reading(index.url, ENTITLEMENT="Xk3madeUp9Qz")
    own.wheel("private")
    own.wheel("direct")
    address = own.url.replace("Xk3madeUp9Qz", "${ENTITLEMENT}")
    requirements(
        f"--extra-index-url {address}", "private", f"direct @ {address}/direct/direct-1.0-py3-none-any.whl"
    )
    result = build(env)
    written = "".join(path.read_text() for path in [Path("felloe.lock"), *Path("dist").iterdir()])
    assert "Xk3madeUp9Qz" not in written + result.text
    assert (install_as_printed(result.json["installs"][0], env) / "private.py").exists()
    build({**env, "FELLOE_CACHE": Path("cache").absolute()}, "--locked", "--wheelhouse")


def test_matrix_names_a_variable_for_a_login(index, env, hosted):
    index.sdist("core")
    address = hosted("ours").url.replace("://", "://me:made-up-pass@")
    result = felloe(
        "matrix", "--package=core", "--python=3.13", "--index", address, "--format=github", env=env
    )
    assert "made-up-pass" not in result.text
    assert "://${FELLOE_LOGIN}@" in result.json["include"][0]["flags"].replace("'", "")
    assert "need FELLOE_LOGIN set" in result.err
