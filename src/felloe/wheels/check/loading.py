"""Checks what loaders refuse in a binary itself, whatever it links."""

import re
from collections import Counter
from collections.abc import Iterator

from felloe.findings import Finding
from felloe.wheels.binary.elf_layout import SMALLEST_PAGE
from felloe.wheels.check.python_code import PythonCode
from felloe.wheels.contents import EXTENSION_SUFFIX, Binary
from felloe.wheels.faults import fault, some_of, warning
from felloe.wheels.loader import Loader
from felloe.wheels.names import PlatformTag

# The page size of nearly every kernel for a CPU, and the largest in common use.
_PAGES = {
    "aarch64": (4 << 10, 64 << 10),
    "ppc64": (64 << 10, 64 << 10),
    "ppc64le": (64 << 10, 64 << 10),
    "loongarch64": (16 << 10, 16 << 10),
}
_CPU_VARIANT = re.compile(r"avx|sse\d|fma|haswell|skylake|x86[-_]64[-_]v\d|[-_.]v[234]\b", re.IGNORECASE)
_INIT = re.compile(r"(?:PyInit|PyModExport)U?_\w+")


def check_loading(target: PlatformTag, loader: Loader, code: PythonCode) -> Iterator[Finding]:
    """The faults of the loader's binaries. Those of test data are warnings."""
    opened = opened_at_run_time(loader)
    for binary in loader.binaries:
        if target.os == "macos":
            yield from _check_rpaths(binary)
        else:
            yield from _check_segments(target, binary)
            yield from check_cpu_level(target, binary)
            if binary.slice.has_executable_stack and binary in opened and target.family != "musllinux":
                yield fault(
                    "executable-stack",
                    binary.member,
                    "It asks for an executable stack, so glibc 2.41 and later refuse to load it into Python.",
                    "Link it with -Wl,-z,noexecstack. felloe repair clears the request.",
                    fatal=not binary.is_sample,
                )
        yield from _check_init_function(binary, loader, code)


def opened_at_run_time(loader: Loader) -> set[Binary]:
    """The libraries that `dlopen` may load: all but those that only programs need."""
    programs = [binary for binary in loader.binaries if binary.slice.kind == "program"]
    at_start = {library for program in programs for library in loader.closure(program)}
    roots = [binary for binary in loader.binaries if binary.is_extension or binary not in at_start]
    return {library for root in roots for library in loader.closure(root)}


def _check_rpaths(binary: Binary) -> Iterator[Finding]:
    if repeated := [entry for entry, count in Counter(binary.slice.rpaths).items() if count > 1]:
        message = f"It lists the search path {some_of(repeated)} twice, which macOS 15.4 and later refuse."
        fix = "felloe repair removes the repeats."
        yield fault("rpath-duplicate", binary.member, message, fix, fatal=not binary.is_sample)


def _check_segments(target: PlatformTag, binary: Binary) -> Iterator[Finding]:
    found = binary.slice
    usual, largest = _PAGES.get(target.arch, (SMALLEST_PAGE, SMALLEST_PAGE))
    # Until 2.35, glibc also held a library's segments to the alignment that they declare.
    is_strict = found.kind == "library" and target.family != "musllinux" and target.version < (2, 35)
    if found.largest_page < SMALLEST_PAGE or (found.breaks_its_alignment and is_strict):
        yield fault(
            "segment-misaligned",
            binary.member,
            "A segment's address and its offset in the file are not aligned alike, so it cannot be mapped.",
            "Build it again. If it is both stripped and patched, strip it first.",
            fatal=not binary.is_sample and (found.largest_page < SMALLEST_PAGE or target.family != "linux"),
        )
    elif found.largest_page < largest:
        yield fault(
            "page-size",
            binary.member,
            f"Its segments are aligned to {found.largest_page >> 10} KiB, so it does not load on "
            f"{target.arch} kernels whose pages are larger, up to {largest >> 10} KiB.",
            f"Link it with -Wl,-z,max-page-size={largest}.",
            fatal=found.largest_page < usual and not binary.is_sample,
        )


def check_cpu_level(target: PlatformTag, binary: Binary) -> Iterator[Finding]:
    if (level := binary.slice.x86_level) == 1:
        return
    yield fault(
        "cpu-level",
        binary.member,
        f"It needs a CPU of level x86-64-v{level}, but {target.tag} is installed on any x86-64.",
        "Compile it, and all that it links, with -march=x86-64.",
        # Nearly every machine has v2, and a wheel may pick among variants by the CPU.
        fatal=level > 2
        and target.family != "linux"
        and not (binary.is_sample or _CPU_VARIANT.search(binary.member)),
    )


def _check_init_function(binary: Binary, loader: Loader, code: PythonCode) -> Iterator[Finding]:
    if binary.has_init_function or binary.slice.kind != "library" or not binary.member.endswith(".so"):
        return
    is_named_so = bool(EXTENSION_SUFFIX.search(binary.member))
    if not (is_named_so or (binary.module_name.isidentifier() and not binary.module_name.startswith("lib"))):
        return
    others = [name for name in binary.slice.exports if name.startswith("Py") and _INIT.fullmatch(name)]
    if not (is_named_so or others) or any(binary in loader.closure(b)[1:] for b in loader.binaries):
        return
    wanted = f"PyInit_{binary.module_name}"
    if others:
        yield fault(
            "init-missing",
            binary.member,
            f"It exports {some_of(others)}, but importing it needs {wanted}.",
            "Give the module the same name in its source and in its file name.",
            fatal=is_named_so and not (binary.is_sample or code.imports_by_path or code.loads_libraries),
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
