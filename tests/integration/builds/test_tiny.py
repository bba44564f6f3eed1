"""Real Bazel builds of the smallest project."""

import json
import shutil
import subprocess
import tomllib
import zipfile
from pathlib import Path

import pytest

from felloe.store.cache import Cache
from felloe.wheels.formats.registry import read_binary
from tests.support.cli import FELLOE, felloe
from tests.support.isolation import UNSHARE, cache_with_downloads, processes_in
from tests.support.plain import sha256, write_files
from tests.support.server import serving, tar_of
from tests.support.services import free_port
from tests.support.tiny import Tiny, edit, statuses, steps_that_ran


@pytest.mark.core
def test_from_an_http_source_to_a_proven_wheel(tmp_path):
    tiny = Tiny(tmp_path)
    greeting = """it's a "b" #c $(d) {{ e }}, f"""
    # Each of these would break the build if it were let in.
    home = write_files(tmp_path / "home", {".bazelrc": "build --no_such_flag\n"})
    hostile = {
        "HOME": home,
        "BAZELRC": home / ".bazelrc",
        "CC": "false",
        "JAVA_HOME": "/none",
        "CFLAGS": "-oops",
    }
    remote = [
        "--remote-cache",
        f"grpc://127.0.0.1:{free_port()}",
        "--remote-header",
        "Authorization=Bearer sesame-open",
    ]
    archive = tar_of(tiny.source)
    with serving({"/tiny.tar.gz": archive}) as server:
        edit(tiny.toml, "http://127.0.0.1:1", server.url)
        result = tiny.run("--json", "--greeting", greeting, *remote, source=False, env=hostile)
    (artifact,) = result.json["artifacts"]
    wheel = Path(artifact["path"])
    assert wheel == tmp_path / "dist/tiny-1.0-cp313-cp313-manylinux2014_x86_64.manylinux_2_17_x86_64.whl"
    assert (artifact["verified"], artifact["sha256"]) == ("tested", sha256(wheel.read_bytes()))
    assert artifact["compiled"] >= 1
    assert "is down" in result.err
    assert f"pip install dist/{wheel.name}" in result.err
    assert not processes_in(Cache().area("work") / Path(artifact["log"]).name[:15])

    with zipfile.ZipFile(wheel) as packed:
        assert read_binary(packed.read("tiny/_tiny.so"))[0].rpaths == ()
        assert not [name for name in packed.namelist() if bytes(Cache().root) in packed.read(name)]

    text = Path(artifact["manifest"]).read_text()
    manifest = json.loads(text)
    assert manifest["sources"] == [
        {"name": "source", "origin": f"{server.url}/tiny.tar.gz", "sha256": sha256(archive)}
    ]
    assert [(patch["name"], patch["reason"]) for patch in manifest["patches"]] == [
        ("answer.patch", "The answer is off by one.")
    ]
    versions = {pin["name"]: pin["version"] for pins in manifest["tools"].values() for pin in pins}
    assert (versions["bazel"], versions["sysroot_linux-64"]) == ("5.4.1", "2.17")
    assert "-DGREETING" in manifest["bazelrc"]
    assert manifest["tests"]["commands"][0][:2] == ["python", "smoke_test.py"]
    assert str(Cache().root) not in text
    assert "sesame" not in text + result.text + Path(artifact["log"]).read_text()

    lock = Path("felloe.lock").read_text()
    assert all(len(file["sha256"]) == 64 for group in tomllib.loads(lock)["pins"] for file in group["files"])
    assert lock.count("://") == 1  # The recipe's own address, and no registry's.

    before = wheel.stat().st_mtime_ns
    again = tiny.build("--greeting", greeting, "--locked", "--offline", "--jobs", "1", source=False)
    assert set(statuses(again).values()) == {"cached"}
    assert (again["compiled"], wheel.stat().st_mtime_ns) == (0, before)


def test_failure_is_explained_leaves_dist_alone_and_resumes(tmp_path):
    tiny = Tiny(tmp_path)
    earlier = write_files(
        tmp_path / "dist", {"tiny-1.0-cp313-cp313-manylinux2014_x86_64.manylinux_2_17_x86_64.whl": "old"}
    )
    sound = (tiny.source / "answer.c").read_text()
    tiny.append(tiny.source / "answer.c", "uint32_t oops;")
    failed = tiny.run("--json", "--no-retry", code=1)
    (failure,) = failed.json["failures"]
    assert (failure["step"], failure["causes"][0]["id"]) == ("build", "missing-std-include")
    assert "answer.c:" in failed.err
    assert f"log: {failure['log']}" in failed.err

    (tiny.source / "answer.c").write_text(sound)
    edit(tiny.recipe / "smoke_test.py", "== 42", "== 43")
    (failure,) = tiny.run("--json", code=1).json["failures"]
    assert failure["step"] == "verify"
    assert [path.read_text() for path in earlier.iterdir()] == ["old"]

    edit(tiny.recipe / "smoke_test.py", "== 43", "== 42")
    assert steps_that_ran(tiny.build()) == ["verify"]


