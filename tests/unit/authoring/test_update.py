import hashlib
from pathlib import Path

import pytest

from felloe.recipe.loader import load_recipe
from tests.support.cli import felloe
from tests.support.plain import sha256, write_files, write_recipe
from tests.support.server import serving, tar_of
from tests.support.small_index import SmallIndex, sdist_recipe
from tests.support.sources import commit, git

HEAD = 'schema = 3\nname = "plain"\npython = ["3.13"]\n'


@pytest.mark.more
def test_the_newest_final_sdist_is_added_once_and_an_older_one_in_its_place(tmp_path):
    index = SmallIndex(tmp_path / "index")
    hashes = {it: index.sdist("ours", it) for it in ("1.0", "1.9", "1.10", "2.0rc1")}
    path = sdist_recipe(tmp_path, "ours", hashes["1.0"], "# Ours.") / "recipe.toml"
    assert felloe("update", "ours", "--json", env=index.env).json["release"] == "1.10"
    felloe("update", "ours", "--release=1.9", env=index.env)
    assert "has 1.10 already" in felloe("update", "ours", env=index.env).out
    before = path.read_text()
    felloe("update", "ours", "--release=3", env=index.env, code=3)
    assert "# Ours." in path.read_text() == before
    assert [(it.version, it.sha256) for it in load_recipe("ours").recipe.releases] == [*hashes.items()][:3]


@pytest.mark.more
def test_a_git_source_gets_the_newest_tag_and_its_commit(tmp_path):
    commits = []
    for tag in ("v1.0", "v1.1", "other-9.0"):
        commits.append(commit(tmp_path / "upstream", {"file": tag}))
        git(tmp_path / "upstream", "tag", tag)
    releases = (
        f'[[releases]]\nversion = "1.0"\nvars.tag = "v1.0"\nvars.commit = "{commits[0]}"\n\n# The source.'
    )
    source = f'[[source]]\ngit = "{(tmp_path / "upstream").as_uri()}"\n'
    source += 'tag = "{{ tag }}"\ncommit = "{{ commit }}"'
    folder = write_recipe(tmp_path, head=HEAD, releases=releases, source=source)
    felloe("update", folder)
    assert load_recipe(str(folder)).recipe.releases[1].vars == {"tag": "v1.1", "commit": commits[1]}
    assert "# The source.\n[[source]]" in (folder / "recipe.toml").read_text()


def test_an_address_needs_the_release_and_must_follow_from_it(tmp_path):
    archive = tar_of(write_files(Path("tree"), {"file": ""}))
    with serving({"/plain-2.0.tar.gz": archive, "/plain.tar.gz": archive}) as server:
        folder = write_recipe(
            tmp_path, head=HEAD, source=f'[[source]]\nurl = "{server.url}/plain-{{{{ release }}}}.tar.gz"'
        )
        assert "--release" in felloe("update", folder, code=2).err
        assert felloe("update", folder, "--release=2.0", "--json").json["source_pin"] == sha256(archive)
        write_recipe(tmp_path, head=HEAD, source=f'[[source]]\nurl = "{server.url}/plain.tar.gz"')
        assert "does not follow from the release" in felloe("update", folder, "--release=2.0", code=2).err


def test_only_the_variables_that_name_the_source_get_the_new_version(tmp_path):
    archive = tar_of(write_files(Path("tree"), {"file": ""}))
    kept = {"numpy": "1.21.6", "zlib": "1.2.13", "older": "0.1.2", "alike": "1.2"}
    variables = {**kept, "file": "plain-1.2-zlib-1.2.13-11.2"}
    releases = '[[releases]]\nversion = "1.2"\n' + "".join(
        f'vars.{k} = "{v}"\n' for k, v in variables.items()
    )
    with serving({"/plain-1.3-zlib-1.2.13-11.2.tar.gz": archive}) as server:
        source = f'[[source]]\nurl = "{server.url}/{{{{ file }}}}.tar.gz"'
        folder = write_recipe(tmp_path, head=HEAD, releases=releases, source=source)
        (note,) = felloe("update", folder, "--release=1.3", "--json").json["notes"]
    assert load_recipe(str(folder)).recipe.releases[1].vars == {**kept, "file": "plain-1.3-zlib-1.2.13-11.2"}
    assert note.startswith("vars.alike is still '1.2'")


def test_a_new_release_keeps_the_conditions_of_its_lists(tmp_path):
    index = SmallIndex(tmp_path / "index")
    index.sdist("plain", "1.1")
    releases = '[[releases]]\nversion = "1.0"\npython = ["3.12", { value = "3.13", when.os = "linux" }]'
    source = '[[source]]\npypi = "plain=={{ release }}"'
    folder = write_recipe(tmp_path, head=HEAD, releases=releases, source=source)
    felloe("update", folder, env=index.env)
    assert load_recipe(str(folder)).conditions["releases[1].python[1]"].os == "linux"


@pytest.mark.parametrize("kind", ["sha256", "sha512", "sha384", "sha1", "md5"])
def test_an_sdist_is_held_to_the_hash_that_the_index_gives(tmp_path, kind):
    index = SmallIndex(tmp_path / "index")
    path = sdist_recipe(tmp_path, "ours", index.sdist("ours", "1.0")) / "recipe.toml"
    real, before = index.sdist("ours", "1.1"), path.read_text()
    page = tmp_path / "index/simple/ours/index.html"
    listing, content = page.read_text(), page.with_name("ours-1.1.tar.gz").read_bytes()

    def list_as(content):
        page.write_text(listing.replace(f"sha256={real}", f"{kind}={hashlib.new(kind, content).hexdigest()}"))

    list_as(b"another file")
    assert kind in felloe("update", "ours", env=index.env, code=1).err
    assert kind in felloe("new", "ours", env=index.env, cwd=index.folder, code=1).err
    assert path.read_text() == before
    list_as(content)
    assert felloe("update", "ours", "--json", env=index.env).json["source_pin"] == real
