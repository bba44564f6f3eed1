import subprocess
import sys
from pathlib import Path

from felloe.tools.no_network import NoNetwork


def test_what_a_command_asks_for_is_named_without_its_secrets(tmp_path):
    block = NoNetwork(tmp_path / "network")
    block.write(Path(sys.executable))
    script = f"""
        git clone -q git://127.0.0.1:1/a.git
        git clone -q https://me:secret@127.0.0.1:1/b.git
        "{sys.executable}" -c 'import urllib.request as it; it.urlopen("https://127.0.0.1:1/c.zip")'
        exit 7
    """
    assert subprocess.run([block.launcher, "sh", "-c", script], capture_output=True).returncode == 7
    git, with_login, host = block.refused()
    assert (git, host) == ("git://127.0.0.1:1/a.git", "https://127.0.0.1:1")
    assert (with_login.endswith("@127.0.0.1:1/b.git"), "secret" in with_login) == (True, False)
    assert block.refused(["Cannot get 'https://127.0.0.1:1/c.zip'."])[2] == "https://127.0.0.1:1/c.zip"
