"""Fakes of Bazel's official downloads, which cannot be had, and of a conda channel that lacks things."""

import hashlib
import io
import json
import tarfile
import zipfile

from felloe.targets import host_platform


def fake_bazel(version):
    """Like an official binary, it ends in a zip that holds a JDK. It only tells its version."""
    content = io.BytesIO(f"#!/bin/sh\necho 'bazel {version}'\nexit\n".encode())
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr(zipfile.ZipInfo("embedded_tools/jdk/release"), "")
    return content.getvalue()


def write_program(path, content):
    path.write_bytes(content)
    path.chmod(0o755)
    return path


def fake_channel(*versions):
    """The files, by their path on a server, of a conda-forge that has these Bazels and nothing else."""
    subdir, files, packages = host_platform().conda_subdir, {}, {}
    for version in versions:
        index = {"name": "bazel", "version": version, "build": "0", "build_number": 0, "subdir": subdir}
        members = {"bin/bazel": fake_bazel(version), "info/files": b"bin/bazel\n"}
        package = _tar({**members, "info/index.json": json.dumps(index).encode()})
        files[f"/conda-forge/{subdir}/bazel-{version}-0.tar.bz2"] = package
        packages[f"bazel-{version}-0.tar.bz2"] = {**index, "sha256": hashlib.sha256(package).hexdigest()}
    for folder, listed in ((subdir, packages), ("noarch", {})):
        repodata = {"info": {"subdir": folder}, "packages": listed}
        files[f"/conda-forge/{folder}/repodata.json"] = json.dumps(repodata).encode()
    return files


def _tar(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
