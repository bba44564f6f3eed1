"""Real Rust builds of made-up crates, from a loopback mirror. No public registry of crates takes part."""

import json
import shutil
import subprocess
import uuid
import zipfile
from pathlib import Path

import pytest

from felloe.errors import FelloeError
from felloe.recipe.model import Compiler
from felloe.rust.crates import Crates
from felloe.rust.project import RustProject
from felloe.store.cache import Cache
from felloe.store.lock_file import read_lock
from felloe.store.pins import Pins
from felloe.system.report import Reporter
from felloe.targets import parse_platform
from felloe.toolchains.rust import RustToolchain
from felloe.tools.fetcher import Fetcher
from felloe.tools.needs import Role
from tests.support.cli import felloe
from tests.support.crates import manifest, maturin_project, mirror
from tests.support.isolation import NO_NETWORK
from tests.support.plain import write_files
from tests.support.sdists import SET, build_set, published, sdist

# Its panic message holds the path of its source.
SEVEN = "pub fn number(place: usize) -> u32 { [7, 8][place] }"
PRINT = 'fn main() {{ let place = std::env::args().count() - 1; println!("{{}}", {}); }}'


@pytest.fixture
def registry(monkeypatch):
    with mirror(monkeypatch, "cargo-home") as registry:
        yield registry


def members(result):
    with zipfile.ZipFile(result["path"]) as wheel:
        return {name: wheel.read(name) for name in wheel.namelist()}


def printed(result):
    (content,) = (content for name, content in members(result).items() if name.endswith("/scripts/demo"))
    Path("demo").write_bytes(content)
    Path("demo").chmod(0o755)
    return subprocess.check_output(["./demo"], text=True).strip()


def purls(result):
    components = json.loads(Path(f"{result['path']}.cdx.json").read_text())["components"]
    return {it["purl"]: it for it in components if it.get("purl", "").startswith("pkg:cargo/")}


def committed(folder, files):
    write_files(Path(folder), files)
    for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *words], cwd=folder, check=True)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True).strip()


def pin_crates(tree, host):
    cache, reporter, platform = Cache(), Reporter(), parse_platform(host)
    toolchain = RustToolchain(platform, platform, Compiler().rust)
    crates = Crates(name=Role.CRATES, recipe="demo", project=RustProject(tree), toolchain=toolchain)
    return crates.pin(Fetcher(cache, reporter, Pins(cache, reporter, Path("felloe.lock"))), {})


def allow(address):
    with Path("cargo-home/config.toml").open("a") as settings:
        settings.write(f'source.own.git = "{address}"\n')


@pytest.mark.parametrize("way", ["git", "path", "dependency", "submodule"])
def test_a_repository_or_folder_of_the_users_is_not_fetched(registry, way):
    private, public = Path("private").absolute(), Path("public").absolute()
    commit = committed(private, {"Cargo.toml": manifest("private"), "src/lib.rs": ""})
    line = f'private.path = "{private}"' if way == "path" else f'private.git = "{private.as_uri()}"'
    if way in ("dependency", "submodule"):  # A repository that is allowed stands for one on a server.
        rest = f"[dependencies]\n{line}" if way == "dependency" else ""
        files = {"Cargo.toml": manifest("public", rest=rest), "src/lib.rs": ""}
        if way == "submodule":
            subprocess.run(["git", "clone", "-q", private, public / "inner"], check=True)
            files[".gitmodules"] = f'[submodule "inner"]\npath = inner\nurl = {private.as_uri()}\n'
        committed(public, files)
        allow(public.as_uri())
        line = f'public.git = "{public.as_uri()}"'
    tree = write_files(Path("tree").absolute(), maturin_project(line, ""))
    with pytest.raises(FelloeError, match="outside the source" if way == "path" else "private, which is on"):
        pin_crates(tree, "linux-x86_64")
    assert not Path("felloe.lock").exists() or commit not in Path("felloe.lock").read_text()


