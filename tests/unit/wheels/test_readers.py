"""The zip, ELF and Mach-O code, held against zipfile, pyelftools and macholib, and against damage."""

import io
import random
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from macholib.MachO import MachO
from macholib.SymbolTable import SymbolTable

from felloe.wheels import contents
from felloe.wheels.formats.registry import read_binary
from felloe.wheels.formats.slices import MalformedBinary
from felloe.wheels.zip import archive, writer
from felloe.wheels.zip.archive import Archive
from tests.support.native import FOREIGN_LINUX, HOST, MACOS, named
from tests.support.packed import members_of
from tests.support.wheel_samples import (
    MODULE,
    library,
    module,
    wheel_for,
)

seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
_WORD = st.text(st.characters(categories=["L", "N"], include_characters=" ,-_"), min_size=1, max_size=12)
_CONTENT = st.builds(
    lambda piece, times: piece * times, st.binary(max_size=300), st.sampled_from([1, 9, 2000])
)
_MEMBERS = st.dictionaries(
    st.lists(_WORD, min_size=1, max_size=3).map("/".join), st.tuples(_CONTENT, st.booleans())
)


class _Pipe(io.BytesIO):
    """zipfile then puts each member's sizes after its data."""

    def seek(self, *position):
        raise OSError


@settings(seeded, max_examples=60)
@given(_MEMBERS, st.booleans(), st.booleans(), st.sampled_from([b"", b"#!/bin/sh\n"]))
@pytest.mark.more
def test_the_reader_and_writer_agree_with_zipfile(members, zip64, streamed, prefix):
    with pytest.MonkeyPatch.context() as patch:
        if zip64:
            patch.setattr(writer, "ZIP64_FROM", 0)
        buffer = _Pipe() if streamed else io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as source:
            source.comment = prefix
            for name, (content, is_deflated) in members.items():
                source.compression = zipfile.ZIP_DEFLATED if is_deflated else zipfile.ZIP_STORED
                with source.open(name, "w", force_zip64=zip64) as file:
                    file.write(content)
        Path("in.zip").write_bytes(prefix + buffer.getvalue())
        expected = {name: content for name, (content, _) in members.items()}
        with Archive(Path("in.zip")) as packed, writer.writing(Path("out.zip")) as out:
            assert {name: packed.read(name) for name in packed.files} == expected
            for index, member in enumerate(packed.members):
                out.copy(packed, member) if index % 3 else out.add(member, packed.chunks(member))
    assert list(members_of("out.zip").items()) == list(expected.items())
    with Archive(Path("out.zip")) as packed:
        assert {name: packed.read(name) for name in packed.files} == expected


def random_source(chance):
    names = [f"{chance.choice(['f', 'long_f', 'é'])}{index}" for index in range(chance.randrange(1, 40))]
    shapes = ["int {}(void);", "__attribute__((weak)) int {}(void);", "int {}(void) {{ return 1; }}"]
    shapes += [f"__attribute__(({kind})) {shapes[2]}" for kind in ("weak", 'visibility("hidden")')]
    calls = " + ".join(f"{name}()" for name in names)
    return "\n".join(
        [*(chance.choice(shapes).format(name) for name in names), f"int all(void) {{ return {calls}; }}"]
    )


def by_pyelftools(data):
    file = ELFFile(io.BytesIO(data))
    tags = list(file.get_section_by_name(".dynamic").iter_tags())
    public = [
        s for s in file.get_section_by_name(".dynsym").iter_symbols() if s["st_info"]["bind"] != "STB_LOCAL"
    ]
    undefined = [symbol for symbol in public if symbol["st_shndx"] == "SHN_UNDEF"]
    needs = file.get_section_by_name(".gnu.version_r")
    paths = [getattr(tag, kind) for tag in tags for kind in ("rpath", "runpath") if hasattr(tag, kind)]
    return {
        "soname": next((tag.soname for tag in tags if hasattr(tag, "soname")), None),
        "needed": tuple(tag.needed for tag in tags if hasattr(tag, "needed")),
        "rpaths": tuple(entry for path in paths if path for entry in path.split(":")),
        "exports": {symbol.name for symbol in public if symbol["st_shndx"] != "SHN_UNDEF"},
        "imports": {symbol.name for symbol in undefined if symbol["st_info"]["bind"] != "STB_WEAK"},
        "versions": {
            need.name: {version.name for version in versions}
            for need, versions in (needs.iter_versions() if needs else ())
        },
    }


