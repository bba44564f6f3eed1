"""Real database servers on loopback. Each yields its port. Those for SQL let `root` in with no password."""

import subprocess
from contextlib import contextmanager

from tests.support.cli import environment
from tests.support.services import conda_prefix, debian_package, free_port, listening

# PostgreSQL refuses to run as root.
_NOT_ROOT = ["unshare", "--map-user=1000"]


@contextmanager
def postgresql(folder, sockets="", authority=None):
    """`sockets` is a folder for its socket, and `authority` one that `private_authority` made."""
    programs, port = conda_prefix("postgresql", ["postgresql"]) / "bin", free_port()
    subprocess.run(
        [*_NOT_ROOT, programs / "initdb", "--no-sync", "-U", "root", "-A", "trust", folder], check=True
    )
    command = [*_NOT_ROOT, programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", str(port)]
    command += ["-k", sockets]
    if authority:
        command += ["-l", f"--ssl_cert_file={authority}/cert.pem", f"--ssl_key_file={authority}/key"]
    with listening(command, port, folder / "log"):
        ready = [programs / "pg_isready", "-h", "127.0.0.1", "-p", str(port)]
        assert any(subprocess.run(ready).returncode == 0 for _ in range(500))
        yield port


@contextmanager
def mysql(folder):
    """Its login is caching_sha2_password."""
    server, port = conda_prefix("mysql", ["mysql-server"]) / "bin/mysqld", free_port()
    command = [*_NOT_ROOT, server, "--no-defaults", f"--datadir={folder}"]
    subprocess.run([*command, "--initialize-insecure"], check=True)
    command += ["--socket=", "--mysqlx=OFF", "--bind-address=127.0.0.1", f"--port={port}"]
    with listening(command, port, folder / "log"):
        yield port


@contextmanager
def mariadb(folder):
    server, port = debian_package("mariadb-server-core"), free_port()
    roots = map(debian_package, ("libaio1", "libnuma1", "liburing2"))
    libraries = ":".join(f"{root}/usr/lib/x86_64-linux-gnu" for root in roots)
    folder.mkdir()
    command = [*_NOT_ROOT, server / "usr/sbin/mariadbd", "--no-defaults", f"--basedir={server}/usr"]
    command += [f"--datadir={folder}", "--socket=", "--bind-address=127.0.0.1", f"--port={port}"]
    command += ["--skip-grant-tables", "--skip-innodb", "--default-storage-engine=memory"]
    with listening(command, port, folder / "log", environment({"LD_LIBRARY_PATH": libraries})):
        yield port


@contextmanager
def openldap(folder, authority):
    """It speaks LDAP over TLS alone, and lets `cn=root,dc=test` in with the password `made-up`."""
    server, port = debian_package("slapd"), free_port()
    roots = [server, *map(debian_package, ("libwrap0", "libldap-2.5-0"))]
    libraries = ":".join(f"{root}/usr/lib/x86_64-linux-gnu" for root in roots)
    folder.mkdir()
    (folder / "slapd.conf").write_text(
        f"include {server}/etc/ldap/schema/core.schema\n"
        f"TLSCertificateFile {authority}/cert.pem\nTLSCertificateKeyFile {authority}/key\n"
        f"database ldif\ndirectory {folder}\nsuffix dc=test\nrootdn cn=root,dc=test\nrootpw made-up\n"
    )
    command = [server / "usr/sbin/slapd", "-d", "none", "-f", folder / "slapd.conf"]
    command += ["-h", f"ldaps://127.0.0.1:{port}"]
    with listening(command, port, folder / "log", environment({"LD_LIBRARY_PATH": libraries})):
        yield port
