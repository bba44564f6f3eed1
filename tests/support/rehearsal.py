"""Puts tests/projects/rehearsal together, and serves what its WORKSPACE fetches."""

import gzip
import io
import shutil
import tarfile
from contextlib import contextmanager
from pathlib import PurePosixPath

from felloe.bazel.repositories import STUBS
from felloe.net import apt
from felloe.tools.fetcher import Fetcher
from tests.support.plain import sha256, write_files
from tests.support.server import serving, tar_of
from tests.support.sources import commit, git_daemon
from tests.support.tensorflow import TEXTOPS

REHEARSAL = TEXTOPS.with_name("rehearsal")
# Each repository's archive in Debian's pool.
_ARCHIVES = {
    "org_tensorflow": (
        "tensorflow_2.14.1+dfsg.orig.tar.xz",
        "9dfff0627def4e999f66a80d0fb57fd0651d12d525dcd67d6c24f1e9bca72b93",
    ),
    "bazel_skylib": (
        "bazel-skylib_1.0.3.orig.tar.xz",
        "b22f0f38d9a1ac565fce8a43df3d284f6b8e5e8775bda54b5cb687bed46b6ea4",
    ),
    "com_google_absl": (
        "abseil_20220623.1.orig.tar.gz",
        "abfe2897f3a30edaa74bc34365afe3c2a3cd012091a97dc7e008f7016adcd5fe",
    ),
    "com_google_protobuf": (
        "protobuf_3.21.12.orig.tar.gz",
        "930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53",
    ),
    "com_google_sentencepiece": (
        "sentencepiece_0.1.97.orig.tar.gz",
        "56430381f45dc6debfd2e0cbde4f039f9499c49ca825af184b0cbf318c17a18f",
    ),
    "com_googlesource_code_re2": (
        "re2_20220601+dfsg.orig.tar.xz",
        "3bc61251da3b0b97be40a8a127818c517c62516e4eda11fc901d29496663df54",
    ),
    "flatbuffers": (
        "flatbuffers_2.0.8+dfsg1.orig.tar.xz",
        "424b8c76568e718a1a05c3fbc6b2070c83b5e55d9b48568fa4f744e9bcd1163a",
    ),
    "icu": ("icu_67.1.orig.tar.gz", "94a80cd6f251a53bd2a997f6f1b5ac6653fe791dfab66e1eb0227740fb86d5dc"),
    "pybind11": (
        "pybind11_2.10.3.orig.tar.gz",
        "5d8c4c5dda428d3a944ba3d2a5212cb988c2fae4670d58075a5a49075a6ca315",
    ),
}


@contextmanager
def served_rehearsal(folder):
    """Yields the source tree. Afterwards the tree is still there, and nothing that it fetches is.

    Beside it, `recipe` is tensorflow-text's with leave to read the one download that is a file.
    """
    source = shutil.copytree(REHEARSAL, folder / "rehearsal")
    shutil.copytree(TEXTOPS / "oss_scripts", source / "oss_scripts")
    with serving() as server, git_daemon(folder / "served") as daemon:
        archives = {name: _offer(server, file, content) for name, file, content in _archives()}
        toolchain = (REHEARSAL / "third_party/empty_toolchain.BUILD").read_text()
        # Bazel refuses plain HTTP without a hash, so this one is a file.
        (releases := daemon.folder / "releases.json").write_text("[]")
        values = {
            "ARCHIVES": archives,
            "GIT_COMMIT": commit(daemon.folder / "docker", {"BUILD": toolchain}),
            "GIT_REMOTE": f"{daemon.url}/docker",
            "RELEASE_LIST": releases.as_uri(),
        }
        (source / "served.bzl").write_text("".join(f"{name} = {it!r}\n" for name, it in values.items()))
        recipe = f'schema = 3\nextends = "tensorflow-text"\nsandbox.read = ["{releases}"]'
        write_files(folder, {"recipe/recipe.toml": recipe})
        yield source
    shutil.rmtree(daemon.folder)


def _archives():
    for name, (file, digest) in _ARCHIVES.items():
        urls = apt.pool_urls(file.partition("_")[0], file)
        path = Fetcher.standalone().downloads.fetch(file, digest, urls, apt.download)
        yield name, file, _as_in_git(path) if name == "icu" else path.read_bytes()
    for name in ("rules_cc", "rules_java"):
        yield name, f"{name}.tar.gz", tar_of(STUBS / name)


def _as_in_git(release):
    """TensorFlow's BUILD file and patch expect ICU's repository, of which a release is one folder."""
    moved = io.BytesIO()
    with tarfile.open(release) as old, tarfile.open(fileobj=moved, mode="w") as new:
        for member in old:
            content = old.extractfile(member) if member.isfile() else None
            member.name = member.name.replace("icu", "icu/icu4c", 1)
            member.pax_headers = {}
            new.addfile(member, content)
    return gzip.compress(moved.getvalue(), 1, mtime=0)


def _offer(server, file, content):
    """The attributes of its rule. tf_http_archive wants a mirror first, and this one lacks the file."""
    server.files[f"/{file}"] = content
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        top = PurePosixPath(archive.next().name).parts[0]
    urls = [f"{server.url}/mirror.tensorflow.org/{file}", f"{server.url}/{file}"]
    return {"urls": urls, "sha256": sha256(content), "strip_prefix": top}
