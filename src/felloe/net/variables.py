"""`${VARIABLE}` in addresses: filled in for a request, and kept as typed in all that felloe writes."""

import os
import re
from urllib.parse import quote

from felloe.system.redact import keep_secret, mask_address

_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_SECRET_NAME = re.compile("TOKEN|PASS|SECRET|KEY|LOGIN")
_AFTER_HOST = re.compile(r"https?://[^/\s]*/\S*$")
_LOGIN = re.compile(r"(?<=://)([^/]*)@")
# The values that are taken for secrets, each with the name of its variable.
_secret_values: dict[str, str] = {}


def expand_variables(text: str) -> str:
    """Fill in the variables that are set, as pip does, and mask those that may be secrets from now on."""

    def value_of(match: re.Match[str]) -> str:
        name, value = match[1], os.environ.get(match[1], "")
        # Cloudsmith and Gemfury put the token in the path, where an ordinary word may stand too.
        is_token = _AFTER_HOST.search(text, 0, match.start()) and re.fullmatch(
            r"(?![a-z/_-]+$|[\d.]+$).{8,}", value
        )
        if len(value) >= 6 and (is_token or _SECRET_NAME.search(name)):
            keep_secret(value)
            _secret_values[value] = name
        return value or match[0]

    return _VARIABLE.sub(value_of, text)


def shareable(address: str) -> str:
    """Return an address as a file that others read may hold it.

    A secret that came from a variable becomes that variable again. Any other login is left out, and any
    other secret is masked.
    """
    for value in sorted(_secret_values, key=len, reverse=True):
        for spelling in (value, quote(value, safe="")):
            address = address.replace(spelling, f"${{{_secret_values[value]}}}")
    login = _LOGIN.search(address)
    is_kept = login and (login[1] == "git" or _VARIABLE.fullmatch(login[1].rpartition(":")[2]))
    base, _, query = _LOGIN.sub("", address, 1).partition("?")
    pairs = [
        pair
        if _VARIABLE.fullmatch(pair.rpartition("=")[2])
        else mask_address(f"x://x/?{pair}").partition("?")[2]
        for pair in filter(None, query.split("&"))
    ]
    base = mask_address(base)
    if login and is_kept:
        base = base.replace("://", f"://{login[0]}", 1)
    return f"{base}?{'&'.join(pairs)}" if pairs else base


def with_login_variable(address: str, variable: str) -> str:
    """Return a shareable address that takes its login, if it has one, from this variable."""
    shared = shareable(address)
    if _LOGIN.search(address) and not _LOGIN.search(shared):
        return shared.replace("://", f"://${{{variable}}}@", 1)
    return shared
