"""The files that felloe and its peers work on in `benchmarks/sets.py`, as a package index in a folder."""

import hashlib
import html
import re
import shutil
import subprocess
import zipfile

from packaging.utils import canonicalize_name, parse_sdist_filename
from uv import find_uv_bin

from benchmarks.requirements import WITH_WHEELS
from felloe.net.pypi import PackageIndex
from felloe.system.report import Reporter
from felloe.tools.uv_settings import resolver_variables

PYTHON = "3.13"
# None has a wheel for this Python on Linux, or needs a library that the peers would have to be given.
NATIVE = {
    "annoy": "1.17.3",
    "chroma-hnswlib": "0.7.6",
    "crcmod": "1.7",
    "fasttext": "0.9.3",
    "netifaces": "0.11.0",
    "pycosat": "0.6.6",
    "python-geohash": "0.8.5",
    "webrtcvad": "2.0.10",
}
# None has a wheel at all, or requires another package.
PURE = {
    "antlr4-python3-runtime": "4.9.3",
    "blinker": "1.4",
    "docopt": "0.6.2",
    "itsdangerous": "0.24",
    "pyaes": "1.6.1",
    "pycparser": "2.19",
    "pyperclip": "1.8.2",
    "ratelimit": "2.2.1",
    "sgmllib3k": "1.0.0",
    "termcolor": "1.1.0",
    "unicodecsv": "0.14.1",
    "wget": "3.2",
}
# What they need to build and to run, with all that these need in turn.
WHEELS = ["setuptools", "wheel", "pybind11", "numpy", "nose"]


def lines_for(releases):
    return "".join(f"{name}=={version}\n" for name, version in releases.items())


def download_sdists(pip, files):
    """No code of theirs runs here, where there is a network."""
    subprocess.run([pip, "download", "-q", "--only-binary=:all:", f"--dest={files}", *WHEELS], check=True)
    index = PackageIndex(Reporter())
    for name, version in {**NATIVE, **PURE}.items():
        sdist = next(file for found, file in index.sdists(name) if str(found) == version)
        index.download(sdist.url, files / sdist.name)


def download_published(pip, files, pins):
    """Pin about 300 packages that all have a wheel, and download those."""
    words = [
        find_uv_bin(),
        "pip",
        "compile",
        "-",
        f"--python={pip.with_name('python')}",
        "--only-binary=:all:",
    ]
    words += ["--no-config", "--no-header", "--no-annotate", "-q", f"--cache-dir={files}-cache", "-o", pins]
    env = resolver_variables(PackageIndex(Reporter()))
    subprocess.run(words, input="\n".join(WITH_WHEELS), text=True, env=env, check=True)
    shutil.rmtree(f"{files}-cache")
    words = [pip, "download", "-q", "--no-cache-dir", "--no-deps", "--only-binary=:all:", "-r", pins]
    subprocess.run([*words, f"--dest={files}"], check=True)


def write_pages(index):
    """List the files of `index`/files as PyPI would: with hashes, and each wheel's metadata."""
    pages = {}
    for path in sorted(index.glob("files/*")):
        attributes = ""
        if path.suffix == ".metadata":
            continue
        if path.suffix == ".whl":
            project = canonicalize_name(path.name.partition("-")[0])
            with zipfile.ZipFile(path) as wheel:
                name = next(filter(re.compile(r"[^/]+\.dist-info/METADATA").fullmatch, wheel.namelist()))
                path.with_name(f"{path.name}.metadata").write_bytes(metadata := wheel.read(name))
            attributes = f' data-core-metadata="sha256={hashlib.sha256(metadata).hexdigest()}"'
        else:
            project = parse_sdist_filename(path.name)[0]
        address = f"../../files/{path.name}#sha256={hashlib.sha256(path.read_bytes()).hexdigest()}"
        pages.setdefault(project, []).append(f'<a href="{html.escape(address)}"{attributes}>{path.name}</a>')
    for project, links in pages.items():
        (index / "simple" / project).mkdir(parents=True, exist_ok=True)
        (index / "simple" / project / "index.html").write_text("\n".join(["<!DOCTYPE html>", *links]))