def assert_agrees_with_pyelftools(data, original=None):
    (ours,), theirs = read_binary(data), by_pyelftools(original or data)
    assert {key: getattr(ours, key) for key in theirs} == theirs


@pytest.mark.parametrize("seed", range(16))
def test_the_elf_reader_agrees_with_pyelftools(seed):
    chance = random.Random(seed)
    target = [HOST, FOREIGN_LINUX, "linux-i686", "linux-ppc64"][seed % 4]
    optional = [named(target, "libx.so.1"), "-Wl,-rpath,/a:$ORIGIN/b", "-Wl,--disable-new-dtags", "-s"]
    flags = [
        f"-Wl,--hash-style={chance.choice(['gnu', 'sysv'])}",
        *chance.sample(optional, chance.randrange(5)),
    ]
    data = module(
        target, random_source(chance) + "int puts(const char *); int say(char *s) { return puts(s); }", *flags
    )
    assert_agrees_with_pyelftools(data)
    section_offset = slice(40, 48) if data[4] == 2 else slice(32, 36)
    bare = bytearray(data)
    bare[section_offset] = bytes(len(bare[section_offset]))
    assert_agrees_with_pyelftools(bytes(bare), data)


def assert_agrees_with_macholib(path):
    (ours,), theirs = read_binary(path.read_bytes()), MachO(str(path))
    table = SymbolTable(theirs)
    assert ours.exports == {name.decode()[1:] for _, name in table.extdefsyms}
    strong = {name.decode().removeprefix("_") for entry, name in table.undefsyms if not entry.n_desc & 0x40}
    assert ours.imports - {"dyld_stub_binder"} == strong - {"dyld_stub_binder"}
    assert list(ours.needed) == [name for _, _, name in theirs.headers[0].walkRelocatables()]
    return ours


@pytest.mark.parametrize("seed", range(6))
def test_the_mach_o_reader_agrees_with_macholib(seed):
    target = [MACOS, "macos-x86_64"][seed % 2]
    path = library(target, "x", random_source(random.Random(seed)), "-Wl,-rpath,/a")
    ours = assert_agrees_with_macholib(path)
    assert (ours.platform, ours.soname, ours.rpaths) == (target, "@rpath/libx.dylib", ("/a",))


@pytest.mark.parametrize("padding", [0, 8 << 20])
def test_a_large_library_reads_the_same_wherever_its_tables_lie(padding, monkeypatch):
    """With long names and no padding, the tables are most of the file, and overrun the part that is kept."""
    source = (
        "".join(f"int f{index}_{'x' * 900} = 1;" for index in range(500))
        + f"const char pad[{padding + 1}] = {{1}};"
    )
    data = module(HOST, source, "-s", "-Wl,-z,noseparate-code")
    for reader in (archive, contents):
        monkeypatch.setattr(reader, "IN_MEMORY", 0)
    with Archive(wheel_for(HOST, {MODULE: data})) as packed:
        assert [binary.slice for binary in contents.read_binaries(packed)] == list(read_binary(data))


def test_names_that_overlap_cannot_fill_the_memory():
    data = bytearray(module(HOST, "".join(f"int f{index}_{'x' * 200};" for index in range(2000))))
    strings = ELFFile(io.BytesIO(data)).get_section_by_name(".dynstr")
    start, size = strings["sh_offset"], strings["sh_size"]
    data[start : start + size - 1] = b"x" * (size - 1)
    with pytest.raises(MalformedBinary, match="overlap"):
        read_binary(data)
