"""PyO3 and a Python. One that does not know that release would compile against another's internals."""

import re
from collections.abc import Iterable
from pathlib import Path

from felloe.errors import FelloeError
from felloe.recipe.cell import BuildTarget
from felloe.rust.lock import Crate
from felloe.system.syntax import text_in
from felloe.tools.pythons import extension_suffix
from felloe.versions import is_free_threaded, python_number, version_order

# The first release that supports each Python. Before 0.20, PyO3 builds for any without a word.
_FIRST_FOR = {
    "3.10": "0.15",
    "3.11": "0.17",
    "3.12": "0.19.2",
    "3.13": "0.22",
    "3.14": "0.25",
    "3.15": "0.29",
}
_FIRST_FREE_THREADED = "0.23"
_LAST_IN_TABLE = "0.30"
_STATED_NEWEST = re.compile(r"SUPPORTED_VERSIONS_CPYTHON\b.*?max:[^;]*?(?:minor: |PY_3_)(\d+)", re.DOTALL)


def pyo3_among(crates: Iterable[Crate]) -> Crate | None:
    """Return the crate that declares Python's C API. Of several, the newest: the others may go unused."""
    found = (crate for crate in crates if crate.name in ("pyo3", "pyo3-ffi"))
    return max(found, key=lambda crate: (_order(crate.version), crate.name), default=None)


def why_too_old(pyo3: Crate, python: str, source: Path | None = None) -> str:
    """Return why it cannot be built for a Python's own ABI; empty if it can. `source` is its folder."""
    release, wanted = _order(pyo3.version), version_order(python)
    newest = ["3.9", *(name for name, first in _FIRST_FOR.items() if _order(first) <= release)][-1]
    if release[:2] > _order(_LAST_IN_TABLE):
        stated = _STATED_NEWEST.search(text_in(source, "build.rs")) if source else None
        if not stated:
            return ""
        newest = f"3.{stated[1]}"
    if wanted > version_order(newest):
        problem = f"is newer than PyO3's maximum supported version ({newest})"
    elif is_free_threaded(python) and release < _order(_FIRST_FREE_THREADED):
        problem = "is free-threaded, which this PyO3 does not support"
    else:
        return ""
    return f"The package has PyO3 {pyo3.version}, and the interpreter version ({python}) {problem}."


def refusal(reason: str, python: str) -> FelloeError:
    first = _FIRST_FOR.get(python.removesuffix("t"), "")
    if first and is_free_threaded(python):
        first = max(first, _FIRST_FREE_THREADED, key=_order)
    wanted = f"PyO3 {first} or later" if first else "a later PyO3"
    fix = f"Build a release that has {wanted}, or for an older Python. Forced, the wheel could crash."
    return FelloeError(reason, fix)


def applies_features_to_config(pyo3: Crate) -> bool:
    """Return whether it is known to. 0.22 ignores abi3 there, and would give such a wheel the whole ABI."""
    return _order(pyo3.version) >= (0, 27, 2)


def config_for(target: BuildTarget) -> str:
    """Return the file that describes a Python that cannot be run, to PyO3 and to maturin."""
    settings = {
        "implementation": "CPython",
        "version": python_number(target.python),
        "shared": "false",
        "pointer_width": "64",
        "build_flags": "Py_GIL_DISABLED" if is_free_threaded(target.python) else "",
        "ext_suffix": extension_suffix(target.python, target.platform),
    }
    return "".join(f"{key}={value}\n" for key, value in settings.items())


def _order(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", re.split(r"[-+]", version)[0])))