@pytest.mark.slow
def test_same_bytes_from_a_cache_with_an_awkward_name(tmp_path):
    first = Tiny(tmp_path / "first", unique=False).build()
    tiny = Tiny(tmp_path / 'l\'été "à" 2', unique=False)
    cache = cache_with_downloads(tiny.folder / "my cache")
    shutil.copy(tmp_path / "first/felloe.lock", tiny.folder)
    try:
        umask = ["sh", "-c", 'umask 077; exec "$@"', "sh"]
        env = {"FELLOE_CACHE": cache, "TZ": "Asia/Tokyo"}
        second = tiny.build("--locked", "--jobs", "1", "--out", "out 'put'", env=env, prefix=umask)
        assert (second["compiled"], second["sha256"]) == (2, first["sha256"])
        assert Path(second["manifest"]).read_text() == Path(first["manifest"]).read_text()
    finally:
        felloe("cache", "--prune", env={"FELLOE_CACHE": cache})
        shutil.rmtree(Cache(cache).plain_root)


def test_existing_wheel_is_proven_later(tmp_path):
    tiny = Tiny(tmp_path, unique=False)
    artifact = tiny.build()
    wheel, manifest = Path(artifact["path"]), Path(artifact["manifest"])
    # As a cross build leaves it.
    edit(manifest, '"verified": "tested"', '"verified": "inspected"')
    result = felloe("verify", tiny.recipe, "--wheel", wheel, "--json")
    assert result.json["artifacts"][0]["verified"] == json.loads(manifest.read_text())["verified"] == "tested"
    assert (
        "tests failed" in felloe("verify", tiny.recipe, "--wheel", wheel, "--greeting", "other", code=1).err
    )
    assert (
        "not for Python 3.12"
        in felloe("verify", tiny.recipe, "--wheel", wheel, "--python", "3.12", code=1).err
    )


@pytest.mark.slow
def test_full_disk(tmp_path):
    """On a real file system that is too small, which then grows."""
    tiny = Tiny(tmp_path)
    tiny.run("--until", "provision")
    script = """
        mount -t tmpfs -o size=64k none small || exit
        head -c 70000 /dev/zero > small/filler 2> /dev/null
        "$@" --out small 2> full-out; echo $? $(ls -A small) >> codes
        rm small/filler
        "$@" --out small; echo $? $(ls -A small | wc -l) >> codes
        mount -o remount,size=8m small
        cp -r "$FELLOE_CACHE/pins" small; ln -s "$FELLOE_CACHE/downloads" small
        FELLOE_CACHE=$PWD/small "$@" 2> full-cache; echo $? $(ls small/store) >> codes
    """
    (tmp_path / "small").mkdir()
    subprocess.run([*UNSHARE, "--mount", "sh", "-c", script, "sh", *FELLOE, *tiny.words()], check=True)
    out, freed, cache = (line.split() for line in Path("codes").read_text().splitlines())
    assert (out, freed) == (["3", "filler"], ["0", "3"])
    assert cache[0] == "3"
    assert [name.partition("-")[0] for name in cache[1:]] == ["patch"]
    for name in ("full-out", "full-cache"):
        assert "space" in Path(name).read_text()
        assert "Traceback" not in Path(name).read_text()


def test_library_that_bazel_built_is_bundled_and_listed(tmp_path):
    tiny = Tiny(tmp_path)
    edit(tiny.source / "BUILD", '":answer",', "")
    edit(tiny.source / "BUILD", '["module.c"]', '["module.c", ":libown.so"]')
    tiny.append(
        tiny.source / "BUILD", 'cc_binary(name = "libown.so", srcs = ["answer.c"], linkshared = True)'
    )
    edit(tiny.toml, '"//:_tiny.so"', '"//:_tiny.so", "//:libown.so"')
    tiny.append(tiny.toml, '[repair]\nlibrary_paths = ["bazel-bin"]')
    artifact = tiny.build()
    (bundled,) = json.loads(Path(artifact["manifest"]).read_text())["bundled"]
    assert bundled.startswith("tiny.libs/libown-")
    sbom = json.loads(Path(artifact["path"] + ".cdx.json").read_text())
    assert f"bundled:{bundled}" in sbom["dependencies"][0]["dependsOn"]
