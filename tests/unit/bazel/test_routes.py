"""Each step of the order of supply, against a fake channel and fake official binaries on loopback."""

import hashlib
import shutil
from dataclasses import astuple
from pathlib import Path

import pytest

from felloe.bazel import releases as bazel_releases
from felloe.bazel import routes
from felloe.bazel.install import install_checked
from felloe.bazel.request import BazelRequest
from felloe.errors import MissingError, UsageError
from felloe.execution.executor import Executor
from felloe.net.downloads import HashMismatch
from felloe.recipe.bazel_tables import Bazel as Settings
from felloe.store.cache import Cache
from felloe.store.lock_file import Pin
from felloe.store.pins import Pins
from felloe.store.requests import ProgramRequest
from felloe.system.report import StderrReporter
from felloe.targets import MACOS_ARM64, MACOS_X86_64, host_platform
from felloe.tools import conda
from felloe.tools.fetcher import Fetcher
from felloe.tools.unbuilt import Unbuilt
from tests.support.fake_bazel import fake_bazel, fake_channel, write_program
from tests.support.server import Handler, serving

HOST = host_platform()
LOCK = Path("felloe.lock")


class Machine:
    def __init__(self, folder, server):
        self.cache, self.server, self.compiled = folder / "cache", server, []

    def offer_official(self, version, content=None, platform=HOST):
        content = content or fake_bazel(version)
        self.server.files[f"/official/{version}/{bazel_releases.file_name(version, platform)}"] = content
        return hashlib.sha256(content).hexdigest()

    def asked_for(self, part):
        return [path for path, _ in self.server.requests if part in path]

    def supply(self, version="5.4.1", accepts="", flag="", route="", host=HOST, **modes):
        """As one command would: the route taken, and what the supplied program says that it is."""
        cache, reporter = Cache(self.cache), StderrReporter()
        fetcher = Fetcher(cache, reporter, Pins(cache, reporter, LOCK, **modes))

        def bootstrap(program):
            """A fake of the cell that a session would add."""
            self.compiled.append(program.release)
            made = write_program(Path(f"made-{len(self.compiled)}"), fake_bazel(program.release))
            pin = Pin("bazel", program.release, file="bazel", sha256=fetcher.downloads.add(made))
            fetcher.pins.cached.put(ProgramRequest(program.recipe, program.release, str(host)), [pin])
            fetcher.built[program] = pin

        settings = Settings(version=version, accepts=accepts, downloads=False)
        wanted = BazelRequest.of(settings, host, flag, route)
        self.planned = astuple(routes.describe(wanted, fetcher.pins))
        try:
            choice = routes.choose(wanted, fetcher)
        except Unbuilt as unbuilt:
            bootstrap(*unbuilt.wanted)
            choice = routes.choose(wanted, fetcher)
        return choice.route, Executor().capture(
            [install_checked(choice, fetcher).executable, "--version"]
        ).split()[1]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    # rattler asks with HEAD for compressed indexes, and retries for seconds if that is not understood.
    monkeypatch.setattr(Handler, "do_HEAD", lambda handler: handler.send_error(404), raising=False)
    with serving(fake_channel()) as server:
        monkeypatch.setenv("FELLOE_BAZEL_MIRROR", f"{server.url}/official")
        monkeypatch.setattr(conda, "channel_url", lambda: f"{server.url}/conda-forge")
        yield Machine(tmp_path, server)


def test_a_path_comes_before_all_else(machine, tmp_path):
    machine.server.files |= fake_channel("5.4.1")
    machine.supply(accepts=">=5,<6")
    machine.server.requests.clear()
    own = write_program(tmp_path / "my bazel", fake_bazel("5.0.0"))
    assert machine.supply(accepts=">=5,<6", flag=str(own)) == ("path", "5.0.0")
    assert machine.planned[:2] == ("5.0.0", "path")
    assert not machine.server.requests


