"""Hands uv the user's settings for the network, as pip would take them."""

import math
import os
import re

from felloe.execution.executor import network_variables
from felloe.execution.sandbox import LOADER_VARIABLES
from felloe.net.addresses import local_path
from felloe.net.errors import CERTIFICATE_FIX
from felloe.net.indexes import http_timeout
from felloe.net.pypi import LOGIN_FIX, SETTINGS_FIX, PackageIndex

_PASSED_ON = ("HOME", "PATH", "UV_HTTP_RETRIES", "SSL_CLIENT_CERT")
# Where systems keep their certificate authorities. A Mac has the first too.
_SYSTEM_STORES = (
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
)


def resolver_variables(index: PackageIndex, *, with_added: bool = False) -> dict[str, str]:
    """Return uv's environment. Logins go here, since a command line is there for any user to read."""
    settings = index.settings
    added = settings.added if with_added else ()
    indexes = [*added, *settings.indexes]
    own = {
        "UV_DEFAULT_INDEX": " ".join(indexes[-1:]),
        "UV_INDEX": " ".join(indexes[:-1]),
        "UV_FIND_LINKS": ",".join([*index.present_links(), *filter(local_path, added)]),
    }
    return {**network_settings(index), **{name: value for name, value in own.items() if value}}


def network_settings(index: PackageIndex) -> dict[str, str]:
    """Return the part of uv's environment that says how to reach any index."""
    settings = index.settings
    # uv then trusts nothing else, so in an image without a store it keeps its own authorities.
    has_store = any(map(os.path.isfile, _SYSTEM_STORES))
    system = os.environ.get("UV_SYSTEM_CERTS") or os.environ.get("UV_NATIVE_TLS") or str(int(has_store))
    own = {
        "UV_SYSTEM_CERTS": system,
        "UV_NATIVE_TLS": system,  # Its earlier name.
        "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
        "UV_HTTP_TIMEOUT": _timeout(),
        "SSL_CERT_FILE": settings.cert,
        "SSL_CLIENT_CERT": settings.client_cert,
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), settings.proxy),
    }
    return {
        **network_variables(),
        **{name: os.environ[name] for name in (*_PASSED_ON, *LOADER_VARIABLES) if name in os.environ},
        **{name: value for name, value in own.items() if value},
    }


def _timeout() -> str:
    own = "" if os.environ.get("FELLOE_HTTP_TIMEOUT") else os.environ.get("UV_HTTP_TIMEOUT")
    return own or str(math.ceil(http_timeout()))


def fix_for_report(report: str) -> str:
    """The fix for a failure to reach an index, by what uv says of it."""
    if re.search(r"\b40[13] (Unauthorized|Forbidden)", report):
        return LOGIN_FIX
    return CERTIFICATE_FIX if re.search(r"invalid\s+peer\s+certificate", report) else SETTINGS_FIX
