"""`shell`, on a recipe without Bazel for speed. test_guide.py runs Bazel in one."""

import os
import pty
import re
import select
import shlex
import shutil
import signal
import subprocess
import time
import tomllib
import uuid
from pathlib import Path

import pytest

from felloe.store.cache import Cache
from tests.support.cli import FELLOE, ROOT, environment, felloe
from tests.support.plain import write_files
from tests.support.tiny import Tiny, edit

RECIPE = """\
schema = 3
compiler.native = "system"
build.discover_requires = false
name = "{name}"
python = ["3.13"]
releases = [{{ version = "0.9" }}, {{ version = "1.0" }}]
source = [{{ url = "http://127.0.0.1:1/none.tar.gz" }}]
needs.disk_mb = 1
build.env.GREETING = "hello {{{{ release }}}}"
test.commands = [["true"]]

[[patches]]
file = "first.patch"
when = {{ python = ">=3.9" }}
"""
FIRST = "The first.\n--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-original\n+patched\n"


@pytest.fixture
def name(tmp_path):
    name = f"sample-{uuid.uuid4().hex[:8]}"
    write_files(
        tmp_path / "recipes" / name, {"recipe.toml": RECIPE.format(name=name), "patches/first.patch": FIRST}
    )
    files = {"a.txt": "original\n", "gone.txt": "x\n", "run.sh": "true\n", "dos.txt": "1\r\n2\r\n"}
    files |= {"build/tool.py": "1\n", "bazel-rules/BUILD": "1\n", "logo.png": b"\x89PNG\0"}
    write_files(tmp_path / "src", {**files, ".gitattributes": "*.txt text -diff\n", ".gitignore": "*.cfg\n"})
    yield name
    shutil.rmtree(Cache().area("edits") / name, ignore_errors=True)


def shell(recipe, command, *words, **options):
    return felloe("shell", recipe, "--source", "src", "--command", command, *words, **options)


def kept(name):
    return sorted((Cache().area("edits") / name).glob("*"))


def test_a_command_runs_in_the_patched_tree_with_the_builds_environment(name):
    command = 'cat a.txt; echo "$GREETING" "${MINE:-unset}"; python -V; cat; exit 7'
    result = shell(name, command, code=7, env={"MINE": "leaked"}, stdin=b"typed\n")
    assert re.fullmatch(r"patched\nhello 1.0 unset\nPython 3.13.\d+\ntyped\n", result.out)
    assert not kept(name)


def test_saved_edits_are_applied_by_the_recipe_and_outputs_are_left_out(name):
    edits = (
        "echo edited > a.txt; rm gone.txt; chmod +x run.sh; printf '1\\r\\n3\\r\\n' > dos.txt; touch empty; "
        "printf new > 'ré sumé.cfg'; echo 2 > build/tool.py; echo 3 > build/new.py; "
        "echo 2 > bazel-rules/BUILD; "
    )
    outputs = (
        "ln -s /tmp bazel-bin; mkdir dist x.egg-info; echo 1 > dist/a; echo 1 > x.egg-info/b; echo 1 > m.o; "
    )
    others = (
        "printf '\\0' >> logo.png; ln -s a.txt link; mkdir -p deps/build; printf '\\351' > deps/build/BUILD"
    )
    result = shell(name, edits + outputs + others, "--save", "mine", "--reason=--- why")
    named = "source/bazel-bin, source/dist/, source/m.o, source/x.egg-info/"
    assert f"Not kept, as the outputs of programs: {named}" in " ".join(result.err.split())
    assert not kept(name)
    assert not re.search(
        "bazel-bin|dist|egg-info|m.o\n", Path(f"recipes/{name}/patches/mine.patch").read_text("latin-1")
    )
    check = (
        "test -x run.sh -a -e empty -a ! -e gone.txt && cat a.txt dos.txt build/*.py bazel-rules/BUILD r*.cfg"
    )
    check += "; readlink link; cat logo.png deps/build/BUILD | od -An -tx1 | tr -d ' '"
    assert shell(name, check).out == "edited\n1\r\n3\r\n3\n2\n2\nnewa.txt\n89504e470000e9\n"
    assert Path("src/a.txt").read_text() == "original\n"
    cells = felloe("plan", name, "--release", "0.9,1.0", "--json").json["cells"]
    assert [cell["patches"] for cell in cells] == [["first.patch"], ["first.patch", "mine.patch"]]
    assert cells[1]["patch_reasons"]["mine.patch"] == "--- why"


