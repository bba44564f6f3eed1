"""`tested` is said of the built wheel alone, and of no other project, release or kind of wheel."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.cli import felloe
from tests.support.plain import HEAD, SYSTEM_COMPILER, write_files, write_recipe
from tests.support.server import serving, tar_of
from tests.support.tiny import edit

# With no backend, a build takes a second.
PACKED = '[build]\nstage = { plain = "plain" }\n'
PURE = "[wheel]\nnative = false\n"
IMPORT = "['python', '-c', 'import plain']"


def source(code=""):
    return write_files(Path("source"), {"plain/__init__.py": f"{code}\n# {uuid.uuid4()}\n"})


def recipe(more=PURE, *, tests=f"commands = [{IMPORT}]", **parts):
    return write_recipe(Path(), PACKED + more, test=f"[test]\n{tests}\n", **parts)


def build(*words, checkout=("--source", "source"), **options):
    return felloe("build", "plain", *checkout, "--python=3.13", "--json", *words, **options)


def manifest():
    (path,) = Path("dist").glob("*.manifest.json")
    return json.loads(path.read_text())


def wheel_of(name, files, *requires):
    """Put it into a folder, and return the variables that make that the only index."""
    info = f"{name}-1.0.dist-info"
    headers = "".join(f"Requires-Dist: {line}\n" for line in requires)
    metadata = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{headers}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    Path("links").mkdir(exist_ok=True)
    folder = write_files(Path("unpacked", name), {**files, **metadata})
    subprocess.run(
        [sys.executable, "-m", "wheel", "pack", folder, "-d", "links"], check=True, capture_output=True
    )
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": Path("links").absolute()}


@pytest.mark.parametrize("upstream", [True, False], ids=["upstream has it", "no index has it"])
def test_a_test_package_that_needs_the_project_gets_the_built_wheel(upstream):
    plugin = f"plugin_{uuid.uuid4().hex}"
    env = wheel_of(plugin, {f"{plugin}.py": "import plain"}, "plain")
    if upstream:
        wheel_of("plain", {"plain/__init__.py": ""})
    recipe(tests=f"requires = ['{plugin}']\ncommands = [['python', '-c', 'import {plugin}']]")
    source("raise ImportError('broken')")
    assert "ImportError: broken" in build(env=env, code=1).err
    source()
    build(env=env)
    assert [pin["name"] for pin in manifest()["tests"]["packages"]] == [plugin.replace("_", "-")]


def test_a_twin_under_another_name_cannot_stand_in_for_the_wheel():
    twin = f"twin_{uuid.uuid4().hex}"
    env = wheel_of(twin, {"plain/__init__.py": "pass", "plain/native.py": ""})
    source("from plain import native")
    recipe(tests=f"requires = ['{twin}']\ncommands = [{IMPORT}]")
    assert "brings plain too" in build(env=env, code=1).err


@pytest.mark.parametrize(
    ("tests", "message"),
    [
        (f"files = ['plain.py']\ncommands = [{IMPORT}]", "hold a copy of plain"),
        ("sources = ['plain/*.py']\ncommands = [['true']]", "hold a copy of plain"),
        (
            f"commands = [['sh', '-c', 'cd ../env/lib/*/*/plain; echo > __init__.py'], {IMPORT}]",
            "is not the wheel's",
        ),
    ],
    ids=["test.files", "test.sources", "overwritten"],
)
def test_the_tests_own_files_cannot_stand_in_for_the_wheel(tests, message):
    source("raise ImportError('broken')")
    recipe(tests=tests, files={"plain.py": ""})
    assert message in build(code=1).err
    assert not Path("dist").exists()


def test_a_pure_wheel_fails_where_native_code_is_expected_and_warns_each_time_where_nothing_is_said():
    source()
    recipe("[wheel]\nnative = true")
    assert "holds no native code for" in build(code=1).err
    recipe("")
    assert all("native = true" in build().err for _ in range(2))
    recipe()
    assert "warning" not in build().err


def test_a_failure_is_recorded_by_verify_and_by_build_until_the_tests_pass_again():
    source()
    recipe()
    (wheel,) = (artifact["path"] for artifact in build().json["artifacts"])
    for failing in (
        ["verify", "plain", "--wheel", wheel],
        ["build", "plain", "--source=source", "--python=3.13"],
    ):
        recipe(tests="commands = [['false']]")
        felloe(*failing, code=1)
        assert (manifest()["verified"], manifest()["failed_level"]) == ("failed", "tested")
        assert [it["verified"] for it in felloe("index", "dist", "--json").json["wheels"]] == ["failed"]
        recipe()
        felloe("verify", "plain", "--wheel", wheel)
        assert (manifest()["verified"], "failure" in manifest()) == ("tested", False)


def test_a_changed_build_file_that_the_tests_read_runs_them_again():
    source()
    recipe(
        "files = ['checks']\n" + PURE,
        tests="commands = [['python', '{{ paths.recipe }}/checks/linked/check.py']]",
    )
    write_files(Path("elsewhere"), {"check.py": "pass"})
    Path("plain/checks").mkdir()
    Path("plain/checks/linked").symlink_to(Path("elsewhere").absolute())
    build()
    Path("elsewhere/check.py").write_text("raise SystemExit(1)")
    assert build(code=1).json["failures"][0]["step"] == "verify"


def test_a_source_of_another_release_is_not_published_as_this_one():
    setup = "import setuptools; setuptools.setup(name='plain', version='1.0', packages=['plain'])"
    with serving({"/plain.tar.gz": tar_of(write_files(source(), {"setup.py": setup}))}) as server:
        parts = {
            "releases": '[[releases]]\nversion = "2.0"',
            "source": f'[[source]]\nurl = "{server.url}/plain.tar.gz"',
        }
        write_recipe(Path(), '[build]\nrequires = ["setuptools"]\n' + PURE, **parts)
        (failure,) = build(checkout=(), code=1).json["failures"]
    assert "is version 1.0, not 2.0" in failure["message"]
    edit(Path("plain/recipe.toml"), "[wheel]", "[wheel]\n" + failure["fix"].rpartition(": ")[2])
    assert build(checkout=()).json["artifacts"][0]["verified"] == "tested"


def test_a_file_of_other_parameters_is_not_replaced_in_silence():
    source()
    commands = "commands = [['sh', '-c', 'echo \"# {{ flavour }}\" >> plain/__init__.py']]\n"
    recipe(commands + PURE, head=HEAD + SYSTEM_COMPILER + "parameters.flavour.help = ''")
    assert "replaces" not in build("--flavour=a").err
    assert "replaces the file of that name that was built for plain, flavour a" in build("--flavour=b").err
