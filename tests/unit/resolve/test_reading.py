"""Files of requirements, as people save them."""

from pathlib import Path

import pytest

from felloe.errors import UsageError
from felloe.resolve.metadata import static_requirements
from felloe.resolve.reading import read_wanted
from felloe.targets import LINUX_X86_64, MACOS_ARM64
from felloe.tools.pythons import foreign_target
from tests.support.plain import write_files

HASH = "ab" * 32
TEXT = f"""\
# A comment that ends with a backslash \\
Flask_Login[Extra] >= 1.0  # why
six==1.17.0 \\
    --hash=sha256:{HASH.upper()}
appnope ; sys_platform == "darwin"
"""


def lines(name, platform=LINUX_X86_64, python="3.13"):
    return {it.project: it for it in read_wanted([name], []).lines_for(foreign_target(python, platform))}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    Path("Requirements.TXT").write_bytes(TEXT.replace("\n", newline).encode(encoding))
    found = lines("Requirements.TXT")
    assert {name: line.origin[-6:] for name, line in found.items()} == {
        "flask-login": "line 2",
        "six": "line 3",
    }
    assert found["six"].hashes == {HASH}
    assert "appnope" in lines("Requirements.TXT", MACOS_ARM64)


def test_includes_constraints_and_index_options(monkeypatch):
    monkeypatch.setenv("OUR_HOST", "127.0.0.1:1")
    inner = "--requirement=../more.txt\n-c pins.txt\n-f wheels\n--no-binary Py_Yaml,lxml\n--pre\n"
    main = "-i http://${OUR_HOST}/a\n--extra-index-url=http://127.0.0.1:1/b\n-r sub/inner.txt\n"
    files = {"sub/inner.txt": inner, "sub/pins.txt": "six<2", "sub/wheels/x": "", "main.txt": main}
    write_files(Path(), {**files, "more.txt": "six\n./local/my_lib-1.0-py3-none-any.whl"})
    wanted = read_wanted(["main.txt"], ["tqdm"])
    assert [line.project for line in wanted.lines] == ["six", "my-lib", "tqdm"]
    assert [line.origin for line in wanted.constraints] == ["sub/pins.txt, line 1"]
    assert (wanted.indexes.main, wanted.indexes.extra) == ("http://127.0.0.1:1/a", ("http://127.0.0.1:1/b",))
    assert (wanted.indexes.find_links, wanted.no_binary) == (("sub/wheels",), {"py-yaml", "lxml"})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-e .", "a checkout"),
        ("./project", "a checkout"),
        ("git+https://me:hunter22@example.org/a.git#egg=a", "a checkout"),
        ("a @ git+https://example.org/a.git", "a checkout"),
        ("six=1.0", "is not a requirement"),
        ("six --hash=md5:00", "no sha256"),
        ("--frobnicate", "--frobnicate"),
        ("-r absent.txt", "no file absent.txt"),
        ("-r r.txt", "r.txt -> r.txt"),
        ("<<<<<<< HEAD", "merge-conflict"),
    ],
)
def test_a_wrong_line_is_named(line, message):
    Path("r.txt").write_text(f"six\n{line}\n")
    with pytest.raises(UsageError, match=f"^r.txt, line 2.*{message}") as raised:
        lines("r.txt")
    assert "hunter22" not in raised.value.message


def test_a_project_gives_its_requirements_and_the_extras_that_are_named():
    text = """
        project.name = "Ours"
        project.dependencies = ["a"]
        project.optional-dependencies = { gpu = ["b"], all = ["ours[gpu]"] }
        dependency-groups = { dev = [{ include-group = "lint" }], lint = ["c"], docs = ["d"] }
    """
    write_files(Path(), {"pyproject.toml": text})
    assert lines("pyproject.toml").keys() == {"a", "c"}
    assert lines("pyproject.toml[All, docs]").keys() == {"a", "b", "c", "d"}
    with pytest.raises(UsageError, match="no extra or group 'gpus'"):
        lines("pyproject.toml[gpus]")


def test_uv_lock_is_walked_by_its_markers_and_extras():
    text = """
        version = 1
        requires-python = ">=3.12"
        [[package]]
        name = "ours"
        source = { virtual = "." }
        dependencies = [
            { name = "a", version = "1", marker = "sys_platform == 'linux'", extra = ["x"] },
            { name = "a", version = "2", marker = "sys_platform != 'linux'" },
        ]
        optional-dependencies.vcs = [{ name = "c" }]
        [[package]]
        name = "a"
        version = "1"
        source = { registry = "wheels" }
        optional-dependencies.x = [{ name = "b" }]
        [[package]]
        name = "a"
        version = "2"
        source = { registry = "wheels" }
        [[package]]
        name = "b"
        version = "3"
        source = { registry = "wheels" }
        [[package]]
        name = "c"
        version = "3"
        source = { git = "https://example.org/c" }
    """
    write_files(Path(), {"uv.lock": text})
    assert [(str(it.requirement), it.needed_by) for it in lines("uv.lock").values()] == [
        ("a==1", ()),
        ("b==3", ("a",)),
    ]
    assert [str(it.requirement) for it in lines("uv.lock", MACOS_ARM64).values()] == ["a==2"]
    with pytest.raises(UsageError, match=r"package c: https://example.org/c is a checkout"):
        lines("uv.lock[vcs]")
    with pytest.raises(UsageError, match=r"is for Python >=3.12, not 3.11"):
        lines("uv.lock", python="3.11")
    write_files(Path(), {"uv.lock": text.replace('name = "b"\n', 'name = "z"\n')})
    with pytest.raises(UsageError, match="not as its format has it"):
        lines("uv.lock")


def test_a_lock_of_poetry_1_has_its_markers_on_the_edges():
    text = """
        metadata = { content-hash = "", python-versions = "^3.9" }
        package = [
            { name = "A", version = "1", optional = false, dependencies.b.markers = "os_name == 'nt'" },
            { name = "b", version = "1", optional = false },
            { name = "c", version = "1", optional = true },
        ]
        extras.more = ["c"]
    """
    write_files(Path(), {"poetry.lock": text})
    assert lines("poetry.lock").keys() == {"a"}
    assert lines("poetry.lock[more]", MACOS_ARM64).keys() == {"a", "c"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"PKG-INFO": "Metadata-Version: 2.4\nRequires-Dist: a\n"}, ["a"]),
        ({"PKG-INFO": "Metadata-Version: 2.4\nDynamic: requires-dist\nRequires-Dist: a\n"}, None),
        ({"pyproject.toml": "[project]\noptional-dependencies.x = ['a']"}, ['a ; (extra == "x")']),
        (
            {
                "setup.py": "setup(install_requires=['a'])",
                "p.egg-info/requires.txt": "a\n[:os_name=='nt']\nb",
            },
            ["a", 'b; os_name == "nt"'],
        ),
        ({"setup.py": "setup(install_requires=by_platform())", "p.egg-info/requires.txt": "a"}, None),
        ({"setup.py": "setup(**settings)"}, None),
        ({"setup.py": "setup()", "setup.cfg": "[options]\ninstall_requires = a"}, None),
        ({"setup.py": "setup(name='p')"}, []),
    ],
)
def test_metadata_is_static_only_where_no_code_could_change_it(files, expected, tmp_path):
    assert static_requirements(write_files(tmp_path, files)) == expected
