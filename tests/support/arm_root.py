"""An Arm machine under qemu: Debian's arm64 packages in a folder, entered in namespaces of its own."""

import shutil
import subprocess
import sys
import tomllib
import zipfile

from felloe.system.files import write_script
from tests.conftest import TEST_CACHE
from tests.support.cli import ROOT
from tests.support.isolation import UNSHARE
from tests.support.services import debian_package, private_apt

BAZEL = "/usr/local/bin/bazel"
_PACKAGES = "base-files bash bazel-bootstrap coreutils dash findutils git grep libc-bin mawk python3-venv sed"
# The first 20 bytes of an aarch64 program or library, and the bits of them that count.
_MAGIC = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
_MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"
# binfmt_misc belongs to the new user namespace, so the machine's own stays as it is.
_ENTER = f"""
root=$1 qemu=$2 shared=$3; shift 3
mount -t proc proc "$root/proc"
mount -t binfmt_misc none "$root/proc/sys/fs/binfmt_misc"
printf %s ':arm:M::{_MAGIC}:{_MASK}:'"$qemu:PF" >"$root/proc/sys/fs/binfmt_misc/register"
for folder in /dev /sys /etc/ssl /usr/share/ca-certificates /usr/local/share/ca-certificates "$shared"; do
  mkdir -p "$root$folder" && mount --rbind "$folder" "$root$folder"
done
cp /etc/hosts /etc/resolv.conf "$root/etc"
unshare --root="$root" --wd="$shared" "$@"
"""


def in_arm_root(shared, *words):
    """The command that runs these words there, in the folder `shared`, with felloe on Python's path."""
    root = _made_root()
    shutil.rmtree(root / "felloe", ignore_errors=True)
    shutil.copytree(ROOT / "src", root / "felloe/src")
    qemu = debian_package("qemu-user-static") / "usr/bin/qemu-aarch64-static"
    namespaces = [*dict.fromkeys([*UNSHARE, "--map-root-user"]), "--mount", "--pid", "--fork", "--kill-child"]
    env = [
        "PATH=/site/bin:/usr/bin:/usr/sbin",
        "PYTHONPATH=/felloe/src:/site",
        "HOME=/root",
        "FELLOE_CACHE=/cache",
    ]
    return [*namespaces, "sh", "-ec", _ENTER, "-", root, qemu, shared, "/usr/bin/env", *env, *words]


def _made_root():
    folder = TEST_CACHE / "arm-root"
    root = folder / "root"
    if not (folder / "done").exists():
        shutil.rmtree(root, ignore_errors=True)
        _unpack_debian(folder, root)
        _wrap_bazel(root)
        requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--only-binary=:all:",
            "--python-version=3.11",
        ]
        tags = [f"--platform=manylinux{glibc}_aarch64" for glibc in ("_2_28", "_2_24", "_2_17", "2014")]
        subprocess.run([*pip, *tags, "--target", root / "site", *requirements], check=True)
        (folder / "done").touch()
    return root


def _unpack_debian(folder, root):
    (folder / "archives/partial").mkdir(parents=True, exist_ok=True)
    (folder / "status").touch()
    options = [
        "-oAPT::Architecture=arm64",
        "-oAPT::Architectures=arm64",
        f"-oDir::State::status={folder}/status",
    ]
    apt = private_apt(folder, *options, f"-oDir::Cache::archives={folder}/archives", "-oDebug::NoLocking=1")
    subprocess.run(
        [*apt, "install", "--download-only", "--no-install-recommends", *_PACKAGES.split()], check=True
    )
    for name in ("bin", "lib", "sbin"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for package in sorted(folder.glob("archives/*.deb")):
        files = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
        subprocess.run(
            ["tar", "-xC", root, "--keep-directory-symlink", "--no-same-owner"], input=files, check=True
        )
    # What the packages' own scripts would have made.
    (root / "usr/bin/awk").symlink_to("mawk")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/bash\n")


def _wrap_bazel(root):
    """Debian's Bazel reports no version and holds no JDK. This script has an official one's look of both."""
    lines = [
        "#!/bin/sh",
        '[ "$*" = --version ] && exec echo bazel 4.2.3',
        "exec /usr/bin/bazel-4 --install_base=/usr/share/bazel --trust_install_base \\",
        '  --server_javabase=/usr/lib/jvm/default-java "$@"',
    ]
    write_script(path := root / BAZEL.lstrip("/"), "\n".join(lines) + "\n")
    with zipfile.ZipFile(path, "a") as archive:
        archive.mkdir("embedded_tools/jdk")
