"""conda-forge's git, for a machine that has none.

Which git applies a patch or fetches a commit does not shape the result, so it is in no lock file or key.
"""

from felloe.errors import MissingError
from felloe.execution.git import OLDEST, Git
from felloe.store.lock_file import Pin
from felloe.store.pins import Pins
from felloe.tools.fetcher import Fetcher

_VERSION = ".".join(map(str, OLDEST))
_SPECS = (f"git >={_VERSION}",)
NO_GIT_FIX = f"Install git {_VERSION} or newer, or load a bundle that `fetch --bundle` made for this recipe."


def git_for(fetcher: Fetcher) -> Git:
    """The machine's git, or else conda-forge's, which is installed when it is first run."""

    def supply() -> str:
        try:
            return str(fetcher.conda_install("git", _pins(fetcher, offline=fetcher.offline)) / "bin" / "git")
        except MissingError as error:
            problem = "This machine has no working git, and conda-forge's cannot be had."
            raise MissingError(f"{problem}\n{error.message}", NO_GIT_FIX) from None

    return Git(supply)


def download_git(fetcher: Fetcher) -> None:
    """Put its packages in the cache, and so in this command's bundle."""
    fetcher.conda_files(_pins(fetcher, offline=fetcher.offline))


def is_git_cached(fetcher: Fetcher) -> bool:
    try:
        return all(fetcher.downloads.holds(pin.sha256) for pin in _pins(fetcher, offline=True))
    except MissingError:
        return False


def _pins(fetcher: Fetcher, *, offline: bool) -> tuple[Pin, ...]:
    unlocked = Pins(fetcher.cache, fetcher.reporter, None, offline=offline)
    pins = Fetcher(fetcher.cache, fetcher.reporter, unlocked).conda_pins(_SPECS)
    fetcher.pins.used.update(unlocked.used)
    return pins
