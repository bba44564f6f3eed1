"""Has Cargo choose and download crates, with the user's mirrors and logins and nothing of the package's.

Cargo is shown a copy of the manifests, beside empty sources, from another folder. So there is no code to run,
and the package's own settings, which can name programs, are never read.
"""

import os
import re
import tarfile
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from felloe.errors import FelloeError, MissingError
from felloe.execution.executor import Executor
from felloe.net.downloads import HashMismatch
from felloe.net.git import anonymous
from felloe.rust.lock import LOCK_NAME, CargoLock, Crate
from felloe.rust.project import MANIFEST, RustProject, table_in
from felloe.store.lock_file import Pin
from felloe.store.requests import GitCrateRequest
from felloe.system.files import walk_files, write_atomically
from felloe.system.home import expand_home
from felloe.system.redact import redact
from felloe.system.syntax import text_in
from felloe.tools.fetcher import Fetcher
from felloe.wheels.repair.origins import licence_files

# Cargo looks for settings and workspaces in each folder above its own, up to the one in this variable. It has
# no public way to stop, and the user's home is usually above the cache.
SEARCH_LIMIT = "__CARGO_TEST_ROOT"
_OF_NETWORK = re.compile(r"failed to (download|update|fetch|clone|get|query|load source)|network|spurious")
_ON_A_SERVER = re.compile(r"(sparse\+)?(https?|ssh|git)://|[\w.-]+@[\w.-]+:")
_SUBMODULE = re.compile(r'\burl\s*=\s*"?([^\s"]*)', re.IGNORECASE)


def git_request(crate: Crate) -> GitCrateRequest:
    return GitCrateRequest(crate.name, crate.version, crate.commit)


@dataclass(frozen=True)
class CargoDownload:
    """One workspace's download, in an empty folder. `rust` is the prefix of a Rust that runs here."""

    project: RustProject
    workspace: PurePosixPath
    rust: Path
    scratch: Path
    fetcher: Fetcher

    def run(self, lock: CargoLock | None) -> CargoLock:
        """Put the crates in the cache, and return the lock: this one, changed as little as Cargo needs."""
        self.fetcher.reporter.progress(0, 0, "fetching crates")
        self._copy_manifests()
        lock_path = self.scratch / "tree" / self.workspace / LOCK_NAME
        if lock:
            write_atomically(lock_path, lock.text())
        self._cargo("fetch")
        used = CargoLock.parse(lock_path.read_text())
        if not used:
            raise FelloeError("Cargo gives no checksum for some crates.", "Use a registry that lists them.")
        self._refuse_what_is_local(used)
        if any(crate.commit for crate in used.crates):
            self._drop_escaping_links()
            # It fills in what a crate inherits from the rest of its repository.
            self._cargo("vendor", "--versioned-dirs", "--respect-source-config", str(self.scratch / "vendor"))
        for crate in used.crates:
            if crate.commit:
                self._keep_checkout(crate)
            else:
                self._keep_archive(crate)
        return used

    def _copy_manifests(self) -> None:
        tree, copy = self.project.tree.resolve(), self.scratch / "tree"
        for path in self.project.files:
            real = Path(os.path.realpath(tree / path))
            if path.name == MANIFEST:
                write_atomically(copy / path, text_in(tree, str(path)))
            elif path.suffix == ".rs":  # Cargo finds a crate's targets by their names.
                (copy / path).parent.mkdir(parents=True, exist_ok=True)
                (copy / path).touch()
            elif real.is_dir() and real.is_relative_to(tree):
                (copy / path).parent.mkdir(parents=True, exist_ok=True)
                (copy / path).symlink_to(copy / real.relative_to(tree))

    def _cargo(self, *words: str) -> None:
        home = self.scratch / "home"
        if not home.exists():
            home.mkdir()
            for name in ("credentials", "credentials.toml"):
                if (_users_home() / name).is_file():
                    (home / name).symlink_to(_users_home() / name)
        env = {
            # With the user's logins, proxies and programs for them.
            **{name: value for name, value in os.environ.items() if not name.startswith("CARGO_BUILD_")},
            "CARGO_HOME": str(home),
            "RUSTC": str(self.rust / "bin" / "rustc"),
            **dict.fromkeys(("RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER", "RUSTFLAGS"), ""),
            "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback",
            "CARGO_TERM_COLOR": "never",
            "GIT_TERMINAL_PROMPT": "0",
            SEARCH_LIMIT: str(self.scratch),
        }
        if bundle := os.environ.get("SSL_CERT_FILE") or os.environ.get("REQUESTS_CA_BUNDLE"):
            env["SSL_CERT_FILE"] = bundle
        settings = [f"--config={file}" for file in _users_settings()]
        manifest = self.scratch / "tree" / self.project.workspaces[self.workspace]
        command = [f"{self.rust}/bin/cargo", *settings, *words, f"--manifest-path={manifest}"]
        lines: list[str] = []
        try:
            Executor().run(command, env=env, cwd=self.scratch, on_line=lines.append)
        except FelloeError:
            said = "\n".join(lines).replace(f"{self.scratch}/tree", ".")
            raise _failure(redact(said[max(said.find("error:"), 0) :][:2000])) from None

    def _refuse_what_is_local(self, lock: CargoLock) -> None:
        """Keep the user's own repositories and folders from the build, however deep a manifest names them."""
        project = self.project
        manifests = (project.toml(path) for path in project.files if path.name == MANIFEST)
        own = [table_in(manifest, "package").get("name") for manifest in manifests]
        for crate in lock.packages:
            if not crate.source and crate.name not in own:
                raise FelloeError(
                    f"The crate {crate.name} is taken from a folder outside the source.",
                    "Put it in the tree with an overlay, and correct its path with a patch.",
                )
        addresses = [crate.address for crate in lock.crates]
        for file in self.scratch.glob("home/git/checkouts/**/.gitmodules"):
            named = _SUBMODULE.findall(file.read_text(errors="replace"))
            # A relative one is on its parent's server.
            addresses += (address for address in named if not address.startswith(("./", "../")))
        for address in addresses:
            if not _ON_A_SERVER.match(address) and address not in _users_addresses():
                raise FelloeError(
                    f"The package's crates include {redact(address)}, which is on this machine.",
                    f"If it may read that, name it in {_users_home() / 'config.toml'}, as a registry's index "
                    'or as: source.NAME.git = "ADDRESS"',
                )

    def _drop_escaping_links(self) -> None:
        """`cargo vendor` copies what a link leads to, which could be any file of the user's."""
        for checkout in self.scratch.glob("home/git/checkouts/*/*"):
            for name, _ in walk_files(checkout):
                if not Path(os.path.realpath(checkout / name)).is_relative_to(checkout.resolve()):
                    (checkout / name).unlink()

    def _keep_archive(self, crate: Crate) -> None:
        downloads = self.fetcher.downloads
        if downloads.holds(crate.checksum):
            return
        folders = [*self.scratch.glob("home/registry/cache/*"), *_local_registries()]
        files = (folder / crate.pin.file for folder in folders)
        if not any(downloads.add(file) == crate.checksum for file in files if file.is_file()):
            raise MissingError(
                f"Cargo has no archive of {crate.label} with the checksum that {LOCK_NAME} gives.",
                "A mirror must have the archives: a registry or a local-registry does, a directory does not.",
            )

    def _keep_checkout(self, crate: Crate) -> None:
        folder, archive = self.scratch / "vendor" / crate.label, self.scratch / f"{crate.label}.tar"
        if not licence_files(folder):  # A repository of several crates has one at its top.
            for checkout in self.scratch.glob(f"home/git/checkouts/*/{crate.commit[:7]}*"):
                for name in licence_files(checkout):
                    write_atomically(folder / name, text_in(checkout, name))
        with tarfile.open(archive, "w") as tar:
            for name, _ in sorted(walk_files(folder)):
                tar.add(folder / name, f"{crate.label}/{name}", filter=anonymous)
        self.fetcher.pins.cached.put(git_request(crate), [Pin(sha256=self.fetcher.downloads.add(archive))])


