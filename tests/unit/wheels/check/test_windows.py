"""Each fault of a Windows wheel, in files that a real linker made."""

import random
import struct
from contextlib import suppress
from pathlib import Path

import pefile
import pytest

from felloe.wheels.check.wheel import check_wheel
from felloe.wheels.formats.pe.msvc import cxx_symbols
from felloe.wheels.formats.registry import is_binary, read_binary
from felloe.wheels.formats.slices import MalformedBinary
from tests.support.dlls import PYD, dll, import_library, pyd, windows_wheel
from tests.support.native import HOST
from tests.support.packed import pack_wheel
from tests.support.wheel_samples import MODULE, faults, library, module, wheel_for

CALLS_HELPER = {"Helper.DLL": ["helper"]}
ADDS_FOLDER = "import os\nos.add_dll_directory(os.path.join(os.path.dirname(__file__), '..', 'demo.libs'))\n"


def test_the_reader_agrees_with_pefile():
    content = dll("a.dll", ["one", "two"], {"KERNEL32.dll": ["Sleep"], "b.dll": ["three", "four@7"]})
    (code,), theirs = read_binary(content), pefile.PE(data=content)
    assert (code.platform, code.kind) == ("windows-x86_64", "library")
    assert code.bound_to == {"Sleep": "kernel32.dll", "three": "b.dll", "#7": "b.dll"}
    assert code.needed == tuple(entry.dll.decode().lower() for entry in theirs.DIRECTORY_ENTRY_IMPORT)
    symbols = theirs.DIRECTORY_ENTRY_EXPORT.symbols
    assert code.exports == {name for each in symbols for name in (each.name.decode(), f"#{each.ordinal}")}


def test_all_of_a_long_table_is_read():
    names = [f"alias{number}" for number in range(9000)]
    (code,) = read_binary(dll("a.dll", definitions=[f"{name} = helper" for name in names]))
    assert code.exports >= set(names)


def test_damage_is_a_finding_and_never_a_crash():
    content, chance = pyd(CALLS_HELPER), random.Random(0)
    for size in (0x30, 0x80, 0x190, len(content) - 1):
        assert faults(windows_wheel({PYD: content[:size]})) == {"binary-malformed"}, size
    assert faults(windows_wheel({PYD: "MZ is how this text starts"})) == {"binary-malformed"}
    used = [offset for offset, byte in enumerate(content) if byte]
    for _ in range(40):
        data = bytearray(content)
        for offset in chance.sample(used, 4):
            data[offset] = chance.randrange(256)
        with suppress(MalformedBinary):
            assert len(read_binary(data)) <= 1


def test_text_and_dos_programs_are_no_binaries():
    assert not is_binary(b"MZN,Mozambique")
    assert faults(windows_wheel({"demo/old.exe": b"MZ\x10\0" + bytes(56) + b"\xff" * 60})) == set()


@pytest.mark.parametrize(
    ("cpu", "tag"), [("x86_64", "win_amd64"), ("aarch64", "win_arm64"), ("x86", "win32")]
)
def test_the_cpu_is_held_to_the_tag(cpu, tag):
    for claimed in ("win_amd64", "win_arm64", "win32"):
        wheel = windows_wheel({"demo/_core.pyd": pyd(cpu=cpu)}, f"cp313-cp313-{claimed}")
        assert faults(wheel) == (set() if claimed == tag else {"wrong-architecture"})


def test_a_32_bit_program_runs_under_a_64_bit_tag_but_a_dll_does_not_load():
    assert faults(windows_wheel({"demo/tool.exe": dll("tool.exe", cpu="x86")})) == {"wrong-architecture?"}
    assert faults(windows_wheel({"demo/tool.dll": dll("tool.dll", cpu="x86")})) == {"wrong-architecture"}


@pytest.mark.parametrize(
    "name", ["_core.cp313-win32.pyd", "_core.so", "_core.cpython-313-x86_64-linux-gnu.so"]
)
def test_a_module_with_another_platforms_name(name):
    assert faults(windows_wheel({f"demo/{name}": pyd()})) == {"wrong-architecture"}


