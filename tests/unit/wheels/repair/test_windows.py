"""`repair` and `retag` on Windows wheels."""

import re
from pathlib import Path

import pefile
import pytest

from felloe.errors import FelloeError
from felloe.wheels.formats.registry import read_binary
from felloe.wheels.repair.retag import retag_wheel
from tests.support.dlls import PYD, dll, pyd, windows_wheel, with_dwarf
from tests.support.packed import members_of
from tests.support.repairing import OUT, repair, warnings_of
from tests.support.wheel_samples import faults

CALLS_HELPER = {"HELPER.dll": ["helper"]}


def folder_of(files, name="bin"):
    Path(name).mkdir()
    for file, content in files.items():
        Path(name, file).write_bytes(content)
    return [Path(name).absolute()]


def two_dlls(name="bin"):
    helper = dll("helper.dll", imports={"deep.dll": ["deep"], "KERNEL32.dll": ["Sleep"]})
    return folder_of(
        {"Helper.dll": helper, "deep.dll": dll("deep.dll", ["deep"]), "kernel32.dll": helper}, name
    )


def unhashed(members):
    return [re.sub(r"-[0-9a-f]{8}\.", "-HASH.", member) for member in members]


def test_dlls_are_bundled_beside_their_user_under_unique_names_and_always_alike():
    files = {PYD: pyd(CALLS_HELPER)}
    first = repair(windows_wheel(files), library_paths=two_dlls())
    assert unhashed(first.bundled) == ["demo/deep-HASH.dll", "demo/helper-HASH.dll"]
    members = members_of(first.path)
    assert set(read_binary(members[PYD])[0].needed) == {"python313.dll", Path(first.bundled[1]).name}
    assert (faults(first.path), members["demo/__init__.py"]) == (set(), b"")
    later = windows_wheel(files, folder="later", date_time=(2030, 1, 2, 3, 4, 6))
    second, again = repair(later, "second", library_paths=two_dlls("other")), repair(first.path, "again")
    assert first.path.read_bytes() == second.path.read_bytes() == again.path.read_bytes()


def test_each_folder_of_modules_gets_a_copy_of_one_name():
    files = {"top.pyd": pyd(CALLS_HELPER, module="top"), PYD: pyd(CALLS_HELPER)}
    repaired = repair(windows_wheel(files), library_paths=folder_of({"helper.dll": dll("helper.dll")}))
    assert unhashed(repaired.bundled) == ["demo/helper-HASH.dll", "helper-HASH.dll"]
    assert (len({Path(member).name for member in repaired.bundled}), faults(repaired.path)) == (1, set())


def test_a_program_among_the_scripts_stays_there_with_its_dll():
    files = {"demo-1.0.data/scripts/tool.exe": dll("tool.exe", ["run"], CALLS_HELPER)}
    repaired = repair(windows_wheel(files), library_paths=folder_of({"helper.dll": dll("helper.dll")}))
    assert unhashed(repaired.bundled) == ["demo-1.0.data/scripts/helper-HASH.dll"]
    assert faults(repaired.path) == set()


def test_the_wheels_own_dll_is_copied_only_if_nothing_leads_to_it():
    files = {PYD: pyd(CALLS_HELPER), "demo/lib/helper.dll": dll("helper.dll")}
    repaired = repair(windows_wheel(files)).path
    assert ("demo/helper.dll" in members_of(repaired), faults(repaired)) == (True, set())
    files["demo/__init__.py"] = "import os; os.add_dll_directory(os.path.join(__path__[0], 'lib'))"
    assert "demo/helper.dll" not in members_of(repair(windows_wheel(files), "other").path)


def test_a_dll_that_exports_are_forwarded_to_keeps_its_name():
    forwarder = dll("helper.dll", [], definitions=["helper = real.work"])
    paths = folder_of({"helper.dll": forwarder, "real.dll": dll("real.dll", ["work"])})
    repaired = repair(windows_wheel({PYD: pyd(CALLS_HELPER)}), library_paths=paths)
    assert (unhashed(repaired.bundled), faults(repaired.path)) == (
        ["demo/helper-HASH.dll", "demo/real.dll"],
        set(),
    )


def test_a_dll_that_is_absent_or_for_another_cpu_is_named_unless_excluded():
    wheel = windows_wheel({PYD: pyd(CALLS_HELPER)})
    with pytest.raises(FelloeError, match=r"needs helper\.dll.*one, but for windows-i686"):
        repair(wheel, library_paths=folder_of({"helper.dll": dll("helper.dll", cpu="x86")}))
    assert repair(wheel, exclude=["Helper.*"]).bundled == ()


def test_a_build_strips_debug_information_and_with_it_the_sources_path():
    def stripped(content):
        wheel = repair(windows_wheel({"demo/helper.dll": content}), strip_debug=True).path
        return members_of(wheel)["demo/helper.dll"]

    content = with_dwarf("one.c")
    lean = stripped(content)
    assert (b"one.c" in content, b"one.c" in lean) == (True, False)
    assert (read_binary(lean), pefile.PE(data=lean).get_overlay()) == (read_binary(content), None)
    assert stripped(with_dwarf(f"{'long' * 50}.c")) == lean
    assert stripped(content + b"payload") == content + b"payload"


def test_symbols_give_way_to_long_names_but_appended_data_is_never_lost():
    name = "a" * 220  # With the others' names, more than the padding of any section holds.
    imports = {f"{name}{number}.dll": [f"work{number}"] for number in range(6)}
    paths = folder_of({file: dll("a.dll", symbols) for file, symbols in imports.items()})
    wheel = windows_wheel({"demo/helper.dll": with_dwarf("one.c", imports)})
    repaired, said = warnings_of(repair, wheel, library_paths=paths)
    assert (faults(repaired.path), "has lost its debug information" in said) == (set(), True)
    with pytest.raises(FelloeError, match="data is appended to it"):
        repair(windows_wheel({PYD: pyd(imports) + b"payload"}), "other", library_paths=paths)


@pytest.mark.parametrize("tag", ["win32", "linux_x86_64", "any"])
def test_the_earned_tag(tag):
    wheel = windows_wheel({"demo/_core.pyd": pyd()}, f"py3-none-{tag}")
    assert retag_wheel(wheel, OUT, platform_tag="auto").name == "demo-1.0-py3-none-win_amd64.whl"
    assert repair(wheel).path.name == "demo-1.0-cp313-cp313-win_amd64.whl"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"platform_tag": "win_arm64"}, "built for windows-x86_64"),
        ({"platform_tag": "manylinux2014_x86_64"}, "built for windows-x86_64"),
        ({"platform_tag": "win_x86_64"}, "No installer knows"),
        ({"abi_tag": "abi3"}, "links against python313.dll"),
        ({"python_tag": "cp314", "abi_tag": "cp314"}, "links against python313.dll"),
    ],
)
def test_retag_refuses_what_the_binaries_contradict(change, reason):
    with pytest.raises(FelloeError, match=reason):
        retag_wheel(windows_wheel({"demo/_core.pyd": pyd()}), OUT, **change)
