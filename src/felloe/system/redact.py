"""Keeps the secrets of addresses out of logs, messages, plans and stored files.

No list of names can say which query value is a secret, so every one is masked, with the user info, the
fragment, and any token in the path that its place or its form gives away.
"""

import hashlib
import os
import re
from collections.abc import Callable, Container
from functools import cache
from typing import Any

MASK = "***"

# Each pattern starts at a literal or at the start of a word, so that a long line takes linear time.
_SUSPECT_WORD = re.compile(r"""(?<![^\s"<>])[^\s"<>]*?(?:://|[?@])[^\s"<>]*""")
# Up to the last `@`. A colon that no port follows begins a password, which may hold an unescaped `/`.
_USER_INFO = re.compile(
    r"(?<=://)(?:[^/?#:@\[]{0,200}:(?!\d+(?:[/?#:,;')\]]|$))(?:(?!://).){0,2000}?@(?:[^/?#]{0,2000}@)?"
    r"|[^/?#]{1,2000}@)"
)
# A proxy is often written without a scheme.
_BARE_LOGIN = re.compile(
    r"(?<![^='(\[])[^='(\[/:@]{1,200}:(?!//)\S{1,500}@(?=[\w.-]{1,253}:\d{1,5}(?![\w.]))"
)
_PROXY_LOGIN = re.compile(
    r"""(?i)(proxy["']?(?:[ \t]*[=:][ \t]*|[ \t]+)["']?)(?![^\s@]{0,20}://)[^\s"']{1,500}@"""
)
# By its form, this can be nothing but a token.
TOKEN = re.compile(
    r"(?<![\w-])(?:gh[pousr]_\w{20,}|github_pat_\w{20,}|gl(?:pat|dt|cbt)-[\w.-]{16,}|pypi-AgE[\w-]{20,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)"  # The last is a JSON Web Token.
)
# By its place, this may be one, as in conda's /t/TOKEN/, or may be a folder's name.
_LIKELY_PATH_TOKEN = re.compile(r"(/(?:t|tokens?)/)[\w-]{16,}(?=/)|(;[\w-]{1,40}=)[^/;]+")
# Names that by their standards say who is asking, and never which file is meant.
_ONLY_AUTHENTICATES = re.compile(
    r"(?i)passw(or)?d|(access|private|job)_token|api[_-]?key|x-(amz|goog)-"
    r"(signature|credential|date|expires|security-token)"
)
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "pip_proxy")

# Each value, and whether it may also choose what an address gives.
_secrets: dict[str, bool] = {}


def keep_secret(value: str, *, selects: bool = False) -> None:
    """Mask this value wherever it stands from now on. With `selects`, it still counts in `request_text`."""
    # Masking a value of a few letters would garble every line that happens to hold them.
    if len(value) >= 6:
        _secrets[value] = selects or _secrets.get(value, False)


def kept_secrets() -> dict[str, bool]:
    """Return each secret with its `selects`, for another process of felloe's to keep."""
    return dict(_secrets)


def keep_if_masked(value: str, text: str) -> None:
    """Keep a value secret if it stands in a part of the text that is masked."""
    if value not in _secrets and redact(text).count(value) < text.count(value):
        keep_secret(value, selects=_redact(text, keep_selectors=True).count(value) == text.count(value))


def keep_proxy_secret(proxy: str) -> None:
    """Mask a proxy's login wherever it stands: without a scheme or a port, it does not look like one."""
    if "://" not in proxy and "@" in proxy:
        _secrets[proxy.rpartition("@")[0] + "@"] = False


def redact(text: str) -> str:
    """Return the text with the secrets of every address in it masked."""
    return _redact(text, keep_selectors=False)


