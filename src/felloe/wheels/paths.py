"""Where the members of a wheel are installed, as paths that start at site-packages."""

import posixpath
import re

# Relative to site-packages, in a virtual environment.
SCHEMES = {
    "purelib": "",
    "platlib": "",
    "scripts": "../../../bin/",
    "data": "../../../",
    "headers": "../../../include/",
}
_PREFIX = "/a/b/c/d/prefix"
_SITE = f"{_PREFIX}/lib/python/site-packages"
_ANY_SITE = re.compile(rf"^{_PREFIX}/lib(?:64)?/(?:python|pypy)[\d.]*t?/site-packages(?=/|$)")


def installed_path(member: str) -> str:
    """Return where a member is installed, relative to site-packages."""
    top, _, rest = member.partition("/")
    scheme, _, name = rest.partition("/")
    return normal_path(SCHEMES[scheme] + name) if top.endswith(".data") and scheme in SCHEMES else member


def normal_path(path: str) -> str:
    """Return the one spelling of a path that starts at site-packages, and may leave it or come back."""
    path = posixpath.normpath(path)
    if not path.startswith(".."):
        return path
    place = _ANY_SITE.sub(_SITE, posixpath.normpath(f"{_SITE}/{path}"))
    if f"{place}/".startswith(f"{_SITE}/"):
        return posixpath.relpath(place, _SITE)
    return posixpath.normpath(SCHEMES["data"] + posixpath.relpath(place, _PREFIX))


def path_between(folder: str, path: str) -> str:
    """Return the relative path from one installed place to another."""
    return posixpath.relpath(f"{_SITE}/{path}", f"{_SITE}/{folder}")
