"""Each kind of source, from real servers on loopback, up to the patched tree."""

import os
import subprocess
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest

from felloe.errors import FelloeError
from felloe.net.git import export
from felloe.system.archives import unpack
from felloe.system.files import walk_files
from tests.support.cli import felloe
from tests.support.folding import is_case_insensitive
from tests.support.plain import patched_tree, sha256, write_files, write_recipe
from tests.support.server import serving, tar_of
from tests.support.sources import git_daemon


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def patch(tmp_path, cache):
    def run(source, *words, more="", env=None, **options):
        recipe = write_recipe(
            tmp_path, more, source=f"[[source]]\n{source}", files=options.pop("files", None)
        )
        return felloe(
            "build", recipe, "--until", "patch", *words, env={"FELLOE_CACHE": cache, **(env or {})}, **options
        )

    return run


@pytest.fixture
def archive(tmp_path):
    return tar_of(
        write_files(tmp_path / "upstream", {"README": "one\n", "setup.py": "raise SystemExit('ran')"})
    )


def locked_files():
    return [
        file for group in tomllib.loads(Path("felloe.lock").read_text())["pins"] for file in group["files"]
    ]


def test_url_is_pinned_on_first_use(patch, archive, cache):
    with serving({"/a.tgz": archive}) as server:
        source = f'url = "{server.url}/a.tgz"'
        assert "--locked forbids" in patch(source, "--locked", code=2).err
        assert not server.requests
        assert "had no pin on record" in patch(source).err
        assert locked_files() == [{"sha256": sha256(archive)}]
        assert (patched_tree(cache) / "README").read_text() == "one\n"

        server.files["/a.tgz"] = b"changed"
        other_machine = {"FELLOE_CACHE": cache.with_name("other")}
        error = patch(source, "--locked", env=other_machine, code=1).err
        assert sha256(archive) in error
        assert sha256(b"changed") in error


def test_next_location_serves_when_one_is_unavailable(patch, archive):
    with serving({"/b.tgz": archive}) as server:
        first = f'url = "{server.url}/a.tgz"\nsha256 = "{"0" * 64}"\n'
        assert f"{server.url}/a.tgz: HTTP 404" in (error := patch(first, code=3).err)
        assert "--source DIR" in error
        patch(f'{first}[[source]]\nurl = "{server.url}/b.tgz"\nsha256 = "{sha256(archive)}"', "--locked")
        assert not Path("felloe.lock").exists()


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()


def commit(folder, files):
    write_files(folder, files)
    for script in folder.glob("*.sh"):
        script.chmod(0o755)
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def daemon(tmp_path):
    """The address under which `git daemon` serves the folder `served`."""
    with git_daemon(tmp_path / "served") as running:
        yield running.url


@pytest.mark.more
def test_git_tag_with_submodules(patch, daemon, tmp_path, cache):
    main = tmp_path / "served/main"
    commit(tmp_path / "served/part", {"inner": "inner\n"})
    commit(main, {"run.sh": "true\n", "kept": "a\n", ".gitattributes": "kept export-ignore\n"})
    git(main, "submodule", "add", "-q", f"{daemon}/part", "part")
    tagged = commit(main, {})
    git(main, "tag", "-a", "v1", "-m", "v1")
    commit(main, {"kept": "later\n"})

    source = f'git = "{daemon}/main"\ntag = "v1"\nsubmodules = true'
    (tmp_path / "gitconfig").write_text("[core]\nautocrlf = true\n")
    patch(source, env={"GIT_CONFIG_GLOBAL": tmp_path / "gitconfig"})
    tree = patched_tree(cache)
    assert locked_files() == [{"commit": tagged}]
    assert ((tree / "kept").read_bytes(), (tree / "part/inner").read_bytes()) == (b"a\n", b"inner\n")
    assert os.access(tree / "run.sh", os.X_OK)
    assert not list(tree.rglob(".git"))

    git(main, "tag", "-f", "v1")
    patch(source, "--offline")
    error = patch(source, env={"FELLOE_CACHE": tmp_path / "other"}, code=1).err
    assert tagged in error
    assert git(main, "rev-parse", "HEAD") in error


@pytest.mark.more
def test_the_users_git_settings_reach_the_remote_and_leave_its_bytes_alone(patch, daemon, tmp_path, cache):
    main, files = tmp_path / "served/main", {"data": "pointer\n", ".gitattributes": "data filter=lfs\n"}
    commit(tmp_path / "served/part", files)
    commit(main, files)
    (main / "link").symlink_to("data")
    git(main, "submodule", "add", "-q", f"{daemon}/part", "part")
    head = commit(main, {})
    settings = f"""
        [url "{daemon}/"]
        insteadOf = git://127.0.0.1:1/
        [filter "lfs"]
        smudge = echo content
        [core]
        symlinks = false
        [submodule "part"]
        update = none
    """
    write_files(tmp_path, {"gitconfig": settings, "xdg/git/attributes": "* text eol=crlf\n"})
    env = {"GIT_CONFIG_GLOBAL": tmp_path / "gitconfig", "XDG_CONFIG_HOME": tmp_path / "xdg"}
    env["GIT_DIR"] = tmp_path / "served/part/.git"  # As in a hook.
    patch(f'git = "git://127.0.0.1:1/main"\ncommit = "{head}"\nsubmodules = true', env=env)
    tree = patched_tree(cache)
    assert (tree / "data").read_bytes() == (tree / "part/data").read_bytes() == b"pointer\n"
    assert (tree / "link").is_symlink()