def test_a_bare_name_is_looked_up_on_path(machine, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    write_program(tmp_path / "bin" / "bazel", fake_bazel("5.4.1"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    assert machine.supply(flag="bazel") == ("path", "5.4.1")


def test_the_cache_comes_before_conda_forge(machine):
    machine.offer_official("5.4.1")
    machine.supply()
    LOCK.unlink()
    machine.server.files |= fake_channel("5.4.1")
    machine.server.requests.clear()
    assert machine.supply() == ("official", "5.4.1")
    assert machine.planned == ("5.4.1", "cache", "already pinned, from official")
    assert not machine.server.requests


@pytest.mark.skipif(HOST.uses_xcode, reason="A Mac takes the official binary first.")
def test_conda_forge_comes_before_the_official_binary(machine):
    machine.server.files |= fake_channel("5.4.1")
    machine.offer_official("5.4.1")
    assert machine.supply() == ("conda-forge", "5.4.1")
    assert machine.planned[1:] == ("conda-forge", "not in the cache; failing that: official, then bootstrap")
    assert not machine.asked_for("/official/")


@pytest.mark.parametrize(
    ("offered", "expected"),
    [
        ("5.1.1 5.1.2 5.4.1", "5.1.1"),
        ("5.1.2 5.4.1", "5.1.2"),
        ("5.4.1 6.5.0", "5.4.1"),
        ("6.5.0 7.4.1", "6.5.0"),
    ],
)
@pytest.mark.more
def test_conda_forge_gives_the_nearest_accepted_version(machine, offered, expected):
    machine.server.files |= fake_channel(*offered.split())
    assert machine.supply("5.1.1", ">=5,<7") == ("conda-forge", expected)


@pytest.mark.parametrize("lacks", ["5.4.1-0.tar.bz2", "repodata.json"])
def test_a_failing_channel_passes_to_the_official_binary(machine, lacks):
    machine.server.files = {path: file for path, file in fake_channel("5.4.1").items() if lacks not in path}
    machine.offer_official("5.4.1")
    assert machine.supply() == ("official", "5.4.1")
    assert "conda" not in LOCK.read_text()


def test_the_official_binary_is_taken_by_its_sha256(machine, monkeypatch, capsys):
    sha256 = machine.offer_official("6.5.0")
    monkeypatch.setattr(bazel_releases, "known_sha256", lambda *_: sha256)
    assert machine.supply("6.5.0") == ("official", "6.5.0")
    assert "no pin on record" not in capsys.readouterr().err
    assert not machine.compiled


def test_a_binary_with_no_hash_on_record_is_held_to_the_one_published_beside_it(machine, capsys):
    sha256, file = machine.offer_official("5.4.1"), bazel_releases.file_name("5.4.1", HOST)
    machine.server.files[f"/official/5.4.1/{file}.sha256"] = f"{'0' * 64}  {file}\n".encode()
    with pytest.raises(HashMismatch):
        machine.supply()
    machine.server.files[f"/official/5.4.1/{file}.sha256"] = f"{sha256}  {file}\n".encode()
    assert machine.supply() == ("official", "5.4.1")
    assert "no pin on record" not in capsys.readouterr().err


def test_a_mac_takes_the_official_binary_first_and_after_a_crash_the_other():
    wanted = BazelRequest.of(Settings(version="4.2.2", downloads=False), MACOS_ARM64)
    assert wanted.routes == ["official", "conda-forge", "bootstrap"]
    assert [wanted.another_route(route) for route in wanted.routes[:2]] == ["conda-forge", "official"]


def test_apple_silicon_takes_an_accepted_release_that_was_ported_to_it():
    wanted = BazelRequest.of(Settings(version="3.7.2", accepts=">=3.7.2,<5", downloads=False), MACOS_ARM64)
    assert (wanted.version, wanted.instead_of, wanted.routes[0]) == ("4.2.2", "3.7.2", "official")


def test_a_wrong_hash_stops_the_build(machine):
    received = machine.offer_official("6.5.0")
    with pytest.raises(HashMismatch) as caught:
        machine.supply("6.5.0")
    assert f"pinned   {bazel_releases.known_sha256('6.5.0', HOST)}" in caught.value.message
    assert f"received {received}" in caught.value.message
    assert not machine.compiled
    assert not LOCK.exists()
    assert not list(machine.cache.glob("downloads/*"))


def test_a_binary_with_no_hash_on_record_is_pinned_and_then_held_to_it(machine, capsys):
    sha256 = machine.offer_official("5.4.1")
    with pytest.raises(UsageError, match="--locked"):
        machine.supply(locked=True)
    machine.supply()
    assert f"now pinned to what arrived: {sha256}" in capsys.readouterr().err
    shutil.rmtree(machine.cache)
    machine.offer_official("5.4.1", fake_bazel("5.4.1") + b"changed")
    with pytest.raises(HashMismatch):
        machine.supply()


@pytest.mark.parametrize(
    ("content", "problem"),
    [(fake_bazel("5.0.0"), "reports version 5.0.0"), (b"Sign in to use this network.", "does not run")],
    ids=["another version", "no program"],
)
def test_a_download_that_is_not_that_bazel_is_not_pinned(machine, content, problem):
    machine.offer_official("5.4.1", content)
    with pytest.raises(MissingError, match=problem):
        machine.supply(route="official")
    assert not LOCK.exists()
    machine.offer_official("5.4.1")
    assert machine.supply(route="official") == ("official", "5.4.1")


def test_a_bazel_that_gives_its_version_and_does_not_start_passes_to_the_next_route(machine):
    """As one that was cross-built may: --version needs neither its JVM nor its helpers."""
    machine.offer_official("5.4.1", fake_bazel("5.4.1").replace(b"\nexit\n", b"\n[ $# = 1 ]\nexit\n"))
    with pytest.raises(MissingError, match="does not start"):
        machine.supply("5.4.1", route="official")
    assert machine.supply("5.4.1", ">=5,<6") == ("bootstrap", "5.3.0")


def test_the_bootstrap_comes_last_and_runs_once(machine, capsys):
    assert machine.supply("5.3.0") == ("bootstrap", "5.3.0")
    said = capsys.readouterr().err
    assert (
        said.index("conda-forge: it has no Bazel")
        < said.index("official: Cannot fetch")
        < said.index("Compiling")
    )
    LOCK.unlink()
    assert machine.supply("5.3.0", offline=True) == ("bootstrap", "5.3.0")
    assert machine.compiled == ["5.3.0"]


def test_the_bootstrap_may_give_another_accepted_release(machine):
    assert machine.supply("5.4.1", ">=5,<5.4") == ("bootstrap", "5.3.0")
    assert machine.supply("5.4.1", ">=5,<5.4", locked=True) == ("bootstrap", "5.3.0")
    machine.offer_official("5.4.1")
    assert machine.supply("5.4.1", ">=5,<6", flag="5.4.1") == ("official", "5.4.1")


def test_a_locked_bootstrap_is_compiled_again_where_the_cache_lacks_it(machine):
    machine.supply("5.3.0")
    shutil.rmtree(machine.cache)
    assert machine.supply("5.3.0", locked=True) == ("bootstrap", "5.3.0")
    assert machine.compiled == ["5.3.0", "5.3.0"]


def test_a_named_route_is_the_only_one_tried(machine):
    machine.offer_official("5.4.1")
    with pytest.raises(MissingError, match=r"conda-forge: it has no Bazel ==5\.4\.1"):
        machine.supply(route="conda-forge")
    assert not machine.asked_for("/official/")
    machine.server.requests.clear()
    assert machine.supply("5.3.0", route="bootstrap") == ("bootstrap", "5.3.0")
    assert not machine.server.requests


def test_offline_nothing_is_tried(machine):
    with pytest.raises(MissingError, match="Offline"):
        machine.supply(offline=True)
    assert not machine.server.requests
    assert not machine.compiled


def test_rosetta_takes_the_intel_binary(machine):
    machine.offer_official("3.7.1", platform=MACOS_X86_64)
    assert machine.supply("3.7.1", ">=3.7,<5", route="rosetta", host=MACOS_ARM64) == ("rosetta", "3.7.1")
    assert machine.asked_for("/official/")[-1] == "/official/3.7.1/bazel-3.7.1-darwin-x86_64"
