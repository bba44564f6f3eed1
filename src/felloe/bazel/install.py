"""Makes a pinned Bazel ready to run."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from felloe.bazel import releases
from felloe.bazel.binary import Unusable, behind_launcher, version_of
from felloe.bazel.embedded import install_base_key
from felloe.bazel.install_base import CONDA_USER_ROOT, date_install_base, finish_conda_bazel
from felloe.bazel.request import BazelRequest
from felloe.errors import MissingError
from felloe.execution.executor import SYSTEM_PATH, Executor
from felloe.execution.logs import CommandFailed
from felloe.store.lock_file import Pin
from felloe.system.files import copy_file
from felloe.targets import Target
from felloe.tools.fetcher import Fetcher

NAME_ONE = "Name a binary with --bazel PATH, or another way with --bazel-from."


@dataclass(frozen=True)
class PinnedBazel:
    """A Bazel that is pinned, though perhaps not yet installed."""

    route: str
    version: str
    platform: Target
    pins: tuple[Pin, ...]
    path: Path | None = None

    def __str__(self) -> str:
        return f"The Bazel {self.version} from {self.route}"


@dataclass(frozen=True)
class InstalledBazel:
    """Its program, the folder that it unpacks itself into, and its JDK unless it embeds one."""

    executable: Path
    user_root: Path
    java_home: Path | None

    @property
    def install_base(self) -> Path | None:
        """Where its files are unpacked. A client that carries none, as Debian's, knows its own."""
        key = install_base_key(self.executable)
        return self.user_root / "install" / key if key else None

    @property
    def paths(self) -> list[Path]:
        """What it reads beside felloe's tools, such as the libraries of the user's conda environment."""
        is_condas = self.user_root.match(str(CONDA_USER_ROOT))
        return [self.executable, self.user_root, *([self.user_root.parents[1] / "lib"] if is_condas else [])]


def pinned_from(pins: tuple[Pin, ...], request: BazelRequest) -> PinnedBazel:
    """The Bazel among these pins, whose form tells its route."""
    own = next(pin for pin in pins if pin.name == "bazel")
    if request.path or own.subdir:
        route = "path" if request.path else "conda-forge"
    else:
        route = "bootstrap" if own.file == "bazel" else request.route or "official"
    return PinnedBazel(route, own.version, request.platform, pins, request.path)


def install_checked(choice: PinnedBazel, fetcher: Fetcher) -> InstalledBazel:
    """Install it, and check that it is the version and architecture that its pin says."""
    bazel = install(choice, fetcher)
    if not choice.path:
        try:
            version = version_of(bazel.executable, choice.platform)
        except Unusable as error:
            raise MissingError(f"{choice} {error.problem}.", error.fix or NAME_ONE) from None
        if version != choice.version:
            raise MissingError(f"{choice} reports version {version}.", NAME_ONE)
    return bazel


def require_working(choice: PinnedBazel, fetcher: Fetcher) -> None:
    """Start its JVM and the helper that runs its actions. --version needs neither, so a cross-built Bazel
    may give that and nothing more."""
    _start(install_checked(choice, fetcher), str(choice))


def unpack_install_base(bazel: InstalledBazel) -> None:
    """Have Bazel unpack itself now, since a confined build may not write where it does."""
    if bazel.install_base and not bazel.install_base.exists():
        _start(bazel, str(bazel.executable))
    # Bazel sets this mode where it finds another, as under a strict umask, and stops if it cannot.
    if bazel.user_root.is_dir() and bazel.user_root.stat().st_mode & 0o777 != 0o755:
        bazel.user_root.chmod(0o755)


def install_base_locks(bazel: InstalledBazel) -> list[Path]:
    """Make and return the file beside its install base that Bazel 8 and later open for writing."""
    locks = [bazel.install_base.with_suffix(".lock")] if bazel.install_base else []
    for lock in locks:
        lock.touch()
    return locks


def _start(bazel: InstalledBazel, title: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        env = {"PATH": SYSTEM_PATH, "HOME": name, "USER": "felloe", "JAVA_HOME": str(bazel.java_home or "")}
        startup = ["--batch", "--ignore_all_rc_files", f"--output_user_root={bazel.user_root}"]
        startup += [f"--output_base={scratch}/output", "--host_jvm_args=-XX:TieredStopAtLevel=1"]
        try:
            Executor().run([bazel.executable, *startup, "version"], env=env, cwd=scratch, timeout=600)
            for helper in scratch.glob("output/install/process-wrapper"):
                Executor().run([helper, "--", "/bin/sh", "-c", ":"], env=env, cwd=scratch, timeout=60)
        except CommandFailed as error:
            raise MissingError(
                f"{title} does not start: {(error.tail or [error.message])[-1]}", NAME_ONE
            ) from None
        except OSError as error:
            raise MissingError(f"{title} does not start: {error.strerror}", NAME_ONE) from None


def binary_of(choice: PinnedBazel, fetcher: Fetcher) -> Path:
    pin = choice.pins[0]
    if choice.path:
        return choice.path
    addresses = [] if choice.route == "bootstrap" else releases.urls(pin.version, pin.file)
    return fetcher.downloads.fetch(pin.file, pin.sha256, addresses)


def install(choice: PinnedBazel, fetcher: Fetcher) -> InstalledBazel:
    packages = [pin for pin in choice.pins if pin.subdir]
    if choice.route == "conda-forge":
        prefix = fetcher.conda_install("bazel", packages, finish=finish_conda_bazel)
        return InstalledBazel(
            behind_launcher(prefix / "bin" / "bazel"), prefix / CONDA_USER_ROOT, _jdk_in(prefix)
        )

    def make(folder: Path) -> None:
        shutil.copyfile(binary_of(choice, fetcher), folder / "bazel")
        (folder / "bazel").chmod(0o755)

    executable = choice.path or fetcher.install_tool("bazel", choice.pins[0], make).path / "bazel"
    java_home = _jdk_in(fetcher.conda_install("jdk", packages)) if packages else None
    # Two builds of one release may give their different install bases the same name.
    own_root = fetcher.cache.area("bazel") / f"install-{choice.pins[0].sha256[:12]}"
    return InstalledBazel(executable, _borrowed_conda_root(choice, fetcher) or own_root, java_home)


def _borrowed_conda_root(choice: PinnedBazel, fetcher: Fetcher) -> Path | None:
    """conda's Bazel runs only from its packaged install base, which finds libraries four folders up.

    The user's own environment is not ours to redate, so this is a copy of that much of it.
    """
    prefix = choice.path.resolve().parent.parent if choice.path else None
    if not prefix or not (prefix / CONDA_USER_ROOT / "install").is_dir():
        return None

    def make(folder: Path) -> None:
        install_base = CONDA_USER_ROOT / "install"
        shutil.copytree(prefix / install_base, folder / install_base, copy_function=copy_file)
        (folder / "lib").symlink_to(prefix / "lib")
        date_install_base(folder)

    return fetcher.install_tool("bazel", [choice.pins[0], str(prefix)], make).path / CONDA_USER_ROOT


def _jdk_in(prefix: Path) -> Path:
    return prefix / "lib" / "jvm" if (prefix / "lib" / "jvm").exists() else prefix
