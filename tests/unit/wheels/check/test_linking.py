"""Libraries and symbols. On this machine's platform, the real loader is asked too."""

import subprocess

import pytest

from felloe.errors import UsageError
from felloe.wheels.check.wheel import check_wheel
from felloe.wheels.formats.registry import any_machine
from tests.support.native import FOREIGN_LINUX, HOST, MACOS, needs_linux
from tests.support.packed import pack_wheel
from tests.support.wheel_samples import (
    CALLS_HELPER,
    MODULE,
    TAGS,
    both_formats,
    faults,
    library,
    linked_to,
    load,
    module,
    origin,
    provider_wheel,
    three_platforms,
    wheel_for,
)


@three_platforms
def test_a_symbol_that_nothing_provides(target):
    files = {MODULE: module(target, CALLS_HELPER)}
    wheel = wheel_for(target, files)
    (finding,) = check_wheel(wheel)
    assert (finding.id, finding.severity, finding.path) == ("symbol-missing", "error", MODULE)
    assert finding.message.endswith(": helper.")
    assert target != HOST or "undefined symbol: helper" in load(wheel)
    assert faults(wheel_for(target, files, requires=["provider"])) == {"symbol-missing?"}


@both_formats
def test_a_weak_symbol_may_be_absent(target):
    source = "__attribute__((weak)) int helper(void); int answer(void) { return helper ? helper() : 0; }"
    assert faults(wheel_for(target, {MODULE: module(target, source)})) == set()


@both_formats
def test_a_bundled_library_that_has_lost_a_symbol(target):
    core = module(target, CALLS_HELPER, *linked_to(library(target)), f"-Wl,-rpath,{origin(target)}")
    older = library(target, source="int other(void) { return 1; }")
    assert faults(wheel_for(target, {MODULE: core, f"demo/{older.name}": older})) == {"symbol-missing"}


def test_libm_need_not_be_linked_since_python_has_loaded_it():
    wheel = wheel_for(
        HOST, {MODULE: module(HOST, "double cos(double), x; int answer(void) { return cos(x); }")}
    )
    assert (faults(wheel), load(wheel)) == (set(), "1")


@needs_linux
def test_the_list_of_glibc_symbols_covers_manylinux2014():
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libc.so.6", "libm.so.6")
    ]
    exported = subprocess.check_output(["nm", "-D", "--defined-only", *libraries], text=True)
    names = [
        word.partition("@")[0] for word in exported.split() if word.endswith(("@GLIBC_2.2.5", "@GLIBC_2.17"))
    ]
    assert len(names) > 1000
    target = any_machine(HOST)
    assert [name for name in names if not target.system.has_symbol(target, name, ())] == []


def test_cxx_linked_without_its_runtime():
    source = 'extern "C" int answer() { try { throw 1; } catch (int one) { return one; } }'
    assert faults(wheel_for(HOST, {MODULE: module(HOST, source, language="cc")})) == set()
    wheel = wheel_for(HOST, {MODULE: module(HOST, source, "-nodefaultlibs", language="cc")})
    assert faults(wheel) == {"symbol-missing"}
    assert "undefined symbol" in load(wheel)


@three_platforms
def test_a_library_that_is_neither_bundled_nor_allowed(target):
    helper = library(target)
    files = {MODULE: module(target, CALLS_HELPER, *linked_to(helper))}
    assert faults(wheel_for(target, files)) - {"build-path?"} == {"library-missing"}
    wheel = wheel_for(target, files, requires=["provider"])
    assert faults(wheel) - {"build-path?"} == {"library-missing?"}
    assert faults(wheel, provider_wheel(target, helper)) - {"build-path?"} == set()
    assert "library-missing" in faults(wheel, provider_wheel(target, library(target, "other")))


@both_formats
def test_a_library_that_no_search_path_leads_to(target):
    helper = library(target)
    files = {MODULE: module(target, CALLS_HELPER, *linked_to(helper)), f"demo/libs/{helper.name}": helper}
    wheel = wheel_for(target, files)
    assert faults(wheel) == {"library-unreachable"}
    assert target != HOST or "cannot open shared object" in load(wheel)
    preloading = {**files, "demo/preload.py": "ctypes.CDLL(path)"}
    assert faults(wheel_for(target, preloading)) == {"library-unreachable?"}


def test_a_missing_library_whose_name_is_not_utf8():
    core = module(HOST, CALLS_HELPER, *linked_to(library(HOST)))
    wheel = wheel_for(HOST, {MODULE: core.replace(b"libhelper", b"lib\xff\xff\xffper")})
    assert "library-missing" in faults(wheel)


@pytest.mark.parametrize(("kind", "loads"), [("--disable-new-dtags", True), ("--enable-new-dtags", False)])
def test_a_library_inherits_rpath_but_not_runpath(kind, loads):
    deep = library(HOST, "deep", "int deep(void) { return 42; }")
    helper = library(HOST, "helper", "int deep(void); int helper(void) { return deep(); }", *linked_to(deep))
    core = module(HOST, CALLS_HELPER, *linked_to(helper), f"-Wl,{kind},-rpath,$ORIGIN/libs")
    wheel = wheel_for(HOST, {MODULE: core, "demo/libs/libhelper.so": helper, "demo/libs/libdeep.so": deep})
    assert (load(wheel) == "42") is loads
    assert faults(wheel) == (set() if loads else {"library-unreachable"})


def test_a_library_may_call_back_into_the_module_that_loads_it():
    helper = library(HOST, source="int seed(void); int helper(void) { return seed(); }")
    core = module(
        HOST, CALLS_HELPER + "int seed(void) { return 7; }", *linked_to(helper), "-Wl,-rpath,$ORIGIN"
    )
    wheel = wheel_for(HOST, {MODULE: core, "demo-1.0.data/platlib/demo/libhelper.so": helper})
    assert faults(wheel) == set()


@three_platforms
@pytest.mark.parametrize("is_linked", [True, False])
def test_against_a_provider_with_and_without_the_symbol(target, is_linked):
    helper = library(target)
    core = module(target, CALLS_HELPER, *(linked_to(helper) if is_linked else ()))
    wheel = wheel_for(target, {MODULE: core}, requires=["provider"])
    assert faults(wheel, provider_wheel(target, helper)) == set()
    (finding,) = check_wheel(wheel, [provider_wheel(target, library(target, source="int other;"))])
    assert (finding.id, finding.severity) == ("symbol-missing", "error")
    assert "provider 1.0" in finding.message


def test_a_linked_library_does_not_see_the_providers_other_libraries():
    wheel = wheel_for(HOST, {MODULE: module(HOST, CALLS_HELPER, *linked_to(library(HOST)))})
    files = {
        "provider/libhelper.so": library(HOST, source="int other;"),
        "provider/libfar.so": library(HOST, "far"),
    }
    assert faults(wheel, pack_wheel("providers", files, f"cp311-cp311-{TAGS[HOST]}", name="provider")) == {
        "symbol-missing"
    }


@pytest.mark.parametrize("other", [FOREIGN_LINUX, MACOS])
def test_a_provider_for_another_platform_is_refused(other):
    with pytest.raises(UsageError, match=f"not for {HOST}"):
        check_wheel(wheel_for(HOST, {MODULE: module(HOST)}), [provider_wheel(other, library(other))])
