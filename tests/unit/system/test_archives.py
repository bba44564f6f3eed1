import io
import os
import stat
import tarfile
import zipfile

import pytest

from felloe.errors import FelloeError
from felloe.system import archives
from felloe.system.archives import unpack
from tests.support.folding import case_insensitive_folder, is_case_insensitive


def tar_with(path, *members):
    """Each member is a name, or a name, a type and a link."""
    with tarfile.open(path, "w:gz") as archive:
        for member in members:
            info = tarfile.TarInfo()
            info.name, info.type, info.linkname = (
                (member, tarfile.REGTYPE, "") if isinstance(member, str) else member
            )
            info.size, info.mode = int(info.isfile()), 0o4777 if info.name.endswith(".sh") else 0o400
            archive.addfile(info, io.BytesIO(b"x"))
    return path


def test_modes_and_links_survive_a_tar(tmp_path):
    links = [("top/link", tarfile.SYMTYPE, "run.sh"), ("top/twin", tarfile.LNKTYPE, "top/run.sh")]
    unpack(tar_with(tmp_path / "a", "top/run.sh", "top/top/data", *links), tmp_path / "out", "a")
    modes = {
        name: stat.S_IMODE((tmp_path / "out" / name).stat().st_mode)
        for name in ("run.sh", "twin", "top/data")
    }
    assert modes == {"run.sh": 0o755, "twin": 0o755, "top/data": 0o644}
    assert os.readlink(tmp_path / "out/link") == "run.sh"


def test_modes_and_links_survive_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "a", "w") as archive:
        for name, mode in (("run.sh", 0o100755), ("link", 0o120777)):
            info = zipfile.ZipInfo(name)
            info.external_attr = mode << 16
            archive.writestr(info, "run.sh")
    unpack(tmp_path / "a", tmp_path / "out", "a")
    assert os.access(tmp_path / "out/run.sh", os.X_OK)
    assert (tmp_path / "out/link").is_symlink()


@pytest.mark.parametrize(
    "members",
    [
        ["../escaped"],
        ["top/../../escaped"],
        ["{outside}/escaped"],
        [("link", tarfile.SYMTYPE, ".."), "link/escaped"],
        [("link", tarfile.SYMTYPE, "{outside}"), "link/deeper/escaped"],
        [("twin", tarfile.LNKTYPE, "../a")],
        [("pipe", tarfile.FIFOTYPE, "")],
        ["file", "file/below"],
    ],
    ids=str,
)
def test_member_that_would_land_outside_is_refused(tmp_path, members):
    def placed(member):
        return (
            member.format(outside=tmp_path) if isinstance(member, str) else (*member[:2], placed(member[2]))
        )

    with pytest.raises(FelloeError, match="is refused"):
        unpack(tar_with(tmp_path / "a", *map(placed, members)), tmp_path / "out", "a")
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_file_replaces_a_link_and_is_not_written_through_it(tmp_path):
    unpack(tar_with(tmp_path / "a", ("f", tarfile.SYMTYPE, "../escaped"), "f"), tmp_path / "out", "a")
    assert (tmp_path / "out/f").read_text() == "x"
    assert not (tmp_path / "escaped").exists()


def test_size_limit_is_met_before_any_byte_is_written(tmp_path):
    info = tarfile.TarInfo("huge")
    info.size = archives.MAX_UNPACKED_BYTES + 1
    (tmp_path / "a").write_bytes(info.tobuf())
    with pytest.raises(FelloeError, match="32 GiB"):
        unpack(tmp_path / "a", tmp_path / "out", "a")


@pytest.mark.parametrize("keep", [0, 20, -30])
def test_truncated_archive(tmp_path, keep):
    whole = tar_with(tmp_path / "a", *(f"{number}" for number in range(500))).read_bytes()
    (tmp_path / "a").write_bytes(whole[: keep * 10])
    with pytest.raises(FelloeError, match="not a readable"):
        unpack(tmp_path / "a", tmp_path / "out", "a")


def zip_with(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("members", "names"),
    [
        ({"xt_MARK.h": "1", "xt_mark.h": "2"}, "'xt_MARK.h' and 'xt_mark.h'"),
        ({"Doc/a": "1", "doc/a": "2"}, "'Doc/a' and 'doc/a'"),
        ({"BUILD": "", "build/deep/a": ""}, "'BUILD' and 'build/'"),
        ({"BUILD": "", "build/": ""}, "'BUILD' and 'build/'"),
        ({"build/a": "", "BUILD": ""}, "'build' and 'BUILD'"),
    ],
)
def test_names_that_the_file_system_takes_for_one_are_both_named(tmp_path, members, names):
    archive = zip_with(tmp_path / "a", members)
    with pytest.raises(FelloeError, match=names) as raised:
        unpack(archive, case_insensitive_folder(tmp_path), "a")
    assert "FELLOE_CACHE=" in raised.value.fix
    if not is_case_insensitive(tmp_path):
        unpack(archive, tmp_path / "out", "a")
        assert all((tmp_path / "out" / name).exists() for name in members)


def test_of_two_pages_of_a_manual_that_differ_in_case_the_first_is_kept(tmp_path):
    members = {"BUILD": "", "docs/api/WordShape.md": "a class", "docs/api/wordshape.md": "a function"}
    folder = case_insensitive_folder(tmp_path)
    unpack(zip_with(tmp_path / "a", members), folder, "a")
    assert (folder / "docs/api/wordshape.md").read_text() == "a class"
    for names in (["docs/Conf.py", "docs/conf.py"], ["package/Page.html", "package/page.html"]):
        with pytest.raises(FelloeError, match="takes for one name"):
            unpack(zip_with(tmp_path / "b", {name: name for name in names}), folder / "other", "b")


def test_names_that_differ_in_case_do_no_harm_where_nothing_is_lost(tmp_path):
    members = {"README": "same", "readme": "same", "Doc/a": "1", "doc/b": "2"}
    unpack(zip_with(tmp_path / "a", members), folder := case_insensitive_folder(tmp_path), "a")
    assert {name: (folder / name).read_text() for name in members} == members
    twins = tar_with(tmp_path / "b", "NEWS", ("news", tarfile.LNKTYPE, "NEWS"))
    unpack(twins, folder / "linked", "b")
    assert (folder / "linked/news").read_text() == "x"