def test_a_crate_without_a_lock_is_pinned_built_and_accounted_for(registry, test_cache):
    checksum = registry.publish("seven", "1.0.0", SEVEN)
    registry.publish("seven", "2.0.0", SEVEN.replace("7", "70"))
    registry.publish("only-for-tests", "1.0.0", "")
    dependencies = 'seven = "1"\nlater = { package = "seven", version = "2" }\n'
    dependencies += '[dev-dependencies]\nonly-for-tests = "1"'
    files = maturin_project(dependencies, PRINT.format("seven::number(place) + later::number(place)"))
    with published(sdist(files)):
        result = build_set()
    assert (printed(result), result["verified"]) == ("77", "tested")
    assert "demo has no usable Cargo.lock, so felloe.lock pins 3 crate(s)" in result["err"]
    assert checksum in Path("felloe.lock").read_text()

    found, files = purls(result), members(result)
    assert [*found] == ["pkg:cargo/seven@1.0.0", "pkg:cargo/seven@2.0.0"]
    assert found["pkg:cargo/seven@1.0.0"]["hashes"][0]["content"] == checksum
    licences = {name.partition("third-party/")[2]: text for name, text in files.items()}
    assert licences["seven-2.0.0/LICENSE"] == b"The licence of seven 2.0.0.\n"
    assert any(name.startswith("rust-std-") for name in licences)
    files["SBOM"] = Path(f"{result['path']}.cdx.json").read_bytes()
    cache = bytes((test_cache / "felloe").resolve())
    assert [name for name, content in files.items() if cache in content] == []


@pytest.mark.slow
def test_a_bundle_gives_the_same_bytes_in_an_empty_cache_below_the_users_settings(registry):
    registry.publish("seven", "1.0.0", SEVEN)
    registry.publish("guarded", "1.0.0", SEVEN)
    inherits = '[package]\nname = "hundred"\nversion.workspace = true\n'
    write_files(Path(), {"secret": "A made-up secret.", "repository/hundred/README": ""})
    Path("repository/hundred/LICENSE-LINK").symlink_to(Path("secret").absolute())
    commit = committed(
        "repository",
        {
            "Cargo.toml": '[workspace]\nmembers = ["hundred"]\npackage.version = "0.3.0"\n',
            "LICENSE": "The repository's licence.",
            "hundred/Cargo.toml": inherits,
            "hundred/src/lib.rs": SEVEN.replace("7", "100"),
        },
    )
    address = Path("repository").absolute().as_uri()
    allow(address)
    dependencies = f'seven = "1"\nhundred = {{ git = "{address}", branch = "main" }}\n'
    dependencies += 'guarded = { version = "1", registry = "private" }\noutside = { path = "../outside" }'
    code = " + ".join(f"{name}::number(place)" for name in ("seven", "hundred", "guarded", "outside"))
    files = maturin_project(dependencies, PRINT.format(code), folder="binding/")
    # Cargo hashes the whole path of a crate outside the workspace's folder.
    files |= {"outside/Cargo.toml": manifest("outside"), "outside/src/lib.rs": f"#[inline(never)] {SEVEN}"}
    with published(sdist(files)):
        first = build_set()
        registry.publish("seven", "1.1.0", SEVEN.replace("7", "9"))
        felloe("fetch", *SET, "--locked", "--bundle=all.tar")
    assert printed(first) == "121"
    assert any(
        purl.startswith("pkg:cargo/hundred@0.3.0?vcs_url=") and commit in purl for purl in purls(first)
    )
    assert b"The repository's licence." in members(first).values()
    assert b"A made-up secret." not in Path("all.tar").read_bytes()

    shutil.rmtree("repository")
    write_files(Path("home"), {".cargo/config.toml": 'build.rustflags = ["--no-such-flag"]\n'})
    words = ("--locked", "--offline", "--bundle=all.tar", "--out=again", "--no-sandbox")
    again = build_set(*words, env={"FELLOE_CACHE": Path("home/cache").absolute()}, prefix=NO_NETWORK)
    assert Path(again["path"]).read_bytes() == Path(first["path"]).read_bytes()
    shutil.rmtree("home")


