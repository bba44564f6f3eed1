"""A real build on a terminal of 80 columns, and the same again into a pipe."""

import re
import subprocess
from pathlib import Path

from tests.support.cli import FELLOE, environment, felloe
from tests.support.plain import write_files
from tests.support.sdists import extension, setup_py
from tests.support.terminal import COLUMNS, terminal

RECIPE = """
schema = 3
name = "demo"
python = ["3.13"]
releases = [{ version = "1.0" }]
source = [{ url = "http://127.0.0.1:1/unused.tar.gz" }]
build.requires = ["setuptools"]
test.commands = [["python", "-c", "import demo, time; time.sleep(1)"]]
"""


def test_a_build_fits_the_screen_and_its_repeat_takes_one_line():
    write_files(Path("recipes/demo"), {"recipe.toml": RECIPE})
    write_files(Path("src"), {"demo.c": extension(), **setup_py()})
    words = ["build", "demo", "--source", "src", "--python", "3.13", "--out", "wheels-of-today"]
    with terminal() as screen:
        env = environment({"TERM": "xterm", "COLUMNS": COLUMNS})
        subprocess.run([*FELLOE, *words], env=env, stdout=screen.stream, stderr=screen.stream, check=True)
    assert re.search(rb"verify +\d:\d\d python -c", screen.received)
    assert max(map(len, screen.lines)) <= COLUMNS
    title, *steps, install, proof = screen.lines
    assert [step.split()[0] for step in steps[-4:]] == ["build", "repair", "verify", "publish"]
    (wheel,) = Path().glob(install.removeprefix("pip install "))
    assert proof.startswith("  Tested: ")

    assert felloe(*words).text == f"pip install {wheel}\n{proof}\n{title}: up to date\n"