def test_the_users_credential_helper_and_headers_are_used(patch, tmp_path, cache):
    head = commit(main := tmp_path / "main", {"file": "1\n"})
    git(main, "update-server-info")
    files = {f"/main/{name}": (main / ".git" / name).read_bytes() for name, _ in walk_files(main / ".git")}
    settings = (
        '[credential]\nhelper = "!echo username=me; echo password=pw; :"\n[http]\nextraHeader = X-Ours: 1'
    )
    write_files(tmp_path, {"gitconfig": settings})

    class Private(BaseHTTPRequestHandler):
        def do_GET(self):
            is_known = (self.headers["Authorization"], self.headers["X-Ours"]) == ("Basic bWU6cHc=", "1")
            body = files.get(self.path.partition("?")[0])
            self.send_response(401 if not is_known else 404 if body is None else 200)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()
            self.wfile.write(body if is_known and body else b"")

    with HTTPServer(("127.0.0.1", 0), Private) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        source = f'git = "http://127.0.0.1:{server.server_port}/main"\ncommit = "{head}"'
        patch(source, env={"GIT_CONFIG_GLOBAL": tmp_path / "gitconfig"})
        server.shutdown()
    assert (patched_tree(cache) / "file").read_text() == "1\n"


@pytest.mark.parametrize("other", ["same", "other"])
def test_a_commit_loses_no_file_to_letter_case(tmp_path, other):
    commit(main := tmp_path / "main", {"a": "same", "b": other})
    listing = git(main, "ls-tree", "HEAD").replace("\ta", "\tREADME").replace("\tb", "\treadme")
    tree = subprocess.check_output(["git", "mktree"], cwd=main, input=listing, text=True).strip()
    git(main, "update-ref", "HEAD", git(main, "commit-tree", "-m", "twin", tree))
    (scratch := tmp_path / "scratch").mkdir()
    arguments = str(main), git(main, "rev-parse", "HEAD"), "", False, scratch
    if is_case_insensitive(tmp_path) and other != "same":
        with pytest.raises(FelloeError, match="both 'README' and 'readme'"):
            export(*arguments)
    else:
        unpack(export(*arguments)[1], out := tmp_path / "out", "main")
        assert [(out / name).read_text() for name in ("README", "readme")] == ["same", other]


def test_git_commit_and_unreachable_remote(patch, daemon, tmp_path, cache):
    old = commit(tmp_path / "served/main", {"file": "old\n"})
    commit(tmp_path / "served/main", {"file": "new\n"})
    assert f"{daemon}/absent" in patch(f'git = "{daemon}/absent"\ncommit = "{old}"', code=3).err
    patch(f'git = "{daemon}/main"\ncommit = "{old.upper()}"')
    assert (patched_tree(cache) / "file").read_text() == "old\n"


def test_local_source_is_never_changed_even_through_links(patch, tmp_path, cache):
    checkout = write_files(
        tmp_path / "my 'checkout'", {"own": "a\n", ".git/HEAD": "", ".venv/pyvenv.cfg": ""}
    )
    write_files(tmp_path, {"outside": "a\n"})
    (checkout / "link").symlink_to(tmp_path / "outside")
    (checkout / "bazel-out").symlink_to(tmp_path)
    edits = {"e.toml": 'reason = "r"\n[[edits]]\nfiles = "*"\nfind = "a"\nreplace = "b"\ncount = 2'}
    patch(
        'url = "http://127.0.0.1:1/a"', "--source", checkout, more='[[patches]]\nfile = "e.toml"', files=edits
    )
    assert {path.name: path.read_text() for path in patched_tree(cache).iterdir()} == {
        "own": "b\n",
        "link": "b\n",
    }
    assert (checkout / "own").read_text() == (tmp_path / "outside").read_text() == "a\n"


def test_what_is_left_out_of_a_checkout_is_named(patch, tmp_path, cache):
    commit(checkout := tmp_path / "checkout", {".gitignore": "*.gen\n", "a.gen": ""})
    assert "ignored by git: a.gen" in patch('url = "http://127.0.0.1:1/a"', "--source", checkout).err
    assert os.listdir(patched_tree(cache)) == [".gitignore"]


def test_offline_without_git_a_diff_cannot_be_applied(patch, tmp_path):
    checkout = write_files(tmp_path / "checkout", {"f": "a\n"})
    files = {"fix.patch": "Why.\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"}
    words = 'url = "http://127.0.0.1:1/a"', "--source", checkout, "--offline"
    more = '[[patches]]\nfile = "fix.patch"\nrequired = false'
    error = patch(*words, more=more, files=files, env={"PATH": tmp_path}, code=3).err
    assert "no working git" in error
    assert "Install git" in error


def test_the_lock_file_is_written_through_its_link(patch, archive):
    Path("shared.lock").write_bytes(b"schema = 1\r\n")
    Path("felloe.lock").symlink_to("shared.lock")
    with serving({"/a.tgz": archive}) as server:
        patch(f'url = "{server.url}/a.tgz"')
    content = Path("shared.lock").read_bytes()
    assert (sha256(archive).encode() in content, content.count(b"\r\n")) == (True, content.count(b"\n"))


def test_missed_patch_names_itself_and_the_file(patch, tmp_path):
    checkout = write_files(tmp_path / "checkout", {"file.c": "z\n"})
    files = {"fix.patch": "Why.\n--- a/file.c\n+++ b/file.c\n@@ -1 +1 @@\n-a\n+b\n"}
    arguments, more = (
        ('url = "http://127.0.0.1:1/a"', "--source", checkout),
        '[[patches]]\nfile = "fix.patch"\n',
    )
    assert "Patch fix.patch does not apply: file.c" in patch(*arguments, more=more, files=files, code=1).err
    assert (
        "warning: Patch fix.patch: file.c"
        in patch(*arguments, more=more + "required = false", files=files).err
    )
