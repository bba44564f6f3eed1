"""Which package indexes pip and uv are set to use, and how to reach them."""

import ast
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from felloe.errors import MissingError, UsageError
from felloe.execution.executor import Executor
from felloe.net.addresses import local_path, login_of, with_login, without_login
from felloe.net.variables import expand_variables, shareable
from felloe.store.cache import Cache
from felloe.store.entries import digest
from felloe.system.files import write_atomically
from felloe.system.formats import read_text
from felloe.system.redact import keep_proxy_secret

TRUE_WORDS = ("1", "true", "yes", "on")
_NAMED = re.compile(r"^([\w.-]+)=")


@dataclass(frozen=True)
class IndexSettings:
    """Addresses, with their logins in them, and pip's settings for the connection."""

    # In the order in which they are asked, which ends with the usual one.
    indexes: tuple[str, ...]
    find_links: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    cert: str = ""
    client_cert: str = ""
    proxy: str = ""
    # Those of --index, which only add wheels.
    added: tuple[str, ...] = ()
    # Those that serve only the packages that are tied to them.
    explicit: tuple[str, ...] = ()
    # What stands for PyPI on this machine: the user's mirror, or PyPI itself.
    usual: str = ""

    @property
    def addresses(self) -> tuple[str, ...]:
        return (*self.indexes, *self.find_links, *self.added, *self.explicit)


@dataclass(frozen=True)
class IndexOptions:
    """What a project and the command line say of indexes, as typed. An address may begin with `NAME=`."""

    main: str = ""
    extra: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    no_index: bool = False
    # Whether `main` also replaces the user's further indexes, as --index-url in a file does for pip.
    drops_users: bool = False
    added: tuple[str, ...] = ()
    explicit: tuple[str, ...] = ()
    # The releases to which the requirements of every build are held.
    build_constraints: tuple[str, ...] = ()

    def identity(self) -> str:
        """Return a digest of what bears on a choice of packages, the same in every checkout; or nothing."""
        named = {"main": [self.main], "extra": self.extra, "links": self.find_links}
        found = [f"{kind} {portable(place)}" for kind, places in named.items() for place in places if place]
        found += [*(["no index"] if self.no_index else []), *self.build_constraints]
        return digest(found)[:12] if found else ""

    def scope(self) -> str:
        """Return a digest of the places that would be asked on this machine, and of the local ones' files."""
        settings = index_settings(self)
        places = [without_login(url) for url in (*settings.indexes, *settings.find_links, *settings.added)]
        folders = filter(None, map(local_path, settings.find_links))
        files = [
            (str(file), file.stat().st_mtime)
            for folder in folders
            for file in folder.glob("*.*")
            if file.exists()
        ]
        return digest([places, sorted(files), self.build_constraints])[:12]


NO_OPTIONS = IndexOptions()


class UvIndex(msgspec.Struct):
    """An `[[index]]` of uv's settings."""

    url: str
    name: str = ""
    default: bool = False
    explicit: bool = False
    format: str = "simple"


class UvIndexes(msgspec.Struct, rename="kebab"):
    """What uv's settings say of indexes."""

    index: tuple[UvIndex, ...] = ()
    index_url: str = ""
    extra_index_url: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    allow_insecure_host: tuple[str, ...] = ()

    def options(self, folder: Path) -> IndexOptions:
        """Return them as options. `folder` is that of their file."""

        def place(address: str, name: str = "") -> str:
            address = address if "://" in address else str(folder / os.path.expanduser(address))
            return f"{name}={address}" if name else address

        general = [index for index in self.index if not index.explicit]
        simple = [index for index in general if index.format == "simple"]
        mains = [place(index.url, index.name) for index in simple if index.default]
        extra = [place(index.url, index.name) for index in simple if not index.default]
        flat = [place(index.url, index.name) for index in general if index.format == "flat"]
        return IndexOptions(
            main=mains[0] if mains else self.index_url and place(self.index_url),
            extra=(*extra, *map(place, self.extra_index_url)),
            find_links=(*flat, *map(place, self.find_links)),
            trusted_hosts=self.allow_insecure_host,
            no_index=self.no_index,
            explicit=tuple(place(index.url, index.name) for index in self.index if index.explicit),
        )


def combined(first: IndexOptions, second: IndexOptions) -> IndexOptions:
    """Return both sets of options, with the first's before the second's."""
    merged: dict[str, Any] = {}
    for name, value in vars(first).items():
        other = getattr(second, name)
        merged[name] = tuple(dict.fromkeys([*value, *other])) if isinstance(value, tuple) else value or other
    return IndexOptions(**merged)


def without_name(place: str) -> str:
    return _NAMED.sub("", place)


def portable(place: str) -> str:
    """Return a place as a shared file may hold it: an address without secrets, or a relative path."""
    place = without_name(place)
    path = local_path(place) or (None if "://" in place or "${" in place else Path(place).expanduser())
    return os.path.relpath(path) if path else shareable(place)


def is_same_index(one: str, other: str) -> bool:
    return without_login(one).rstrip("/") == without_login(other).rstrip("/")


def http_timeout() -> float:
    """Return how many seconds of silence to wait through."""
    seconds = os.environ.get("FELLOE_HTTP_TIMEOUT") or os.environ.get("PIP_DEFAULT_TIMEOUT") or 60
    try:
        return min(max(0.1, float(seconds)), 86400)
    except ValueError:
        raise UsageError("FELLOE_HTTP_TIMEOUT is not a number.", "Give it in seconds.") from None


