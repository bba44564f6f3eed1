"""A small Bzlmod project, and a registry of plain files on loopback."""

import base64
import hashlib
import json
import uuid

from tests.support.cli import felloe
from tests.support.plain import write_files
from tests.support.server import tar_of

PUBLIC = 'visibility = ["//visibility:public"]'
EXTENSION = """
#include <Python.h>
int middle(void);
static PyObject *number(PyObject *self, PyObject *unused) { return PyLong_FromLong(middle()); }
static PyMethodDef methods[] = {{"number", number, METH_NOARGS, ""}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "small", 0, -1, methods};
PyMODINIT_FUNC PyInit_small(void) { return PyModule_Create(&module); }
"""
RECIPE = """
schema = 3
name = "small"
include = ["bazel-rules"]
python = ["3.13"]
releases = [{{ version = "1.0" }}]
source = [{{ url = "http://127.0.0.1:1/small.tar.gz" }}]
needs.disk_mb = 1
build.stage = {{ "{made}" = "bazel-bin/{made}" }}
test.commands = [["python", "-c", "import small; assert small.number() == {number}, small.number()"]]

[bazel]
version = "{version}"
targets = ["//:small"]
bazelrc = "bazelrc.j2"
registries = ["{registry}"]
"""


def integrity(content):
    return "sha256-" + base64.b64encode(hashlib.sha256(content).digest()).decode()


def module_file(name, version="1.0", **depends):
    lines = (f'bazel_dep(name = "{other}", version = "{wanted}")\n' for other, wanted in depends.items())
    return f'module(name = "{name}", version = "{version}")\n{"".join(lines)}'


def publish(server, folder, name, files, version="1.0", **depends):
    """Put a module in the server's registry. Its archive is new to every cache."""
    declaration = module_file(name, version, **depends)
    files = {"MODULE.bazel": declaration, "LICENSE": f"{uuid.uuid4()}", **files}
    archive = server.files[f"/{name}-{version}.tar.gz"] = tar_of(write_files(folder / name, files))
    source = {"url": f"{server.url}/{name}-{version}.tar.gz", "integrity": integrity(archive)}
    home = f"/modules/{name}/{version}"
    server.files[f"{home}/MODULE.bazel"] = declaration.encode()
    server.files[f"{home}/source.json"] = json.dumps({**source, "strip_prefix": "top"}).encode()


def c_library(name, body, *deps):
    build = f'cc_library(name = "{name}", srcs = ["a.c"], hdrs = ["a.h"], deps = {list(deps)}, {PUBLIC})'
    declarations = "".join(f"int {dep[1:]}(void);\n" for dep in deps)
    return {"BUILD": build, "a.h": "", "a.c": f"{declarations}int {name}(void) {{ return {body}; }}\n"}


class Small:
    """`small.number()` is what the module `middle` makes of the module `leaf`: 42."""

    def __init__(self, folder, server, version, *, compiled=True, number=42):
        self.folder, self.server, self.source = folder, server, folder / "source"
        self.toml, self.bazelrc = folder / "recipe" / "recipe.toml", folder / "recipe" / "bazelrc.j2"
        if compiled:
            leaf, middle = c_library("leaf", "40"), c_library("middle", "leaf() + 2", "@leaf")
            build = """
cc_binary(name = "small.so", srcs = ["small.c"], linkshared = True,
    deps = ["@middle", "@rules_python//python/cc:current_py_cc_headers"])
alias(name = "small", actual = "small.so")
"""
        else:
            leaf = {"BUILD": f'filegroup(name = "leaf", srcs = ["a.txt"], {PUBLIC})', "a.txt": "40\n"}
            adding = 'cmd = "echo $$(($$(cat $<) + 2)) > $@"'
            middle = {
                "BUILD": f'genrule(name = "middle", srcs = ["@leaf"], outs = ["b"], {adding}, {PUBLIC})'
            }
            writing = """cmd = "echo \\"def number(): return $$(cat $(SRCS) | paste -sd+)\\" > $@\""""
            build = f'genrule(name = "small", srcs = ["@middle"], outs = ["small.py"], {writing})\n'
        publish(server, folder / "modules", "leaf", leaf)
        publish(server, folder / "modules", "middle", middle, leaf="1.0")
        declaration = module_file("small", middle="1.0", rules_python="1.0") + f"# {uuid.uuid4()}\n"
        write_files(self.source, {"MODULE.bazel": declaration, "BUILD": build, "small.c": EXTENSION})
        made = "small.so" if compiled else "small.py"
        recipe = RECIPE.format(version=version, registry=server.url, made=made, number=number)
        # The release makes the cache's pins this test's own.
        recipe = recipe.replace('"1.0"', f'"1.0.{uuid.uuid4().int % 10**9}"')
        write_files(self.toml.parent, {"recipe.toml": recipe, "bazelrc.j2": ""})
        if version.startswith("9"):
            others = "".join(f"{name} = {{}}\n" for name in ("abseil-cpp", "rules_apple", "rules_swift"))
            self.toml.write_text(f"{recipe}\n[bazel.modules]\n{others}")

    def run(self, *words, command="build", **options):
        return felloe(command, self.toml, "--source", self.source, *words, **{"cwd": self.folder, **options})

    def build(self, *words, **options):
        (artifact,) = self.run("--json", *words, **options).json["artifacts"]
        assert artifact["verified"] == "tested"
        return artifact
