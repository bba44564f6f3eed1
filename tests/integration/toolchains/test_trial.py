"""The trial of a toolchain, whole and broken. Each cure that it prints is followed as written."""

import re
import subprocess
from pathlib import Path

import pytest

from felloe.errors import MissingError
from felloe.system.files import write_script
from felloe.toolchains.trial import Trial
from felloe.tools.fetcher import Fetcher
from tests.support.fake_mac import make_fake_mac
from tests.support.server import serving
from tests.support.toolchains import pinned_needs

pytestmark = pytest.mark.slow


def run(toolchain, **options):
    fetcher = Fetcher.standalone()
    Trial(toolchain, **options).run_once(pinned_needs(toolchain, fetcher), fetcher)
    return fetcher.store.made


@pytest.mark.parametrize("toolchain", ["gcc", "zig"], indirect=True)
def test_a_supplied_toolchain_is_tried_once(toolchain, tmp_path):
    options = {"with_export_list": True, "link_flags": (f"-L{tmp_path}",)}
    assert run(toolchain, **options) > 0
    assert run(toolchain, **options) == 0


@pytest.mark.parametrize("toolchain", ["gcc"], indirect=True)
def test_a_library_that_links_and_does_not_load_fails(toolchain):
    with pytest.raises(MissingError, match=r"does not load:\n.*undefined symbol"):
        run(toolchain, link_flags=("-Wl,--wrap=_Z13count_lettersPKc",))


@pytest.fixture
def own_mac(tmp_path):
    """A fake Mac that the test may break."""
    return make_fake_mac(tmp_path / "mac")


@pytest.fixture
def first_run(own_mac):
    """Builds 2.8 from a source that is not there. Returns the error, and whether the source was asked for."""
    with serving() as server:
        Path("mine").mkdir()
        source = f'source = [{{ url = "{server.url}/absent.zip" }}]'
        Path("mine/recipe.toml").write_text(f'schema = 3\nextends = "tensorflow-text"\n{source}')

        def run(*words):
            server.requests.clear()
            result = own_mac.felloe("build", "./mine", "--tf", "2.8", "--python", "3.9", *words, code=3)
            return result.err, bool(server.requests)

        yield run


def test_headers_left_by_an_update_of_the_tools_stop_the_build_before_any_download(own_mac, first_run):
    (own_mac.developer_folder / "usr/include/c++/v1").mkdir(parents=True)
    said, has_fetched = first_run()
    assert "'cstdint' file not found" in said
    assert not has_fetched
    subprocess.run(re.search(r"sudo (rm .*)", said)[1], shell=True, check=True)
    assert first_run()[1]


def test_a_linker_that_refuses_the_export_list(own_mac, first_run):
    """A fake of a newer linker, which hands over to the real ld64 only when asked for the classic one."""
    linker = own_mac.developer_folder / "usr/bin/ld"
    classic = linker.rename(linker.with_name("ld-classic"))
    script = f"""#!/bin/sh
case "$*" in *-ld_classic*) ;; *-exported_symbols_list*) echo 'ld: undefined: _initmodule' >&2; exit 1 ;; esac
for word; do shift; [ "$word" = -ld_classic ] || set -- "$@" "$word"; done
exec {classic} "$@"
"""
    write_script(linker, script)
    said, has_fetched = first_run()
    assert "list of exports" in said
    assert not has_fetched
    assert first_run(re.search(r"Build again with: (\S+)", said)[1])[1]

    write_script(linker, script.replace("*-ld_classic*) ;; ", ""))
    said, _ = first_run()
    assert "ld_classic" not in said
    assert "DEVELOPER_DIR" in said
