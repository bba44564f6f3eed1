"""What mingw's GCC cannot do rightly, where it differs from the compiler of Python and its libraries."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from felloe.errors import FelloeError
from felloe.system.report import listed
from felloe.wheels.formats.pe.msvc import cxx_symbols
from felloe.wheels.formats.slices import MalformedBinary

_UNDEFINED = re.compile(r"undefined reference to [`'\u2018](.+)['\u2019]")
_MANGLED = re.compile(r"(?:__imp_)?_Z[NKTVIL]*(\d+)(\w+)")
_COMMENT_OR_TEXT = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_NUMPYS_TYPE = re.compile(r"\bNPY_C?LONGDOUBLE\b")
_POINTER = re.compile(r"\blong\s+double\s*(?:_Complex\s*|complex\s*|const\s*|>\s*)*\*")
_OWN_TYPE = re.compile(r"\blong\s+double\b")
# pybind11's and nanobind's.
_ARRAY = re.compile(r"\b(?:array_t|ndarray)\s*<[^;(){}]*\blong\s+double\b")


def refuse_msvc_libraries(output: Iterable[str], libraries: Path) -> None:
    """Raise an error if a link has failed for C++ names that a library offers only as MSVC spells them."""
    wanted = {name: symbol for symbol in _undefined(output) if (name := _outermost_name(symbol))}
    for library in sorted(libraries.glob("lib/*.lib")) if wanted else ():
        offered: list[str] = []
        with suppress(MalformedBinary):
            offered = cxx_symbols(library)
        # As in ?Compress@snappy@@YA..., or ??0Locale@icu@@ for a constructor.
        names = {name for symbol in offered for name in re.findall(r"[A-Za-z_]\w*(?=@)", symbol)}
        if found := sorted(wanted[name] for name in wanted.keys() & names - {"std"}):
            raise FelloeError(
                f"{library.name} is a C++ library built by MSVC, and mingw's GCC cannot call it: the two "
                f"differ in their names, classes and exceptions. The project needs {listed(found, 2)}.",
                "Use the library's C interface, compile it from source with the project, or build with MSVC.",
            )


def _undefined(output: Iterable[str]) -> list[str]:
    return [symbol for line in output for symbol in _UNDEFINED.findall(line)]


def _outermost_name(symbol: str) -> str:
    """Return the namespace, class or function that a C++ symbol starts with; nothing for one of C."""
    mangled = _MANGLED.fullmatch(symbol)
    if mangled:
        return mangled[2][: int(mangled[1])]
    plain = re.search(r"(\w+)(?:::|\()|(?:vtable|typeinfo) for (\w+)", symbol)
    return plain[1] or plain[2] if plain else ""


def refuse_long_double(sources: Iterable[Path]) -> None:
    """Raise an error if a compiled file takes NumPy's `longdouble` for the compiler's own type."""
    faulty = sorted({path.name for path in sources if _shares_long_double(path)})
    if faulty:
        raise FelloeError(
            f"In {listed(faulty)}, `long double` passes to or from NumPy. It has 16 bytes with mingw's GCC "
            "and 8 in NumPy for Windows, so the module would misread and overrun arrays.",
            "Patch it to use npy_longdouble or double there, or build with MSVC.",
        )


def _shares_long_double(source: Path) -> bool:
    text = source.read_text(errors="replace")
    if not _OWN_TYPE.search(text):
        return False
    code = _COMMENT_OR_TEXT.sub(" ", text)
    if _ARRAY.search(code):
        return True
    lines = [line for line in code.splitlines() if _NUMPYS_TYPE.search(line)]
    return bool(lines) and (bool(_POINTER.search(code)) or any(map(_OWN_TYPE.search, lines)))
