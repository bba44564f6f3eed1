"""Really linked PE files, by zig. They have no C runtime, and so take a moment each."""

import os
import subprocess
from pathlib import Path

from tests.conftest import TEST_CACHE
from tests.support.native import ZIG
from tests.support.packed import pack_wheel

PYD = "demo/_core.cp313-win_amd64.pyd"
_ENTRY_POINTS = "".join(
    f"int __stdcall {name}(void *a, unsigned b, void *c) {{ return 1; }}\n"
    for name in ("DllMainCRTStartup", "_DllMainCRTStartup")
)
_linked = {}


def dll(name, exports=("helper",), imports=None, *, cpu="x86_64", definitions=()):
    """Link a file, a program if its name ends in .exe. `imports` has the symbols that it takes from each DLL.

    `definitions` are further lines under EXPORTS in a .def file. `name@7` imports by that ordinal.
    """
    key = repr((name, exports, imports, cpu, definitions))
    if key not in _linked:
        _linked[key] = _link(name, exports, imports or {}, cpu, definitions)
    return _linked[key]


def pyd(imports=None, python="python313.dll", module="_core", **options):
    imports = {python: ["PyModuleDef_Init"], **(imports or {})}
    return dll(f"{module}.pyd", [f"PyInit_{module}"], imports, **options)


def with_dwarf(source_name, imports=None):
    """Link a DLL as mingw does without -s: with DWARF sections, and then a table of symbols."""
    folder, imports = Path("linking").absolute(), imports or {}
    folder.mkdir(exist_ok=True)
    called = [symbol for symbols in imports.values() for symbol in symbols]
    source = [f"int {symbol}(void);" for symbol in called]
    body = " + ".join([*(f"{symbol}()" for symbol in called), "42"])
    source += [f"__declspec(dllexport) int helper(void) {{ return {body}; }}", _ENTRY_POINTS]
    (folder / source_name).write_text("\n".join(source))
    _zig("clang", "--target=x86_64-w64-mingw32", "-gdwarf", "-c", folder / source_name, "-o", folder / "a.o")
    flags = ["-lldmingw", "-dll", "-debug:dwarf", "-build-id:no", "-timestamp:0", "-entry:DllMainCRTStartup"]
    libraries = [import_library(*entry) for entry in imports.items()]
    _zig("lld-link", *flags, f"-out:{folder}/helper.dll", folder / "a.o", *libraries)
    return (folder / "helper.dll").read_bytes()


def windows_wheel(files, tag="cp313-cp313-win_amd64", folder="in", **options):
    return pack_wheel(folder, {"demo/__init__.py": "", **files}, tag, **options)


def import_library(name, symbols, cpu="x86_64"):
    path = Path("linking", f"{name}.lib").absolute()
    path.parent.mkdir(exist_ok=True)
    lines = [symbol if symbol.startswith("?") else symbol.replace("@", " @") for symbol in symbols]
    lines = [f"{line} NONAME" if " @" in line else line for line in lines]
    path.with_suffix(".def").write_text("\n".join([f"LIBRARY {name}", "EXPORTS", *lines]))
    machine = {"x86_64": "i386:x86-64", "x86": "i386", "aarch64": "arm64"}[cpu]
    _zig("dlltool", "-m", machine, "-d", path.with_suffix(".def"), "-l", path)
    return path


def _link(name, exports, imports, cpu, definitions):
    folder = Path("linking").absolute()
    folder.mkdir(exist_ok=True)
    called = [symbol.partition("@")[0] for symbols in imports.values() for symbol in symbols]
    body = " + ".join([*(f"{symbol}()" for symbol in called), "42"])
    is_program = name.endswith(".exe")
    source = [f"int {symbol}(void);" for symbol in called]
    source += [f"__declspec(dllexport) int {symbol}(void) {{ return {body}; }}" for symbol in exports]
    source += ["int wWinMainCRTStartup(void) { return 0; }" if is_program else _ENTRY_POINTS]
    (folder / "source.c").write_text("\n".join(source))
    inputs = [folder / "source.c", *(import_library(*entry, cpu) for entry in imports.items())]
    if definitions:
        inputs.append(folder / "exports.def")
        inputs[-1].write_text("\n".join(["EXPORTS", *definitions]))
    kind = ["-Wl,--subsystem,windows", "-Wl,--entry,wWinMainCRTStartup"] if is_program else ["-shared"]
    _zig(
        "cc", "-target", f"{cpu}-windows-gnu", "-nostdlib", "-O1", "-g0", *kind, *inputs, "-o", folder / name
    )
    return (folder / name).read_bytes()


def _zig(*words):
    cache = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(TEST_CACHE / "zig"))
    subprocess.run([ZIG, *words], check=True, env=os.environ | cache)
