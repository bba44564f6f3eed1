import json
import shutil
from pathlib import Path

import pytest

from felloe.errors import FelloeError, MissingError, UsageError
from felloe.net.indexes import IndexSettings
from felloe.publishing.index import site_address, write_index
from felloe.system.report import StderrReporter
from tests.support.cli import felloe
from tests.support.index_samples import HOSTILE, Page, manifest, sha256, snapshot, wheel
from tests.support.packed import members_of, pack_wheel
from tests.support.server import serving


@pytest.fixture
def dist(tmp_path):
    return tmp_path / "dist"


def index(folder, site="", keep_published=False):
    return write_index(folder, site, StderrReporter(), keep_published=keep_published)


def test_a_link_has_the_hashes_and_the_python_range(dist):
    path = wheel(dist, fields=["Requires-Python: >=3.9,<4"])
    listed = felloe("index", dist, "--json").json
    assert listed["index_url"] == f"{dist.as_uri()}/simple/"
    assert listed["wheels"] == [
        {
            "file": path.name,
            "project": "demo",
            "version": "1.0",
            "sha256": sha256(path),
            "verified": "unproven",
        }
    ]
    metadata = Path(f"{path}.metadata")
    assert metadata.read_bytes() == members_of(path)["demo-1.0.dist-info/METADATA"]
    assert Page(dist / "simple/index.html").links == [{"href": "demo/"}]
    assert Page(dist / "simple/demo/index.html").links == [
        {
            "href": f"../../{path.name}#sha256={sha256(path)}",
            "data-requires-python": ">=3.9,<4",
            "data-core-metadata": f"sha256={sha256(metadata)}",
            "data-dist-info-metadata": f"sha256={sha256(metadata)}",
        }
    ]


def test_only_a_wheels_own_manifest_proves_it(dist, capsys):
    manifest(wheel(dist, tag="cp313-cp313-manylinux_2_17_x86_64.manylinux_2_28_x86_64"))
    manifest(wheel(dist, tag="cp313-cp313t-manylinux2014_aarch64"), "emulated")
    manifest(wheel(dist, tag="cp312-abi3-macosx_10_9_universal2"), "inspected")
    manifest(wheel(dist, tag="cp311-cp311-win_amd64"), sha256="0" * 64)
    manifest(wheel(dist, tag="cp310-cp310-linux_x86_64"), "splendid")
    Path(f"{wheel(dist, tag='cp39-cp39-musllinux_1_2_x86_64')}.manifest.json").write_text("{")
    wheel(dist)
    index(dist)
    page = Page(dist / "index.html")
    assert [row.partition(" wheel")[0] for row in page.texts("tr")[1:]] == [
        "3.13t linux-aarch64 glibc 2.17+ emulated",
        "3.13 linux-x86_64 glibc 2.17+ tested",
        "3.12+ macos-arm64 macOS 11.0+ macos-x86_64 macOS 10.9+ inspected",
        "3.11 windows-x86_64 unproven",
        "3.10 linux-x86_64 unproven",
        "3.9 linux-x86_64 musl 1.2+ unproven",
        "3 any unproven",
    ]
    assert page.texts("a").count("manifest") == 3
    assert all((dist / link["href"].partition("#")[0]).exists() for link in page.links)
    assert capsys.readouterr().err.count("is listed as unproven") == 3


def test_versions_come_newest_first_and_a_local_label_is_quoted(dist):
    for version in ("1.9", "1.10+cpu"):
        metadata = f"Name: demo\nVersion: {version}\n"
        packed = pack_wheel(dist, {"demo-1.0.dist-info/METADATA": metadata})
        packed.rename(dist / packed.name.replace("1.0", version))
    index(dist)
    assert Page(dist / "index.html").texts("b") == ["1.10+cpu", "1.9"]
    assert Page(dist / "simple/demo/index.html").links[0]["href"].startswith("../../demo-1.10%2Bcpu-")
    next(dist.glob("*cpu*.whl")).unlink()
    index(dist)
    assert not list(dist.glob("*cpu*"))


def test_names_and_descriptions_stay_text(dist):
    fields = [f"Summary: {HOSTILE}", f'Requires-Python: ">{HOSTILE}']
    manifest(wheel(dist, fields=fields), parameters={"<img>": "</summary><img>"})
    index(dist, site_address("https://example.org/'><img>$(x)"))
    home, simple = Page(dist / "index.html"), Page(dist / "simple/demo/index.html")
    assert not {"img", "script"} & {tag for tag, _, _ in home.elements + simple.elements}
    assert HOSTILE in home.texts("p")
    assert home.texts("summary") == ["1.0 1 wheel · <img> </summary><img>"]
    assert simple.links[0]["data-requires-python"] == f'">{HOSTILE}'
    assert "https://example.org/%27%3E%3Cimg%3E%24%28x%29/simple/" in home.texts("code")[0].split()


def test_the_same_wheels_give_the_same_bytes_and_nothing_is_rewritten(dist, tmp_path):
    manifest(wheel(dist))
    wheel(dist, "other")
    elsewhere = shutil.copytree(dist, tmp_path / "elsewhere")
    index(dist)
    files = {path: path.stat().st_ino for path in dist.rglob("*")}
    index(dist)
    felloe("index", elsewhere)
    assert {path: path.stat().st_ino for path in dist.rglob("*")} == files
    assert snapshot(dist) == snapshot(elsewhere)