def _pip(*words: str, **variables: str) -> str:
    environment = {**os.environ, **variables, "COLUMNS": "500", "NO_COLOR": "1", "PIP_QUIET": "0"}
    if os.path.expanduser("~") == "~":  # pip does not start for a user without a home.
        environment["HOME"] = "/nonexistent"
    output = Executor().capture([sys.executable, "-m", "pip", *words], environment)
    if output is None:
        raise MissingError(
            "pip cannot read its settings.", f"See why with: {sys.executable} -m pip config list"
        )
    return output


@cache
def pip_settings() -> dict[str, str]:
    """Return what `pip install` would go by, from its files and its variables."""
    listed = re.findall(r"^(\S+?)\.([\w-]+)=(['\"].*)$", _pip("config", "list"), re.MULTILINE)
    return {
        name: str(ast.literal_eval(value))
        for wanted in ("global", "install", ":env:")
        for section, name, value in listed
        if section == wanted
    }


def pip_default_index() -> str:
    """Return the index that pip uses when none is set. The cache remembers it, as pip starts slowly."""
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


def users_uv_settings() -> dict[Path, dict[str, Any]]:
    """Return the tables of the user's uv.toml and then of the system's, by their files."""
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    files = [f"{home}/uv/uv.toml", "/etc/uv/uv.toml"]
    if named := os.environ.get("UV_CONFIG_FILE"):
        files = [named]
    elif os.environ.get("UV_NO_CONFIG", "").lower() in TRUE_WORDS:
        files = []
    found = {}
    for path in map(Path, filter(os.path.isfile, files)):
        with _as_uv_settings(path):
            found[path] = msgspec.toml.decode(read_text(path))
    return found


def uv_index_options(settings: Mapping[str, Any], path: Path) -> IndexOptions:
    """Return what the table of uv's settings in a file says of indexes."""
    with _as_uv_settings(path):
        return msgspec.convert(settings, UvIndexes).options(path.parent)


@contextmanager
def _as_uv_settings(path: Path) -> Iterator[None]:
    try:
        yield
    except msgspec.MsgspecError as error:
        raise UsageError(f"{path} is not valid uv settings: {error}.", "Correct it.") from None


@cache
def index_settings(options: IndexOptions = NO_OPTIONS) -> IndexSettings:
    """Join the options with the user's settings: uv's variables, then pip's settings, then uv.toml."""
    pip, uv = pip_settings(), NO_OPTIONS
    for path, table in users_uv_settings().items():
        uv = combined(uv, uv_index_options(table, path))

    def setting(name: str, *uv_variables: str) -> str:
        return next(filter(None, map(os.environ.get, uv_variables)), pip.get(name, ""))

    public = pip_default_index()
    usual = address_of(setting("index-url", "UV_DEFAULT_INDEX", "UV_INDEX_URL") or uv.main or public)
    from_variables = setting("extra-index-url", "UV_INDEX", "UV_EXTRA_INDEX_URL").split()
    extra = options.extra if options.drops_users else (*from_variables, *options.extra, *uv.extra)
    indexes = _addresses([*extra, options.main or usual])
    # Anyone can publish there, so it must not come before a private index, whichever option names it.
    indexes = tuple(sorted(indexes, key=lambda url: is_same_index(url, usual) or is_same_index(url, public)))
    links = [*setting("find-links").split(), *filter(None, os.environ.get("UV_FIND_LINKS", "").split(","))]
    has_none = options.no_index or uv.no_index or setting("no-index").lower() in TRUE_WORDS
    keep_proxy_secret(setting("proxy"))
    return IndexSettings(
        indexes=() if has_none else indexes,
        find_links=_addresses([*links, *uv.find_links, *options.find_links]),
        trusted_hosts=(
            *setting("trusted-host").split(),
            *os.environ.get("UV_INSECURE_HOST", "").split(),
            *uv.trusted_hosts,
            *map(expand_variables, options.trusted_hosts),
        ),
        cert=setting("cert"),
        client_cert=setting("client-cert"),
        proxy=setting("proxy"),
        added=_addresses(options.added),
        explicit=_addresses([*options.explicit, *uv.explicit]),
        usual=usual,
    )


def _addresses(places: Iterable[str]) -> tuple[str, ...]:
    """Return them as URLs, less the local folders that are absent: pip passes over those, and uv stops."""
    urls = dict.fromkeys(map(address_of, places))
    return tuple(url for url in urls if (folder := local_path(url)) is None or os.access(folder, os.R_OK))


def address_of(place: str) -> str:
    """Return a folder, a URL or NAME=URL as a URL, with the login that uv's or Poetry's variables give it."""
    named, place = _NAMED.match(place), expand_variables(without_name(place))
    if local_path(place):
        return place
    if "://" not in place:
        return Path(os.path.abspath(os.path.expanduser(place))).as_uri()
    for prefix in ("UV_INDEX_", "POETRY_HTTP_BASIC_") if named else ():
        variable = prefix + re.sub("[^A-Z0-9]", "_", named[1].upper() if named else "")
        user, password = (os.environ.get(f"{variable}_{part}", "") for part in ("USERNAME", "PASSWORD"))
        if user or password:
            return with_login(place, os.fsencode(user), os.fsencode(password))
    # Escaped in full, since uv splits its lists at commas.
    login = login_of(place)
    return with_login(place, *login) if login else place
