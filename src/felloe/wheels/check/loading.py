"""Checks what loaders refuse in a binary itself, whatever it links."""

import re
from collections.abc import Iterator

from felloe.findings import Finding
from felloe.wheels.check.python_code import PythonCode
from felloe.wheels.faults import fault, some_of, warning
from felloe.wheels.formats.binary import Binary
from felloe.wheels.formats.system import PlatformTag
from felloe.wheels.loader import Loader

_INIT = re.compile(r"(?:PyInit|PyModExport)U?_\w+")


def check_loading(target: PlatformTag, loader: Loader, code: PythonCode) -> Iterator[Finding]:
    """Report the faults of the loader's binaries. Those of test data are warnings."""
    opened = opened_at_run_time(loader)
    for binary in loader.binaries:
        yield from target.system.check_loading(target, binary, is_opened=binary in opened)
        yield from _check_init_function(binary, loader, code)


def opened_at_run_time(loader: Loader) -> set[Binary]:
    """Return the libraries that `dlopen` may load: all but those that only programs need."""
    programs = [binary for binary in loader.binaries if binary.slice.kind == "program"]
    at_start = {library for program in programs for library in loader.closure(program)}
    roots = [binary for binary in loader.binaries if binary.is_extension or binary not in at_start]
    return {library for root in roots for library in loader.closure(root)}


def _check_init_function(binary: Binary, loader: Loader, code: PythonCode) -> Iterator[Finding]:
    could_be_module = binary.slice.kind == "library" and binary.member.endswith(binary.format.module_ending)
    if binary.has_init_function or not could_be_module:
        return
    if not (binary.abi or (binary.module_name.isidentifier() and not binary.module_name.startswith("lib"))):
        return
    others = [name for name in binary.slice.exports if name.startswith("Py") and _INIT.fullmatch(name)]
    if not (binary.abi or others) or any(binary in loader.closure(user)[1:] for user in loader.binaries):
        return
    wanted = f"PyInit_{binary.module_name}"
    if others:
        yield fault(
            "init-missing",
            binary.member,
            f"It exports {some_of(others)}, but importing it needs {wanted}.",
            "Give the module the same name in its source and in its file name.",
            fatal=bool(binary.abi) and not (binary.is_sample or code.imports_by_path or code.loads_libraries),
        )
        return
    message = f"It is named as an extension module, but does not export {wanted}, so it cannot be imported."
    fix = "Declare that function with PyMODINIT_FUNC, and keep it among the exported symbols."
    uses_python = any(name.startswith(("Py", "_Py")) for name in binary.slice.imports)
    is_mangled = any(wanted in name for name in binary.slice.exports)
    if (uses_python or is_mangled) and not (binary.is_sample or code.loads_libraries):
        yield fault("init-missing", binary.member, message, fix)
    elif uses_python or is_mangled or not code.loads_libraries:
        yield warning("init-missing", binary.member, f"{message} It may be loaded as a plain library.", fix)
