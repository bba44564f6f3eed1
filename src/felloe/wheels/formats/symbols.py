"""What a symbol's name tells: whether Python or the C++ runtime provides it, and which C++ ABI it has."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

PYTHON_SYMBOL = re.compile(r"_?Py")
# The long patterns for symbols are left uncompiled, since `retag` loads them and never uses them.
CXX_RUNTIME = (
    r"_Z(?:T[VISTCH]|T[hv][\dn_]+|GV|GTt)?(?:Z?N[KVRO]*)?(?:S[tabsiod]|9__gnu_cxx|10__cxxabiv1)"
    r"|_Z(?:n[wa]|d[la])|_ZT[IS]P?K?(?:[a-z]|D[a-z])$|__cxa_|__gxx_personality|__dynamic_cast|__once_proxy"
)

_NEW_ABI = re.compile(r"B5cxx11|St7__cxx11")
_OLD_ABI = re.compile(r"Ss|SbIw|St4listI")
_NAME_START = re.compile(r"_ZN?[KVRO]*")
_LENGTH = re.compile(r"\d{1,4}")


@cache
def listed_symbols(file: Path) -> frozenset[str]:
    """Return the names in one of the lists of a C library's symbols."""
    lines = file.read_text(encoding="ascii").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())


def mismatched_abi(missing: Collection[str], offered: Iterable[Collection[str]]) -> int | None:
    """Return the _GLIBCXX_USE_CXX11_ABI of the missing symbols, if they are offered under the other value."""
    wanted: dict[str, list[str]] = {}
    for symbol in missing:
        wanted.setdefault(_qualified_name(symbol), []).append(symbol)
    prefixes = tuple(filter(None, wanted))
    for export in (export for exports in offered for export in exports if export.startswith(prefixes)):
        name = _qualified_name(export)
        for symbol in wanted.get(name, ()):
            for flag, new, old in ((1, symbol, export), (0, export, symbol)):
                is_old = not _NEW_ABI.search(old) and (_OLD_ABI.search(old, len(name)) or "B5cxx11" in new)
                if _NEW_ABI.search(new) and is_old:
                    return flag
    return None


def _qualified_name(symbol: str) -> str:
    """Return the start of a mangled symbol, up to its ABI tag, template arguments or parameters."""
    if not (start := _NAME_START.match(symbol)):
        return ""
    position = start.end()
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[0])
        if "N" not in start[0]:
            break
    return symbol[:position] if position > start.end() else ""
