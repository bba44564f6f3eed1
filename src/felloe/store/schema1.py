"""Lock files and bundles of schema 1 name each request by a line of text. This wording is frozen."""

import re

from felloe.store import requests
from felloe.targets import parse_platform

_USER_INFO = re.compile(r"(?<=://)[^/\s]{1,2000}@")
_CONDA_TOKEN = re.compile(r"(?<=/t/)[\w-]{16,}(?=/)")
_SECRET_QUERY = re.compile(r"(?i)([?&][\w-]{0,30}(?:token|signature|sig|key|password|credential)=)[^&\s'\"]+")


def _masked(address: str) -> str:
    """As much of an address as schema 1 masked."""
    return _SECRET_QUERY.sub(r"\1***", _CONDA_TOKEN.sub("***", _USER_INFO.sub("***@", address)))


def text_of(request: requests.Request) -> str | None:
    """The line that stood for a request; None for a kind that schema 1 did not have."""
    match request:
        case requests.CondaRequest(specs, subdir, only):
            return f"{', '.join(specs)} ({subdir}){' alone' if only else ''}"
        case requests.NearestCondaRequest(package, version, accepts, subdir):
            return f"{package} {version}, or else {accepts} ({subdir})"
        case requests.PythonRequest(requirements, python, platform, system, alone, indexes=""):
            glibc = f", glibc {system}" if parse_platform(platform).versioned_by == "glibc" else ""
            return (
                f"{', '.join(requirements)} (Python {python}, {platform}{glibc}){' alone' if alone else ''}"
            )
        case requests.SourceRequest(origin, as_written):
            return _masked(as_written) if "://" in as_written else origin
        case requests.GitArchiveRequest(commit, submodules):
            return f"{commit} with submodules" if submodules else commit
        case requests.ProgramRequest(name, version, platform):
            return f"{name} {version} ({platform})"
        case requests.BazelBinaryRequest(file):
            return file
        case requests.DownloadsRequest(recipe, release, platform, python=python, parameters=parameters):
            settings = [f"{name} {value}" for name, value in parameters.items()]
            return ", ".join(
                [f"{recipe} {release}", *settings, *([f"Python {python}"] if python else []), platform]
            )
    return None
