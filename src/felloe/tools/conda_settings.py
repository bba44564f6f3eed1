"""The user's settings for conda. ./invoke reads them too, on a Python as old as 3.9."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import Any

import rattler
import yaml

from felloe.errors import UsageError

_CHANNEL = "conda-forge"


@cache
def _settings() -> dict[str, Any]:
    files = ["/etc/conda/.condarc", "/etc/conda/condarc", "~/.config/conda/.condarc", "~/.conda/.condarc"]
    files += ["~/.condarc", "~/.mambarc", *filter(None, map(os.environ.get, ("CONDARC", "MAMBARC")))]
    settings: dict[str, Any] = {}
    for path in filter(os.path.isfile, map(os.path.expanduser, files)):
        try:
            settings.update(yaml.safe_load(os.path.expandvars(Path(path).read_text())) or {})
        except (yaml.YAMLError, ValueError, TypeError):
            raise UsageError(f"{path} is not valid conda settings.", "Fix it, or move it away.") from None
    for name in ("channel_alias", "ssl_verify"):
        if value := os.environ.get(f"CONDA_{name.upper()}") or os.environ.get(f"MAMBA_{name.upper()}"):
            settings[name] = yaml.safe_load(value)
    return settings


def channel_url() -> str:
    """Return the address of conda-forge, or of the user's mirror of it."""
    settings = _settings()
    listed = [*((settings.get("mirrored_channels") or {}).get(_CHANNEL) or ())]
    listed += [url for url in settings.get("channels") or () if str(url).rstrip("/").endswith(f"/{_CHANNEL}")]
    if listed:
        return str(listed[0]).rstrip("/")
    if base := (settings.get("custom_channels") or {}).get(_CHANNEL) or settings.get("channel_alias"):
        return f"{base.rstrip('/')}/{_CHANNEL}"
    return rattler.Channel(_CHANNEL).base_url.rstrip("/")


def https_proxy() -> str:
    return str((_settings().get("proxy_servers") or {}).get("https") or "")


def certificates() -> str | bool | None:
    """Return the file of the authorities to trust, False to trust all, or None for the system's."""
    verify = _settings().get("ssl_verify")
    return verify if verify is False or (isinstance(verify, str) and os.path.exists(verify)) else None
