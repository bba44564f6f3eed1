import subprocess
import sys
import zipfile
from pathlib import Path

from felloe.python.bytecode import supply_bytecode
from felloe.tools.fetcher import Fetcher


def test_python_takes_the_supplied_bytecode_until_its_source_changes(monkeypatch):
    monkeypatch.setenv("FELLOE_CACHE", str(Path("cache").absolute()))
    site = Path("env/lib/python3/site-packages")
    with zipfile.ZipFile("wheel", "w") as wheel:
        wheel.writestr("backend/__init__.py", "print('first')")
        wheel.writestr("backend/broken.py", "def")
        wheel.extractall(site)
    wheels = {"setuptools-1-py3-none-any.whl": Path("wheel")}
    supply_bytecode(wheels, Path(sys.executable), Path("env"), Fetcher.standalone())

    def imported():
        words = [sys.executable, "-BSv", "-c", "import backend"]
        done = subprocess.run(words, cwd=site, capture_output=True, text=True)
        origins = [line for line in done.stderr.splitlines() if "code object" in line and "backend" in line]
        return done.stdout, origins[-1].endswith(".pyc'")

    assert imported() == ("first\n", True)
    (site / "backend/__init__.py").write_text("print('other')")
    assert imported() == ("other\n", False)