@pytest.mark.slow
def test_a_second_build_compiles_only_the_projects_own_crates(registry):
    registry.publish("seven", "1.0.0", SEVEN)
    results = []
    for factor in (2, 3):  # Both sdists give their files the same old date.
        with published(
            sdist(maturin_project('seven = "1"', PRINT.format(f"{factor} * seven::number(place)")))
        ):
            results.append(build_set())
        assert printed(results[-1]) == str(7 * factor)
        assert [*purls(results[-1])] == ["pkg:cargo/seven@1.0.0"]
    assert results[1]["compiled"] == 1


@pytest.mark.slow
def test_fetching_reads_none_of_the_packages_settings_and_a_build_outranks_its_mirror(registry):
    registry.publish("seven", "1.0.0", SEVEN)
    mark, program = Path("ran").absolute(), Path("wrapper").absolute()
    program.write_text(f'#!/bin/sh\ntouch {mark}\nexec "$@"\n')
    program.chmod(0o755)
    files = maturin_project('seven = "1"', PRINT.format("seven::number(place)"))
    files[".cargo/config.toml"] = f"""
        build.rustc-wrapper = "{program}"
        build.rustflags = ["-C", "target-cpu=native"]
        source.crates-io.replace-with = "theirs"
        source.theirs.registry = "sparse+{registry.server.url}/theirs/"
    """
    with published(sdist(files)):
        result = build_set()
    assert printed(result) == "7"
    assert not mark.exists()
    assert [path for path, _ in registry.server.requests if "theirs" in path] == []
    assert "Dropped -Ctarget-cpu=native" in result["err"]


@pytest.mark.slow
def test_a_sources_own_lock_is_followed_and_checked(registry):
    name = f"crate-{uuid.uuid4().hex}"  # The cache has none of its archives.
    checksum = registry.publish(name, "1.0.0", SEVEN)
    registry.publish(name, "1.1.0", SEVEN.replace("7", "9"))
    dependency = f'seven = {{ package = "{name}", version = "1", registry = "private" }}'
    files = maturin_project(dependency, PRINT.format("seven::number(place)"))
    lock = f'version = 3\n[[package]]\nname = "demo"\nversion = "1.0.0"\ndependencies = ["{name}"]\n'
    lock += f'[[package]]\nname = "{name}"\nversion = "1.0.0"\nsource = "{registry.index}"\n'
    with published(sdist({**files, "Cargo.lock": f'{lock}checksum = "{"0" * 64}"\n'})):
        assert "does not match its checksum in Cargo.lock" in build_set("--no-retry", code=1)["message"]
    Path("felloe.lock").unlink()
    with published(sdist({**files, "Cargo.lock": f'{lock}checksum = "{checksum}"\n'})):
        registry.server.absent, served = 500, dict(registry.server.files)
        registry.server.files.clear()
        assert "Cannot fetch the crates" in build_set("--no-retry", code=1)["message"]
        registry.server.files.update(served)
        Path("felloe.lock").unlink()
        assert printed(build_set()) == "7"
    assert "cargo-lock" not in Path("felloe.lock").read_text()

    registry.publish("added", "1.0.0", "")
    files["Cargo.toml"] += 'added = "1"\n'
    with published(sdist({**files, "Cargo.lock": f'{lock}checksum = "{checksum}"\n'})):
        Path("felloe.lock").unlink()
        outdated = build_set()
    assert printed(outdated) == "7"
    assert "is out of date, so felloe.lock pins 1 crate(s)" in outdated["err"]


@pytest.mark.slow
def test_the_crates_of_another_machines_cell_are_chosen_with_a_rust_that_stays_out_of_its_lock(registry):
    checksum = registry.publish("seven", "1.0.0", SEVEN)
    tree = write_files(Path("tree").absolute(), maturin_project('seven = "1"', ""))
    assert [pin.sha256 for pin in pin_crates(tree, "macos-arm64")] == [checksum]
    assert [kind for kind, _ in read_lock(Path("felloe.lock"))] == ["cargo-lock"]


@pytest.mark.slow
def test_a_rust_that_conda_forge_lacks_is_named():
    with published(sdist(maturin_project("", "fn main() {}", rest='rust-version = "1.999"'))):
        assert "The source's rust-version is 1.999." in build_set("--no-retry", code=1)["message"]
