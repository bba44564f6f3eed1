"""External repositories for the tiny project, got in each of the ways that a workspace gets them."""

import json
import shutil
import tomllib
import uuid
from pathlib import Path

from tests.support.plain import sha256, write_files
from tests.support.server import tar_of
from tests.support.sources import commit, git
from tests.support.tiny import allow, edit

LIBRARY = 'cc_library(name = "lib", hdrs = glob(["**/*.h"]), visibility = ["//visibility:public"])\n'
PASSWORD = "correct-horse-battery"
_LOADS = """
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository", "new_git_repository")
load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
load("//:rules.bzl", "generated", "scripted")
"""
_RULES = """
def _generated(ctx):
    ctx.download(ctx.attr.url, "list.h")
    ctx.symlink(Label("//:library.txt"), "BUILD")
    ctx.file("generated.h", '#include "list.h"\\n// Made in %s\\n' % ctx.path("."))

generated = repository_rule(_generated, attrs = {"url": attr.string()})

def _scripted(ctx):
    code = "import sys, urllib.request as r; r.urlretrieve(sys.argv[1], 'scripted.h')"
    result = ctx.execute(["python", "-c", code, ctx.attr.url])
    if result.return_code:
        fail(result.stderr)
    ctx.symlink(Label("//:library.txt"), "BUILD")

scripted = repository_rule(_scripted, attrs = {"url": attr.string()})
"""


def header(name, value=1):
    """Unlike any in the tests' cache."""
    return f"#define {name.upper()} {value}\n// {uuid.uuid4()}\n"


