"""Each system has its own symbols, and its own loader's rules."""

import struct
from pathlib import Path

import pytest

from felloe.errors import FelloeError
from felloe.wheels.check.wheel import check_wheel
from felloe.wheels.formats.macho.image import images
from felloe.wheels.formats.macho.signature import refresh_signature
from felloe.wheels.formats.registry import any_machine, read_binary
from tests.support.native import FOREIGN_LINUX, MACOS, fat
from tests.support.packed import members_of
from tests.support.repairing import repair
from tests.support.wheel_samples import (
    CALLS_HELPER,
    MODULE,
    THREAD_LOCAL,
    faults,
    library,
    linked_to,
    module,
    wheel_for,
    with_misaligned_strings,
    with_sdk,
    with_zero_fill_offset,
)

MUSL = f"musllinux_1_2_{FOREIGN_LINUX.partition('-')[2]}"
LIBSYSTEM = "/usr/lib/libSystem.B.dylib"


def importing(target, symbol, *flags, attribute=""):
    source = f"int {symbol}(void) {attribute}; int PyInit__core(void) {{ return {symbol}(); }}"
    return module(target, source, "-fno-builtin", *flags)


def system_library(install_name, symbol="other"):
    """The flags that link a stand-in for one of macOS's libraries."""
    stub = Path(f"{symbol}.tbd").absolute()
    targets = "targets: [ arm64-macos ]"
    stub.write_text(
        f"--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: '{install_name}'\n"
        f"exports:\n  - {targets}\n    symbols: [ _{symbol} ]\n...\n"
    )
    return [stub]


def framework(name):
    return system_library(f"/System/Library/Frameworks/{name}.framework/Versions/A/{name}")


def flat(image):
    """A Mach-O file as -flat_namespace makes it."""
    data = bytearray(image)
    data[24] &= ~0x80
    refresh_signature(*images(data))
    return bytes(data)


@pytest.mark.parametrize(
    ("symbol", "systems"),
    [
        ("strlen", {"glibc", "musl", "macos"}),
        ("memrchr", {"glibc", "musl"}),
        ("accept4", {"glibc", "musl"}),
        ("pipe2", {"glibc", "musl"}),
        ("stat64", {"glibc", "musl", "macos"}),
        ("backtrace", {"glibc", "macos"}),
        ("__freadahead", {"musl"}),
        ("kqueue", {"macos"}),
        ("__objc_personality_v0", {"macos"}),
        ("accept5", set()),
    ],
)
def test_each_system_has_its_own_symbols(symbol, systems):
    for_linux = {MODULE: importing(FOREIGN_LINUX, symbol)}
    wheels = {
        "glibc": wheel_for(FOREIGN_LINUX, for_linux),
        "musl": wheel_for(FOREIGN_LINUX, for_linux, MUSL),
        "macos": wheel_for(MACOS, {MODULE: importing(MACOS, symbol)}),
    }
    found = {system: faults(wheel) for system, wheel in wheels.items()}
    assert found == {system: set() if system in systems else {"symbol-missing"} for system in wheels}


def test_no_dependency_excuses_a_function_of_another_c_library():
    for symbol, expected in (("memrchr", "symbol-missing"), ("provider_init", "symbol-missing?")):
        assert faults(wheel_for(MACOS, {MODULE: importing(MACOS, symbol)}, requires=["provider"])) == {
            expected
        }


def test_a_mac_has_libcxx_and_not_the_cxx_library_of_gcc():
    for symbol, expected in (
        ("_ZNSt3__15mutex4lockEv", set()),
        ("_ZNSt7__cxx114list4sortEv", {"symbol-missing"}),
    ):
        assert faults(wheel_for(MACOS, {MODULE: importing(MACOS, symbol)})) == expected


@pytest.mark.parametrize(
    ("linked", "symbol", "is_found"),
    [
        ("Foundation", "FSPathMakeRef", True),  # As in pyobjc-core 13.1: Foundation loads CoreServices.
        ("CoreFoundation", "FSPathMakeRef", False),
        ("Foundation", "TIFFOpen", False),
        ("Quartz", "CGPathApply", True),
        ("Quartz", "memrchr", False),
        ("Quartz", "SSL_new", False),
    ],
)
def test_a_framework_brings_the_symbols_of_those_that_it_loads(linked, symbol, is_found):
    core = importing(MACOS, symbol, *framework(linked))
    assert any(name.endswith(linked) for name in read_binary(core)[0].needed)
    assert faults(wheel_for(MACOS, {MODULE: core})) == (set() if is_found else {"symbol-missing"})


