"""Bundled libraries, on made-up machines that keep their files where Debian and Fedora do."""

import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.sdists import build_set, extension, published, sdist, setup_py
from tests.support.server import private_authority, serving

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


def on_machine(root, call):
    """What a function of the module returns where /etc and /run are those below a folder."""
    (module,) = Path("site").absolute().glob("demo.*.so")
    mounts = 'mount --bind "$0/etc" /etc && mount --bind "$0/run" /run && exec "$@"'
    code = f"import ctypes; print(ctypes.CDLL({str(module)!r}, mode=1).{call})"
    words = [
        "unshare",
        "-Urm",
        "sh",
        "-c",
        mounts,
        root.absolute(),
        Path(sys.executable).resolve(),
        "-c",
        code,
    ]
    return int(subprocess.check_output(words, env={"PATH": "/usr/bin:/bin"}))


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
