"""Files of requirements, as people save them."""

from pathlib import Path

import pytest

from felloe.errors import UsageError
from felloe.resolve.formats.reading import read_requirements
from felloe.resolve.static_metadata import static_metadata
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
    return {
        line.project: line
        for line in read_requirements([name], []).lines_for(foreign_target(python, platform))
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    Path("Requirements.TXT").write_bytes(TEXT.replace("\n", newline).encode(encoding))
    found = lines("Requirements.TXT")
    assert {name: line.origin[-6:] for name, line in found.items()} == {
        "flask-login": "line 2",
        "six": "line 3",
    }
    assert found["six"].hashes == {f"sha256:{HASH}"}
    assert "appnope" in lines("Requirements.TXT", MACOS_ARM64)


def test_includes_constraints_and_index_options(monkeypatch):
    monkeypatch.setenv("OUR_HOST", "127.0.0.1:1")
    inner = "--requirement=../more.txt\n-c pins.txt\n-f wheels\n--no-binary Py_Yaml,lxml\n--pre\n"
    main = "-i http://${OUR_HOST}/a\n--extra-index-url=http://127.0.0.1:1/b\n-r sub/inner.txt\n"
    files = {
        "sub/inner.txt": inner,
        "sub/pins.txt": "six<2",
        "sub/wheels/x": "",
        "local/my_lib-1.0-py3-none-any.whl": "",
        "main.txt": main,
    }
    write_files(Path(), {**files, "more.txt": "six\n./local/my_lib-1.0-py3-none-any.whl"})
    wanted = read_requirements(["main.txt"], ["tqdm"])
    assert [line.project for line in wanted.lines] == ["six", "my-lib", "tqdm"]
    assert [line.origin for line in wanted.constraints] == ["sub/pins.txt, line 1"]
    assert (wanted.indexes.main, wanted.indexes.extra) == ("http://${OUR_HOST}/a", ("http://127.0.0.1:1/b",))
    assert (wanted.indexes.find_links, wanted.binary.values) == (
        ("sub/wheels",),
        {"py-yaml": False, "lxml": False},
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("./project", "there is no"),
        ("hg+https://me:hunter22@example.org/a#egg=a", "not in git"),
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
    assert lines("pyproject.toml[GPU, docs]").keys() == {"a", "b", "c", "d"}
    assert lines("pyproject.toml[all]")["ours"].direct.kind == "project"
    with pytest.raises(UsageError, match="no extra or group 'gpus'"):
        lines("pyproject.toml[gpus]")


@pytest.mark.parametrize(
    ("text", "kind", "address", "revision", "subdirectory"),
    [
        ("-e .", "project", "", "", ""),
        (".[fast] ; python_version > '3'", "project", "", "", ""),
        ("-e file:.", "project", "", "", ""),
        ("-e ./my lib ; python_version > '3'", "folder", "/my%20lib", "", ""),
        ("ours @ file:my%20lib", "folder", "/my%20lib", "", ""),
        ("ours-1.0.zip", "archive", "/ours-1.0.zip", "", ""),
        ("https://example.org/a.tar.gz#subdirectory=py", "archive", "https://example.org/a.tar.gz", "", "py"),
        ("-e git+ssh://git@example.org/a.git@v1#egg=a", "git", "ssh://git@example.org/a.git", "v1", ""),
        (
            "a[b]@git+https://example.org/a@fix/x#subdirectory=py",
            "git",
            "https://example.org/a",
            "fix/x",
            "py",
        ),
    ],
)
def test_a_line_may_name_a_place(text, kind, address, revision, subdirectory):
    write_files(Path(), {"r.txt": text, "my lib/setup.py": "", "ours-1.0.zip": ""})
    (line,) = lines("r.txt").values()
    found = (line.direct.kind, line.direct.url.removeprefix(Path.cwd().as_uri()))
    assert (*found, line.direct.revision, line.direct.subdirectory) == (kind, address, revision, subdirectory)


def test_a_set_keeps_its_name_however_it_is_spelled_and_whatever_its_versions():
    Path("r.txt").touch()
    one, other = (
        read_requirements(["./r.txt"], ["A==1"]),
        read_requirements([str(Path("r.txt").absolute())], ["a>1"]),
    )
    assert one.names == other.names == ["r.txt", "a"]


def test_pips_options_undo_each_other_in_order():
    text = "--only-binary :all: --no-binary a\n--all-releases b,c\n--only-final c\n--no-require-hashes\n"
    write_files(Path(), {"r.txt": text})
    read = read_requirements(["r.txt"], [])
    assert [read.binary.of(name) for name in "ab"] == [False, True]
    assert [read.prereleases.of(name) for name in "abc"] == [None, True, False]
    assert read.require_hashes is False


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("environment.yml", "dependencies:\n  - numpy\n", "unsupported"),
        ("spec.txt", "@EXPLICIT\nhttps://example.org/a.conda\n", "unsupported"),
        ("Pipfile", "[packages]\n", "Pipfile.lock"),
        ("setup.py", "setup()", "--package ."),
        ("Cargo.lock", 'version = 3\n[[package]]\nname = "a"\n', "unsupported"),
        ("uv.lock", 'version = 1\nrequires-python = ">=3"\n[[package]]\nname = "a"', "'source' is missing"),
        ("uv.lock", "version = 1\n<<<<<<< HEAD\n", "merge-conflict"),
        ("pdm.lock", '[metadata]\ncontent_hash = ""', "inherit_metadata"),
        ("pyproject.toml", '[project]\nname = "a"\n[[tool.pdm.source]]', "pdm.lock"),
    ],
)
def test_a_file_that_cannot_be_followed_is_named(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(UsageError) as raised:
        lines(name)
    assert message in raised.value.message + raised.value.fix


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"PKG-INFO": "Metadata-Version: 2.4\nRequires-Dist: a\n"}, ["a"]),
        ({"PKG-INFO": "Metadata-Version: 2.4\nDynamic: requires-dist\nRequires-Dist: a\n"}, None),
        ({"pyproject.toml": "[project]\noptional-dependencies.x = ['a']"}, ['a; extra == "x"']),
        ({"setup.py": "setup(install_requires=['a'])", "p.egg-info/requires.txt": "stale"}, ["a"]),
        ({"setup.py": "setup(extras_require={':os_name==\"nt\"': 'b'})"}, ['b; os_name == "nt"']),
        ({"setup.py": "setup(install_requires=on_mac())", "PKG-INFO": "Metadata-Version: 2.4\n"}, None),
        ({"setup.py": "setup(install_requires=by_platform())", "p.egg-info/requires.txt": "a"}, None),
        ({"setup.py": "setup(**settings)"}, None),
        ({"setup.py": "setup()", "setup.cfg": "[options]\ninstall_requires = a"}, None),
        ({"setup.py": "setup(name='p')"}, []),
    ],
)
def test_metadata_is_static_only_where_no_code_could_change_it(files, expected, tmp_path):
    found = static_metadata(write_files(tmp_path, files))
    assert (found and found.requires) == expected
