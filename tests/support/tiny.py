"""A copy of tests/projects/tiny that a test may change: the smallest real Bazel build."""

import shutil
import uuid

from tests.support.cli import ROOT, felloe
from tests.support.plain import sha256, write_files
from tests.support.server import tar_of


def edit(path, old, new):
    text = path.read_text()
    assert old in text, f"{old!r} is not in {path}"
    path.write_text(text.replace(old, new))


def allow(recipe_file, key, path):
    """Set `sandbox.read` or `sandbox.write` to one path."""
    edit(recipe_file, "schema = 3\n", f'schema = 3\nsandbox.{key} = ["{path}"]\n')


def statuses(cell):
    return {step["name"]: step["status"] for step in cell["steps"]}


def steps_that_ran(cell):
    """Of the steps whose result has a key. Whether a tool was new depends on the tests before."""
    keyed = ("patch", "build", "repair", "verify")
    return [name for name, status in statuses(cell).items() if status == "ran" and name in keyed]


class Tiny:
    def __init__(self, folder, unique=True):
        """A unique copy has never been built, whatever the tests' cache holds."""
        self.folder = folder
        self.source, self.recipe = folder / "src", folder / "recipe"
        for part in ("src", "recipe"):
            shutil.copytree(ROOT / "tests" / "projects" / "tiny" / part, folder / part)
        self.toml = self.recipe / "recipe.toml"
        if unique:
            mark = uuid.uuid4().hex
            edit(self.toml, 'default = "hello"', f'default = "hello-{mark}"')
            self.append(self.source / "answer.c", f'const char *mark = "{mark}";')

    @staticmethod
    def append(path, text):
        path.write_text(f"{path.read_text()}\n{text}\n")

    def words(self, command="build", source=True):
        return [command, self.recipe, "--python", "3.13", *(["--source", self.source] if source else [])]

    def run(self, *words, command="build", source=True, **options):
        return felloe(*self.words(command, source), *words, **{"cwd": self.folder, **options})

    def build(self, *words, **options):
        """The one artifact of a build that must succeed."""
        (artifact,) = self.run("--json", *words, **options).json["artifacts"]
        return artifact


def depend_on(tiny, server, name, *, listed_at=None, query=""):
    """Make the project need a new archive of the server's. Returns its hash."""
    files = {"BUILD": f'cc_library(name = "{name}", visibility = ["//visibility:public"])  # {uuid.uuid4()}'}
    archive = server.files[f"/{name}.tar.gz{query}"] = tar_of(write_files(tiny.folder / name, files))
    url = f"{server.url}/{listed_at or name}.tar.gz{query}"
    tiny.append(
        tiny.source / "WORKSPACE",
        f'load("@bazel_tools//tools/build_defs/repo:http.bzl", get_{name} = "http_archive")\n'
        f'get_{name}(name = "{name}", strip_prefix = "top", sha256 = "{sha256(archive)}", url = "{url}")',
    )
    edit(tiny.source / "BUILD", '":answer",', f'":answer", "@{name}",')
    return sha256(archive)