def test_a_module_in_another_systems_format():
    assert faults(windows_wheel({MODULE: module(HOST), "demo/a.dll": dll("a.dll")})) == {"wrong-architecture"}
    assert faults(wheel_for(HOST, {"demo/_core.pyd": pyd(python="python311.dll")})) == {"wrong-architecture"}
    assert faults(windows_wheel({PYD: pyd()}, "cp313-none-any")) == {"native-in-pure-wheel"}


def test_helpers_for_windows_may_travel_to_other_systems_and_back():
    helpers = {"demo/t64.exe": dll("tool.exe"), "demo/attach.dll": dll("a.dll")}
    assert faults(pack_wheel("in", helpers)) == set()
    assert faults(wheel_for(HOST, {MODULE: module(HOST), **helpers})) == set()
    assert faults(windows_wheel({PYD: pyd(), "demo/attach.so": library(HOST)})) == set()


@pytest.mark.parametrize(
    ("name", "python", "tag", "is_sound"),
    [
        ("_core.cp313-win_amd64.pyd", "python313.dll", "cp313-cp313", True),
        ("_core.cp313-win_amd64.pyd", "python3.dll", "cp313-cp313", True),
        ("_core.cp313-win_amd64.pyd", "python312.dll", "cp313-cp313", False),
        ("_core.cp313-win_amd64.pyd", "python313_d.dll", "cp313-cp313", False),
        ("_core.cp312-win_amd64.pyd", "python312.dll", "cp313-cp313", False),
        ("_core.cp314t-win_amd64.pyd", "python314t.dll", "cp314-cp314t", True),
        ("_core.cp314t-win_amd64.pyd", "python314.dll", "cp314-cp314t", False),
        ("_core.cp37-win_amd64.pyd", "python37.dll", "cp37-cp37m", True),
        ("_core.pyd", "python3.dll", "cp39-abi3", True),
        ("_core.pyd", "python39.dll", "cp39-abi3", False),
        ("_core.pyd", "python3.dll", "cp314-cp314t", False),
        ("_core.pyd", "python313.dll", "cp313-none", True),
        ("_core.pyd", "python313.dll", "py3-none", False),
        ("_core.pypy311-pp73-win_amd64.pyd", "libpypy3.11-c.dll", "pp311-pypy311_pp73", True),
    ],
)
def test_the_python_dll_is_held_to_the_tag(name, python, tag, is_sound):
    wheel = windows_wheel({f"demo/{name}": pyd(python=python)}, f"{tag}-win_amd64")
    assert faults(wheel) == (set() if is_sound else {"wrong-python"})


def test_so_is_that_of_a_dll_that_a_module_needs():
    helper = dll("helper.dll", imports={"python312.dll": ["Py_IncRef"]})
    assert faults(windows_wheel({PYD: pyd(CALLS_HELPER), "demo/helper.dll": helper})) == {"wrong-python"}
    assert faults(windows_wheel({PYD: pyd(), "demo/helper.dll": helper})) == {"wrong-python?"}


def test_a_module_under_another_name_cannot_be_imported():
    assert faults(windows_wheel({PYD: pyd(module="other")})) == {"init-missing"}


@pytest.mark.parametrize(
    ("needed", "found"),
    [
        ("KERNEL32.dll", set()),
        ("api-ms-win-crt-heap-l1-1-0.dll", set()),
        ("VCRUNTIME140_1.dll", set()),
        ("MSVCP140.dll", {"library-missing?"}),
        ("MSVCP140D.dll", {"library-missing"}),
        ("ucrtbased.dll", {"library-missing"}),
        ("libstdc++-6.dll", {"library-missing"}),
    ],
)
def test_which_dlls_every_machine_has(needed, found):
    wheel = windows_wheel({PYD: pyd({needed: ["work"]})})
    assert faults(wheel) == found
    assert faults(wheel, exclude=[needed.swapcase()]) == set()


def test_the_cxx_runtime_is_named():
    (finding,) = check_wheel(windows_wheel({PYD: pyd({"MSVCP140.dll": ["work"]})}))
    assert "Visual C++ Redistributable" in finding.message


