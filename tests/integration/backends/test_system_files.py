"""Bundled libraries, on made-up machines that keep their files where Debian and Fedora do."""

import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.cli import felloe
from tests.support.databases import openldap, postgresql
from tests.support.sdists import SET, build_set, extension, published, sdist, setup_py
from tests.support.server import private_authority, serving
from tests.support.services import conda_prefix

pytestmark = pytest.mark.slow

CLIENTS = """#include <curl/curl.h>
#include <ldap.h>
#include <libpq-fe.h>
int fetch(const char *url) {
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    return curl_easy_perform(curl);
}
int start_ldap(const char *url) {
    LDAP *ldap;
    ldap_initialize(&ldap, url);
    return ldap_connect(ldap);
}
int size_limit(void) { int limit; ldap_get_option(NULL, LDAP_OPT_SIZELIMIT, &limit); return limit; }
int reaches(const char *settings) { return PQstatus(PQconnectStart(settings)) != CONNECTION_BAD; }
"""
LAYOUTS = {
    "debian": ("ssl/certs/ca-certificates.crt", "ldap/ldap.conf"),
    "fedora": ("pki/tls/certs/ca-bundle.crt", "openldap/ldap.conf"),
}


def run_on_machine(root, python, code):
    """Run Python where /etc and /run are those below a folder, and no variable is set."""
    mounts = 'mount --bind "$0/etc" /etc && mount --bind "$0/run" /run && exec "$@"'
    words = ["unshare", "-Urm", "sh", "-c", mounts, root.absolute(), python, "-c", code]
    return subprocess.run(words, env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True)


def on_machine(root, call):
    """What a function of the made-up module returns there."""
    (module,) = Path("site").absolute().glob("demo.*.so")
    code = f"import ctypes; print(ctypes.CDLL({str(module)!r}, mode=1).{call})"
    done = run_on_machine(root, Path(sys.executable).resolve(), code)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


def test_certificates_settings_and_sockets_are_found_with_no_variable_set():
    modules = "Extension('demo', ['demo.c'], libraries=['curl', 'ldap', 'pq'])"
    with published(sdist({**setup_py(modules), "demo.c": extension(top=CLIENTS)})):
        built = build_set()
    assert "without a licence" not in built["err"]
    with zipfile.ZipFile(built["path"]) as archive:
        archive.extractall("site")
    known, unknown = (private_authority(Path(name)) for name in ("known", "unknown"))
    with serving({}, known) as trusted, serving({}, unknown) as stranger:
        for name, (bundle, settings) in LAYOUTS.items():
            root = Path(name)
            for path, text in {
                bundle: Path("known/cert.pem").read_text(),
                settings: "SIZELIMIT 77\n",
            }.items():
                (root / "etc" / path).parent.mkdir(parents=True)
                (root / "etc" / path).write_text(text)
            (root / "run/postgresql").mkdir(parents=True)
            assert on_machine(root, f"fetch(b'{trusted.url}')") == 0
            assert on_machine(root, f"fetch(b'{stranger.url}')") == 60  # The certificate is not trusted.
            assert on_machine(root, f"start_ldap(b'{trusted.url.replace('https', 'ldaps')}')") == 0
            assert on_machine(root, f"start_ldap(b'{stranger.url.replace('https', 'ldaps')}')") != 0
            assert on_machine(root, "size_limit()") == 77
            with socket.socket(socket.AF_UNIX) as server:
                server.bind(f"{root}/run/postgresql/.s.PGSQL.1")
                server.listen()
                assert on_machine(root, "reaches(b'user=me port=1')") == 1
                assert on_machine(root, "reaches(b'user=me port=1 host=/tmp')") == 0


QUERY = """import psycopg2
cursor = psycopg2.connect("user=root dbname=postgres {}").cursor()
cursor.execute("select ssl, inet_client_addr() from pg_stat_ssl where pid = pg_backend_pid()")
print(*cursor.fetchone())
"""
BIND = """import ldap
server = ldap.initialize("ldaps://127.0.0.1:{}")
server.simple_bind_s("cn=root,dc=test", "made-up")
print(server.whoami_s())
"""
TRANSFORM = """from lxml import etree
sheet = '<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform"><output method="text"/>'
sheet += '<template match="/"><value-of select="sum(//n)"/></template></stylesheet>'
print(etree.XSLT(etree.XML(sheet))(etree.XML("<all><n>3</n><n>4</n></all>")))
"""


def use_real_servers(python):
    known, unknown = (Path(name).absolute() for name in ("known", "unknown"))
    private_authority(known)
    private_authority(unknown)
    root = Path("machine").absolute()
    bundle, sockets = root / "etc" / LAYOUTS["debian"][0], root / "run/postgresql"
    bundle.parent.mkdir(parents=True)
    sockets.mkdir(parents=True)

    def printed(code):
        done = run_on_machine(root, python, code)
        return done.stdout.strip() or done.stderr

    with (
        postgresql(Path("postgresql").absolute(), sockets, known) as database,
        openldap(Path("openldap").absolute(), known) as directory,
    ):
        verified = QUERY.format(f"host=127.0.0.1 port={database} sslmode=verify-full sslrootcert=system")
        shutil.copy(known / "cert.pem", bundle)
        assert printed(QUERY.format(f"port={database}")) == "False None"
        assert printed(verified) == "True 127.0.0.1"
        assert printed(BIND.format(directory)) == "dn:cn=root,dc=test"
        shutil.copy(unknown / "cert.pem", bundle)
        assert "certificate verify failed" in printed(verified)
        assert "certificate verify failed" in printed(BIND.format(directory))
    assert printed(TRANSFORM) == "7"


def test_a_wheelhouse_of_real_clients_reaches_real_servers():
    Path("requirements.txt").write_text("psycopg2==2.9.10\npython-ldap==3.4.4\nlxml==5.2.1\n")
    felloe("build", *SET, "--wheelhouse")
    base = conda_prefix("python3.13", ["python=3.13", "pip"])
    subprocess.run([base / "bin/python", "-m", "venv", "env"], check=True)
    install = ["env/bin/pip", "install", "--no-index", "--find-links=dist", "-r", "requirements.txt"]
    subprocess.run(install, check=True)
    use_real_servers(Path("env/bin/python").absolute())
