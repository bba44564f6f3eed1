"""Each real sandbox of this machine, tried on made-up files and on servers of the test's own."""

import os
import socket
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from felloe.errors import MissingError
from felloe.execution.executor import SYSTEM_PATH, Executor, working_sandbox
from felloe.execution.logs import CommandFailed
from felloe.execution.policy import Policy
from felloe.execution.refusals import Refused, refused_downloads
from felloe.execution.sandbox import launch
from felloe.system.files import write_script
from felloe.targets import MACOS_ARM64, host_platform

ENV = {"PATH": SYSTEM_PATH}
PYTHON = Path(sys.executable).resolve()


@pytest.fixture(params=host_platform().sandboxes)
def policy(request, tmp_path, monkeypatch):
    monkeypatch.setattr(type(host_platform()), "sandboxes", (request.param,))
    if not working_sandbox(host_platform(), tmp_path / "probe"):
        pytest.skip(f"this kernel has no {request.param}")
    for name in ("own", "home", "tool", "cache"):
        (tmp_path / name).mkdir()
    (tmp_path / "home/key").write_text("made-up")
    (tmp_path / "tool/data").write_text("of the tool")
    return Policy(
        sandbox=request.param,
        folder=tmp_path / "own",
        read=(tmp_path / "tool", Path(sys.base_prefix)),
        write=(tmp_path / "cache",),
        hidden=(tmp_path / "home",),
    )


def shell(policy, script):
    lines = []
    Executor(policy=policy).run(["sh", "-c", script], env=ENV, on_line=lines.append)
    return lines


def python(policy, code):
    return shell(policy, f"{PYTHON} -IS - <<'END'\n{code}\nEND")


def test_it_reads_its_tools_and_writes_its_folder_and_caches(policy, tmp_path):
    shell(policy, "cat ../tool/data > copy; mkdir a b; touch a/x; mv a/x b; echo 1 > ../cache/x 2>/dev/null")
    assert (tmp_path / "own/copy").read_text() == "of the tool"
    assert (tmp_path / "own/b/x").exists()
    assert (tmp_path / "cache/x").exists()


@pytest.mark.parametrize(
    ("command", "key", "path", "allowed"),
    [
        ("cat {}/home/key", "read", "home/key", "home/key"),
        ("touch {}/home/planted", "write", "home/planted", "home"),
        ("echo x > {}/tool/data", "write", "tool/data", "tool/data"),
        ("touch {}/tool/new", "write", "tool/new", "tool"),
    ],
)
def test_a_refusal_names_the_path_and_a_setting_that_works(policy, tmp_path, command, key, path, allowed):
    before = {file: file.read_text() for file in tmp_path.glob("[ht]*/*")}
    with pytest.raises(Refused) as raised:
        shell(policy, command.format(tmp_path))
    assert f"{key} {tmp_path / path}." in raised.value.message
    assert f'sandbox.{key} = ["{tmp_path / allowed}"]' in raised.value.fix
    assert {file: file.read_text() for file in tmp_path.glob("[ht]*/*")} == before
    shell(replace(policy, **{key: (*getattr(policy, key), tmp_path / allowed)}), command.format(tmp_path))


def test_a_file_that_is_absent_anyway_is_no_refusal(policy):
    with pytest.raises(CommandFailed) as raised:
        shell(policy, "cat /usr/include/no-such.h /no/such/folder/file own-file")
    assert not raised.value.fix


def test_the_path_is_found_among_others(policy, tmp_path):
    line = f"ERROR: //:x: no such package in /opt: [file:/y] {tmp_path}/home/key (No such file or directory)"
    with pytest.raises(Refused, match=f"read {tmp_path}/home/key"):
        shell(policy, f"echo '{line}'; false")


def test_a_project_inside_the_systems_folders_is_hidden(policy):
    project = Path("/usr/share/doc")
    policy = replace(policy, read=())  # A distribution's Python is at /usr, which the fixture allows whole.
    assert shell(policy, f"ls {project}")
    with pytest.raises(Refused):
        shell(replace(policy, hidden=(project,)), f"ls /usr/share/misc && ls {project}")


def test_it_sees_no_variable_of_another_process(policy):
    script = "cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n'; env"
    assert not [line for line in shell(policy, script) if line.startswith(("HOME=", "SANDBOX"))]


def test_it_reaches_no_server(policy, tmp_path):
    abstract = f"\0felloe-test-{os.getpid()}"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server("home/socket", family=socket.AF_UNIX),
        socket.create_server(abstract, family=socket.AF_UNIX),
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        code = f"""
import contextlib, socket
local = [(socket.AF_UNIX, "../home/socket"), (socket.AF_UNIX, {abstract!r})]
for family, address in [(socket.AF_INET, {tcp.getsockname()}), *local]:
    with contextlib.suppress(OSError):
        socket.socket(family).connect(address)
        print("connected")
with contextlib.suppress(OSError):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", {udp.getsockname()})
"""
        assert python(policy, code) == []
        with pytest.raises(BlockingIOError):
            udp.recv(1)
        assert python(replace(policy, network=True), code) == ["connected"]
        assert udp.recv(1) == b"x"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_it_reaches_a_server_that_is_allowed_and_no_other(policy, host):
    with socket.create_server(("127.0.0.1", 0)) as allowed, socket.create_server(("127.0.0.1", 0)) as other:
        port = allowed.getsockname()[1]

        def echo():
            with allowed.accept()[0] as client:
                client.sendall(client.recv(10).upper())

        threading.Thread(target=echo, daemon=True).start()
        code = f"""
import socket
link = socket.create_connection(("{host}", {port}))
link.sendall(b"hello")
print(link.recv(10).decode(), socket.socket().connect_ex({other.getsockname()}) != 0)
"""
        assert python(replace(policy, servers=((host, port),)), code) == ["HELLO True"]


