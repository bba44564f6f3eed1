"""A static library of what a compiler's libstdc++ has and manylinux2014's lacks.

A library that shares C++ objects with a framework must use the system's libstdc++. Yet the headers of any
newer GCC make it call functions that only a newer one has, and one such call would keep the wheel off most
machines. Linked before the shared library, this one supplies those functions and nothing else.
"""

import re
import struct
from collections.abc import Container
from pathlib import Path

from felloe.execution.executor import Executor
from felloe.system.files import remove
from felloe.versions import version_order

ARCHIVE = "libstdc++_newer.a"
_OF_MANYLINUX2014 = {"GLIBCXX": (3, 4, 19), "CXXABI": (1, 3, 7)}
# The members of libstdc++.a whose new symbols keep no state, so that a second copy is harmless. Locales,
# error categories and the like must exist once: code that uses their new parts earns a later tag.
_STATELESS = re.compile(
    r"(lt\d+-)?(cow-|cxx11-)?"
    r"(w?string(-io)?-inst|[is]s?tream-inst|ostream-inst|ios-inst|istream-string|misc-inst|stdexcept|sso_string"
    r"|functexcept|assert_fail|bad_array_\w+|eh_(aux_runtime|call|ptr|throw)|del_opv?s|nested_exception"
    r"|condition_variable|shared_ptr|thread)\.o"
)
_SYMBOL_TABLE, _GLOBAL, _HIDDEN = 2, 1, 2
_SECTION, _SYMBOL = struct.Struct("<4xI16xQQI20x"), struct.Struct("<IBBHQQ")


def make_archive(compiler: Path, target: Path) -> None:
    folder = target.with_suffix(".members")
    folder.mkdir()

    def tool(name: str, *words: str | Path) -> list[str]:
        lines: list[str] = []
        program = compiler.with_name(compiler.name.removesuffix("gcc") + name)
        env = {"PATH": "/usr/bin:/bin", "TMPDIR": str(folder)}
        Executor().run([program, *words], env=env, cwd=folder, on_line=lines.append)
        return lines

    static, shared = (tool("gcc", f"-print-file-name=libstdc++.{kind}")[0] for kind in ("a", "so"))
    is_new = _exports(tool("objdump", "--dynamic-syms", shared))
    old = {name for name, new in is_new.items() if not new}
    tool("objcopy", "--strip-debug", "--enable-deterministic-archives", static, "whole.a")
    tool("ar", "x", "whole.a")
    for member in folder.glob("*.o"):
        _leave_to_shared_library(member, old if _STATELESS.fullmatch(member.name) else is_new)
    (folder / "own.cc").write_bytes(Path(__file__).with_name("iostream_init.cc").read_bytes())
    tool("gcc", "-c", "-O2", "-fPIC", "own.cc")
    tool("ar", "rcsD", target, *sorted(member.name for member in folder.glob("*.o")))
    remove(folder)


def _exports(listing: list[str]) -> dict[str, bool]:
    """Return for each symbol whether a link would bind it to a version that manylinux2014 lacks."""
    # objdump puts every version but a symbol's default one in brackets.
    found = re.findall(r" (GLIBCXX|CXXABI)_(\S+) +(\S+)$", "\n".join(listing), re.MULTILINE)
    return {name: version_order(version) > _OF_MANYLINUX2014[family] for family, version, name in found}


def _leave_to_shared_library(member: Path, names: Container[str]) -> None:
    """Turn an object's definitions of these names into references, and hide its others.

    No program of binutils can do the first. The linker then drops the code that nothing refers to.
    """
    content = bytearray(member.read_bytes())
    (start,), (count,) = struct.unpack_from("<Q", content, 0x28), struct.unpack_from("<H", content, 0x3C)
    sections = list(_SECTION.iter_unpack(content[start : start + count * _SECTION.size]))
    for kind, offset, size, link in sections:
        for at in range(offset, offset + size, _SYMBOL.size) if kind == _SYMBOL_TABLE else ():
            name_at, info, _, section, *_ = _SYMBOL.unpack_from(content, at)
            if section and info >> 4:
                first = sections[link][1] + name_at
                if content[first : content.index(0, first)].decode() in names:
                    _SYMBOL.pack_into(content, at, name_at, _GLOBAL << 4 | info & 0xF, 0, 0, 0, 0)
                else:
                    content[at + 5] = _HIDDEN
    member.write_bytes(content)
