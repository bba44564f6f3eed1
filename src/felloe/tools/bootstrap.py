"""Installs a Python for felloe itself. Usage: python -m felloe.tools.bootstrap VERSION FOLDER

./invoke runs this where the machine's Python is too old, with only py-rattler and PyYAML installed. So it
keeps to Python 3.9, and to what the last py-rattler for that release has.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler

from felloe.system.redact import redact
from felloe.tools.conda_settings import certificates, channel_url, https_proxy


async def install_python(version: str, folder: Path) -> None:
    """Install conda-forge's CPython into FOLDER/env, by way of FOLDER/cache."""
    authority = certificates() or os.environ.get("REQUESTS_CA_BUNDLE")
    if isinstance(authority, str):
        os.environ.setdefault("SSL_CERT_FILE", authority)
    if https_proxy():
        os.environ["HTTPS_PROXY"] = https_proxy()
    records = await rattler.solve(
        [channel_url()],
        [f"python {version}.* *_cp{version.replace('.', '')}"],
        rattler.Gateway(folder / "cache" / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, folder / "env", folder / "cache" / "packages", show_progress=False)


def main(version: str, folder: str) -> int:
    try:
        asyncio.run(install_python(version, Path(folder)))
    except Exception as error:  # rattler's errors share no other base, and may quote a mirror's password.
        print(redact(str(error)), file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # The threads of py-rattler 0.25 often crash a Python that shuts down in the usual way.
    os._exit(main(*sys.argv[1:]))