def test_a_flat_namespace_hides_only_what_an_unknown_library_may_have():
    assert faults(wheel_for(MACOS, {MODULE: flat(importing(MACOS, "strlen"))})) == set()
    assert faults(wheel_for(MACOS, {MODULE: flat(importing(MACOS, "memrchr"))})) == {"symbol-missing"}
    core = importing(MACOS, "iconv", *system_library("/usr/lib/libiconv.2.dylib", "iconv"))
    assert faults(wheel_for(MACOS, {MODULE: flat(core)})) == set()


def test_a_function_that_only_the_sdk_has():
    linked = system_library(LIBSYSTEM, "pipe2")
    core = importing(MACOS, "pipe2", *linked)
    assert read_binary(core)[0].bound_to["pipe2"] == LIBSYSTEM
    (finding,) = check_wheel(wheel_for(MACOS, {MODULE: core}))
    assert (finding.id, finding.severity) == ("symbol-missing", "error")
    assert "pipe2, and so macOS 27.0" in finding.message
    assert faults(wheel_for(MACOS, {MODULE: core}, "macosx_27_0_arm64")) == set()
    weak = importing(MACOS, "pipe2", *linked, attribute="__attribute__((weak_import))")
    assert faults(wheel_for(MACOS, {MODULE: weak})) == set()


@pytest.mark.parametrize(("sdk", "is_refused"), [(27, True), (0, True), (20, True), (14, False), (26, False)])
@pytest.mark.parametrize(
    ("damage", "id"),
    [(with_zero_fill_offset, "zero-fill-offset"), (with_misaligned_strings, "strings-misaligned")],
)
def test_macos_27_refuses_two_layouts_by_the_sdk(damage, id, sdk, is_refused):
    sound = with_sdk(module("macos-x86_64", THREAD_LOCAL), sdk)
    assert faults(wheel_for("macos-x86_64", {MODULE: sound})) == set()
    assert faults(wheel_for("macos-x86_64", {MODULE: damage(sound)})) == ({id} if is_refused else set())


def test_repair_cures_both_layouts_in_each_slice():
    sound = [with_sdk(module(target, THREAD_LOCAL), 27) for target in ("macos-x86_64", MACOS)]
    damaged = [with_zero_fill_offset(with_misaligned_strings(image)) for image in sound]
    wheel = wheel_for(MACOS, {MODULE: fat(*damaged)}, "macosx_10_15_universal2")
    assert {"zero-fill-offset", "strings-misaligned"} <= faults(wheel)
    result = repair(wheel).path
    assert faults(result) == set()
    assert [code.exports for code in read_binary(members_of(result)[MODULE])] == [
        read_binary(image)[0].exports for image in sound
    ]


def test_repair_says_so_where_the_strings_have_no_room():
    image = with_misaligned_strings(with_sdk(module("macos-x86_64", THREAD_LOCAL), 27))
    offset = struct.unpack_from("<L", image, image.index(struct.pack("<2L", 2, 24)) + 16)[0]
    crowded = image[:offset] + image[offset:-1].rstrip(b"\0").ljust(len(image) - offset - 1, b"x") + b"\0"
    warnings = []
    repair(wheel_for("macos-x86_64", {MODULE: crowded}), warn=lambda message, fix: warnings.append(message))
    assert any("does not cure the error [strings-misaligned]" in message for message in warnings)


def test_dyld_does_not_follow_a_search_path_that_is_spelt_for_linux():
    helper = library(MACOS)
    core = module(MACOS, CALLS_HELPER, *linked_to(helper), "-Wl,-rpath,$ORIGIN")
    wheel = wheel_for(MACOS, {MODULE: core, f"demo/{helper.name}": helper})
    assert (faults(wheel), faults(repair(wheel).path)) == ({"library-unreachable"}, set())


def test_an_unknown_system_is_never_taken_for_linux():
    with pytest.raises(FelloeError, match="not for freebsd-x86_64"):
        any_machine("freebsd-x86_64")
    core = bytearray(module(FOREIGN_LINUX))
    core[7] = 7  # The ABI of AIX.
    assert faults(wheel_for(FOREIGN_LINUX, {MODULE: bytes(core)})) == {"wrong-architecture"}
