"""Made-up sdists of the project `demo`, built with no recipe from a loopback index."""

import hashlib
import io
import json
import tarfile
import uuid
import zipfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.cli import felloe
from tests.support.server import serving

SETUP = "from setuptools import *\n{before}\n"
SETUP += "setup(name='demo', version='1.0', py_modules=[], ext_modules=[{modules}])"
YEAR_2022 = 1_650_000_000


def extension(value="1", top="", name="demo"):
    """C source of a module whose VALUE is that expression."""
    return f"""#include <Python.h>
{top}
static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{name}", NULL, -1}};
PyMODINIT_FUNC PyInit_{name}(void) {{
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "VALUE", {value});
    return module;
}}
"""


def setup_py(modules="Extension('demo', ['demo.c'])", before=""):
    return {"setup.py": SETUP.format(before=before, modules=modules)}


def sdist(files, *, dated=YEAR_2022, requires=()):
    """No two are alike, so that the cache has no record of its remedies."""
    metadata = "".join(f"Requires-Dist: {line}\n" for line in requires)
    metadata = f"Metadata-Version: 2.2\nName: demo\nVersion: 1.0\n{metadata}\n{uuid.uuid4()}\n"
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in {"PKG-INFO": metadata, **files}.items():
            member = tarfile.TarInfo(f"demo-1.0/{name}")
            member.size, member.mtime = len(text.encode()), dated
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


@contextmanager
def published(archive, others=(), lines="demo==1.0"):
    """Writes a requirements.txt whose first index has the sdist, and these further files by name."""
    with serving({}) as server:
        for name, content in {"demo-1.0.tar.gz": archive, **dict(others)}.items():
            page = f"/simple/{name.partition('-')[0].replace('_', '-')}/"
            link = f'<a href="/{name}#sha256={hashlib.sha256(content).hexdigest()}"'
            if name.endswith(".whl"):
                with zipfile.ZipFile(io.BytesIO(content)) as wheel:
                    (metadata,) = (member for member in wheel.namelist() if member.endswith("/METADATA"))
                    server.files[f"/{name}.metadata"] = wheel.read(metadata)
                link += ' data-core-metadata="true"'
            link += f">{name}</a>"
            server.files[f"/{name}"] = content
            server.files[page] = server.files.get(page, b"") + link.encode()
        Path("requirements.txt").write_text(f"--extra-index-url {server.url}/simple\n{lines}\n")
        yield


SET = ("-r", "requirements.txt", "--python", "3.13", "--json")


def build_set(*words, code=0, **options):
    """The cell's entry in the JSON, with the command's `err` and any manifest as `record`."""
    result = felloe("build", *SET, *words, code=code, **options)
    cell = result.json["failures" if code else "artifacts"][0]
    record = {} if code else json.loads(Path(cell["manifest"]).read_text())
    return {**cell, "err": result.err, "record": record}
