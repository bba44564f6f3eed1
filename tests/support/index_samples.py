"""Wheels, manifests and recipes for these tests, and a folder served over loopback."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.packed import pack_wheel

HOSTILE = "<img src=x onerror=alert(1)> \"a\" 'b' $(touch pwned) `touch pwned` $HOME ${{ x }} ##[error]c"


def pip_reads(*indexes):
    """Variables under which pip, uv and felloe know these indexes and no other."""
    cleared = ("PIP_FIND_LINKS", "PIP_CONSTRAINT", "UV_DEFAULT_INDEX", "UV_INDEX", "UV_EXTRA_INDEX_URL")
    return {
        **dict.fromkeys(cleared),
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_INDEX_URL": indexes[0],
        "PIP_EXTRA_INDEX_URL": " ".join(indexes[1:]) or None,
        "UV_INDEX_URL": indexes[0],
        "UV_NO_CONFIG": "1",
        "UV_PYTHON_DOWNLOADS": "never",
    }


def wheel(folder, name="demo", tag="py3-none-any", *, fields=(), shim=False, code=""):
    metadata = "\n".join(["Metadata-Version: 2.1", f"Name: {name}", "Version: 1.0", *fields, ""])
    files = {f"{name}-1.0.dist-info/METADATA": metadata, **({} if shim else {f"{name}.py": code})}
    return pack_wheel(folder, files, tag, name=name)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def manifest(path, verified="tested", **keys):
    document = {
        **dict.fromkeys(("felloe", "recipe", "summary", "release", "python", "platform", "host"), "x"),
        **{key: [] for key in ("sources", "downloads", "patches", "bundled")},
        **{key: {} for key in ("parameters", "tools", "framework")},
        "tests": {"platform": "x", "commands": [], "packages": [], "warnings": []},
        "schema": 1,
        "file": path.name,
        "sha256": sha256(path),
        "verified": verified,
        "bazelrc": "",
        **keys,
    }
    Path(f"{path}.manifest.json").write_text(json.dumps(document))
    return path


def recipe(folder, top="", tables="", releases=("1.0",), python=("3.9", "3.12")):
    folder.mkdir(exist_ok=True)
    lines = ["schema = 3", 'name = "demo"', f"python = {json.dumps(python)}", top]
    lines += [f'[[releases]]\nversion = "{release}"' for release in releases]
    lines += ['[[source]]\nurl = "https://example.org/demo.tar.gz"', '[test]\ncommands = [["true"]]', tables]
    (folder / "recipe.toml").write_text("\n".join(lines))
    return folder


def snapshot(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Page(HTMLParser):
    """`elements` has the tag, the attributes and the text of each element."""

    def __init__(self, path):
        super().__init__()
        self.elements, self._open = [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.elements.append([tag, dict(attrs), ""])
        if tag not in ("meta", "link", "br"):
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag

    def handle_data(self, data):
        for element in self._open:
            element[2] += data

    def texts(self, tag):
        return [" ".join(text.split()) for name, _, text in self.elements if name == tag]

    @property
    def links(self):
        return [attributes for tag, attributes, _ in self.elements if tag == "a"]


class _Static(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        self.server.paths.append(self.path)

    def send_head(self):
        login = self.server.login
        if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
            return self.send_error(401)
        return super().send_head()


@contextmanager
def hosting(folder, login=""):
    """A static host. Yields a server with `url` and the `paths` asked of it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Static, directory=folder)) as server:
        server.url, server.paths = f"http://127.0.0.1:{server.server_port}", []
        server.login = login
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
