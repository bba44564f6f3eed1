"""A package index of tiny projects, as a folder that pip, uv and felloe can read or a server can host."""

import hashlib
import html
import json
import re
import tarfile
import tempfile
import zipfile
from pathlib import Path

from tests.support.index_samples import pip_reads
from tests.support.plain import write_files

# A backend that needs nothing, so that a build takes no time. It runs the project's `before.py`, which may
# set REQUIRES.
BACKEND = """
import base64, hashlib, os, runpy, zipfile

def build_wheel(folder, *ignored, **too):
    more = "".join(f"Requires-Dist: {{line}}\\n" for line in runpy.run_path("before.py").get("REQUIRES", ()))
    stem = "{module}-{version}"
    files = {{
        "{module}/__init__.py": open("{module}/__init__.py").read(),
        stem + ".dist-info/METADATA": {metadata!r} + more,
        stem + ".dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
    }}
    def row(name, text):
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        return f"{{name}},sha256={{digest}},{{len(text)}}\\n"
    record = stem + ".dist-info/RECORD"
    files[record] = "".join(row(*item) for item in files.items()) + record + ",,\\n"
    with zipfile.ZipFile(os.path.join(folder, stem + "-py3-none-any.whl"), "w") as wheel:
        for name, text in files.items():
            wheel.writestr(zipfile.ZipInfo(name), text)
    return stem + "-py3-none-any.whl"
"""


def _metadata(name, version, requires, format="2.2"):
    fields = [f"Metadata-Version: {format}", f"Name: {name}", f"Version: {version}"]
    fields += [
        f"Provides-Extra: {extra}" for extra in sorted({*re.findall(r"extra == .(\w+)", " ".join(requires))})
    ]
    return "\n".join([*fields, *(f"Requires-Dist: {line}" for line in requires), ""])


def source_tree(
    folder,
    name,
    version="1.0",
    requires=(),
    *,
    static=True,
    code="",
    before="",
    builds_with=("helper",),
    files=(),
):
    module, metadata = name.replace("-", "_"), _metadata(name, version, requires)
    own = {
        "PKG-INFO": metadata if static else _metadata(name, version, (), "1.0"),
        "pyproject.toml": f"[build-system]\nrequires = {json.dumps(builds_with)}\n"
        'build-backend = "backend"\nbackend-path = ["tools"]\n',
        "tools/backend.py": BACKEND.format(module=module, version=version, metadata=metadata).encode(),
        "before.py": before,
        f"{module}/__init__.py": code,
    }
    return write_files(folder, {**own, **dict(files)})


class SmallIndex:
    def __init__(self, folder):
        self.folder = folder
        self.url = (folder / "simple").as_uri()
        self.wheel("helper")

    @property
    def env(self):
        return pip_reads(self.url)

    def wheel(
        self,
        name,
        version="1.0",
        requires=(),
        tag="py3-none-any",
        code="",
        python="",
        *,
        yanked=False,
        build="",
        module="",
    ):
        stem = f"{name.replace('-', '_')}-{version}"
        path = self._place(name) / f"{'-'.join(filter(None, (stem, build, tag)))}.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{module or name.replace('-', '_')}.py", code)
            wheel.writestr(f"{stem}.dist-info/METADATA", _metadata(name, version, requires))
            wheel.writestr(
                f"{stem}.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
            )
            wheel.writestr(f"{stem}.dist-info/RECORD", "")
        return self._list(path, python, yanked)

    def sdist(self, name, version="1.0", requires=(), *, yanked=False, **settings):
        stem = f"{name.replace('-', '_')}-{version}"
        path = self._place(name) / f"{stem}.tar.gz"
        with tempfile.TemporaryDirectory() as tree, tarfile.open(path, "w:gz") as archive:
            archive.add(source_tree(Path(tree), name, version, requires, **settings), stem)
        return self._list(path, yanked=yanked)

    def _place(self, name):
        (self.folder / "simple" / name).mkdir(parents=True, exist_ok=True)
        return self.folder / "simple" / name

    def _list(self, path, python="", yanked=False):
        """Returns the file's sha256."""
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        limit = f' data-requires-python="{html.escape(python)}"' if python else ""
        limit += ' data-yanked=""' if yanked else ""
        with (path.parent / "index.html").open("a") as page:
            page.write(f'<a href="{path.name}#sha256={sha256}"{limit}>{path.name}</a>\n')
        return sha256


def sdist_recipe(folder, name, sha256, more="", test="", version="1.0"):
    """A recipe of one of the index's sdists, in `folder`/recipes."""
    module = name.replace("-", "_")
    text = f"""
        schema = 3
        name = "{name}"
        python = ["3.13"]
        releases = [{{ version = "{version}", sha256 = "{sha256}" }}]
        source = [{{ pypi = "{name}=={{{{ release }}}}" }}]
        wheel.native = false
        test.commands = [["python", "-c", {json.dumps(test or f"import {module}")}]]
    """
    lines = [line.strip() for line in f"{text}\n{more}".splitlines()]
    return write_files(folder / "recipes" / name, {"recipe.toml": "\n".join(lines)})