def redact_document(document: Any, verbatim: Container[str] = (), mask: Callable[[str], str] = redact) -> Any:
    """Redact every text in lists and tables, but for the values of the keys in `verbatim`."""
    if isinstance(document, dict):
        # Users name their own parameters, and may choose one of those keys.
        return {
            key: value
            if key in verbatim
            else redact_document(value, () if key == "parameters" else verbatim, mask)
            for key, value in document.items()
        }
    if isinstance(document, list | tuple):
        return [redact_document(item, verbatim, mask) for item in document]
    return mask(document) if isinstance(document, str) else document


def mask_address(url: str) -> str:
    """Redact a text that is one address, whatever spaces and quotes it holds."""
    return redact(_mask_word(url, keep_selectors=False, is_whole=True))


def request_text(text: str, *, is_address: bool = False) -> str:
    """Return the text as a lock file may hold it: masked, yet apart from texts that ask for another file.

    Where a masked part may choose the file, as in `?version=2`, a digest of it follows. Credentials are left
    out of that, so that changing a password loses no pin. This wording is part of the lock file's format.
    """
    shown = mask_address(text) if is_address else redact(text)
    selecting = _mask_word(text, keep_selectors=True, is_whole=True) if is_address else text
    selecting = _redact(selecting, keep_selectors=True)
    return shown if selecting == shown else f"{shown} ({_slow_digest(selecting, shown)})"


@cache
def _slow_digest(text: str, salt: str) -> str:
    """Hash a text slowly, since it may hold a secret that could otherwise be guessed from the digest."""
    return hashlib.pbkdf2_hmac("sha256", ascii(text).encode(), ascii(salt).encode(), 20_000, 8).hex()


def _redact(text: str, keep_selectors: bool) -> str:
    if "@" in text:
        for name in _PROXY_VARIABLES:
            for proxy in filter(None, (os.environ.get(name), os.environ.get(name.upper()))):
                keep_proxy_secret(proxy)
    for secret in sorted(_secrets, key=len, reverse=True):
        if secret in text and not (keep_selectors and _secrets[secret]):
            text = text.replace(secret, f"{MASK}@" if secret.endswith("@") else MASK)
    if "@" in text and "proxy" in text.lower():
        text = _PROXY_LOGIN.sub(rf"\1{MASK}@", text)
    if "://" in text or "?" in text or "@" in text:
        text = _SUSPECT_WORD.sub(lambda word: _mask_word(word[0], keep_selectors), text)
    return text


def _mask_word(word: str, keep_selectors: bool, is_whole: bool = False) -> str:
    """Mask the address in a word, which may have a flag before it and punctuation after it."""
    if "@" in word:
        word = _USER_INFO.sub(f"{MASK}@", word) if "://" in word else _BARE_LOGIN.sub(f"{MASK}@", word)
    scheme = word.find("://")
    # Libraries' errors quote the path and the query alone.
    if scheme < 0 and not ("/" in word.partition("?")[0] and re.search(r"\?[\w.%-]{1,99}=", word)):
        return word
    start = max(scheme, 0)
    end = len(word) if is_whole else max(start, len(word.rstrip(".,:;!')]}\\`")))
    address, hash_sign, fragment = word[start:end].partition("#")
    path, question_mark, query = address.partition("?")
    path = TOKEN.sub(MASK, path)
    if not keep_selectors:
        path = _LIKELY_PATH_TOKEN.sub(rf"\1\2{MASK}", path)
    query = "&".join(_mask_pair(pair, keep_selectors) for pair in query.split("&"))
    if fragment and not re.fullmatch("sha256=[0-9a-fA-F]{64}", fragment):
        fragment = MASK
    return word[:start] + path + question_mark + query + hash_sign + fragment + word[end:]


def _mask_pair(pair: str, keep_selectors: bool) -> str:
    name, _, value = pair.partition("=")
    if not pair or (keep_selectors and not _ONLY_AUTHENTICATES.fullmatch(name)):
        return pair
    # A token may stand alone, with or without base64's padding.
    return f"{name}={MASK}" if value.strip("=") else MASK
