"""`missing` on about 300 packages, beside `uv pip compile` on the same, both warm.

Both read the indexes that pip is set to use, through one cache of uv's. CPU time shows what is left where
an index answers at once.
"""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from uv import find_uv_bin

from felloe.net.pypi import PackageIndex
from felloe.store.cache import Cache
from felloe.system.report import Reporter
from felloe.tools.uv_settings import resolver_variables
from tests.support.cli import FELLOE

WITH_WHEELS = ["jupyter", "apache-airflow", "mlflow", "celery", "scrapy", "streamlit", "sphinx"]
# Their sdists have static metadata, so uv runs no code for them either.
WITHOUT = ["pycairo", "python-ldap", "evdev"]
RUNS = 5


def measure(words, env, folder):
    """Wall and CPU seconds, and the output."""
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(words, env=env, cwd=folder, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4]), done.stdout


def main():
    uv_env = resolver_variables(PackageIndex(Reporter())) | {"UV_CACHE_DIR": Cache().area("indexes") / "uv"}
    uv = [find_uv_bin(), "pip", "compile", "in.txt", "--python-version=3.12.99", "--no-build-isolation"]
    uv += ["--no-config", "--index-strategy=unsafe-first-match"]
    commands = [([*FELLOE, "missing", "-r", "in.txt", "--python=3.12"], os.environ), (uv, uv_env)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.txt").write_text("\n".join(WITH_WHEELS + WITHOUT))
        warming, *rounds = [[measure(*it, folder) for it in commands] for _ in range(RUNS + 1)]
    print(warming[0][2].splitlines()[0])
    for column, kind in enumerate(("wall", "CPU")):
        ours, theirs = (statistics.median(pair[side][column] for pair in rounds) for side in (0, 1))
        print(f"{kind}: missing {ours:.2f} s, uv {theirs:.2f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