def test_what_no_patch_holds_is_kept_or_named_wherever_it_lies(name):
    made = ["source/libfoo.a", "home/notes", "notes", "env/pyvenv.cfg", "source/part/.git/HEAD"]
    command = "mkdir -p part/.git empty; echo 1 > part/a.c; ln -s /tmp out; echo 1 > $TMPDIR/scratch; cd ..; "
    command += "".join(f"echo mine > {path}; " for path in made) + "rm env/bin/python"
    result = shell(name, command)
    folder, patch = kept(name)
    assert {path: (folder / path).read_text() for path in made} == dict.fromkeys(made, "mine\n")
    assert ((folder / "source/out").is_symlink(), (folder / "source/empty").is_dir()) == (True, True)
    assert re.findall(r"\+\+\+ (.*)", patch.read_text()) == ["b/part/a.c"]
    assert all(path in result.err for path in [*made, "tmp/scratch", "env/bin/python"])


@pytest.mark.slow
def test_edits_that_together_are_too_large_for_a_patch_are_all_kept(name):
    command = "echo edited > a.txt; for n in 1 2 3 4 5; do yes $n | head -c 3000000 > large$n; done"
    result = shell(name, command)
    (folder,) = kept(name)
    assert (folder / "source/a.txt").read_text() == "edited\n"
    assert [path.stat().st_size for path in folder.glob("source/large*")] == [3_000_000] * 5
    assert "A patch cannot hold the changes to source/a.txt" in result.err


def test_saving_writes_through_the_recipes_link_and_keeps_its_form(name, tmp_path):
    link, real = Path(f"recipes/{name}/recipe.toml"), Path(f"recipes/{name}/real.toml")
    text = link.read_text().partition("\n[[patches]]")[0] + 'patches = [{ file = "first.patch" }]  # Ours.\n'
    real.write_text(text, encoding="utf-8-sig", newline="\r\n")
    real.chmod(0o640)
    link.unlink()
    link.symlink_to(real.name)
    before = real.read_bytes()
    shell(name, "echo edited > a.txt", "--save", "mine", "--reason", "Why.")
    entry = b', {file = "mine.patch", when = {release = "1.0"}}]  # Ours.'
    assert real.read_bytes() == before.replace(b"]  # Ours.", entry)
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)


def test_a_failed_command_saves_nothing_and_the_printed_command_resumes_its_edits(name):
    result = shell(name, "echo edited > a.txt; exit 4", "--save", "mine", "--reason", "Why.", code=4)
    assert not Path(f"recipes/{name}/patches/mine.patch").exists()
    words = shlex.split(re.search(r"To go on with them: felloe (.*)", result.err)[1])
    felloe(*words, "--command", "grep edited a.txt", "--save", "mine", "--reason", "Why.")
    assert "+edited" in Path(f"recipes/{name}/patches/mine.patch").read_text("latin-1")
    assert not kept(name)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