def test_links_that_would_lead_felloe_out_are_removed(policy, tmp_path):
    script = "mkdir wheel; cd wheel; ln -s ../../home/key LICENSE; ln -s /bin/sh sh; ln -s sh own; cd .."
    shell(policy, f"{script}; ln -s ../tool/data bazelrc; chmod 500 wheel")
    assert sorted(path.name for path in (tmp_path / "own").rglob("*")) == ["own", "sh", "wheel"]


def test_a_command_ends_as_it_would_outside(policy):
    with pytest.raises(CommandFailed, match="sh exited with 7"):
        shell(policy, "exit 7")
    with pytest.raises(CommandFailed, match="sh was killed by SIGSEGV"):
        shell(policy, "kill -SEGV $$")
    with pytest.raises(MissingError, match="Cannot run no-such-program"):
        Executor(policy=policy).run(["no-such-program"], env=ENV)


def test_the_commands_variables_do_not_act_on_the_launcher(policy, tmp_path):
    lines = []
    env = {**ENV, "LD_PRELOAD": "/no/such.so"}
    Executor(policy=policy).run(["true"], env=env, on_line=lines.append)
    assert len(lines) == 1


def test_shared_commands_see_each_others_servers(policy, tmp_path):
    if policy.sandbox != "namespaces":
        pytest.skip("only namespaces have a network of their own")
    serve = "import socket; s = socket.create_server(('', 4000)); print(flush=True); s.accept()"
    connect = [PYTHON, "-c", "import socket; socket.create_connection(('localhost', 4000))"]
    with Executor(policy=policy).shared(ENV) as executor:
        with executor.start([PYTHON, "-c", serve], env=ENV) as server:
            server.stdout.readline()
            with pytest.raises(CommandFailed):
                Executor(policy=policy).run(connect, env=ENV)
            executor.run(connect, env=ENV)
        with pytest.raises(Refused):
            executor.run(["cat", tmp_path / "home/key"], env=ENV)


@pytest.mark.parametrize("sandbox", [None, "namespaces"])
def test_what_a_command_asks_for_is_named_without_its_secrets(tmp_path, sandbox):
    sandbox = sandbox and working_sandbox(host_platform(), tmp_path)
    policy = Policy(sandbox=sandbox, folder=tmp_path, read=(Path(sys.base_prefix),), notes_downloads=True)
    script = f"""
        git clone -q git://127.0.0.1:1/a.git
        git clone -q https://me:secret@127.0.0.1:1/b.git
        {PYTHON} -c 'import urllib.request as web; web.urlopen("https://127.0.0.1:1/c.zip")'
        exit 7
    """
    with pytest.raises(CommandFailed, match="exited with 7"):
        shell(policy, script)
    git, with_login, *host = refused_downloads(policy)
    assert git == "git://127.0.0.1:1/a.git"
    assert (with_login.endswith("@127.0.0.1:1/b.git"), "secret" in with_login) == (True, False)
    if sandbox != "landlock":
        assert host == ["https://127.0.0.1:1"]
        output = ["Cannot get 'https://127.0.0.1:1/c.zip'."]
        assert refused_downloads(policy, output)[2] == "https://127.0.0.1:1/c.zip"


def test_a_sandbox_exec_that_confines_nothing_is_not_trusted(tmp_path, monkeypatch):
    """A fake sandbox-exec, which runs the command as it is."""
    fake = f'#!/bin/sh\ntouch {tmp_path}/tried; while [ "$1" != -p ]; do shift; done; shift 2; exec "$@"\n'
    write_script(tmp_path / "bin/sandbox-exec", fake)
    monkeypatch.setattr("felloe.execution.executor.SYSTEM_PATH", f"{tmp_path}/bin:{SYSTEM_PATH}")
    assert working_sandbox(MACOS_ARM64, tmp_path) is None
    assert (tmp_path / "tried").exists()


def test_a_path_is_never_part_of_the_macs_profile(tmp_path):
    odd = tmp_path / '")) (allow default'
    policy = Policy(sandbox="sandbox-exec", folder=tmp_path, read=(odd,))
    words, _ = launch(policy, ["true"], ENV, tmp_path, has_namespaces=False)
    profile = words[words.index("-p") + 1]
    assert (profile.count("allow default"), "(deny network*)" in profile) == (1, True)
    assert any(word.endswith(f"={odd}") for word in words)
