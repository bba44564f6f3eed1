"""Which package indexes pip and uv are set to use, and how to reach them."""

import ast
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from felloe.errors import MissingError, UsageError
from felloe.execution.executor import Executor
from felloe.net.addresses import local_path, login_of, with_login
from felloe.store.cache import Cache
from felloe.system.files import write_atomically
from felloe.system.formats import read_text
from felloe.system.redact import keep_proxy_secret

_TRUE = ("1", "true", "yes", "on")


@dataclass(frozen=True)
class IndexSettings:
    """Addresses, with their logins in them, and pip's settings for the connection."""

    indexes: tuple[str, ...]
    find_links: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    cert: str = ""
    client_cert: str = ""
    proxy: str = ""


@dataclass(frozen=True)
class IndexOptions:
    """What a file of requirements says of indexes. As for pip, only `main` replaces the user's."""

    main: str = ""
    extra: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    no_index: bool = False


NO_OPTIONS = IndexOptions()


class _UvIndex(msgspec.Struct):
    """An `[[index]]` of uv.toml."""

    url: str
    name: str = ""
    default: bool = False
    explicit: bool = False
    format: str = "simple"

    def __str__(self) -> str:
        return f"{self.name}={self.url}" if self.name else self.url


class _UvSettings(msgspec.Struct):
    """As much of uv.toml as felloe follows."""

    index: tuple[_UvIndex, ...] = ()


def _pip(*words: str, **variables: str) -> str:
    environment = {**os.environ, **variables, "COLUMNS": "500", "NO_COLOR": "1", "PIP_QUIET": "0"}
    output = Executor().capture([sys.executable, "-m", "pip", *words], environment)
    if output is None:
        raise MissingError(
            "pip cannot read its settings.", f"See why with: {sys.executable} -m pip config list"
        )
    return output


def pip_settings() -> dict[str, str]:
    """What `pip install` would go by, from its files and its variables."""
    listed = re.findall(r"^(\S+?)\.([\w-]+)=(['\"].*)$", _pip("config", "list"), re.MULTILINE)
    return {
        name: str(ast.literal_eval(value))
        for wanted in ("global", "install", ":env:")
        for section, name, value in listed
        if section == wanted
    }


def pip_default_index() -> str:
    """The index that pip uses when none is set. The cache remembers it, since pip is slow to start."""
    memory = Cache().area("history") / "default-index"
    with suppress(OSError):
        return memory.read_text()
    usage = _pip("download", "--isolated", "--help", PIP_CONFIG_FILE=os.devnull)
    default = re.search(r"--index-url.*?\(default:?\s+(\S+?)\)", usage, re.DOTALL)
    if not default:
        raise MissingError("pip names no package index.", "Set PIP_INDEX_URL.")
    with suppress(OSError):
        write_atomically(memory, default[1])
    return default[1]


def _uv_indexes() -> list[_UvIndex]:
    """Those of the user's uv.toml, then the system's, less the ones that a project must ask for by name."""
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    files = [f"{home}/uv/uv.toml", "/etc/uv/uv.toml"]
    if named := os.environ.get("UV_CONFIG_FILE"):
        files = [named]
    elif os.environ.get("UV_NO_CONFIG", "").lower() in _TRUE:
        files = []
    found: list[_UvIndex] = []
    for file in filter(os.path.isfile, files):
        try:
            found += msgspec.toml.decode(read_text(Path(file)), type=_UvSettings).index
        except msgspec.MsgspecError as error:
            raise UsageError(
                f"{file} is not valid uv settings: {error}.", "Correct it, or set UV_NO_CONFIG=1."
            ) from None
    return [index for index in found if not index.explicit]


@cache
def index_settings(options: IndexOptions = NO_OPTIONS) -> IndexSettings:
    """The options come first, then uv's variables, then pip's settings, then uv.toml."""
    pip, uv = pip_settings(), _uv_indexes()

    def setting(name: str, *uv_variables: str) -> str:
        return next(filter(None, map(os.environ.get, uv_variables)), pip.get(name, ""))

    simple = [index for index in uv if index.format == "simple"]
    main = options.main or setting("index-url", "UV_DEFAULT_INDEX", "UV_INDEX_URL")
    main = main or next((str(index) for index in simple if index.default), "") or pip_default_index()
    indexes = [main, *setting("extra-index-url", "UV_INDEX", "UV_EXTRA_INDEX_URL").split()]
    indexes += [str(index) for index in simple if not index.default] + [*options.extra]
    links = [*setting("find-links").split(), *filter(None, os.environ.get("UV_FIND_LINKS", "").split(","))]
    links += [str(index) for index in uv if index.format == "flat"] + [*options.find_links]
    keep_proxy_secret(setting("proxy"))
    return IndexSettings(
        indexes=() if options.no_index or setting("no-index").lower() in _TRUE else _addresses(indexes),
        find_links=_addresses(links),
        trusted_hosts=(
            *setting("trusted-host").split(),
            *os.environ.get("UV_INSECURE_HOST", "").split(),
            *options.trusted_hosts,
        ),
        cert=setting("cert"),
        client_cert=setting("client-cert"),
        proxy=setting("proxy"),
    )


def _addresses(locations: list[str]) -> tuple[str, ...]:
    """As URLs, less the local folders that are absent: pip passes over those, where uv would stop."""
    urls = dict.fromkeys(map(_address, locations))
    return tuple(url for url in urls if (folder := local_path(url)) is None or os.access(folder, os.R_OK))


def _address(location: str) -> str:
    """A folder, a URL or uv's NAME=URL as a URL, with the login that uv's variables give that name."""
    named = re.fullmatch(r"([\w.-]+)=(.*)", location)
    name, place = named.groups() if named else ("", location)
    if local_path(place):
        return place
    if "://" not in place:
        return Path(os.path.expanduser(place)).absolute().as_uri()
    variable = "UV_INDEX_" + re.sub("[^A-Z0-9]", "_", name.upper())
    user, password = (os.environ.get(f"{variable}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    if name and (user or password):
        return with_login(place, os.fsencode(user), os.fsencode(password))
    # Escaped in full, since uv splits its lists at commas.
    return with_login(place, *login) if (login := login_of(place)) else place
