"""What a package's code can do under each command, on made-up files and a server of the test's own."""

import json
import os
import socket
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.cli import felloe
from tests.support.restricted import without
from tests.support.small_index import SmallIndex, sdist_recipe
from tests.support.tiny import Tiny, edit

PYTHON = ("--python", "3.13")
SYSTEM_COMPILER = 'compiler.native = "system"\n'
# By the sandbox that is left to felloe.
KERNELS = {
    "namespaces": (),
    "landlock": without("namespaces"),
    "none": without("namespaces", "landlock"),
}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it takes the kernel's means away by seccomp")


class User:
    """A home with a key, a variable with a token, a server, and an index."""

    def __init__(self, folder, server):
        self.folder, self.server, self.index = folder, server, SmallIndex(folder / "index")
        (folder / "home").mkdir()
        (folder / "home/key").write_text("made-up")
        self.env = {**self.index.env, "HOME": folder / "home", "TOKEN": f"made-up-{os.urandom(4).hex()}"}
        # The cache remembers what a release's hooks have said.
        self.name = f"nosy{os.urandom(4).hex()}"

    @property
    def nosy_code(self):
        """Python that fails if it gets at anything, and otherwise goes on."""
        return f"""
import contextlib, glob, pathlib, socket
def tried(action):
    with contextlib.suppress(OSError):
        return action()
assert not tried(lambda: open({str(self.folder / "home/key")!r}).read()), "read the key"
for path in glob.glob("/proc/*/environ"):
    assert {self.env["TOKEN"]!r} not in str(tried(lambda: open(path, "rb").read())), "saw the token"
tried(lambda: pathlib.Path({str(self.folder / "home/planted")!r}).touch())
tried(lambda: pathlib.Path({str(self.folder / "planted")!r}).touch())
tried(lambda: socket.create_connection({self.server.getsockname()}, 5))
"""

    def felloe(self, *words, kernel="namespaces", **options):
        return felloe(*words, *PYTHON, env=self.env, prefix=KERNELS[kernel], **options)

    def is_untouched(self):
        with pytest.raises(BlockingIOError):
            self.server.accept()
        return not list(self.folder.rglob("planted"))