class Upstream:
    """The project compiles only if each repository's header defines its name as 1."""

    def __init__(self, tiny, server, daemon):
        self.tiny, self.server, self.daemon = tiny, server, daemon
        self.commits, self.hashes = {}, {}
        allow(tiny.toml, "read", daemon.folder)  # For the downloads that are files.
        write_files(tiny.source, {"rules.bzl": _RULES, "library.txt": LIBRARY})
        tiny.append(tiny.source / "WORKSPACE", _LOADS)

    def declare(self, rule, name, **attributes):
        words = ", ".join(f"{key} = {value!r}" for key, value in {"name": name, **attributes}.items())
        self.tiny.append(self.tiny.source / "WORKSPACE", f"{rule}({words})")
        self.use(name)

    def use(self, name):
        edit(self.tiny.source / "BUILD", '":answer",', f'":answer", "@{name}//:lib",')
        check = f'#include "{name}.h"\n_Static_assert({name.upper()} == 1, "{name}");'
        self.tiny.append(self.tiny.source / "module.c", check)

    def publish(self, name, files=None):
        """Commit to the daemon's repository of this name, and move its tag there. Returns its address."""
        folder = self.daemon.folder / name
        self.commits[name] = commit(folder, files or {"BUILD": LIBRARY, f"{name}.h": header(name)})
        git(folder, "tag", "--force", "v1")
        return f"{self.daemon.url}/{name}"

    def archive(self, name, files):
        content = tar_of(write_files(self.tiny.folder / name, files))
        self.hashes[name] = sha256(content)
        return content

    def unhashed(self, name, content):
        """The address of a download. Bazel refuses plain HTTP without a hash, so it is a file's."""
        (path := self.daemon.folder / name).write_bytes(content)
        return path.as_uri()

    def patch(self, name, *patches):
        listed = ", ".join(f'{{ file = "{file}"{more} }}' for file, more in patches)
        self.tiny.append(self.tiny.toml, f"[bazel.repositories.{name}]\npatches = [{listed}]")

    def declare_every_kind(self):
        part = self.publish("part")
        self.publish("tagged", {"BUILD": LIBRARY, "tagged.h": '#include "part/part.h"\n#define TAGGED 0\n'})
        git(self.daemon.folder / "part", "rm", "-q", "BUILD")
        self.publish("part", {"part.h": header("part")})
        git(self.daemon.folder / "tagged", "submodule", "add", "-q", part, "part")
        tagged = self.publish("tagged", {"README": "It has a submodule."})
        self.declare("git_repository", "tagged", remote=tagged, tag="v1", init_submodules=True)

        branch = self.publish("branch", {"top/branch.h": header("branch")})
        self.declare(
            "new_git_repository",
            "branch",
            remote=branch,
            branch="main",
            strip_prefix="top",
            build_file="//:library.txt",
        )

        self.publish("private")
        records = self.daemon.folder / "private" / ".git"
        git(records, "update-server-info")
        for path in filter(Path.is_file, records.rglob("*")):
            self.server.files[f"/private/{path.relative_to(records)}"] = path.read_bytes()
        self.server.files["/private/info/refs?service=git-upload-pack"] = (records / "info/refs").read_bytes()
        remote = self.server.url.replace("//", f"//me:{PASSWORD}@") + "/private"
        self.declare("git_repository", "private", remote=remote, commit=self.commits["private"])

        loose = self.archive("loose", {"BUILD": LIBRARY, "loose.h": header("loose")})
        self.declare("http_archive", "loose", url=self.unhashed("loose.tar.gz", loose), strip_prefix="top")
        self.declare("generated", "generated", url=self.unhashed("list", header("generated").encode()))

        # Its BUILD file does not even load until it is patched.
        files = {"BUILD": f"broken()\n{LIBRARY}", "hashed.h": header("hashed")}
        self.server.files["/hashed.tar.gz"] = self.archive("hashed", files)
        url = f"{self.server.url}/hashed.tar.gz"
        self.declare("http_archive", "hashed", url=url, sha256=self.hashes["hashed"], strip_prefix="top")

        self.use("replaced")
        edits = 'reason = "Why."\n[[edits]]\nfiles = "*.h"\nfind = "D 0"\nreplace = "D 1"\n'
        diff = "Why.\n--- a/BUILD\n+++ b/BUILD\n@@ -1,2 +1 @@\n-broken()\n " + LIBRARY
        write_files(self.tiny.recipe / "patches", {"one.toml": edits, "load.patch": diff})
        self.patch("tagged", ("one.toml", ""))
        self.patch("hashed", ("load.patch", ""), ("one.toml", ", required = false"))
        self.patch("absent", ("one.toml", ""))
        self.patch("loose", ("load.patch", ', when.release = "9"'))
        self.patch("replaced", ("one.toml", ""))
        files = f'files = {{ BUILD = {json.dumps(LIBRARY)}, "replaced.h" = "#define REPLACED 0" }}'
        self.tiny.append(self.tiny.toml, files)

    def vanish(self):
        shutil.rmtree(self.daemon.folder)

    def pins(self):
        groups = tomllib.loads((self.tiny.folder / "felloe.lock").read_text())["pins"]
        (files,) = (group["files"] for group in groups if group["kind"] == "bazel-downloads")
        return {pin["name"]: pin for pin in files}

    def assert_pinned(self):
        pins = self.pins()
        snapshots = {name for name, pin in pins.items() if "file" in pin}
        assert snapshots == {"tagged", "branch", "private", "loose", "generated"}
        for name, reference in (("tagged", "v1"), ("branch", "main"), ("private", self.commits["private"])):
            assert (pins[name]["version"], pins[name]["commit"]) == (reference, self.commits[name])
        assert pins["loose"]["received"] == self.hashes["loose"]
        assert PASSWORD not in (self.tiny.folder / "felloe.lock").read_text()

    def assert_recorded(self, artifact):
        text = Path(artifact["manifest"]).read_text()
        missed = {it["name"]: " ".join(it["missed"]) for it in json.loads(text)["patches"]}
        assert "0 match" in missed.pop("@hashed:one.toml")
        assert "does not use" in missed.pop("@absent:one.toml")
        applied = ("answer.patch", "@tagged:one.toml", "@hashed:load.patch", "@replaced:one.toml")
        assert missed == dict.fromkeys(applied, "")
        sbom = Path(artifact["path"] + ".cdx.json").read_text()
        assert self.commits["tagged"] in text
        assert self.commits["tagged"] in sbom
        assert PASSWORD not in text + sbom