def test_a_dll_is_found_beside_the_module_or_in_a_folder_that_python_code_adds():
    core, helper = pyd(CALLS_HELPER), dll("helper.dll")
    assert faults(windows_wheel({PYD: core, "demo/hELPER.dll": helper})) == set()
    apart = {PYD: core, "demo.libs/helper.dll": helper}
    assert faults(windows_wheel(apart)) == {"library-unreachable"}
    assert faults(windows_wheel({**apart, "demo/__init__.py": ADDS_FOLDER})) == set()
    elsewhere = ADDS_FOLDER.replace("demo.libs", "other")
    assert faults(windows_wheel({**apart, "demo/__init__.py": elsewhere})) == {"library-unreachable?"}


def test_a_dependency_may_supply_a_dll():
    wheel = windows_wheel({PYD: pyd(CALLS_HELPER)}, requires=["provider"])
    assert faults(wheel) == {"library-missing?"}
    for exports, found in ((["helper"], set()), (["other"], {"symbol-missing"})):
        files = {"provider/Helper.dll": dll("helper.dll", exports)}
        assert faults(wheel, pack_wheel("other", files, "py3-none-win_amd64", name="provider")) == found


@pytest.mark.parametrize(
    ("symbol", "found"),
    [("helper", set()), ("gone", {"symbol-missing"}), ("x@7", set()), ("x@3", {"symbol-missing"})],
)
def test_a_symbol_must_be_in_the_dll_that_it_names(symbol, found):
    files = {
        PYD: pyd({"helper.dll": [symbol]}),
        "demo/helper.dll": dll("helper.dll", definitions=["seventh = helper @7"]),
        "demo/other.dll": dll("other.dll", ["gone"]),
    }
    assert faults(windows_wheel(files)) == found


def test_a_forwarded_export_needs_its_dll():
    files = {
        PYD: pyd(CALLS_HELPER),
        "demo/helper.dll": dll("helper.dll", [], definitions=["helper = real.work"]),
    }
    assert faults(windows_wheel(files)) == {"library-missing"}
    assert faults(windows_wheel({**files, "demo/real.dll": dll("real.dll", ["work"])})) == set()


def test_a_dot_net_assembly_is_for_any_cpu():
    image = pefile.PE(data=dll("a.dll", cpu="x86"))
    entries = image.OPTIONAL_HEADER.DATA_DIRECTORY
    entries[14].VirtualAddress, entries[14].Size = entries[0].VirtualAddress, 72
    image.set_bytes_at_rva(entries[0].VirtualAddress + 16, struct.pack("<L", 1))
    assert faults(windows_wheel({"demo/a.dll": bytes(image.write())})) == set()


@pytest.mark.parametrize(
    "name", ["aux.py", "NUL", "com1/a.py", "a:b.txt", "what?.txt", "end./a.py", "end ", "x" * 256]
)
def test_names_that_windows_cannot_hold(name):
    files = {f"demo/{name}": ""}
    assert faults(windows_wheel(files)) == {"member-name"}
    assert faults(pack_wheel("in", files)) == {"member-name?"}
    assert faults(pack_wheel("in", files, "py3-none-linux_x86_64")) == set()


def test_names_that_it_can_and_names_that_collide():
    assert (
        faults(windows_wheel(dict.fromkeys(["demo/auxiliary.py", "demo/com10.py", "demo/a.nul"], "")))
        == set()
    )
    assert faults(windows_wheel({"demo/a.py": "", "demo/A.py": ""})) == {"member-case"}


def test_a_cxx_interface_from_msvc_is_told_from_one_in_c_or_from_mingw():
    mangled = "?area@Shape@@QEBANXZ"
    Path("cxx.dll").write_bytes(dll("cxx.dll", definitions=[f"{mangled} = helper"]))
    Path("mingw.dll").write_bytes(dll("mingw.dll", ["_ZNK5Shape4areaEv"]))
    Path("notes.txt").write_text(mangled)
    assert cxx_symbols(Path("cxx.dll")) == cxx_symbols(import_library("cxx.dll", [mangled, "f"])) == [mangled]
    of_c = import_library("c.dll", ["f", "??_C@_03ABC@abc@", "?_OptionsStorage@?1??__local@@9@9"])
    assert [cxx_symbols(path) for path in (of_c, Path("mingw.dll"), Path("notes.txt"))] == [[], [], []]