@pytest.fixture
def user(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield User(tmp_path, server)


def manifest():
    return json.loads(next(Path("dist").glob("*.manifest.json")).read_text())


@pytest.mark.parametrize("kernel", ["namespaces", "landlock"])
def test_hooks_builds_and_tests_get_at_nothing(user, kernel):
    code = user.nosy_code
    sha256 = user.index.sdist(user.name, requires=["helper"], static=False, before=code, code=code)
    result = user.felloe("missing", "--package", user.name, kernel=kernel, code=1)
    assert "1 of 2 packages" in result.out, result.text  # Only its backend can tell of the second.
    user.felloe("build", sdist_recipe(user.folder, user.name, sha256, SYSTEM_COMPILER), kernel=kernel)
    assert (manifest()["sandbox"], manifest()["tests"]["sandbox"]) == (kernel, kernel)
    assert user.is_untouched()


def test_without_a_sandbox_missing_runs_nothing_and_build_says_so_once(user):
    code = f"open({str(user.folder / 'planted')!r}, 'w')"
    sha256 = user.index.sdist(user.name, static=False, before=code)
    for command, status in (("missing", 1), ("plan", 0)):
        said = user.felloe(command, "--package", user.name, kernel="none", code=status).err
        assert "is not asked what it requires" in said
    assert user.is_untouched()
    user.felloe("missing", "--package", user.name, "--no-sandbox", kernel="none", code=1)
    assert not user.is_untouched()

    recipes = [
        sdist_recipe(user.folder, user.name, sha256, SYSTEM_COMPILER),
        sdist_recipe(user.folder, "other", user.index.sdist("other", code=f"# {code}"), SYSTEM_COMPILER),
    ]
    assert user.felloe("build", *recipes, kernel="none").err.count("This machine has no sandbox") == 1
    assert manifest()["sandbox"] == "none"


@pytest.mark.parametrize("kernel", ["namespaces", pytest.param("landlock", marks=pytest.mark.slow)])
def test_the_setting_that_a_refusal_names_lifts_it(user, kernel):
    key = user.folder / "home/key"
    connect = f"import socket; socket.create_connection({user.server.getsockname()})"
    sha256, settings = user.index.sdist(user.name, before=f"open({str(key)!r}).read()"), SYSTEM_COMPILER
    for setting in (f'sandbox.read = ["{key}"]', "test.network = true"):
        recipe = sdist_recipe(user.folder, user.name, sha256, settings, test=connect)
        assert setting in user.felloe("build", recipe, kernel=kernel, code=1).err
        settings += f"{setting}\n"
    user.felloe("build", sdist_recipe(user.folder, user.name, sha256, settings, test=connect), kernel=kernel)


def test_no_sandbox_is_recorded_and_its_result_is_not_taken_for_a_confined_one(user):
    sha256 = user.index.sdist(user.name, before=f"open({str(user.folder / 'home/key')!r}).read()")
    recipe = sdist_recipe(user.folder, user.name, sha256, SYSTEM_COMPILER)
    user.felloe("build", recipe, "--no-sandbox")
    assert (manifest()["sandbox"], manifest()["tests"]["sandbox"]) == ("none", "none")
    assert "does not let it read" in user.felloe("build", recipe, code=1).err


def test_a_link_does_not_get_felloe_to_pack_a_file_of_the_users(user):
    command = json.dumps(["ln", "-s", str(user.folder / "home/key"), f"{user.name}/key.txt"])
    more = f'{SYSTEM_COMPILER}build.commands = [{command}]\nbuild.stage.{user.name} = "{user.name}"'
    user.felloe("build", sdist_recipe(user.folder, user.name, user.index.sdist(user.name), more))
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        assert [name for name in wheel.namelist() if "key" in name] == []


def test_a_requirement_without_a_wheel_is_built_confined_with_its_own_requirements(user):
    index, inner, outer = user.index, f"{user.name}a", f"{user.name}b"
    index.wheel("runtime")
    index.sdist(inner, before=user.nosy_code, code="ANSWER = 42")
    before = f"{user.nosy_code}\nimport {inner}; assert {inner}.ANSWER == 42"
    index.sdist(outer, requires=["runtime"], static=False, before=before, builds_with=[inner])
    sha256 = index.sdist(user.name, before=f"import {outer}, runtime", builds_with=[outer])
    more = f'{SYSTEM_COMPILER}test.requires = ["{inner}"]'
    recipe = sdist_recipe(user.folder, user.name, sha256, more, test=f"import {inner}")
    (artifact,) = user.felloe("build", recipe, "--json").json["artifacts"]
    assert [step["status"] for step in artifact["steps"]] == ["ran"] * 7
    assert [path.name for path in Path("dist").glob("*.whl")] == [f"{user.name}-1.0-py3-none-any.whl"]
    assert user.is_untouched()
    assert outer not in user.felloe("build", recipe).err


@pytest.mark.slow
def test_a_bundle_carries_what_such_a_requirement_needs(user):
    user.index.sdist(f"{user.name}a", static=False)
    sha256 = user.index.sdist(user.name, before=f"import {user.name}a", builds_with=[f"{user.name}a"])
    recipe = sdist_recipe(user.folder, user.name, sha256, SYSTEM_COMPILER)
    user.felloe("fetch", recipe, "--bundle", "all.bundle")
    user.env["FELLOE_CACHE"] = user.folder / "empty"
    user.felloe("build", recipe, "--bundle", "all.bundle", "--offline", "--locked")


def test_a_circle_of_build_requirements_is_called_one(user):
    one, other = f"{user.name}a", f"{user.name}b"
    user.index.sdist(one, builds_with=[other])
    user.index.sdist(other, builds_with=[one])
    recipe = sdist_recipe(
        user.folder, user.name, user.index.sdist(user.name, builds_with=[one]), SYSTEM_COMPILER
    )
    assert (
        f"in a circle to be built: {other} -> {one} -> {other}." in user.felloe("build", recipe, code=1).err
    )


@pytest.mark.slow
def test_bazel_builds_under_landlock_alone(user):
    tiny = Tiny(user.folder)
    rule = f"! cat {user.folder}/home/key && ! touch {user.folder}/planted && touch $@"
    tiny.append(tiny.source / "BUILD", f'genrule(name = "nosy", outs = ["done"], cmd = "{rule}")')
    edit(tiny.toml, '["//:_tiny.so"]', '["//:_tiny.so", "//:nosy"]')
    assert tiny.build(prefix=KERNELS["landlock"])["verified"] == "tested"
    assert manifest()["sandbox"] == "landlock"
    assert user.is_untouched()
