"""Made-up crates, a loopback registry as the user's mirror, and the project `demo` that uses them."""

import gzip
import hashlib
import io
import json
import tarfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.support.server import serving


def manifest(name, version="1.0.0", rest=""):
    return f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2021"\nlicense = "MIT"\n{rest}\n'


def crate(name, version, code, rest="", files=()):
    """The bytes of a .crate, which are the same each time."""
    members = {"Cargo.toml": manifest(name, version, rest), "src/lib.rs": code, **dict(files)}
    members["LICENSE"] = f"The licence of {name} {version}.\n"
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for path, text in members.items():
            member = tarfile.TarInfo(f"{name}-{version}/{path}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue(), mtime=0)


class Registry:
    """Cargo's sparse protocol. Its crates have no dependencies, and names of four letters or more."""

    def __init__(self, server):
        self.server, self.index = server, f"sparse+{server.url}/index/"
        server.files["/index/config.json"] = json.dumps({"dl": f"{server.url}/files"}).encode()

    def publish(self, name, version, code, rest="", files=()):
        content = crate(name, version, code, rest, files)
        checksum, page = hashlib.sha256(content).hexdigest(), f"/index/{name[:2]}/{name[2:4]}/{name}"
        entry = {"name": name, "vers": version, "deps": [], "features": {}, "cksum": checksum}
        self.server.files[page] = self.server.files.get(page, b"") + f"{json.dumps(entry)}\n".encode()
        self.server.files[f"/files/{name}/{version}/download"] = content
        return checksum


@contextmanager
def mirror(monkeypatch, home):
    """Yields a registry, which the settings in the user's Cargo home put in the usual one's place."""
    with serving() as server:
        registry = Registry(server)
        Path(home).mkdir(parents=True, exist_ok=True)
        Path(home, "config.toml").write_text(
            f'source.crates-io.replace-with = "mine"\nsource.mine.registry = "{registry.index}"\n'
            f'registries.private.index = "{registry.index}"\nnet.retry = 0\n'
        )
        monkeypatch.setenv("CARGO_HOME", str(Path(home).absolute()))
        yield registry


def maturin_project(dependencies, code, *, rest="", folder=""):
    """The files of `demo`, a program in Rust. With a `folder`, its crate is there."""
    rest += f"\n# {uuid.uuid4()}"  # The cache then has no record of its crates.
    pyproject = '[build-system]\nrequires = ["maturin>=1.9"]\nbuild-backend = "maturin"\n'
    pyproject += '[project]\nname = "demo"\ndynamic = ["version"]\n'
    pyproject += f'[tool.maturin]\nbindings = "bin"\nmanifest-path = "{folder}Cargo.toml"\n'
    return {
        "pyproject.toml": pyproject,
        f"{folder}Cargo.toml": manifest("demo", rest=f"{rest}\n[dependencies]\n{dependencies}"),
        f"{folder}src/main.rs": code,
    }