def test_edits_outlive_a_felloe_that_is_stopped(name, number):
    command = "echo edited > a.txt; echo ready; read _"
    words = [*FELLOE, "shell", name, "--source", "src", "--command", command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(number)
        process.wait(60)
    result = shell(name, "cat a.txt")
    (file,) = kept(name)
    assert "+edited" in file.read_text()
    assert (result.out, str(file) in result.err) == ("patched\n", True)


def test_ctrl_c_belongs_to_the_interactive_shell(name):
    pid, terminal = pty.fork()
    if not pid:
        os.execve(FELLOE[0], [*FELLOE, "shell", name, "--source", "src"], environment({"SHELL": "bash"}))

    def until(text):
        seen, deadline = "", time.monotonic() + 600
        while text not in seen:
            assert select.select([terminal], [], [], deadline - time.monotonic())[0], seen
            seen += os.read(terminal, 4096).decode(errors="replace")
        return seen

    try:
        until(f"(felloe {name})")
        os.write(terminal, b"sh -c 'echo $((6 * 7))nd; exec sleep 900'\n")
        until("42nd")
        os.write(terminal, b"\x03")
        until(f"(felloe {name})")
        os.kill(pid, signal.SIGINT)  # As it gets from a shell without job control.
        os.write(terminal, b"echo edited > a.txt; exit 5\n")
        assert "Your edits to a.txt are not in the recipe." in until("--reason TEXT")
    except BaseException:
        os.kill(pid, signal.SIGTERM)
        raise
    finally:
        status = os.waitpid(pid, 0)[1]
        os.close(terminal)
    assert os.waitstatus_to_exitcode(status) == 5


def test_an_installed_recipe_is_extended_and_keeps_its_own_patches(name, tmp_path):
    package = shutil.copytree(ROOT / "src" / "felloe", tmp_path / "site-packages" / "felloe")
    bundled = Path(shutil.move("recipes", package / "bundled" / "recipes"))
    before = sorted(bundled.rglob("*"))
    env = {"PYTHONPATH": package.parent}
    shell(name, "echo edited >> a.txt", "--save", "mine", "--reason", "Why.", env=env)
    assert sorted(bundled.rglob("*")) == before
    assert tomllib.loads(Path(f"recipes/{name}/recipe.toml").read_text())["extends"] == name
    assert shell(name, "cat a.txt", env=env).out == "patched\nedited\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--save", "mine"], "Add --reason"),
        (["--reason", "Why."], "Add --save"),
        (["--save", "../mine", "--reason", "Why."], "plain name"),
        (["--save", "first", "--reason", "Why."], "exists already"),
        (["--release", "all"], "one cell"),
        (["--resume", "absent.patch"], "Cannot read absent.patch"),
    ],
)
def test_a_wrong_request_is_refused_before_the_shell_opens(name, words, message):
    result = shell(name, "echo opened", *words, code=2)
    assert (result.out, message in result.err) == ("", True)


def test_saving_nothing_is_an_error(name):
    assert "no edits to save" in shell(name, "true", "--save", "mine", "--reason", "Why.", code=1).err


def test_the_record_that_felloes_own_git_reads_is_not_in_the_shells_folder(name):
    """That git is not confined, and would obey a config file that the project's code left there."""
    result = shell(name, "echo edited > a.txt; find .. -name info -type d -not -path '../env/*'")
    assert (result.out, len(kept(name))) == ("", 1)


def test_the_whole_tree_is_kept_if_its_edits_cannot_be_read(name):
    records = Cache().area("edits") / ".snapshots"
    command = f'echo edited > a.txt; for index in "{records}"/*{name}*/index; do echo damage > "$index"; done'
    result = shell(name, command, "--no-sandbox", code=1)
    (folder,) = kept(name)
    assert ((folder / "source/a.txt").read_text(), str(folder) in result.err) == ("edited\n", True)


@pytest.mark.slow
def test_the_shell_opens_though_bazel_cannot_load_the_targets(tmp_path):
    tiny = Tiny(tmp_path)
    edit(tiny.toml, "downloads = false", "")
    tiny.append(tiny.source / "BUILD", "no_such_rule()")
    result = tiny.run("--command", "tail -n 1 BUILD", command="shell")
    assert (result.out, "not all fetched" in result.err) == ("no_such_rule()\n", True)
