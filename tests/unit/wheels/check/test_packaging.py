"""Faults of the archive and the metadata, and input that is no wheel at all."""

import struct
import zipfile
from pathlib import Path

import pytest

from felloe.wheels.check.wheel import check_wheel
from felloe.wheels.zip import archive
from tests.support.cli import felloe
from tests.support.packed import DIST_INFO, members_of, pack_wheel
from tests.support.wheel_samples import faults

FILES = {"demo/__init__.py": "answer = 42\n"}
ON_ARM_MAC = 'platform_machine == "arm64" and platform_system == "Darwin"'


def pure(files=FILES, **options):
    return pack_wheel("in", files, **options)


def without(name):
    return lambda members: {member: content for member, content in members.items() if member != name}


def test_awkward_but_sound_wheels_pass(monkeypatch):
    awkward = {'demo/données, "ü" 日本.txt': "x", "demo/empty": ""}
    assert faults(pure(awkward, tag="py3-none-linux_x86_64")) == set()  # Windows cannot hold the quotes.
    assert faults(pure(newline="\r\n", requires=["six"])) == set()
    assert faults(pure(external_attr=0o100444 << 16, compress_type=zipfile.ZIP_STORED)) == set()
    assert faults(pure(alter=lambda members: {"demo/": b"", **members})) == set()
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    assert b"PK\6\6" in pure().read_bytes()
    assert faults(pure()) == set()


@pytest.mark.parametrize(
    ("alter", "expected"),
    [
        (lambda members: members | {"demo/__init__.py": b"answer = 43\n"}, "record-hash"),
        (lambda members: members | {"demo/extra.py": b""}, "record-unlisted"),
        (without("demo/__init__.py"), "record-stale?"),
        (without(f"{DIST_INFO}/RECORD"), "metadata-missing"),
        (without(f"{DIST_INFO}/WHEEL"), "metadata-missing"),
        (lambda members: FILES, "metadata-missing"),
        (lambda members: members | {f"{DIST_INFO}/RECORD": b"a,b\n"}, "metadata-invalid"),
        (lambda members: members | {"old-0.9.dist-info/METADATA": b""}, "metadata-invalid"),
    ],
)
def test_members_that_disagree_with_record(alter, expected):
    assert faults(pure(alter=alter)) == {expected}


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("METADATA", "Metadata-Version: 2.1\nName: other\nVersion: 1.0\n", {"metadata-mismatch"}),
        ("METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.1\n", {"metadata-mismatch"}),
        ("METADATA", "Metadata-Version: 2.1\nname: Demo\nVersion: 1.0.0\n", set()),
        ("METADATA", "Metadata-Version: 2.1\nName: demo\n", {"metadata-invalid"}),
        ("METADATA", b"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n\ncaf\xe9", {"metadata-invalid"}),
        ("WHEEL", "Wheel-Version: 2.0\nTag: py3-none-any\n", {"metadata-invalid"}),
        ("WHEEL", "Wheel-Version: 1.0\nTag: py2-none-any\n", {"tag-mismatch?"}),
    ],
)
def test_name_wheel_and_metadata_must_agree(file, text, expected):
    assert faults(pure(FILES | {f"{DIST_INFO}/{file}": text})) == expected


@pytest.mark.parametrize("tag", ["cp310-cp39-linux_x86_64", "cp39-cp39-any", "py3-none-macosx_11_0_aarch64"])
def test_tags_that_no_installer_picks(tag):
    assert "tag-unusable" in faults(pure(tag=tag))


@pytest.mark.parametrize(
    ("requires", "expected"),
    [
        (["a>=2", "a<2"], {"requirement-conflict"}),
        (["a==1.2.*", "A>=1.3; python_version > '3.9'"], {"requirement-conflict"}),
        (["a>1", "a<1.0.1", "a!=1.0.0.1"], set()),
        (["a~=1.4", "a!=1.4.*"], set()),
        (["a>=2; python_version >= '3.9'", "a<2; python_version < '3.9'"], set()),
        (["a>=2", "a<2; extra == 'old'"], {"requirement-conflict?"}),
        (["a>=2; extra == 'new'", "a<2; extra == 'old'"], set()),
        (["a>=2", f"a<2; {ON_ARM_MAC}"], {"requirement-conflict?"}),
        (["tensorflow>=2.8,<2.9", f"tensorflow-macos>=2.7,<2.8; {ON_ARM_MAC}"], {"requirement-conflict?"}),
        (["tensorflow>=2.8,<2.9", "tensorflow-hub<1"], set()),
        (["a>=1.*.x y"], {"requirement-invalid"}),
    ],
)
def test_requirements_that_contradict_each_other(requires, expected):
    assert faults(pure(tag="py3-none-linux_x86_64", requires=requires)) == expected


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("second", "expected"), [("other", "member-duplicate"), (FILES["demo/__init__.py"], "member-duplicate?")]
)
def test_two_members_of_one_name(second, expected):
    with zipfile.ZipFile(wheel := pure(), "a") as packed:
        packed.writestr("demo/__init__.py", second)
    assert expected in faults(wheel)