def _failure(said: str) -> FelloeError:
    if "checksum" in said:
        fix = "Find out why the crate has changed before you change the pin."
        return HashMismatch(f"A crate does not match its checksum in {LOCK_NAME}:\n{said}", fix)
    if _OF_NETWORK.search(said) and f"{MANIFEST}`" not in said:
        fix = f"Check the network, and the mirrors and logins in {_users_home() / 'config.toml'}."
        return MissingError(f"Cannot fetch the crates:\n{said}", fix)
    return FelloeError(f"Cargo cannot choose the crates:\n{said}", f"Correct its {MANIFEST} with a patch.")


def _users_home() -> Path:
    return expand_home(os.environ.get("CARGO_HOME") or "~/.cargo").absolute()


def _users_settings() -> list[Path]:
    """Of the two names, Cargo reads only the first that it finds."""
    return [path for path in (_users_home() / "config", _users_home() / "config.toml") if path.is_file()][:1]


def _users_addresses() -> list[object]:
    """The repositories and indexes that the user's own settings name."""
    found: list[object] = [
        value for name, value in os.environ.items() if re.fullmatch(r"CARGO_REGISTRIES_\w+_INDEX", name)
    ]
    for file in _users_settings():
        with suppress(ValueError):
            settings = tomllib.loads(file.read_text())
            for kind, key in (("source", "git"), ("registries", "index")):
                found += (table_in(settings, kind, name).get(key) for name in table_in(settings, kind))
    return found


def _local_registries() -> list[Path]:
    """Cargo reads these archives where they are."""
    folders = []
    for file in _users_settings():
        with suppress(ValueError):
            sources = table_in(tomllib.loads(file.read_text()), "source")
            named = (table_in(sources, name).get("local-registry") for name in sources)
            folders += [file.parent.parent / folder for folder in named if isinstance(folder, str)]
    return folders
