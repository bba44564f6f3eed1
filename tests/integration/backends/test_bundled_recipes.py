"""The bundled recipes that have no [bazel] table."""

import json
import subprocess
import zipfile
from pathlib import Path

import pytest

from felloe.targets import parse_platform
from tests.support.backends import assert_a_bundle_gives_the_same_bytes, build, run_with
from tests.support.databases import mariadb, mysql, postgresql
from tests.support.isolation import UNSHARE

pytestmark = pytest.mark.slow

# The package of one library that each recipe's wheel must hold.
BUNDLED = {
    "psycopg2": "libpq",
    "mysqlclient": "mysql-libs",
    "pycairo": "cairo",
    "python-ldap": "openldap",
    "pykerberos": "krb5",
    "pyicu": "icu",
    "lightfm": "libgomp",
    "webrtcvad": "",
}
CROSS = [
    (name, platform) for name in ("pykerberos", "pyicu") for platform in ("linux-aarch64", "macos-arm64")
]
# This machine as if it had no -dev package: no header, .pc file or *-config program.
HIDE = """
for folder in /usr/include /usr/lib/*/pkgconfig; do mount -t tmpfs none "$folder"; done
for program in /usr/bin/*[-_]config; do mount --bind /dev/null "$program"; done
exec "$@"
"""
REACHES_SERVERS = "test.network = true"
NO_DEV_PACKAGES = [*UNSHARE, "--mount", "sh", "-ec", HIDE, "-"]


@pytest.mark.parametrize(
    ("name", "platform"),
    [*((name, "linux-x86_64") for name in BUNDLED), *CROSS, ("pycairo", "linux-aarch64")],
)
def test_it_builds_and_each_bundled_library_has_its_licence_and_purl(name, platform):
    artifact = build(name, platform, prefix=NO_DEV_PACKAGES)
    bundled = [it for it in artifact["record"].get("third_party", ()) if "member" in it]
    assert [it["member"] for it in bundled] == artifact["record"]["bundled"]
    assert BUNDLED[name] in ({it["name"] for it in bundled} or {""})
    members = "\n".join(zipfile.ZipFile(artifact["wheel"]).namelist())
    purls = [
        it.get("purl") for it in json.loads(Path(f"{artifact['path']}.cdx.json").read_text())["components"]
    ]
    for library in bundled:
        assert f"/licenses/third-party/{library['name']}/" in members
        assert library["purl"] in purls
        if library["name"] == "felloe":
            continue
        assert library["purl"].startswith(f"pkg:conda/{library['name']}@{library['version']}")
        assert library["purl"].endswith(f"&subdir={parse_platform(platform).conda_subdir}")


def test_psycopg2_runs_a_query(tmp_path):
    artifact = build("psycopg2")
    with postgresql(tmp_path / "server") as port:
        run_with(artifact, query("psycopg2", port), settings=REACHES_SERVERS)


@pytest.mark.parametrize("server", [mariadb, mysql])
def test_mysqlclient_runs_a_query(tmp_path, server):
    artifact = build("mysqlclient")
    with server(tmp_path / "server") as port:
        run_with(artifact, query("MySQLdb", port), settings=REACHES_SERVERS)


def query(module, port):
    database = ", dbname='postgres'" if module == "psycopg2" else ""
    return f"""
import {module}
cursor = {module}.connect(host="127.0.0.1", port={port}, user="root"{database}).cursor()
cursor.execute("SELECT 6 * %s, upper(%s)", (7, "it's"))
assert cursor.fetchone() == (42, "IT'S")
"""


def test_a_bundled_libstdcxx_and_the_systems_work_side_by_side():
    """With unique symbols in both, the second to be loaded would look up its locale facets by the first's."""
    artifact = build("pyicu")
    assert any("libstdc++" in member for member in artifact["record"]["bundled"])
    library = compile_streams(Path("streams.so").absolute())
    for first, second in (("import icu", "load()"), ("load()", "import icu")):
        code = SIDE_BY_SIDE.format(library=library, first=first, second=second)
        run_with(artifact, code, settings=f'sandbox.read = ["{library}"]')


SIDE_BY_SIDE = """
import ctypes
load = lambda: ctypes.CDLL("{library}")
{first}
{second}
assert load().digits(12345) == 5
assert icu.NumberFormat.createInstance(icu.Locale("de")).format(1234.5) == "1.234,5"
"""


def compile_streams(path):
    code = """#include <sstream>
        extern "C" int digits(int n) { std::ostringstream s; s << n; return s.str().size(); }"""
    subprocess.run(["c++", "-shared", "-fPIC", "-xc++", "-", "-o", path], input=code.encode(), check=True)
    return path


@pytest.mark.parametrize("name", ["pykerberos", "pycairo"])
def test_a_bundle_gives_the_same_bytes_offline(name):
    assert_a_bundle_gives_the_same_bytes(build(name), name)