def test_requires_python_must_allow_the_tag():
    files = {
        f"{DIST_INFO}/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\nRequires-Python: >=3.10"
    }
    assert faults(pure(files, tag="cp39-cp39-linux_x86_64")) == {"metadata-mismatch"}
    assert faults(pure(files, tag="cp310-cp310-linux_x86_64")) == set()
    assert faults(pure(files, tag="cp39-abi3-linux_x86_64")) == set()


def test_a_data_folder_that_pip_cannot_place():
    assert faults(pure({"demo-1.0.data/headers/a.h": ""})) == set()
    assert faults(pure({"demo-1.0.data/include/a.h": ""})) == {"member-path"}


def test_a_symlink_as_a_member():
    assert faults(pure(external_attr=0o120777 << 16)) == {"member-symlink"}


def test_names_that_differ_only_in_case_matter_off_linux():
    files = {"demo/a.py": "", "demo/A.py": ""}
    assert faults(pure(files)) == {"member-case?"}
    assert faults(pure(files, tag="py3-none-linux_x86_64")) == set()


def test_a_utf8_name_without_its_flag_is_named_and_retag_mends_it():
    wheel = pure({"demo/é.py": ""})
    wheel.write_bytes(wheel.read_bytes().replace(b"\x14\0\0\x08\x08\0", b"\x14\0\0\0\x08\0"))
    assert "demo/é.py" not in members_of(wheel)
    assert faults(wheel) == {"member-encoding"}
    assert "demo/é.py" in members_of(felloe("retag", wheel).out.strip())


@pytest.mark.parametrize("ending", [" (1).whl", "(2).whl", " copy.whl", "-2.whl", ".whl.1"])
@pytest.mark.more
def test_a_second_download_is_named_as_the_cause(ending):
    wheel = pure()
    renamed = wheel.rename(wheel.with_name(wheel.stem + ending))
    (finding,) = check_wheel(renamed)
    assert (finding.id, finding.fix) == ("file-name", f"Rename it to {wheel.name}")
    assert felloe("retag", renamed).out == f"wheelhouse/{wheel.name}\n"


def _rewritten(change):
    def make():
        wheel = pure()
        wheel.write_bytes(change(wheel.read_bytes()))
        return wheel

    return make


def _claiming_size(size):
    def change(data):
        at = data.index(b"PK\1\2") + 24
        return data[:at] + struct.pack("<L", size) + data[at + 4 :]

    return _rewritten(change)


BAD_INPUT = {
    "empty": (_rewritten(lambda data: b""), "is empty"),
    "truncated": (_rewritten(lambda data: data[:-30]), "truncated"),
    "web page": (_rewritten(lambda data: b"<!doctype html>"), "web page"),
    "text": (_rewritten(lambda data: b"hello" * 99), "not a zip"),
    "no RECORD": (lambda: pure(alter=without(f"{DIST_INFO}/RECORD")), "RECORD: This file is missing"),
    "climbs": (lambda: pure({"demo/../../outside": ""}), "leads out"),
    "absolute": (lambda: pure({"/outside": ""}), "leads out"),
    "backslashes": (lambda: pure({"..\\outside": ""}), "leads out"),
    "bzip2": (lambda: pure(compress_type=zipfile.ZIP_BZIP2), "compressed by a method"),
    "ratio": (_claiming_size(1 << 30), "limit on that ratio is 200"),
    "understated size": (_claiming_size(3), "damaged"),
    "unnamed": (lambda: pure().rename("demo.whl"), "NAME-VERSION"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_gets_a_message_from_every_command(case):
    make, expected = BAD_INPUT[case]
    wheel = make()
    for command in ("check", "retag", "repair"):
        result = felloe(command, wheel, code=1)
        assert expected in result.text
        assert "fix:" in result.text
    assert {path.name for path in Path().iterdir()} <= {"in", "demo.whl"}


@pytest.mark.parametrize("limit", ["MAX_MEMBERS", "MAX_DIRECTORY_BYTES", "MAX_UNPACKED_BYTES"])
def test_an_archive_past_a_limit(limit, monkeypatch):
    monkeypatch.setattr(archive, limit, 3)
    assert faults(pure()) == {"archive-limit"}


def test_members_that_share_their_data_are_refused():
    with zipfile.ZipFile(wheel := pure(), "a") as packed:
        packed.writestr("demo/again.py", "x")
        packed.getinfo("demo/again.py").header_offset = 0
    assert faults(wheel) == {"archive-unreadable"}
