"""Debug information goes, and nothing else."""

import io
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from macholib.MachO import MachO
from macholib.SymbolTable import SymbolTable

from felloe.wheels.formats.registry import read_binary
from tests.support.native import FOREIGN_LINUX, HOST, MACOS
from tests.support.packed import members_of
from tests.support.repairing import built, repair
from tests.support.wheel_samples import MODULE, PLAIN, faults, load, module, wheel_for

SOURCE = PLAIN + "static volatile int inner = 42; int answer(void) { return inner; }"


def stripped(wheel):
    result = repair(wheel, strip_debug=True).path
    assert faults(result) == set()
    assert repair(result, "again", strip_debug=True).path.read_bytes() == result.read_bytes()
    return result


def symbols_by_section(data):
    file = ELFFile(io.BytesIO(data))
    return {
        (symbol.name, symbol["st_value"], file.get_section(symbol["st_shndx"]).name)
        for symbol in file.get_section_by_name(".symtab").iter_symbols()
        if symbol.name in ("inner", "answer")
    }


@pytest.mark.parametrize("target", [HOST, FOREIGN_LINUX, "linux-i686", "linux-ppc64"])
def test_elf_loses_its_debug_sections_and_keeps_its_symbols(target):
    before = module(target, SOURCE, "-g")
    result = stripped(wheel_for(target, {MODULE: before}, target.replace("-", "_")))
    after = members_of(result)[MODULE]
    assert (b".debug_info" in before, b".debug" in after, len(after) < len(before)) == (True, False, True)
    assert read_binary(after) == read_binary(before)
    assert symbols_by_section(after) == symbols_by_section(before) != set()
    assert target != HOST or load(result) == "42"


def test_debug_sections_stay_unless_asked_or_a_payload_follows():
    core = module(HOST, SOURCE, "-g")
    assert members_of(repair(built(HOST, {MODULE: core})).path)[MODULE] == core
    assert members_of(stripped(built(HOST, {MODULE: core + b"payload"})))[MODULE] == core + b"payload"


def mach_o_symbols(data):
    Path("core.so").write_bytes(data)
    entries = SymbolTable(MachO("core.so")).nlists
    return [(name, entry.n_value) for entry, name in entries if not entry.n_type & 0xE0], len(entries)


def test_mach_o_loses_its_debug_map_and_keeps_its_symbols():
    before = module(MACOS, SOURCE, "-g")
    after = members_of(stripped(built(MACOS, {MODULE: before})))[MODULE]
    symbols, count = mach_o_symbols(before)
    assert count > len(symbols)
    assert mach_o_symbols(after) == (symbols, len(symbols))
    assert read_binary(after) == read_binary(before)
    assert (b"source.o" in before, b"source.o" in after) == (True, False)
