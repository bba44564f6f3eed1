"""`missing` on lock files of 300 and of 3,000 packages, of which a tenth have only an sdist.

The index is a folder, and the cache is warm, so that what is measured is felloe's own work.
"""

import json
import statistics
import tempfile
from pathlib import Path

from benchmarks.requirements import measure
from tests.support.cli import FELLOE, environment
from tests.support.small_index import SmallIndex

SIZES = (300, 3000)
RUNS = 3


def publish(index, count):
    """Returns each package's name, the two that it needs, its file and that file's hash."""
    packages = []
    for number in range(count):
        name = f"p{number}"
        needs = [f"p{other}" for other in (2 * number + 1, 2 * number + 2) if other < count]
        sha256 = (index.wheel if number % 10 else index.sdist)(name, requires=needs)
        packages.append((name, needs, next((index.folder / "simple" / name).glob("p*")), sha256))
    return packages


def uv_lock(packages, url):
    yield 'version = 1\nrequires-python = ">=3.9"'
    yield '[[package]]\nname = "app"\nversion = "1"\nsource = { virtual = "." }'
    yield 'dependencies = [{ name = "p0" }]'
    for name, needs, file, sha256 in packages:
        entry = f'{{ url = "{file.as_uri()}", hash = "sha256:{sha256}" }}'
        edges = ", ".join(f'{{ name = "{other}" }}' for other in needs)
        yield f'[[package]]\nname = "{name}"\nversion = "1.0"\nsource = {{ registry = "{url}" }}'
        yield f"dependencies = [{edges}]"
        yield f"wheels = [{entry}]" if file.suffix == ".whl" else f"sdist = {entry}"


def poetry_lock(packages, url):
    for name, needs, file, sha256 in packages:
        yield f'[[package]]\nname = "{name}"\nversion = "1.0"\ngroups = ["main"]'
        yield f'files = [{{ file = "{file.name}", hash = "sha256:{sha256}" }}]'
        yield from (f'dependencies.{other} = "*"' for other in needs)
    yield '[metadata]\nlock-version = "2.1"\ncontent-hash = ""'


def pylock(packages, url):
    yield 'lock-version = "1.0"\ncreated-by = "the benchmark"'
    for name, _, file, sha256 in packages:
        entry = f'{{ url = "{file.as_uri()}", hashes.sha256 = "{sha256}" }}'
        yield f'[[packages]]\nname = "{name}"\nversion = "1.0"'
        yield f"wheels = [{entry}]" if file.suffix == ".whl" else f"sdist = {entry}"


FORMATS = {"uv.lock": uv_lock, "poetry.lock": poetry_lock, "pylock.toml": pylock}


def cpu_seconds(folder, count):
    index = SmallIndex(folder / "index")
    packages, found = publish(index, count), {}
    (folder / "pyproject.toml").write_text('[project]\nname = "app"\nversion = "1"\ndependencies = ["p0"]\n')
    env = environment({**index.env, "FELLOE_CACHE": folder / "cache"})
    for name, write in FORMATS.items():
        (folder / name).write_text("\n".join(write(packages, index.url)))
        words = [*FELLOE, "missing", "-r", name, "--python=3.13", "--json"]
        _, *runs = [measure(words, env, folder) for _ in range(RUNS + 1)]
        assert len(json.loads(runs[0][2])["missing"]) == count // 10
        found[name] = statistics.median(cpu for _, cpu, _ in runs)
    return found


def main():
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (cpu_seconds(Path(scratch, str(count)), count) for count in SIZES)
    for name in FORMATS:
        print(f"{name}: {small[name]:.2f} s and {large[name]:.2f} s, ratio {large[name] / small[name]:.1f}")


if __name__ == "__main__":
    main()
