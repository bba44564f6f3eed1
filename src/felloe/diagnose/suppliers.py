"""Which package holds a header, a library, a program or a Python module. The facts are in suppliers.toml."""

import re
import tomllib
from functools import cache
from importlib import resources

import msgspec


class Supplier(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The packages that hold some headers, libraries or programs."""

    names: tuple[str, ...]
    apt: str
    dnf: str = ""
    apk: str = ""
    brew: str = ""
    # conda-forge's, for a recipe's libraries.conda and tools.conda.
    conda: str = ""
    conda_tools: str = ""


class _SuppliersFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All of suppliers.toml."""

    suppliers: tuple[Supplier, ...]
    modules: dict[str, str]
    signs: dict[str, tuple[str, ...]]


@cache
def _load() -> _SuppliersFile:
    text = (resources.files(__package__) / "suppliers.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text), _SuppliersFile)


@cache
def _by_name() -> dict[str, Supplier]:
    return {name: supplier for supplier in _load().suppliers for name in supplier.names}


def supplier_of(name: str) -> Supplier | None:
    """Find a supplier by the whole name, or else by a header's folder or a library's stem."""
    name = name.lower()
    keys = (name, name.partition("/")[0], stem_of(name), name.rpartition("/")[2])
    return next(filter(None, map(_by_name().get, keys)), None)


def stem_of(name: str) -> str:
    """Return `z` for libz.so.1, z.h or z-1.0."""
    return re.sub(r"^lib|(-[\d.]+|\.(h|hpp|so[\d.]*|pc))$", "", name)


def project_of(module: str) -> str:
    """Return the project that has a module which builds import, or "" if it is not a known one.

    The module's own name is no guess: anyone can publish a project under it.
    """
    return _load().modules.get(module.partition(".")[0].lower(), "")


def package_manager_signs() -> dict[str, tuple[str, ...]]:
    """Return the phrases that show a log's machine to have each package manager but apt and dnf."""
    return _load().signs