def test_a_removed_wheels_pages_go_and_the_users_files_stay(dist):
    gone, noted, rebuilt = (wheel(dist, name) for name in ("gone", "noted", "rebuilt"))
    index(dist)
    (dist / "simple/mine").mkdir()
    mine = ["simple/noted/notes.txt", "simple/mine/index.html", "mine-1-py3-none-any.whl.metadata", "._x.whl"]
    for name in mine:
        (dist / name).write_text("mine")
    gone.unlink()
    noted.unlink()
    wheel(dist, "rebuilt", fields=["Summary: Rebuilt."])
    index(dist)
    pages = ["index.html", "simple/index.html"]
    assert set(snapshot(dist)) == {
        *mine,
        *pages,
        *("simple/rebuilt/index.html", rebuilt.name, f"{rebuilt.name}.metadata"),
    }
    assert not (dist / "simple/gone").exists()
    assert "Rebuilt." in Path(f"{rebuilt}.metadata").read_text()
    rebuilt.unlink()
    assert index(dist) == []
    assert set(snapshot(dist)) == {*mine, *pages}


@pytest.mark.parametrize(
    "name", ["index.html", "simple", "simple/demo/index.html", "demo-1.0-py3-none-any.whl.metadata"]
)
def test_a_file_of_the_users_is_never_replaced(dist, name):
    wheel(dist)
    (dist / name).parent.mkdir(parents=True, exist_ok=True)
    (dist / name).write_text("mine")
    before = snapshot(dist)
    with pytest.raises(UsageError, match=f"{name} is in the way"):
        index(dist)
    assert snapshot(dist) == before


def test_nothing_is_written_through_a_link(dist, tmp_path):
    wheel(dist)
    (tmp_path / "outside").mkdir()
    (dist / "simple").symlink_to(tmp_path / "outside")
    with pytest.raises(UsageError, match="simple is in the way"):
        index(dist)
    assert not snapshot(tmp_path / "outside")


def test_every_bad_wheel_is_named_and_the_index_stays_as_it_was(dist):
    good = wheel(dist)
    index(dist)
    bad = ["demo-1.0-py3-none-any (1).whl", "demo-2.0-py3-none-any.whl", "<b>.whl", "cut-1-py3-none-any.whl"]
    for name in bad:
        (dist / name).write_bytes(good.read_bytes()[: 50 if name.startswith("cut") else None])
    before = snapshot(dist)
    said = felloe("index", dist, code=1).err
    assert all(name in said for name in bad)
    assert snapshot(dist) == before


def test_wrong_requests(dist):
    with pytest.raises(UsageError, match="is not a folder"):
        index(dist)
    wheel(dist / "below")
    with pytest.raises(UsageError, match="There is no wheel"):
        index(dist)
    assert "needs --url" in felloe("index", dist, "--keep-published", code=2).err


@pytest.mark.parametrize("ending", ["", "/", "/simple", "/simple/", "/index.html"])
def test_any_address_of_the_site_will_do(ending):
    assert site_address(f"https://example.org/wheels{ending}") == "https://example.org/wheels/"


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2@example.org/",
        "me:hunter2@example.org",
        "https://example.org/?token=hunter2",
        "javascript:alert(1)",
        "https://example.org:port/",
        "https://[",
    ],
)
def test_an_address_that_cannot_go_on_the_page_is_refused(url):
    with pytest.raises(UsageError) as raised:
        site_address(url)
    assert "hunter2" not in raised.value.message


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A published index of two wheels."""
    monkeypatch.setattr("felloe.net.pypi.index_settings", lambda: IndexSettings(()))  # Asking pip is slow.
    folder = tmp_path / "published"
    Path(f"{manifest(wheel(folder, 'old'))}.cdx.json").write_text(json.dumps({}))
    wheel(folder)
    index(folder)
    files = {f"/{name.removesuffix('index.html')}": content for name, content in snapshot(folder).items()}
    with serving(files) as server:
        yield server


def test_published_wheels_are_kept_with_their_proof(dist, site, capsys):
    rebuilt = wheel(dist, code="# Rebuilt.").read_bytes()
    listed = index(dist, f"{site.url}/", keep_published=True)
    assert [(w.project, w.verified, w.has_sbom) for w in listed] == [
        ("demo", "unproven", False),
        ("old", "tested", True),
    ]
    assert listed[0].path.read_bytes() == rebuilt
    assert "differs from the published file" in capsys.readouterr().err


def test_a_site_that_does_not_exist_yet_is_empty(dist, site):
    dist.mkdir()
    assert index(dist, f"{site.url}/new/", keep_published=True) == []


@pytest.mark.parametrize(
    ("path", "fault"),
    [("/simple/", "html"), ("/simple/", 403), ("/simple/old/", 404), ("/old-1.0-py3-none-any.whl", 404)],
)
def test_a_site_that_cannot_be_read_whole_stops_the_index(dist, site, path, fault):
    wheel(dist)
    site.faults[path].append(fault)
    with pytest.raises(MissingError, match="Cannot fetch what is published"):
        index(dist, f"{site.url}/", keep_published=True)
    assert not (dist / "index.html").exists()


def test_a_published_wheel_is_held_to_its_hash(dist, site):
    wheel(dist)
    site.files["/old-1.0-py3-none-any.whl"] += b"!"
    with pytest.raises(FelloeError, match="does not have the hash"):
        index(dist, f"{site.url}/", keep_published=True)
    assert not list(dist.glob("*old*"))
