"""Real packages in Rust, from their sdists, with no recipe and the crates of Cargo's usual registry."""

import json
import subprocess
import zipfile
from pathlib import Path

import pytest

from felloe.system.files import remove
from tests.support.cli import felloe
from tests.support.isolation import NO_NETWORK

pytestmark = pytest.mark.slow

RPDS, BCRYPT = "rpds-py==2026.12.2", "bcrypt==5.1.0"
USES = {
    RPDS: """
import rpds
one = rpds.HashTrieMap(a=1)
assert (dict(one.insert("b", 2)), dict(one)) == ({"a": 1, "b": 2}, {"a": 1})
""",
    # It carries its crates, and compiles C.
    "orjson==3.13.0": """
import datetime, orjson
assert orjson.dumps({"é": [1.5, datetime.date(2020, 1, 2)]}) == '{"é":[1.5,"2020-01-02"]}'.encode()
assert orjson.loads(b'{"a": [1e3, null]}') == {"a": [1000.0, None]}
""",
    # It has no Cargo.lock.
    "tiktoken==0.14.0": """
import tiktoken
ranks = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256, b"abc": 257}
encoding = tiktoken.Encoding("own", pat_str=r"\\w+|\\s+", mergeable_ranks=ranks, special_tokens={})
assert encoding.encode("abc abd") == [257, 32, 256, 100]
""",
    # It links OpenSSL. The values are the second test case of the specification of GCM.
    "cryptography==51.0.1": """
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
sealed = AESGCM(bytes(16)).encrypt(bytes(12), bytes(16), None)
assert sealed.hex() == "0388dace60b6a392f328c2b971b2fe78ab6e47d42cec13bdf53a67b21257bddf"
assert rsa.generate_private_key(65537, 2048).key_size == 2048
""",
}


def words_for(requirement, python):
    return f"--package={requirement}", f"--no-binary={requirement.partition('=')[0]}", f"--python={python}"


def build(requirement, *words, python="3.13", **options):
    (artifact,) = felloe("build", *words_for(requirement, python), "--json", *words, **options).json[
        "artifacts"
    ]
    return artifact


@pytest.mark.parametrize("requirement", USES)
def test_it_builds_and_works(requirement, test_cache):
    artifact = build(requirement, "--wheelhouse")
    assert artifact["verified"] == "tested"
    interpreter = next(test_cache.glob(f"felloe/store/python-{'[0-9a-f]' * 20}/files/bin/python3.13"))
    for wheel in Path("dist").glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall("installed")
    subprocess.run([*NO_NETWORK, interpreter, "-c", USES[requirement]], cwd="installed", check=True)

    components = json.loads(Path(f"{artifact['path']}.cdx.json").read_text())["components"]
    assert any(it.get("purl", "").startswith("pkg:cargo/pyo3-ffi@") for it in components)
    assert any(Path("installed").glob("*.dist-info/licenses/third-party/pyo3-ffi-*/LICENSE-MIT"))
    cache = bytes((test_cache / "felloe").resolve())
    assert [
        file for file in Path("installed").rglob("*") if file.is_file() and cache in file.read_bytes()
    ] == []


@pytest.mark.parametrize("requirement", [RPDS, BCRYPT])
@pytest.mark.parametrize(("platform", "level"), [("linux-aarch64", "emulated"), ("macos-arm64", "inspected")])
def test_maturin_and_setuptools_rust_build_across(requirement, platform, level):
    assert build(requirement, f"--platform={platform}")["verified"] == level


def test_a_free_threaded_wheel_from_reused_crates_is_repeated_from_a_bundle():
    build(RPDS)
    first = build(RPDS, python="3.14t")
    assert (first["verified"], "-cp314-cp314t-" in first["path"]) == ("tested", True)
    felloe("fetch", *words_for(RPDS, "3.14t"), "--bundle=all.tar")
    words = ("--locked", "--offline", "--bundle=all.tar", "--out=again")
    env = {"FELLOE_CACHE": Path("empty").absolute()}
    again = build(RPDS, *words, python="3.14t", env=env, prefix=NO_NETWORK)
    remove(Path("empty"))
    assert again["compiled"] > first["compiled"]
    assert Path(again["path"]).read_bytes() == Path(first["path"]).read_bytes()


def test_a_release_with_an_old_pyo3_is_refused_and_a_later_one_named():
    result = felloe("build", *words_for("rpds-py==0.20.0", "3.14"), "--json", code=1)
    assert "newer than PyO3's maximum supported version (3.13)" in result.err
    assert "The nearest release with a wheel for Python 3.14 is rpds-py==" in result.err
    assert "build" not in [step["name"] for step in result.json["failures"][0]["steps"]]
